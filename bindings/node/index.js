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
const { addon, call } = require("./lib/native.cjs");
const { forget, history, pause, prune, resume, status, statuses, stop, watch } = require("./lib/queries.cjs");
const { stopOnTerm } = require("./lib/termination.cjs");
const testing = require("./lib/testing.cjs");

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
  pause,
  prune,
  resume,
  status,
  statuses,
  stop,
  stopOnTerm,
  testing,
  watch,
  withLease,
};
