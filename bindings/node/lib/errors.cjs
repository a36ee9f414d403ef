// The errors. index.d.ts describes them.

/** @typedef {{code: string, message: string, details?: any}} Described */

const JOIN_THE_RUN =
  "That run started this process, so the role is held for it already. " +
  "Call `await inherited()` instead. It needs the TENURE_ variables, which `sudo -E` keeps.";

// The words before a flag tell it from a part of a path or a name.
const FLAG =
  /(Stand by (?:for it |behind it )?with|(?:Allow more|of its own|of the two|zone anew|Name a store) with|both the same|is empty: give) --([a-z]+)/g;
/** @type {Record<string, string>} */
const SPELLINGS = { wait: "`wait: true`", entrypoint: "`entrypoint`" };

/**
 * Rewords the advice in the last line, which names the command's flags. A suggested command stays as it is.
 * @param {string} message
 */
function withOptions(message) {
  return message.replace(/(?<=^|\n)[^\n]*$/, (line) => {
    const [advice = "", ...commands] = line.split("`tenure ");
    const reworded = advice.replace(
      FLAG,
      (_, words, name) => `${words} ${SPELLINGS[name] ?? `the option \`${name}\``}`,
    );
    return [reworded, ...commands].join("`tenure ");
  });
}

class TenureError extends Error {
  /** @param {Described} described */
  constructor({ code, message }) {
    super(withOptions(message));
    this.code = /** @type {import("../index.js").ErrorCode} */ (code);
  }

  /** @override */
  get name() {
    return this.constructor.name;
  }
}

class HeldError extends TenureError {
  /** @param {Described} described */
  constructor({ message, details }) {
    super({ code: details.error, message: message.replace(/\nThat run started this process.*$/, `\n${JOIN_THE_RUN}`) });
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
