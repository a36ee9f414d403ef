/// <reference lib="esnext.disposable" />

/**
 * A number above that of every earlier tenure of the role. It counts microseconds, so it is a `number`
 * until the year 2255. One that a `number` cannot hold exactly is a `bigint`.
 */
export type Epoch = number | bigint;

export interface StoreOptions {
  /** A directory that exists, or a server's URL. The default is `TENURE_STORE`, or else this user's own store. */
  store?: string | URL | undefined;
}

export interface ClaimOptions extends StoreOptions {
  /** How long after its last pulse this holder may be replaced. */
  ttlMs?: number | undefined;
  /** How often to pulse. The default follows from the TTL and the store. */
  pulseMs?: number | undefined;
  /** Stands by for the role: for ever with `true`, or for so many milliseconds. */
  wait?: boolean | number | undefined;
  /** Ends the wait with an `AbortError`. It has no effect on a lease that was returned. */
  signal?: AbortSignal | undefined;
  /** Hears what is in the way, when a wait begins and when its cause changes. If it throws, the claim ends. */
  onWait?: ((obstacle: TenureError) => unknown) | undefined;
  /** Admits so many holders at once, itself included, from 1 to 1,000. */
  slots?: number | undefined;
  /** Holds the role beside other shared holders, as readers do. */
  shared?: boolean | undefined;
  /** Holds these roles too, under the same lease. */
  with?: readonly string[] | undefined;
  /** Makes the earlier standbys leave that also gave this, and leaves for a later one. It needs `wait`. */
  supersede?: boolean | undefined;
  /** Waits ahead of standbys with a lower priority. The default is 0. It never displaces a holder. */
  priority?: number | undefined;
  /** Claims the role only if no tenure has succeeded with this key. */
  once?: string | undefined;
  /** The same, with the current period as the key: `"15m"`, `"day"`, `"3mo"`, or whole seconds in milliseconds. */
  oncePer?: string | number | undefined;
  /** Sets the zone of the role's periods, such as `Europe/Berlin`. At first it is that of the role's first caller. */
  zone?: string | undefined;
  /** Has each period begin so much later, on the clock of that zone. */
  offsetMs?: number | undefined;
  /** Counts only a committed `lease.successSql()` as a success. The store must be PostgreSQL. */
  onCommit?: boolean | undefined;
  /** Allows only so many tries for the key. 1 means at most once. */
  attempts?: number | undefined;
  /** Names the holder. The default is `TENURE_OWNER`, or else `user@host`. */
  owner?: string | undefined;
  /** Names the holder's program. The default is the main script's file name. */
  entrypoint?: string | undefined;
  /** Says why the role is held. */
  reason?: string | undefined;
  /** Advice for whoever is refused. */
  hint?: string | undefined;
  /** Where the holder can be reached, for those who `watch` the role. */
  address?: string | undefined;
}

/**
 * Takes a role. It is kept until you release it, or until this process or worker thread ends.
 *
 * ```js
 * const lease = await claim("backup", { store: "/srv/data", wait: true });
 * await lease.write("/srv/data/state", "done");
 * await lease.release();
 * ```
 */
export function claim(role: string, options?: ClaimOptions): Promise<Lease>;

/**
 * Takes a role, does the work and releases the role. The tenure has succeeded if the work returns, has
 * failed if it throws, and was stopped if the lease may have told it to stop.
 *
 * ```js
 * await withLease("migrate", { once: "schema-42", wait: true }, (lease) => migrate(lease.signal));
 * ```
 */
export function withLease<T>(role: string, options: ClaimOptions, work: (lease: Lease) => T): Promise<Awaited<T>>;
export function withLease<T>(role: string, work: (lease: Lease) => T): Promise<Awaited<T>>;

/** Looks at a role, as `tenure status ROLE --json` does: `(await status("backup")).holder?.pid`. */
export function status(role: string, options?: StoreOptions): Promise<Status>;

/** Looks at every role of a store: `(await statuses()).map((it) => it.role)`. */
export function statuses(options?: StoreOptions): Promise<Status[]>;

/** A role's last 50 tenures, the newest first: `(await history("backup"))[0]?.outcome`. */
export function history(role: string, options?: StoreOptions): Promise<Tenure[]>;
/** The same of all roles. */
export function history(options?: StoreOptions): Promise<Tenure[]>;

/** Lets a `once` key run again, and says whether it was known: `await forget("migrate", "schema-42")`. */
export function forget(role: string, key: string, options?: StoreOptions): Promise<boolean>;

/**
 * Gives the role's present status, and then each change. Of several between two steps, it gives the last.
 *
 * ```js
 * for await (const { state, holder } of watch("api")) leader = state === "held" ? holder.address : null;
 * ```
 */
export function watch(
  role: string,
  options?: StoreOptions & { signal?: AbortSignal | undefined },
): AsyncGenerator<Status, never>;

export interface StopOptions extends StoreOptions {
  /** How many milliseconds to wait for the holders. The default is for as long as they take. */
  wait?: boolean | number | undefined;
  /** Asks only the holder of this slot. */
  slot?: number | undefined;
  /** Hands the role to the standby with this owner. */
  to?: string | undefined;
  /** Makes the standbys with this owner leave, in place of asking the holders. */
  standby?: string | undefined;
  /** Ends a turn from `tenure acquire` without its release. */
  force?: boolean | undefined;
}

export interface Stopped {
  holder: Holder;
  outcome: "stepped-down" | "killed" | "vanished" | "cannot-be-asked" | "still-holds" | "forced" | "cancelled";
}

/** Asks the holders to step down, as `tenure stop` does, and says what came of it: `await stop("api")`. */
export function stop(role: string, options?: StopOptions): Promise<Stopped[]>;

/** Lets no new tenure of the role begin: `await pause("api", { reason: "disk swap" })`. */
export function pause(
  role: string,
  options?: StoreOptions & { reason?: string | undefined; durationMs?: number | undefined },
): Promise<Pause>;

/** Ends the role's pause, and gives it back if there was one: `await resume("api")`. */
export function resume(role: string, options?: StoreOptions): Promise<Pause | null>;

/** Removes the roles that have been free for that long, and gives their names: `await prune(86_400_000)`. */
export function prune(
  olderThanMs: number,
  options?: StoreOptions & { forgetKeys?: boolean | undefined; dryRun?: boolean | undefined },
): Promise<string[]>;

/**
 * Makes TERM an orderly stop: each lease is asked to stop, and each claim rejects with an `AbortError`. Unless the
 * program listens for TERM too, the process exits once the last lease is released, or at a second TERM.
 */
export function stopOnTerm(): void;

/** What the diagnostics channel "tenure" publishes. */
export interface Diagnostic {
  event: "waiting" | "unverified" | "recovered" | "verified" | "stop" | "lost";
  role: string;
  message: string;
}

/** For tests of your own code. */
export const testing: {
  /** Makes a new directory the default store, until it is removed. */
  store(): { path: string; remove(): void } & Disposable;
  /** Makes the lease lost, as after a takeover. The role is free once it is released. */
  lose(lease: Lease): Promise<void>;
  /** Asks the holder to step down, as `tenure stop` does. */
  askToStop(lease: Lease): Promise<void>;
};

/** Joins the tenure of the `tenure run` that started this process: `await (await inherited()).check()`. */
export function inherited(): Promise<Fence>;

/** Lets work take effect only while its tenure is current. */
export class Fence {
  protected constructor();
  readonly role: string;
  /** The random name of this tenure. */
  readonly token: string;
  /** Send it along with each effect, to a system that rejects epochs below the highest it has seen. */
  readonly epoch: Epoch;
  /** The slot, from 0. */
  readonly slot: number;
  /** The key of `once` or `oncePer` that the role was claimed with. */
  readonly key: string | null;
  /**
   * A statement for PostgreSQL that fences its transaction, and marks the key as done in the same commit:
   * `await client.query(lease.successSql())`.
   */
  successSql(): { text: string; values: [role: string, token: string, key: string] };
  /** Asks the store whether the tenure is current. It rejects with a `LostError` or an `UnverifiedError` if not. */
  check(): Promise<void>;
  /**
   * Replaces a file, whole, if and only if the tenure is current at that instant. A string is written as
   * UTF-8. The store must be a directory, on the same mount as the file. Writes land in the order of the calls.
   */
  write(path: string | URL, data: string | ArrayBufferView | ArrayBufferLike): Promise<void>;
}

/** A role that is held. */
export class Lease extends Fence {
  private constructor();
  /** Aborts on a loss, with a `LostError` as its reason, or on a request to stop, with an `AbortError`. */
  readonly signal: AbortSignal;
  /** Whether `tenure stop` has asked for the end. Finish up and release. */
  readonly askedToStop: boolean;
  /** Whether the last pulse was confirmed. Pause the work while this is false. */
  readonly verified: boolean;
  /** How long the holder may go on acting without another confirmed pulse. */
  readonly remainingMs: number;
  /** The variables with which a child process joins this tenure. */
  readonly variables: Readonly<Record<string, string>>;
  /** How the last work in this slot ended, if there was any. */
  readonly previous: Tenure["outcome"];
  /** The tenures of the roles in `with`. */
  readonly others: readonly { role: string; token: string; epoch: Epoch }[];
  /** Resolves when `signal` aborts or the lease is released, and keeps the event loop alive until then. */
  waitForStop(): Promise<void>;
  /** Records that the work has succeeded, so that its `once` key does not run again. */
  succeeded(): Promise<void>;
  /**
   * Gives the role up, after the writes that were begun. Call it after a loss too. It may be called again. With an
   * outcome for the history it rejects with a `LostError` after a loss. "succeeded" includes `succeeded()`.
   */
  release(outcome?: "succeeded" | "failed" | "stopped"): Promise<void>;
  /** The same as `release()`, for `await using`. */
  [Symbol.asyncDispose](): Promise<void>;
}

export type ErrorCode =
  | "held"
  | "paused"
  | "attempts"
  | "superseded"
  | "cancelled"
  | "deadlock"
  | "done"
  | "uncommitted"
  | "lost"
  | "unverified"
  | "unjudgeable"
  | "io"
  | "denied"
  | "invalid"
  | "unsupported"
  | "panic"
  | "failed";

/** Every error but an `AbortError`, and the `TypeError` or `RangeError` for a bad argument. */
export class TenureError extends Error {
  constructor(message?: string, fields?: { code?: ErrorCode });
  readonly code: ErrorCode;
}

/** The claim was refused, or its wait has ended without the role. */
export class HeldError extends TenureError {
  constructor(
    message?: string,
    fields?: Partial<Pick<HeldError, "code" | "role" | "store" | "requester" | "freesInMs">> & {
      holder?: Partial<Holder>;
    },
  );
  readonly code: "held" | "paused" | "attempts" | "superseded" | "cancelled" | "deadlock";
  readonly role: string;
  readonly store: string;
  /** Who holds the role or, as the cause may be, who is next for it, paused it, tried last, is newer or cancelled. */
  readonly holder: Holder;
  readonly requester: { owner: string; pid: number; entrypoint: string };
  /** How soon the role comes free if the holder never pulses again, where that is known. */
  readonly freesInMs: number | null;
}

/** The work has succeeded before with this key. */
export class AlreadyDoneError extends TenureError {
  constructor(message?: string, fields?: { role?: string; key?: string });
  readonly role: string;
  readonly key: string;
}

/** The tenure is over, for good. */
export class LostError extends TenureError {
  constructor(message?: string);
}

/** The store cannot confirm anything for now. Trying again may work. */
export class UnverifiedError extends TenureError {
  constructor(message?: string);
}

/** A claim was aborted, and `cause` is the signal's reason. Or a holder was asked to stop. */
export class AbortError extends Error {
  readonly code: "ABORT_ERR";
}

/** What a record says of a holder. Times are in ISO 8601. Escape the text before you show it. */
export interface Holder {
  owner: string;
  pid: number | null;
  host: string | null;
  entrypoint: string | null;
  epoch: Epoch | null;
  startedAt: string;
  lastPulse: string;
  ttlMs: number | null;
  reason: string | null;
  hint: string | null;
  address: string | null;
  slot: number;
  /** How many holders it admits, itself included. */
  slots: number | null;
  shared: boolean;
  /** What alone keeps the role of a `tenure run`, since its command has exited. */
  leftovers: { since: string; processes: string } | null;
}

export interface Standby {
  owner: string;
  pid: number;
  host: string | null;
  entrypoint: string | null;
  priority: number;
  shared: boolean;
  reason: string | null;
  since: string;
}

export interface Pause {
  owner: string;
  reason: string | null;
  since: string;
  until: string | null;
}

export interface Status {
  role: string;
  state: "held" | "stale" | "free" | "unjudgeable";
  /** Who holds the role or, if it is stale, who vanished. */
  holder: Holder | null;
  releasedBy: Holder | null;
  freesInMs: number | null;
  /** The evidence for the state, in words. */
  why: string;
  /** The holders of all slots. */
  holders: Holder[];
  /** Who waits, in the order of service. */
  standbys: Standby[];
  paused: Pause | null;
  /** The latest tenure that has ended. */
  last: Tenure | null;
}

export interface Tenure extends Holder {
  role: string;
  endedAt: string | null;
  /** `null` while the tenure lasts. */
  outcome: "succeeded" | "failed" | "stopped" | "lost" | "vanished" | "released" | null;
  /** What ended it, unless its work ended by itself. */
  cause: "max-hold" | "unhealthy" | "deadline" | "signal" | "stop" | null;
  exitCode: number | null;
  killed: boolean;
  key: string | null;
}
