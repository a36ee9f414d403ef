// The package among an application's signals, diagnostics and bundlers, and what it offers that.

import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { subscribe } from "node:diagnostics_channel";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import * as tenure from "tenure";
import { eventually, node, PACKAGE, scratch, standbys } from "./support.mjs";

const { claim, testing } = tenure;

test("many waits on one signal cause no warning, and all end", async () => {
  const [store, controller, warnings] = [scratch(), new AbortController(), []];
  process.on("warning", (it) => warnings.push(it));
  const lease = await claim("job", { store });
  const waits = Array.from({ length: 30 }, () => claim("job", { store, wait: true, signal: controller.signal }));
  await standbys(30, store);
  controller.abort();
  const ends = await Promise.allSettled(waits);
  assert(ends.every((it) => it.reason instanceof tenure.AbortError));
  assert.deepEqual([warnings, (await tenure.status("job", { store })).standbys], [[], []]);
  await lease.release();
});

test("waits, requests to stop and losses are published", async () => {
  const [store, heard] = [testing.store(), []];
  subscribe("tenure", ({ event, role }) => role === "told" && heard.push(event));
  const lease = await claim("told");
  await assert.rejects(claim("told", { wait: true, onWait: () => assert.fail("give up") }), /give up/);
  await testing.askToStop(lease);
  assert(lease.askedToStop);
  await testing.lose(lease);
  await assert.rejects(lease.check(), tenure.LostError);
  await assert.rejects(lease.release("succeeded"), tenure.LostError);
  await eventually(() => heard.length === 3);
  assert.deepEqual(heard, ["waiting", "stop", "lost"]);
  store.remove();
  assert(!fs.existsSync(store.path) && !process.env.TENURE_STORE);
});

test("TERM lets the work finish, and then ends the process", async (t) => {
  const store = scratch();
  const program = node(
    t,
    store,
    `import { stopOnTerm, withLease } from "tenure";
    stopOnTerm();
    setInterval(() => {}, 1000);
    const work = async (lease) => {
      console.log("working");
      await Promise.all([lease.waitForStop(), Promise.race(ends)]);
      await new Promise((resolve) => setTimeout(resolve, 200));
      await lease.check();
      console.log("finished");
    };
    const ends = [1, 2].map(() => withLease("job", { wait: true }, work).catch((it) => console.log(it.name)));`,
  );
  // A standby can be in the queue before the winner has its lease.
  assert.equal(await program.line(), "working");
  await standbys(1, store);
  program.kill("SIGTERM");
  assert.deepEqual([await program.line(), await program.line(), await program.exit()], ["AbortError", "finished", 143]);
  const past = await tenure.history("job", { store });
  assert.deepEqual([past.length, past[0].outcome], [1, "stopped"]);
});

test("TERM just as the role is won gives it back", async (t) => {
  const store = scratch();
  const first = await claim("job", { store });
  const program = node(
    t,
    store,
    `import { readSync } from "node:fs";
    import { stopOnTerm } from "tenure";
    stopOnTerm();
    process.on("SIGTERM", () => {});
    // The event loop gets no turn between the win and the signal.
    const onWait = () => {
      console.log("waiting");
      readSync(0, Buffer.alloc(1));
      process.emit("SIGTERM");
    };
    console.log(await claim("job", { wait: true, onWait }).then(() => "held", (it) => it.name));`,
  );
  assert.equal(await program.line(), "waiting");
  await first.release();
  await eventually(async () => {
    const { holder, standbys } = await tenure.status("job", { store });
    return holder?.pid === program.pid && standbys.length === 0;
  });
  await sleep(200);
  program.stdin.write("\n");
  assert.deepEqual([await program.line(), await program.exit()], ["AbortError", 0]);
  assert.equal((await tenure.history("job", { store })).length, 1);
});

test("its threads take none of the program's signals", async () => {
  const lease = await claim("job", { store: scratch() });
  const statuses = fs.readdirSync("/proc/self/task").flatMap((it) => {
    try {
      return fs.readFileSync(`/proc/self/task/${it}/status`, "utf8");
    } catch {
      return [];
    }
  });
  const masks = statuses.filter((it) => it.startsWith("Name:\ttenure-")).map((it) => it.match(/SigBlk:\t(\w+)/)[1]);
  assert(masks.length > 0 && masks.every((it) => BigInt(`0x${it}`) & (1n << 14n)));
  await lease.release();
});

test("a bundle says to keep the package external, and then works", () => {
  const project = scratch();
  fs.mkdirSync(path.join(project, "node_modules"));
  fs.symlinkSync(PACKAGE, path.join(project, "node_modules/tenure"));
  fs.writeFileSync(path.join(project, "app.js"), 'require("tenure").claim("job", { store: "." });');
  const run = (...options) => {
    const words = ["app.js", "--bundle", "--platform=node", "--outfile=out.js", "--log-level=error", ...options];
    execFileSync("esbuild", words, { cwd: project });
    return spawnSync(process.execPath, ["out.js"], { cwd: project, encoding: "utf8" });
  };
  assert.match(run().stderr, /^Error: .*Keep it external/m);
  assert.equal(run("--external:tenure").status, 0);
});

test("a follower learns where the leader is, and that it has vanished", async (t) => {
  const [store, controller] = [scratch(), new AbortController()];
  const changes = tenure.watch("job", { store, signal: controller.signal });
  assert.equal((await changes.next()).value.state, "free");
  const leader = node(t, store, 'await (await claim("job", { address: "there" })).waitForStop();');
  let status;
  while (status?.state !== "held") status = (await changes.next()).value;
  assert.equal(status.holder.address, "there");
  leader.kill("SIGKILL");
  assert.equal((await changes.next()).value.state, "stale");
  const waiting = changes.next();
  controller.abort();
  await assert.rejects(waiting, tenure.AbortError);
});

test("a role is paused, stopped, resumed and pruned", async () => {
  const store = scratch();
  const lease = await claim("job", { store });
  const released = lease.waitForStop().then(() => lease.release());
  assert((await tenure.pause("job", { store, reason: "disk swap", durationMs: 600_000 })).until);
  const [{ holder, outcome }] = await tenure.stop("job", { store });
  assert.deepEqual([holder.epoch, outcome], [lease.epoch, "stepped-down"]);
  await released;
  assert.deepEqual(await tenure.prune(0, { store }), []);
  assert.equal((await tenure.resume("job", { store })).reason, "disk swap");
  assert.deepEqual([await tenure.prune(0, { store }), await tenure.statuses({ store })], [["job"], []]);
});

test("a test can make the errors", () => {
  const held = new tenure.HeldError("busy", { holder: { owner: "ann" } });
  assert.deepEqual([held.code, held.holder.owner, held.holder.address], ["held", "ann", null]);
  assert.deepEqual([new tenure.LostError().code, new tenure.AlreadyDoneError("", { key: "k" }).key], ["lost", "k"]);
});
