import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import fs from "node:fs";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { claim, history, inherited, LostError, status, withLease } from "tenure";
import { eventually, scratch, script, standbys, start, TENURE, tenure } from "./support.mjs";

const recordOf = (store) => `${store}/.authority-lease-job`;

test("write takes text and every kind of bytes", async () => {
  const store = scratch();
  const [lease, file] = [await claim("job", { store: pathToFileURL(store) }), `${store}/state`];
  const bytes = new Uint8Array([0, 255, 1, 2]);
  for (const [data, expected] of [
    ["née", Buffer.from("née")],
    ["", []],
    [Buffer.from("abc").subarray(1), [98, 99]],
    [bytes.buffer, bytes],
    [new Uint16Array(bytes.buffer, 2), [1, 2]],
  ]) {
    await lease.write(pathToFileURL(file), data);
    assert.deepEqual(fs.readFileSync(file), Buffer.from(expected));
  }
  await assert.rejects(lease.write(file, { state: 1 }), { name: "TypeError", message: /the data must be/ });
  await assert.rejects(lease.write(`${store}/missing/state`, "x"), { code: "io" });
  await lease.check();
});

test("writes land in order and before a release, and none after it", async () => {
  const store = scratch();
  const [lease, file, last] = [await claim("job", { store }), `${store}/state`, Buffer.from("last")];
  const acts = [lease.write(file, Buffer.alloc(20e6)), lease.write(file, last), lease.release(), lease.release()];
  last.fill(0);
  await assert.rejects(lease.write(file, "late"), LostError);
  await Promise.all(acts);
  await assert.rejects(lease.succeeded(), LostError);
  await lease.waitForStop();
  assert.equal(fs.readFileSync(file, "latin1").slice(0, 10), "last");
});

test("a write that finds the tenure over has aborted the signal, and no success is recorded", async () => {
  const store = scratch();
  let successor;
  const work = async (lease) => {
    // As a successor does while this holder is frozen.
    const ended = { ...JSON.parse(fs.readFileSync(recordOf(store), "utf8")), ownerToken: "other", released: true };
    fs.writeFileSync(`${store}/other`, JSON.stringify(ended));
    fs.renameSync(`${store}/other`, recordOf(store));
    successor = await claim("job", { store, wait: true });
    await assert.rejects(lease.write(`${store}/state`, "late"), LostError);
    assert(lease.signal.reason instanceof LostError && !lease.askedToStop && !lease.verified);
  };
  await assert.rejects(withLease("job", { store, once: "key" }, work), LostError);
  assert(!fs.existsSync(`${store}/state`));
  await successor.check();
  await successor.release();
  await (await claim("job", { store, once: "key" })).release();
});

const waysToHold = {
  withLease: (options, work) => assert.rejects(withLease("job", options, work), LostError),
  async claim(options, work) {
    const lease = await claim("job", options);
    await work(lease);
    await lease.release();
  },
};

for (const [name, hold] of Object.entries(waysToHold)) {
  test(`after a deletion, ${name} keeps a rival out until it lets go, and no longer`, async () => {
    const store = scratch();
    const options = { store, ttlMs: 600_000, pulseMs: 20, signal: AbortSignal.timeout(50_000) };
    let rival;
    await hold(options, async (lease) => {
      fs.rmSync(recordOf(store));
      await lease.waitForStop();
      assert(lease.signal.reason instanceof LostError);
      rival = claim("job", { ...options, wait: true });
      assert.equal(await Promise.race([rival, standbys(1, store).then(() => sleep(300, "waiting"))]), "waiting");
    });
    await (await rival).release();

    await hold(options, async (lease) => {
      fs.rmSync(recordOf(store));
      await assert.rejects(lease.check(), LostError);
    });
    await (await claim("job", options)).release();
  });
}

test("an epoch is a number, unless that would round it", async () => {
  const store = scratch();
  const first = await claim("job", { store });
  assert(Number.isSafeInteger(first.epoch));
  await first.release();
  const record = fs.readFileSync(recordOf(store), "utf8");
  fs.writeFileSync(recordOf(store), record.replace(String(first.epoch), String(2n ** 53n)));
  const second = await claim("job", { store });
  assert.equal(second.epoch, 2n ** 53n + 1n);
  assert.equal((await status("job", { store })).holder.epoch, second.epoch);
});

test("the history has the outcome that a holder names", async () => {
  const store = scratch();
  const lease = await claim("job", { store });
  await assert.rejects(lease.release("done"), /the outcome must be/);
  await lease.succeeded();
  await lease[Symbol.asyncDispose]();
  await (await claim("job", { store })).release();
  await withLease("job", { store }, (it) => {
    tenure(store, "stop", "job", "--timeout", "1s");
    return it.waitForStop();
  });
  // Work that never looks has run to its end.
  await withLease("job", { store }, async (it) => {
    tenure(store, "stop", "job", "--timeout", "1s");
    await it.check();
  });
  assert.deepEqual(
    (await history("job", { store })).map((it) => it.outcome),
    ["succeeded", "stopped", "released", "succeeded"],
  );
});

test("a child joins a lease, and a script joins the tenure run around it", async (t) => {
  const store = scratch();
  const lease = await claim("job", { store });
  const check = () => spawnSync(TENURE, ["check"], { env: lease.variables }).status;
  assert.equal(check(), 0);
  await lease.release();
  assert.notEqual(check(), 0);

  await assert.rejects(inherited(), /works only inside/);
  const source = `const fence = await inherited(); await fence.write(store + "/state", fence.role);`;
  const run = start(t, TENURE, ["run", "job", "--store", store, "--", process.execPath, ...script(source)]);
  assert.equal(await run.exit(), 0);
  assert.equal(fs.readFileSync(`${store}/state`, "utf8"), "job");
});

test("leases that are over leave no thread and no descriptor behind", {
  skip: process.platform !== "linux",
}, async () => {
  const store = scratch();
  const count = () => fs.readdirSync("/proc/self/task").length + fs.readdirSync("/proc/self/fd").length;
  const [before, kept] = [count(), []];
  for (let round = 0; round < 50; round++) {
    kept.push(await claim("job", { store }));
    await assert.rejects(claim("job", { store }));
    await kept[round].release();
  }
  await eventually(() => count() < before + 10);
});
