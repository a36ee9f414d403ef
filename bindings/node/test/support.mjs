// What the tests share: a store of their own, the command, and other Node processes.

import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import readline from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { status } from "tenure";

export const PACKAGE = fileURLToPath(new URL("..", import.meta.url));
export const TENURE = process.env.TENURE_TEST_COMMAND ?? path.join(PACKAGE, "../../target/debug/tenure");
assert(fs.existsSync(TENURE), `${TENURE} is missing: run cargo build`);
delete process.env.TENURE_STORE;

const PATIENCE_MS = 60_000;
const directories = [];
const children = [];
process.on("exit", () => {
  for (const child of children) child.kill("SIGKILL");
  for (const directory of directories) fs.rmSync(directory, { recursive: true, force: true });
});

/** A directory that goes when the tests end. */
export function scratch() {
  const directory = fs.mkdtempSync(path.join(os.tmpdir(), "tenure-node-"));
  directories.push(directory);
  return directory;
}

export async function eventually(holds) {
  const deadline = Date.now() + PATIENCE_MS;
  while (!(await holds())) {
    assert(Date.now() < deadline, `it never came true: ${holds}`);
    await sleep(10);
  }
}

export function standbys(count, store, role = "job") {
  return eventually(async () => (await status(role, { store })).standbys.length === count);
}

/** Runs the command to its end. */
export function tenure(store, ...words) {
  return spawnSync(TENURE, words, { encoding: "utf8", env: { ...process.env, TENURE_STORE: store } });
}

/** Starts a process. `line()` gives its next line, and `exit()` its code or signal. */
export function start(t, program, words, env = {}) {
  const child = spawn(program, words, { cwd: PACKAGE, env: { ...process.env, ...env }, stdio: ["pipe", "pipe", 2] });
  children.push(child);
  t.after(() => child.kill("SIGKILL"));
  const lines = readline.createInterface(child.stdout)[Symbol.asyncIterator]();
  const exit = once(child, "exit").then(([code, signal]) => code ?? signal);
  const patiently = (promise) =>
    Promise.race([promise, sleep(PATIENCE_MS, null, { ref: false }).then(() => assert.fail(`${words} hangs`))]);
  return Object.assign(child, { line: async () => (await patiently(lines.next())).value, exit: () => patiently(exit) });
}

/** The words for a Node that runs `source` with the package's exports and `store` in scope. */
export function script(source) {
  const names = "claim, inherited, status, LostError";
  const head = `import { ${names} } from "tenure"; const store = process.env.TENURE_STORE;`;
  return ["--input-type=module", "--eval", `${head}\n${source}`];
}

export function node(t, store, source, env = {}) {
  return start(t, process.execPath, script(source), { TENURE_STORE: store, ...env });
}

/** A `tenure run` that holds the role until its stdin ends. */
export async function commandHolding(t, store, ...options) {
  const words = ["run", "job", "--store", store, ...options, "--", "sh", "-c", "echo held; exec cat"];
  const run = start(t, TENURE, words);
  assert.equal(await run.line(), "held");
  return run;
}

/** Blocks the event loop. */
export function block(milliseconds) {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, milliseconds);
}
