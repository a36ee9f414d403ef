// The errors. index.d.ts describes them.

/**
 * @typedef {{kind: string, text: string}} Phrase
 * @typedef {{code: string, message: string, advice?: Phrase[], details?: any}} Described
 */

const JOIN_THE_RUN =
  "That run started this process, so the role is held for it already. " +
  "Call `await inherited()` instead. It needs the TENURE_ variables, which `sudo -E` keeps.";

/** @type {Record<string, string>} */
const SPELLINGS = { wait: "`wait: true`", entrypoint: "`entrypoint`" };

/** @param {Phrase} phrase */
function inOurTerms({ kind, text }) {
  if (kind === "setting") return SPELLINGS[text] ?? `the option \`${text}\``;
  return kind === "join" ? JOIN_THE_RUN : text;
}

class TenureError extends Error {
  /**
   * @param {string} [message]
   * @param {{code?: import("../index.js").ErrorCode}} [fields]
   */
  constructor(message, { code = "failed" } = {}) {
    super(message);
    this.code = code;
  }

  /** @override */
  get name() {
    return this.constructor.name;
  }
}

/** What a refusal that a test has made says of its holder. */
const NOBODY = {
  owner: "",
  pid: null,
  host: null,
  entrypoint: null,
  epoch: null,
  startedAt: new Date(0).toISOString(),
  lastPulse: new Date(0).toISOString(),
  ttlMs: null,
  reason: null,
  hint: null,
  address: null,
  slot: 0,
  slots: null,
  shared: false,
  leftovers: null,
};

class HeldError extends TenureError {
  constructor(message = "the role is held", /** @type {any} */ fields = {}) {
    super(message, { code: fields.code ?? "held" });
    this.role = fields.role ?? "";
    this.store = fields.store ?? "";
    this.holder = { ...NOBODY, ...fields.holder };
    this.requester = fields.requester ?? { owner: "", pid: 0, entrypoint: "" };
    this.freesInMs = fields.freesInMs ?? null;
  }
}

class AlreadyDoneError extends TenureError {
  constructor(message = "the key is done", { role = "", key = "" } = {}) {
    super(message, { code: "done" });
    this.role = role;
    this.key = key;
  }
}

class LostError extends TenureError {
  constructor(message = "the tenure is over") {
    super(message, { code: "lost" });
  }
}

class UnverifiedError extends TenureError {
  constructor(message = "the store does not answer") {
    super(message, { code: "unverified" });
  }
}

/** As Node's own functions reject with, whatever the signal's reason is. */
class AbortError extends Error {
  code = /** @type {const} */ ("ABORT_ERR");

  /** @override */
  get name() {
    return "AbortError";
  }
}

/** @type {Record<string, new (message: string, fields: any) => TenureError>} */
const CLASSES = { held: HeldError, done: AlreadyDoneError, lost: LostError, unverified: UnverifiedError };

/**
 * @param {Described} described
 * @returns {any}
 */
function errorOf({ code, message, advice = [], details }) {
  if (code === "stopped") return new AbortError("the claim was ended by TERM");
  const whole = message + advice.map(inOurTerms).join("");
  return new (CLASSES[code] ?? TenureError)(whole, { ...details, code: details?.error ?? code });
}

module.exports = { AbortError, AlreadyDoneError, HeldError, LostError, TenureError, UnverifiedError, errorOf };
