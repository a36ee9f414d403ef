// Recognises a wait that only the end of the `withLease` around it could satisfy.
//
// Work may start a claim without awaiting it, and that claim is a rival like any other. Only V8's
// asynchronous stack trace tells the two apart: it lists the functions that await the caller.

const { setImmediate } = require("node:timers/promises");
const { errorOf } = require("./errors.cjs");

/** @typedef {import("./lease.cjs").Lease} Lease */

const ADVICE =
  "The withLease that holds the role awaits this claim, so no wait could succeed. Use its lease, or claim after it.";

/** The leases of the work under way, by the name that each has in a stack trace. @type {Map<string, Lease>} */
const open = new Map();
let count = 0;

/** @type {(lease: Lease, work: (lease: Lease) => unknown) => Promise<unknown>} */
async function inBlock(lease, work) {
  const name = `withLease_${count++}`;
  const named = { [name]: async () => await work(lease) };
  open.set(name, lease);
  try {
    return await named[name]?.();
  } finally {
    open.delete(name);
  }
}

function hasBlocks() {
  return open.size > 0;
}

/** The leases of the work that awaits the caller. */
async function awaitingBlocks() {
  // By then each of the callers has reached its `await`.
  await setImmediate();
  const { prepareStackTrace, stackTraceLimit } = Error;
  Reflect.set(Error, "stackTraceLimit", Number.POSITIVE_INFINITY);
  Reflect.set(Error, "prepareStackTrace", undefined);
  const names = new Error().stack?.match(/withLease_\d+/g) ?? [];
  Reflect.set(Error, "stackTraceLimit", stackTraceLimit);
  Reflect.set(Error, "prepareStackTrace", prepareStackTrace);
  return names.flatMap((name) => open.get(name) ?? []);
}

/**
 * Throws the refusal if `blocks` alone keep the claim out.
 * @param {import("./errors.cjs").Described} obstacle
 * @param {Lease[]} blocks
 * @param {number} slots
 */
function refuseIfHopeless({ code, message, details }, blocks, slots) {
  if (code !== "held" || details.error !== "held" || details.holder.pid !== process.pid) return;
  const held = blocks.filter((it) => it.role === details.role && it.remainingMs > 0);
  // A store can have several names, so the holder's epoch says which one this is.
  const store = held.find((it) => it.epoch === details.holder.epoch)?.variables.TENURE_STORE;
  if (held.filter((it) => it.variables.TENURE_STORE === store).length < Math.min(slots, details.holder.slots ?? 1))
    return;
  throw errorOf({ code, details, message: message + ADVICE });
}

module.exports = { awaitingBlocks, hasBlocks, inBlock, refuseIfHopeless };
