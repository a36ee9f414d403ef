// Lets any number of waits heed one AbortSignal through one listener. With a listener each, Node would warn of a leak.

/** @type {WeakMap<AbortSignal, Set<() => void>>} */
const heeding = new WeakMap();

/** @param {Event} event */
function tellAll({ target }) {
  for (const tell of [...(heeding.get(/** @type {AbortSignal} */ (target)) ?? [])]) tell();
}

/**
 * Calls `tell` when the signal aborts, until the function that this returns is called.
 * @param {AbortSignal | undefined} signal
 * @param {() => void} tell
 */
function onAbort(signal, tell) {
  if (!signal) return () => {};
  const all = heeding.get(signal) ?? new Set();
  heeding.set(signal, all.add(tell));
  if (all.size === 1) signal.addEventListener("abort", tellAll);
  return () => {
    if (all.delete(tell) && all.size === 0) signal.removeEventListener("abort", tellAll);
  };
}

module.exports = { onAbort };
