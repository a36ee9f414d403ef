// Loads the addon, and turns its callbacks into promises.

const path = require("node:path");
const { clearInterval, setInterval } = require("node:timers");
const { errorOf } = require("./errors.cjs");

/**
 * @typedef {(json: string) => void} Callback
 * @typedef {object} Handle
 * @property {(request: string, onWait: Callback, done: Callback) => void} start
 * @property {(onEvent: Callback, again: Callback) => string | null} poll
 * @property {(done: Callback) => void} cancel
 * @property {(done: Callback) => void} join
 * @property {() => number} remainingMs
 * @property {() => string} successSql
 * @property {(done: Callback) => void} check
 * @property {(path: string, data: Uint8Array, done: Callback) => void} write
 * @property {(done: Callback) => void} succeeded
 * @property {(ending: string, wasToldToStop: boolean, done: Callback) => void} release
 * @property {(isLost: boolean) => void} disturb
 * @typedef {object} Watch
 * @property {(request: string, role: string, done: Callback) => void} open
 * @property {(again: Callback) => string | null} poll
 * @property {() => void} close
 * @typedef {object} Addon
 * @property {new () => Handle} Handle
 * @property {new () => Watch} Watch
 * @property {() => void} stopAll
 * @property {() => boolean} holdsAny
 * @property {(request: string, done: Callback) => void} query
 * @property {() => void} endWithThread
 */

/** @returns {Addon} */
function load() {
  const platform = `${process.platform}-${process.arch}`;
  if (typeof __filename !== "string" || !__filename.endsWith(path.join("lib", "native.cjs"))) {
    throw new Error(
      "tenure has a native addon, which cannot be bundled. Keep it external: " +
        'give esbuild `--external:tenure`, or webpack `externals: { tenure: "commonjs tenure" }`',
    );
  }
  try {
    // A bundler would fail at a `require` of it, before this file could say what to do.
    const loaded = { exports: {} };
    /** @type {any} */ (process).dlopen(loaded, path.join(__dirname, "..", `tenure.${platform}.node`));
    return /** @type {Addon} */ (loaded.exports);
  } catch (cause) {
    const advice = "Make a tarball on a machine like this one, with `npm pack` in tenure's bindings/node";
    throw new Error(`this copy of tenure has no addon that loads on ${platform}. ${advice}`, { cause });
  }
}

const addon = load();
addon.endWithThread();

/** @param {string} json */
function decode(json) {
  return JSON.parse(json, (key, value) => {
    if (key !== "epoch" || value === null) return value;
    return Number.isSafeInteger(Number(value)) ? Number(value) : BigInt(value);
  });
}

/** @param {string} json */
function unwrap(json) {
  const { value, error } = decode(json);
  if (error) throw errorOf(error);
  return value;
}

/** @param {(done: Callback) => void} begin */
async function call(begin) {
  return unwrap(await new Promise(begin));
}

/** @param {object} request */
function query(request) {
  return call((done) => addon.query(JSON.stringify(request), done));
}

/** Keeps the event loop alive, until the function that this returns is called. */
function keepAlive() {
  const timer = setInterval(() => {}, 2 ** 31 - 1);
  return () => clearInterval(timer);
}

module.exports = { addon, call, decode, keepAlive, query, unwrap };
