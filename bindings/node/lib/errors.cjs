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
  /** @param {Described} described */
  constructor({ code, message, advice = [] }) {
    super(message + advice.map(inOurTerms).join(""));
    this.code = /** @type {import("../index.js").ErrorCode} */ (code);
  }

  /** @override */
  get name() {
    return this.constructor.name;
  }
}

class HeldError extends TenureError {
  /** @param {Described} described */
  constructor({ message, advice = [], details }) {
    super({ code: details.error, message, advice });
    this.role = details.role;
    this.store = details.store;
    this.holder = details.holder;
    this.requester = details.requester;
    this.freesInMs = details.freesInMs;
  }
}

class AlreadyDoneError extends TenureError {
  /** @param {Described} described */
  constructor(described) {
    super(described);
    this.role = described.details.role;
    this.key = described.details.key;
  }
}

class LostError extends TenureError {}

class UnverifiedError extends TenureError {}

/** As Node's own functions reject with, whatever the signal's reason is. */
class AbortError extends Error {
  code = /** @type {const} */ ("ABORT_ERR");

  /** @override */
  get name() {
    return "AbortError";
  }
}

/** @type {Record<string, typeof TenureError>} */
const CLASSES = { held: HeldError, done: AlreadyDoneError, lost: LostError, unverified: UnverifiedError };

/** @param {Described} described */
function errorOf(described) {
  return new (CLASSES[described.code] ?? TenureError)(described);
}

module.exports = { AbortError, AlreadyDoneError, HeldError, LostError, TenureError, UnverifiedError, errorOf };
