// What can be asked of a store without a claim. index.d.ts describes the functions.

const { onAbort } = require("./aborts.cjs");
const { AbortError } = require("./errors.cjs");
const { addon, call, keepAlive, query, unwrap } = require("./native.cjs");
const { milliseconds, queryRequest, text } = require("./options.cjs");

/** @type {(name: import("./options.cjs").QueryName) => (role: unknown, options?: unknown) => Promise<any>} */
const ofRole =
  (name) =>
  async (role, options = {}) =>
    query({ role: text(role, "the role"), ...queryRequest(name, options) });

/** @type {(options?: unknown) => Promise<any>} */
async function statuses(options = {}) {
  return query(queryRequest("statuses", options));
}

/** @type {(role?: unknown, options?: unknown) => Promise<any>} */
async function history(role = {}, options = undefined) {
  const isOfAll = typeof role === "object" && options === undefined;
  return isOfAll ? query(queryRequest("history", role)) : ofRole("history")(role, options);
}

/** @type {(role: unknown, key: unknown, options?: unknown) => Promise<boolean>} */
async function forget(role, key, options = {}) {
  return query({ role: text(role, "the role"), key: text(key, "the key"), ...queryRequest("forget", options) });
}

/** @type {(olderThanMs: unknown, options?: unknown) => Promise<string[]>} */
async function prune(olderThanMs, options = {}) {
  return query({ olderThanMs: milliseconds(olderThanMs, "olderThanMs"), ...queryRequest("prune", options) });
}

/**
 * @param {unknown} role
 * @param {unknown} options
 */
async function* watch(role, options = {}) {
  const { signal, ...request } = queryRequest("watch", options);
  const [name, following] = [text(role, "the role"), new addon.Watch()];
  /** @type {(value?: unknown) => void} */
  let wake = () => {};
  const stopHeeding = onAbort(signal, () => wake());
  try {
    await call((done) => following.open(JSON.stringify(request), name, done));
    while (!signal?.aborted) {
      const again = new Promise((resolve) => {
        wake = resolve;
      });
      const answer = following.poll(wake);
      if (answer === null) await again.finally(keepAlive());
      else yield unwrap(answer);
    }
    throw new AbortError(`the watch of role '${name}' was aborted`, { cause: signal.reason });
  } finally {
    stopHeeding();
    following.close();
  }
}

module.exports = {
  forget,
  history,
  pause: ofRole("pause"),
  prune,
  resume: ofRole("resume"),
  status: ofRole("status"),
  statuses,
  stop: ofRole("stop"),
  watch,
};
