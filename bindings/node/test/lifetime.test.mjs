// What keeps a process alive, and what becomes of its roles when it or one of its threads ends.

import assert from "node:assert/strict";
import { once } from "node:events";
import fs from "node:fs";
import { test } from "node:test";
import { Worker } from "node:worker_threads";
import { claim, HeldError, history, status } from "tenure";
import { node, PACKAGE, scratch, standbys, start, tenure } from "./support.mjs";

const outcomes = async (store) => (await history("job", { store })).map((it) => it.outcome);

for (const [how, source, code] of [
  ["runs out of work", "", 0],
  [
    "calls process.exit",
    `claim("other", { wait: true }); while (!(await status("other")).standbys[0]); process.exit(3);`,
    3,
  ],
  ["throws", `throw "this error is expected";`, 1],
]) {
  test(`a process that ${how} releases its role, after its listeners for exit`, async (t) => {
    const store = scratch();
    await claim("other", { store });
    const child = node(
      t,
      store,
      `
      import fs from "node:fs";
      await claim("job");
      process.on("exit", () => fs.copyFileSync(store + "/.authority-lease-job", store + "/at-exit"));
      ${source}`,
    );
    assert.equal(await child.exit(), code);
    assert.deepEqual(await outcomes(store), ["released"]);
    assert(!JSON.parse(fs.readFileSync(`${store}/at-exit`, "utf8")).released);
    assert.deepEqual((await status("other", { store })).standbys, []);
  });
}

test("a wait keeps the process alive, and so does waitForStop", async (t) => {
  const store = scratch();
  const lease = await claim("job", { store });
  const child = node(
    t,
    store,
    `
    const lease = await claim("job", { wait: true });
    console.log("held");
    await lease.waitForStop();
    console.log("stopping");`,
  );
  await standbys(1, store);
  await lease.release();
  assert.equal(await child.line(), "held");
  assert.equal(tenure(store, "stop", "job").status, 0);
  assert.equal(await child.line(), "stopping");
  assert.equal(await child.exit(), 0);
});

test("the garbage collector ends no tenure", async (t) => {
  const store = scratch();
  const source = `
    await claim("job");
    for (let round = 0; round < 5; round++) gc(), await new Promise((go) => setTimeout(go, 20));
    console.log((await status("job")).state);`;
  assert.equal(
    await node(
      t,
      store,
      `(await import("node:v8")).setFlagsFromString("--expose-gc");
    const gc = (await import("node:vm")).runInNewContext("gc"); ${source}`,
    ).line(),
    "held",
  );
});

function worker(t, store) {
  const source = `
    const { parentPort } = require("node:worker_threads");
    require(${JSON.stringify(PACKAGE)}).claim("job", { wait: true }).then((lease) => {
      parentPort.postMessage(lease.epoch);
      for (;;);
    });`;
  const thread = new Worker(source, { eval: true, env: { TENURE_STORE: store } });
  t.after(() => thread.terminate());
  return thread;
}

test("a terminated worker thread leaves the queue or releases its role, and no other thread's", async (t) => {
  const store = scratch();
  const other = await claim("other", { store });
  const holder = worker(t, store);
  await once(holder, "message");
  await assert.rejects(claim("job", { store }), HeldError);
  const standby = worker(t, store);
  await standbys(1, store);
  await standby.terminate();
  await standbys(0, store);
  await holder.terminate();
  await (await claim("job", { store, wait: 30_000 })).release();
  assert.deepEqual(await outcomes(store), ["released", "released"]);
  await other.check();
});

test("worker threads may be terminated at any moment, also when only they have loaded the addon", async (t) => {
  const store = scratch();
  const source = `
    const { Worker } = require("node:worker_threads");
    const busy = \`const { withLease } = require("tenure");
      require("node:worker_threads").parentPort.postMessage(0);
      (async () => { for (;;) await withLease("job", { wait: true }, (lease) => lease.check()); })();\`;
    (async () => {
      for (let round = 0; round < 12; round++) {
        const workers = [0, 1].map(() => new Worker(busy, { eval: true }));
        await Promise.all(workers.map((it) => require("node:events").once(it, "message")));
        await new Promise((go) => setTimeout(go, round));
        await Promise.all(workers.map((it) => it.terminate()));
        console.log(String(round));
      }
    })();`;
  const child = start(t, process.execPath, ["--eval", source], { TENURE_STORE: store });
  for (let round = 0; round < 12; round++) assert.equal(await child.line(), String(round));
  assert.equal(await child.exit(), 0);
  assert.equal((await status("job", { store })).state, "free");
});

test("under cluster one worker holds the role, and another follows when it is killed", async (t) => {
  const store = scratch();
  fs.writeFileSync(
    `${store}/app.cjs`,
    `
    const cluster = require("node:cluster");
    const { claim } = require(${JSON.stringify(PACKAGE)});
    if (cluster.isPrimary) for (let count = 0; count < 3; count++) cluster.fork();
    else claim("job", { wait: true, ttlMs: 600_000 }).then(() => console.log(String(process.pid)));`,
  );
  const primary = start(t, process.execPath, [`${store}/app.cjs`], { TENURE_STORE: store });
  for (const waiting of [2, 1]) {
    const pid = Number(await primary.line());
    await standbys(waiting, store);
    assert.equal((await status("job", { store })).holder.pid, pid);
    process.kill(pid, "SIGKILL");
  }
  assert(Number(await primary.line()) > 0);
});
