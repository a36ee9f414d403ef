// A tenure as its holder sees it. index.d.ts describes the members.

const { setMaxListeners } = require("node:events");
const { setImmediate } = require("node:timers/promises");
const { publish } = require("./diagnostics.cjs");
const { AbortError, LostError, errorOf } = require("./errors.cjs");
const { call, decode, keepAlive, unwrap } = require("./native.cjs");
const options = require("./options.cjs");

/**
 * @typedef {import("./native.cjs").Handle} Handle
 * @typedef {import("./native.cjs").Callback} Callback
 * @typedef {{role: string, token: string, epoch: number | bigint, slot: number, key: string | null}} Facts
 * @typedef {Pick<import("../index.js").Lease, "variables" | "previous" | "others">} Holding
 */

const ignore = () => {};

/** What acts under a tenure. It is apart from the classes below so that their users cannot reach it. */
class Acts {
  /** @type {LostError | undefined} */
  end;
  /** @type {(error: LostError) => void} */
  onLost = ignore;
  /** @type {Promise<unknown>} */
  #last = Promise.resolve();

  /**
   * @param {Handle} handle
   * @param {Facts} facts
   */
  constructor(handle, facts) {
    this.handle = handle;
    this.facts = facts;
  }

  released() {
    return new LostError(`the tenure of role '${this.facts.role}' is over: it was released`);
  }

  /** @param {(done: Callback) => void} begin */
  async now(begin) {
    if (this.end) throw this.end;
    try {
      if (!(await call(begin))) throw this.released();
    } catch (error) {
      if (error instanceof LostError) this.onLost(error);
      throw error;
    }
  }

  /**
   * The acts run side by side, so without this an older write could land last.
   * @param {() => Promise<void>} act
   */
  inTurn(act) {
    const result = this.#last.then(act);
    this.#last = result.catch(ignore);
    return result;
  }
}

class Fence {
  #acts;

  /** @param {Acts} acts */
  constructor(acts) {
    if (!(acts instanceof Acts)) throw new TypeError("get one from claim() or inherited()");
    this.#acts = acts;
    this.role = acts.facts.role;
    this.token = acts.facts.token;
    this.epoch = acts.facts.epoch;
    this.slot = acts.facts.slot;
    this.key = acts.facts.key;
  }

  successSql() {
    const sql = unwrap(this.#acts.handle.successSql());
    if (!sql) throw this.#acts.released();
    return { text: sql[0], values: sql[1] };
  }

  async check() {
    await this.#acts.now((done) => this.#acts.handle.check(done));
  }

  /**
   * @param {unknown} path
   * @param {unknown} data
   */
  async write(path, data) {
    const [acts, file, bytes] = [this.#acts, options.location(path, "the path"), options.bytes(data, "the data")];
    await acts.inTurn(() => acts.now((done) => acts.handle.write(file, bytes, done)));
  }
}

class Lease extends Fence {
  #acts;
  #controller = new AbortController();
  #isVerified = true;
  #askedToStop = false;
  /** Whether the holder can have heard of a request to stop. */
  #isHeeded = false;
  /** @type {Promise<void> | undefined} */
  #release;
  /** @type {LostError | undefined} */
  #loss;
  /** @type {(value?: unknown) => void} */
  #endWaits = ignore;
  #stopping = new Promise((resolve) => {
    this.#endWaits = resolve;
  });

  /**
   * @param {Acts} acts
   * @param {Holding} holding
   */
  constructor(acts, { variables, previous, others }) {
    super(acts);
    this.#acts = acts;
    this.variables = Object.freeze(variables);
    this.previous = previous;
    this.others = Object.freeze(others);
    this.#controller.signal.addEventListener("abort", this.#endWaits);
    acts.onLost = (error) => this.#lose(error);
  }

  /**
   * A new lease, and the function to give its events to.
   * @param {Handle} handle
   * @param {Facts & Holding} facts
   * @returns {[Lease, Callback]}
   */
  static won(handle, facts) {
    const lease = new Lease(new Acts(handle, facts), facts);
    return [lease, (json) => lease.#hear(decode(json))];
  }

  /**
   * Releases after work that `says` how it ended. What is recorded also depends on what it was told.
   * @param {Lease} lease
   * @param {string} says
   */
  static conclude(lease, says) {
    return lease.#end(says, lease.#askedToStop && lease.#isHeeded);
  }

  /**
   * Makes the lease lost or asks it to stop, and resolves when it has heard that.
   * @param {Lease} lease
   * @param {"lost" | "stop"} event
   */
  static async disturb(lease, event) {
    const acts = lease.#acts;
    acts.handle.disturb(event === "lost");
    while (!acts.end && !(event === "stop" && lease.#askedToStop)) await setImmediate();
  }

  get signal() {
    this.#isHeeded = true;
    // All of the work may listen to it.
    setMaxListeners(0, this.#controller.signal);
    return this.#controller.signal;
  }

  get askedToStop() {
    this.#isHeeded ||= this.#askedToStop;
    return this.#askedToStop;
  }

  get verified() {
    return this.#isVerified && this.remainingMs > 0;
  }

  get remainingMs() {
    return this.#acts.end ? 0 : this.#acts.handle.remainingMs();
  }

  async waitForStop() {
    this.#isHeeded = true;
    await this.#stopping.finally(keepAlive());
  }

  async succeeded() {
    const acts = this.#acts;
    await acts.inTurn(() => acts.now((done) => acts.handle.succeeded(done)));
  }

  /** @param {unknown} [outcome] */
  async release(outcome) {
    await this.#end(outcome === undefined ? null : options.outcome(outcome, "the outcome"), false);
  }

  /**
   * @param {string | null} ending
   * @param {boolean} wasToldToStop
   */
  async #end(ending, wasToldToStop) {
    const isFirst = this.#release === undefined;
    this.#release ??= this.#acts.inTurn(() => this.#giveUp(ending, wasToldToStop));
    await (isFirst ? this.#release : this.#release.catch(ignore));
    // The work may have overlapped a successor's, and its outcome was not recorded.
    if (ending && this.#loss) throw this.#loss;
  }

  async [Symbol.asyncDispose]() {
    await this.release();
  }

  /**
   * @param {string | null} ending
   * @param {boolean} wasToldToStop
   */
  async #giveUp(ending, wasToldToStop) {
    const acts = this.#acts;
    acts.end ??= acts.released();
    this.#endWaits();
    try {
      await call((done) => acts.handle.release(JSON.stringify(this.#loss ? null : ending), wasToldToStop, done));
    } catch (error) {
      if (!(error instanceof LostError)) throw error;
      this.#loss ??= error;
    }
  }

  /**
   * It releases nothing, since the lease keeps rivals from a deleted record until the work has ended.
   * @param {LostError} error
   */
  #lose(error) {
    if (this.#acts.end) return;
    this.#acts.end = this.#loss = error;
    this.#controller.abort(error);
  }

  /** @param {import("../index.js").Diagnostic & {error: import("./errors.cjs").Described}} news */
  #hear({ event, message, error }) {
    publish({ event, role: this.role, message });
    if (event === "lost") {
      this.#lose(errorOf(error));
    } else if (event === "stop") {
      this.#askedToStop = true;
      this.#controller.abort(new AbortError(`the holder of role '${this.role}' was asked to stop`));
    } else {
      this.#isVerified = event === "verified";
    }
  }
}

module.exports = { Acts, Fence, Lease };
