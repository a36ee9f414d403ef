// index.d.ts describes everything here. `import` loads this same file, so it gives the same classes.

const { claim, withLease } = require("./lib/claim.cjs");
const {
  AbortError,
  AlreadyDoneError,
  HeldError,
  LostError,
  TenureError,
  UnverifiedError,
} = require("./lib/errors.cjs");
const { Acts, Fence, Lease } = require("./lib/lease.cjs");
const { addon, call, query } = require("./lib/native.cjs");
const { storeRequest, text } = require("./lib/options.cjs");

/** @type {(role: unknown, options?: unknown) => Promise<any>} */
async function status(role, options = {}) {
  return query({ query: "status", role: text(role, "the role"), ...storeRequest(options) });
}

/** @type {(options?: unknown) => Promise<any>} */
async function statuses(options = {}) {
  return query({ query: "statuses", ...storeRequest(options) });
}

/** @type {(role: unknown, options?: unknown) => Promise<any>} */
async function history(role, options = {}) {
  return query({ query: "history", role: text(role, "the role"), ...storeRequest(options) });
}

/** @type {(role: unknown, key: unknown, options?: unknown) => Promise<boolean>} */
async function forget(role, key, options = {}) {
  return query({ query: "forget", role: text(role, "the role"), key: text(key, "the key"), ...storeRequest(options) });
}

async function inherited() {
  const handle = new addon.Handle();
  return new Fence(new Acts(handle, await call((done) => handle.join(done))));
}

module.exports = {
  AbortError,
  AlreadyDoneError,
  Fence,
  HeldError,
  Lease,
  LostError,
  TenureError,
  UnverifiedError,
  claim,
  forget,
  history,
  inherited,
  status,
  statuses,
  withLease,
};
