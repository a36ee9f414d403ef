// Checks what callers pass, and makes the addon's requests of it.

const path = require("node:path");
const { fileURLToPath } = require("node:url");
const { inspect, types } = require("node:util");

/** @typedef {(value: any, name: string) => any} Check */

const MAX_SLOTS = 1000;
const LONGEST_MS = 100 * 365 * 24 * 60 * 60 * 1000;

/** @type {(name: string, expected: string, value: unknown) => string} */
const mustBe = (name, expected, value) => `${name} must be ${expected}, not ${inspect(value, { depth: 0 })}`;

/** @type {(expected: string, holds: (value: any) => boolean) => Check} */
const kind = (expected, holds) => (value, name) => {
  if (!holds(value)) throw new TypeError(mustBe(name, expected, value));
  return value;
};

/** @type {(expected: string, holds: (value: number) => boolean) => Check} */
const number = (expected, holds) => (value, name) => {
  if (typeof value !== "number") throw new TypeError(mustBe(name, expected, value));
  if (!holds(value)) throw new RangeError(mustBe(name, expected, value));
  return value;
};

/** @type {(least: number, most: number) => Check} */
const integer = (least, most) =>
  number(`a whole number from ${least} to ${most}`, (it) => Number.isInteger(it) && it >= least && it <= most);

/** @type {Check} */
const text = kind("a string of Unicode text", (it) => typeof it === "string" && it.isWellFormed());
const callback = kind("a function", (it) => typeof it === "function");
const flag = kind("true or false", (it) => typeof it === "boolean");
const outcome = kind('"succeeded", "failed" or "stopped"', (it) => ["succeeded", "failed", "stopped"].includes(it));

/** @type {Check} */
const texts = (value, name) =>
  Array.from(kind("an array of strings", Array.isArray)(value, name), (it) => text(it, `each of ${name}`));

/** @type {Check} */
const milliseconds = (value, name) =>
  Math.ceil(number("a number of milliseconds, from 0 to 100 years", (it) => it >= 0 && it <= LONGEST_MS)(value, name));

/** The limit, or null for none. @type {Check} */
const wait = (value, name) => {
  if (value === true || value === Number.POSITIVE_INFINITY) return null;
  kind("true, false or a number of milliseconds", (it) => it === false || typeof it === "number")(value, name);
  return milliseconds(Number(value), name);
};

/** As the command takes it. There a bare number is seconds, and here it is milliseconds. @type {Check} */
const period = (value, name) => {
  if (typeof value === "number") return String(milliseconds(value, name) / 1000);
  kind('a number of milliseconds or text with a unit, such as "15m"', (it) => Number.isNaN(Number(it)))(value, name);
  return text(value, name);
};

/** @type {Check} */
const location = (value, name) => {
  if (value instanceof URL) return value.protocol === "file:" ? fileURLToPath(value) : value.href;
  return kind("a string or a URL", (it) => typeof it === "string" && it.isWellFormed())(value, name);
};

/** A copy, since the caller may change its buffer while the write waits for its turn. @type {Check} */
const bytes = (value, name) => {
  if (typeof value === "string") return Buffer.from(value);
  if (types.isAnyArrayBuffer(value)) return new Uint8Array(value).slice();
  kind("a string, a Buffer, a typed array or an ArrayBuffer", ArrayBuffer.isView)(value, name);
  return new Uint8Array(value.buffer, value.byteOffset, value.byteLength).slice();
};

const STORE_OPTIONS = { store: location };

const signal = kind("an AbortSignal", (it) => typeof it?.aborted === "boolean" && "addEventListener" in it);

const QUERY_OPTIONS = {
  forget: {},
  history: {},
  pause: { reason: text, durationMs: milliseconds },
  prune: { forgetKeys: flag, dryRun: flag },
  resume: {},
  status: {},
  statuses: {},
  stop: { wait, slot: integer(0, MAX_SLOTS - 1), to: text, standby: text, force: flag },
  watch: { signal },
};

/** @typedef {keyof typeof QUERY_OPTIONS} QueryName */

const CLAIM_OPTIONS = {
  ...STORE_OPTIONS,
  ttlMs: milliseconds,
  pulseMs: milliseconds,
  wait,
  signal,
  onWait: callback,
  slots: integer(1, MAX_SLOTS),
  shared: flag,
  with: texts,
  supersede: flag,
  priority: integer(-(2 ** 31), 2 ** 31 - 1),
  once: text,
  oncePer: period,
  zone: text,
  offsetMs: milliseconds,
  onCommit: flag,
  attempts: integer(1, 2 ** 32 - 1),
  owner: text,
  entrypoint: text,
  reason: text,
  hint: text,
  address: text,
};

/** @type {(options: unknown, checks: Record<string, Check>) => Record<string, any>} */
function checked(options, checks) {
  kind("an object", (it) => Object.prototype.toString.call(it) === "[object Object]")(options, "the options");
  const names = Object.keys(checks);
  const given = /** @type {Record<string, unknown>} */ (options);
  for (const name of Object.keys(given).filter((name) => !names.includes(name))) {
    const meant = names.find((it) => [name, `${name}ms`].some((typed) => typed.toLowerCase() === it.toLowerCase()));
    const advice = meant ? `use ${meant}` : `the options are ${names.join(", ")}`;
    throw new TypeError(`there is no option ${inspect(name)}: ${advice}`);
  }
  const present = Object.entries(checks).filter(([name]) => given[name] !== undefined);
  const values = Object.fromEntries(present.map(([name, check]) => [name, check(given[name], name)]));
  // A worker thread has an environment of its own, which the addon cannot see.
  return { ...values, store: { named: values.store, variable: process.env.TENURE_STORE } };
}

/** @type {(query: QueryName, options: unknown) => Record<string, any>} */
function queryRequest(query, options) {
  const { wait: waitMs, ...rest } = checked(options, { ...STORE_OPTIONS, ...QUERY_OPTIONS[query] });
  return { query, waitMs, ...rest };
}

/**
 * @param {unknown} role
 * @param {unknown} options
 * @returns {{request: {role: string, waitMs: number | null}, slots: number, signal?: AbortSignal, onWait?: Function}}
 */
function claimRequest(role, options) {
  const { signal, onWait, wait: waitMs = 0, ...rest } = checked(options, CLAIM_OPTIONS);
  for (const name of ["zone", "offsetMs"]) {
    if (name in rest && !("oncePer" in rest)) throw new TypeError(`${name} needs oncePer`);
  }
  for (const name of ["attempts", "onCommit"]) {
    if (rest[name] && !("once" in rest || "oncePer" in rest)) throw new TypeError(`${name} needs once or oncePer`);
  }
  // Otherwise every holder would be called "node".
  const entrypoint = path
    .basename(process.argv[1] ?? "")
    .slice(0, 64)
    .toWellFormed();
  const request = { role: text(role, "the role"), entrypoint, waitMs, ...rest };
  return { request, slots: rest.shared ? MAX_SLOTS : (rest.slots ?? 1), signal, onWait };
}

module.exports = { bytes, callback, claimRequest, location, milliseconds, outcome, queryRequest, text };
