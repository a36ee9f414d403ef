// What holds on every store. The system tests run this file again with each server.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import fs from "node:fs";
import { test } from "node:test";
import { AbortError, AlreadyDoneError, claim, HeldError, history, LostError, status, withLease } from "tenure";
import { block, commandHolding, eventually, node, scratch, standbys, tenure } from "./support.mjs";

const store = process.env.TENURE_TEST_STORE ?? scratch();
const freezer = process.env.TENURE_TEST_FREEZER;
const CROWD = /^(s3|k8s):/.test(store) ? 80 : 500;
const newRole = () => `role-${randomUUID().slice(0, 8)}`;

test("it and the command exclude each other, and take over from each other", async (t) => {
  const run = await commandHolding(t, store, "--owner", "the command");
  const refusal = await claim("job", { store }).catch((error) => error);
  assert(refusal instanceof HeldError);
  assert.deepEqual([refusal.code, refusal.holder.pid, refusal.holder.owner], ["held", run.pid, "the command"]);

  const waiting = claim("job", { store, wait: true, reason: "testing" });
  await standbys(1, store);
  run.stdin.end();
  const lease = await waiting;
  assert(lease.epoch > refusal.holder.epoch);
  const { holder } = JSON.parse(tenure(store, "status", "job", "--json").stdout);
  assert.deepEqual([holder.pid, holder.epoch, holder.reason], [process.pid, lease.epoch, "testing"]);
  assert.match(tenure(store, "run", "job", "--", "true").stderr, /is held by/);

  await lease.check();
  await lease.release();
  await assert.rejects(lease.check(), LostError);
  assert.equal(lease.signal.aborted, false);
  assert.equal(tenure(store, "run", "job", "--", "true").status, 0);
});

test("a lease has its key, and the status says how the last tenure ended", async () => {
  const [role, night] = [newRole(), { store, oncePer: "day", zone: "UTC", offsetMs: 22 * 3_600_000 }];
  const key = await withLease(role, night, (lease) => lease.key);
  assert.match(key, /T22:00:00Z\/24h$/);
  const { last } = await status(role, { store });
  assert.deepEqual([last.role, last.outcome, last.cause, last.key], [role, "succeeded", null, key]);
  assert((await history({ store })).some((it) => it.role === role));
});

test("only a commit is a success, and only PostgreSQL has those", async () => {
  const [role, options] = [newRole(), { store, once: "march", onCommit: true }];
  if (!store.startsWith("postgres")) return assert.rejects(claim(role, options), { code: "unsupported" });
  const work = (end) => (lease) => {
    const { text, values } = lease.successSql();
    const sql = `PREPARE success AS ${text}; BEGIN; EXECUTE success('${values.join("', '")}'); ${end}`;
    execFileSync("psql", ["-Xq", "-v", "ON_ERROR_STOP=1", store], { input: sql });
  };
  await assert.rejects(withLease(role, options, work("ROLLBACK")), { code: "uncommitted" });
  await withLease(role, options, work("COMMIT"));
  await assert.rejects(claim(role, options), AlreadyDoneError);
});

test("a burst of claims all succeed, and their leases take few threads", async () => {
  const threads = () => fs.readdirSync("/proc/self/task").length;
  const [role, before] = [newRole(), threads()];
  const leases = await Promise.all(Array.from({ length: CROWD }, (_, it) => claim(`${role}-${it}`, { store })));
  await eventually(() => threads() <= before + 16);
  await Promise.all(leases.map((it) => it.release("succeeded")));
});

test("more waiters than have tickets are all served, in order", async () => {
  const [role, served] = [newRole(), []];
  // Where a handover waits for a poll, a long line would take minutes.
  const numbers = [...Array(store.startsWith("s3:") ? 4 : CROWD / 2).keys()];
  await Promise.all(numbers.map((it) => withLease(role, { store, wait: true }, () => served.push(it))));
  assert.deepEqual(served, numbers);
});

test("a request to stop aborts the signal, and leaves the role with its holder", async () => {
  const role = newRole();
  const lease = await claim(role, { store, pulseMs: 200 });
  tenure(store, "stop", role, "--timeout", "1s");
  await lease.waitForStop();
  assert(lease.askedToStop && lease.signal.reason instanceof AbortError);
  await lease.check();
  await lease.release();
});

test("an aborted wait has left the queue, and never takes the role", async () => {
  const [role, controller] = [newRole(), new AbortController()];
  const lease = await claim(role, { store });
  const waiting = claim(role, { store, wait: true, signal: controller.signal });
  await standbys(1, store, role);
  controller.abort("enough");
  await assert.rejects(waiting, { name: "AbortError", code: "ABORT_ERR", cause: "enough" });
  await standbys(0, store, role);
  await lease.release();
  await (await claim(role, { store })).release();
  assert.equal((await history(role, { store })).length, 2);
});

test("a key runs until it has succeeded", async () => {
  const [role, options] = [newRole(), { store, once: "schema-42" }];
  const failing = () => Promise.reject(new Error("no luck"));
  await assert.rejects(withLease(role, options, failing), /no luck/);
  assert.equal(await withLease(role, options, () => 7), 7);
  await assert.rejects(
    withLease(role, options, assert.fail),
    (it) => it instanceof AlreadyDoneError && it.key === "schema-42",
  );
  assert.deepEqual(
    (await history(role, { store })).map((it) => it.outcome),
    ["succeeded", "failed"],
  );
});

test("a blocked event loop keeps the role", async (t) => {
  const role = newRole();
  const lease = await claim(role, { store, ttlMs: 6000 });
  const rival = node(t, store, `await claim("${role}", { wait: true }); console.log("won");`);
  await standbys(1, store, role);
  block(8000);
  await lease.check();
  assert(lease.verified && !lease.signal.aborted);
  await lease.release();
  assert.equal(await rival.line(), "won");
});

test("a frozen holder is replaced, and learns of it", async (t) => {
  const role = newRole();
  const frozen = node(
    t,
    store,
    `
    const lease = await claim("${role}", { ttlMs: 3000 });
    console.log("held");
    await lease.waitForStop();
    console.log(lease.signal.reason.name, await lease.check().catch((it) => it.name), lease.remainingMs);
    await lease.release();`,
  );
  assert.equal(await frozen.line(), "held");
  frozen.kill("SIGSTOP");
  const lease = await claim(role, { store, wait: true });
  frozen.kill("SIGCONT");
  assert.equal(await frozen.line(), "LostError LostError 0");
  assert.equal(await frozen.exit(), 0);
  await lease.check();
  await lease.release();
});

if (freezer) {
  test("a server that hangs aborts the signal, and holds up neither an abort nor an exit", async (t) => {
    const role = newRole();
    const lease = await claim(role, { store, ttlMs: 6000 });
    const leaving = node(
      t,
      store,
      `
      await claim("${newRole()}", { ttlMs: 600_000 });
      console.log("held");
      for await (const _ of process.stdin);`,
    );
    assert.equal(await leaving.line(), "held");

    fs.writeFileSync(`${freezer}/freeze`, "");
    await eventually(() => fs.existsSync(`${freezer}/frozen`));
    try {
      await assert.rejects(claim(role, { store, wait: true, signal: AbortSignal.timeout(200) }), AbortError);
      await lease.waitForStop();
      assert.match(lease.signal.reason.message, /before its deadline/);
      await assert.rejects(lease.check(), LostError);
      leaving.stdin.end();
      assert.equal(await leaving.exit(), 0);
    } finally {
      fs.rmSync(`${freezer}/freeze`);
    }
    await eventually(async () => (await status(role, { store }).catch(() => ({ state: "held" }))).state !== "held");
  });
}
