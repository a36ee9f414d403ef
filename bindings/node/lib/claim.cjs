// From a request for a role to a lease.

const { setTimeout } = require("node:timers/promises");
const { onAbort } = require("./aborts.cjs");
const { awaitingBlocks, hasBlocks, inBlock, refuseIfHopeless } = require("./blocks.cjs");
const { publish } = require("./diagnostics.cjs");
const { AbortError, errorOf } = require("./errors.cjs");
const { Lease } = require("./lease.cjs");
const { addon, call, decode, keepAlive, unwrap } = require("./native.cjs");
const { callback, claimRequest } = require("./options.cjs");

/** A store that hangs must not hold an abort up. The cancelling goes on behind. */
const CANCEL_PATIENCE_MS = 2000;

/**
 * @param {unknown} role
 * @param {unknown} options
 */
async function claim(role, options = {}) {
  const { request, signal, onWait, slots } = claimRequest(role, options);
  const throwIfAborted = () => {
    if (signal?.aborted) throw new AbortError(`the claim of role '${role}' was aborted`, { cause: signal.reason });
  };
  const blocks = request.waitMs !== 0 && hasBlocks() ? await awaitingBlocks() : [];
  // With these, the library finds a circle that leads through other processes.
  const inside = blocks.flatMap((it) => [it, ...it.others]).map((it) => [it.role, it.token]);
  const settings = JSON.stringify({ ...request, inside });
  throwIfAborted();

  const handle = new addon.Handle();
  let isOver = false;
  /** @type {(error: unknown) => void} */
  let interrupt = () => {};
  /** @type {Promise<never>} */
  const interrupted = new Promise((_, reject) => {
    interrupt = reject;
  });
  /** @param {() => unknown} step */
  const interruptIfThrown = async (step) => {
    try {
      if (!isOver) await step();
    } catch (error) {
      interrupt(error);
    }
  };
  /** @param {string} json */
  const tellOfWait = (json) =>
    interruptIfThrown(() => {
      const obstacle = decode(json);
      publish(newsOf(request.role, obstacle));
      if (obstacle === null) return;
      refuseIfHopeless(obstacle, blocks, slots);
      return onWait?.(errorOf(obstacle));
    });

  // The addon leaves this to us, so that a claim that was aborted on a hung store holds up no exit.
  const letGo = keepAlive();
  const stopHeeding = onAbort(signal, () => interruptIfThrown(throwIfAborted));
  try {
    await Promise.race([interrupted, call((done) => handle.start(settings, tellOfWait, done))]);
    for (;;) {
      throwIfAborted();
      const answer = poll(handle);
      if (answer instanceof Lease) return answer;
      await Promise.race([interrupted, answer]);
    }
  } catch (error) {
    isOver = true;
    await Promise.race([call((done) => handle.cancel(done)), setTimeout(CANCEL_PATIENCE_MS, null, { ref: false })]);
    throw error;
  } finally {
    letGo();
    isOver = true;
    stopHeeding();
  }
}

/**
 * @param {string} role
 * @param {import("./errors.cjs").Described | null} obstacle
 * @returns {import("../index.js").Diagnostic}
 */
function newsOf(role, obstacle) {
  if (obstacle === null) return { event: "recovered", role, message: `the store of role '${role}' works again` };
  const [summary] = obstacle.message.split("\n");
  if (obstacle.code === "held") return { event: "waiting", role, message: `waiting: ${summary}` };
  return { event: "unverified", role, message: `waiting for the store of role '${role}': ${summary}` };
}

/**
 * The lease, or a promise of the moment to poll again.
 * @param {import("./native.cjs").Handle} handle
 * @returns {Lease | Promise<unknown>}
 */
function poll(handle) {
  /** @type {import("./native.cjs").Callback} */
  let hear = () => {};
  /** @type {import("./native.cjs").Callback} */
  let wake = () => {};
  const again = new Promise((resolve) => {
    wake = resolve;
  });
  const answer = handle.poll((json) => hear(json), wake);
  if (answer === null) return again;
  const [lease, listener] = Lease.won(handle, unwrap(answer));
  hear = listener;
  return lease;
}

/**
 * @param {unknown} role
 * @param {any} options
 * @param {any} [work]
 */
async function withLease(role, options, work) {
  if (work === undefined && typeof options === "function") return withLease(role, {}, options);
  callback(work, "the work");
  const lease = await claim(role, options);
  let result;
  try {
    result = await inBlock(lease, work);
  } catch (error) {
    const isAbort =
      Object(error).name === "AbortError" || (options?.signal?.aborted && error === options.signal.reason);
    // The work's own error matters more than one of the release.
    await Lease.conclude(lease, isAbort ? "stopped" : "failed").catch(() => {});
    throw error;
  }
  await Lease.conclude(lease, "succeeded");
  return result;
}

module.exports = { claim, withLease };
