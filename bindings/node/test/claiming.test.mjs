import assert from "node:assert/strict";
import { getEventListeners } from "node:events";
import fs from "node:fs";
import { createRequire } from "node:module";
import { test } from "node:test";
import * as imported from "tenure";
import { AbortError, claim, forget, HeldError, history, status, statuses, TenureError, withLease } from "tenure";
import { block, eventually, node, scratch, standbys, start, TENURE, tenure } from "./support.mjs";

const require = createRequire(import.meta.url);

test("import and require give the same things, and the declarations name them all", () => {
  const required = require("tenure");
  const named = new Map(Object.entries(imported));
  for (const [name, value] of Object.entries(required)) assert.equal(named.get(name), value, name);
  const declarations = fs.readFileSync(new URL("../index.d.ts", import.meta.url), "utf8");
  const declared = Array.from(declarations.matchAll(/^export (?:class|const|function) (\w+)/gm), (it) => it[1]);
  assert.deepEqual(new Set(declared), new Set(Object.keys(required)));
});

test("a signal that is already aborted claims nothing", async () => {
  const store = scratch();
  await assert.rejects(claim("job", { store, signal: AbortSignal.abort() }), AbortError);
  assert.deepEqual(fs.readdirSync(store), []);
});

test("an abort just as the role is won gives it back", async (t) => {
  const [store, controller] = [scratch(), new AbortController()];
  const first = node(t, store, `const lease = await claim("job"); console.log("held"); await lease.waitForStop();`);
  assert.equal(await first.line(), "held");
  const waiting = claim("job", { store, wait: true, owner: "second", signal: controller.signal });
  await standbys(1, store);
  // The event loop gets no turn between the win and the abort.
  first.kill("SIGKILL");
  const owner = () => JSON.parse(tenure(store, "status", "job", "--json").stdout).holder?.owner;
  for (let tries = 0; owner() !== "second"; tries++) {
    assert(tries < 600);
    block(100);
  }
  controller.abort();
  await assert.rejects(waiting, AbortError);
  assert.equal((await status("job", { store })).state, "free");
  assert(!(await history("job", { store })).some((it) => it.owner === "second"));
});

test("an abort at any turn of the event loop gives either a lease or nothing held", async () => {
  const store = scratch();
  for (let turns = 0; turns < 2000; turns = turns * 2 + 1) {
    const controller = new AbortController();
    const claiming = claim("job", { store, signal: controller.signal }).catch((error) => error);
    for (let turn = 0; turn < turns; turn++) await new Promise(setImmediate);
    controller.abort();
    const answer = await claiming;
    if (!(answer instanceof AbortError)) await answer.check().then(() => answer.release());
    assert.equal(getEventListeners(controller.signal, "abort").length, 0);
    await eventually(async () => (await status("job", { store })).state === "free");
  }
});

test("a limited wait is told what is in its way, and ends in a refusal", async () => {
  const [store, heard] = [scratch(), []];
  await claim("job", { store, hint: "ask Ann" });
  const refusal = await claim("job", { store, wait: 3000, onWait: (it) => heard.push(it) }).catch((it) => it);
  assert(refusal instanceof HeldError && refusal instanceof TenureError);
  assert.match(refusal.stack, /^HeldError: role 'job' is held by .*claiming\.test\.mjs.*ask Ann.*`wait: true`/s);
  assert.equal(heard[0].holder.pid, process.pid);
  await assert.rejects(claim("job", { store, wait: true, onWait: () => assert.fail("give up") }), /give up/);
  await standbys(0, store);
});

test("slots admit so many, and priority orders the rest", async () => {
  const [store, served] = [scratch(), []];
  const leases = [await claim("job", { store, slots: 2 }), await claim("job", { store, slots: 2 })];
  assert.deepEqual(
    leases.map((it) => it.slot),
    [0, 1],
  );
  const waits = [];
  for (const priority of [-1, 5, 0]) {
    waits.push(withLease("job", { store, slots: 2, wait: true, priority }, () => served.push(priority)));
    await standbys(waits.length, store);
  }
  await leases[1].release();
  await Promise.all(waits);
  assert.deepEqual(served, [5, 0, -1]);
});

test("a pause and used-up attempts are refusals with codes of their own", async () => {
  const store = scratch();
  const options = { store, oncePer: 50 * 365 * 86_400_000, zone: "UTC", attempts: 1 };
  await (await claim("job", options)).release();
  await assert.rejects(claim("job", options), { name: "HeldError", code: "attempts" });
  assert.equal(tenure(store, "pause", "other").status, 0);
  await assert.rejects(claim("other", { store }), { name: "HeldError", code: "paused" });
  assert.deepEqual(await statuses({ store }), JSON.parse(tenure(store, "status", "--json").stdout));
});

test("the command knows the key of a period, and forget lets it run again", async () => {
  const store = scratch();
  await withLease("job", { store, oncePer: "Yearly" }, () => {});
  const [{ key }] = await history("job", { store });
  assert.equal(tenure(store, "run", "job", "--once", key, "--", "false").status, 0);
  assert.match(key, /-01-01T00:00:00Z\/12mo$/);
  assert.deepEqual([await forget("job", key, { store }), await forget("job", key, { store })], [true, false]);
  await withLease("job", { store, once: key }, () => {});
});

test("once names one of the jobs of a period, as it does for the command", async () => {
  const store = scratch();
  const run = (once) => withLease("job", { store, once, oncePer: "year" }, () => once);
  assert.deepEqual([await run("vacuum"), await run("report")], ["vacuum", "report"]);
  await assert.rejects(run("vacuum"), { code: "done", key: /vacuum/ });
  const command = (once) => tenure(store, "run", "job", "--once", once, "--once-per", "year", "--", "false").status;
  assert.deepEqual([command("vacuum"), command("backup")], [0, 1]);
  await withLease("job", { store, once: "vacuum" }, () => {});
});

test("a status names the leftovers that keep a role", async (t) => {
  const store = scratch();
  const leftovers = async () => (await status("job", { store })).holder?.leftovers;
  assert.equal(await withLease("job", { store }, leftovers), null);
  const run = start(t, TENURE, [
    "run",
    "job",
    "--store",
    store,
    "--",
    "sh",
    "-c",
    "exec 3<&0; read line <&3 & echo $!",
  ]);
  const pid = await run.line();
  await eventually(leftovers);
  const { since, processes } = await leftovers();
  assert(processes.includes(pid) && Math.abs(Date.now() - Date.parse(since)) < 300_000);
  assert.deepEqual((await claim("job", { store }).catch((it) => it)).holder.leftovers, { since, processes });
  run.stdin.end();
  assert.equal(await run.exit(), 0);
});

test("waits leave libuv's pool to others", async (t) => {
  const store = scratch();
  await claim("job", { store });
  const source = `
    for (let count = 0; count < 8; count++) claim("job", { wait: true });
    while ((await status("job")).standbys.length < 8);
    console.log((await (await import("node:fs/promises")).stat(store)).isDirectory());`;
  assert.equal(await node(t, store, source, { UV_THREADPOOL_SIZE: "1" }).line(), "true");
});

test("bad arguments are named, and claim nothing", async () => {
  const store = scratch();
  for (const [options, name, message] of [
    [{ ttl: 30 }, "TypeError", /no option 'ttl': use ttlMs/],
    [{ TTLms: 30 }, "TypeError", /use ttlMs/],
    [{ retries: 3 }, "TypeError", /the options are store, ttlMs/],
    [{ ttlMs: "30s" }, "TypeError", /ttlMs must be a number of milliseconds.*not '30s'/],
    [{ ttlMs: Number.NaN }, "RangeError", /ttlMs must be/],
    [{ ttlMs: 0 }, "TenureError", /TTL/],
    [{ wait: -1 }, "RangeError", /wait must be/],
    [{ wait: "yes" }, "TypeError", /wait must be true, false or/],
    [{ slots: 1.5 }, "RangeError", /slots must be a whole number from 1 to 1000/],
    [{ signal: new AbortController() }, "TypeError", /signal must be an AbortSignal/],
    [{ attempts: 2 }, "TypeError", /attempts needs once/],
    [{ once: "a".repeat(151), oncePer: 1000 }, "TenureError", /at most 150/],
    [{ once: "" }, "TenureError", /is not a key/],
    [{ oncePer: 1000, zone: "Mars" }, "TenureError", /time zone "Mars"/],
    [{ oncePer: "fortnight" }, "TenureError", /not a period/],
    [{ oncePer: "900" }, "TypeError", /with a unit/],
    [{ owner: "\ud800" }, "TypeError", /owner must be a string/],
    [{ store: null }, "TypeError", /store must be a string or a URL/],
    [{ store: "" }, "TenureError", /name is empty/],
    [{ store: `${store}/missing` }, "TenureError", /missing/],
  ]) {
    await assert.rejects(claim("job", { store, ...options }), { name, message });
  }
  await assert.rejects(claim(7, { store }), /the role must be a string/);
  await assert.rejects(claim("", { store }), { code: "invalid" });
  await assert.rejects(claim("job", store), /the options must be an object/);
  await assert.rejects(withLease("job", { store }), /the work must be a function/);
  await assert.rejects(status("job", { store, wait: true }), /no option 'wait'/);
  assert.deepEqual(fs.readdirSync(store), []);
});

test("an orderly abort is recorded as stopped, and a period is read as the command reads it", async () => {
  const [store, controller] = [scratch(), new AbortController()];
  const options = { store, oncePer: "1200 months", signal: controller.signal };
  const works = [
    () => AbortSignal.abort().throwIfAborted(),
    () => assert.fail("it went wrong"),
    () => {
      controller.abort(new Error("shutting down"));
      controller.signal.throwIfAborted();
    },
  ];
  for (const work of works) await assert.rejects(withLease("job", options, work));
  await withLease("job", { store, oncePer: "15m" }, () => {});
  const past = await history("job", { store });
  assert.deepEqual(
    past.map((it) => `${it.outcome} ${it.key.split("/")[1]}`),
    ["succeeded 15m", "stopped 1200mo", "failed 1200mo", "stopped 1200mo"],
  );
});
