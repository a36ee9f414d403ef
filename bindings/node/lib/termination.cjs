// Makes TERM an orderly stop.

const { setInterval } = require("node:timers");
const { addon } = require("./native.cjs");

/** As a shell reports that signal. */
const TERMINATED = 143;
let hasCome = false;

function stop() {
  const isSecond = hasCome;
  hasCome = true;
  addon.stopAll();
  // The program's own listener decides when it ends.
  if (process.listenerCount("SIGTERM") > 1) return;
  const exitIfFree = () => addon.holdsAny() || process.exit(TERMINATED);
  if (isSecond) process.exit(TERMINATED);
  exitIfFree();
  setInterval(exitIfFree, 20);
}

function stopOnTerm() {
  process.off("SIGTERM", stop).on("SIGTERM", stop);
}

module.exports = { stopOnTerm };
