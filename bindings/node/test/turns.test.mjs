import assert from "node:assert/strict";
import { test } from "node:test";
import { claim, status, withLease } from "tenure";
import { scratch } from "./support.mjs";

const outcome = (promise) =>
  promise.then(
    () => "served",
    (error) => error.code,
  );

test("readers share, and a wait inside their work is refused", async () => {
  const store = scratch();
  await withLease("job", { store, shared: true }, async () => {
    assert.equal(await withLease("job", { store, shared: true, wait: true }, (it) => it.slot), 1);
    await assert.rejects(async () => await claim("job", { store }), { code: "held" });
  });
  const waitsInside = async () => await claim("job", { store, wait: true });
  await assert.rejects(withLease("job", { store, shared: true }, waitsInside), { code: "held" });
  assert.equal(await withLease("job", { store }, (it) => it.previous), "failed");
});

test("further roles are held and released with the first", async () => {
  const store = scratch();
  await withLease("job", { store, with: ["Port"] }, async ({ others }) => {
    assert.equal(others[0].epoch, (await status("port", { store })).holder.epoch);
  });
  assert.equal((await status("port", { store })).state, "free");
  await assert.rejects(claim("job", { store, with: "port" }), TypeError);
});

test("only the newest of those that supersede is served", async () => {
  const store = scratch();
  const holder = await claim("job", { store });
  const jobs = [0, 1].map(() => outcome(withLease("job", { store, wait: true, supersede: true }, () => {})));
  await Promise.race(jobs);
  await holder.release();
  assert.deepEqual((await Promise.all(jobs)).sort(), ["served", "superseded"]);
});

test("of work that waits for each other, one is refused", async () => {
  const store = scratch();
  const holds = {};
  const bothHold = Promise.all(
    ["a", "b"].map((role) => new Promise((resolve) => Object.assign(holds, { [role]: resolve }))),
  );
  const nest = (outer, inner) =>
    withLease(outer, { store }, async () => {
      holds[outer]();
      await bothHold;
      await withLease(inner, { store, wait: 60_000 }, () => {});
    });
  assert.deepEqual((await Promise.all([nest("a", "b"), nest("b", "a")].map(outcome))).sort(), ["deadlock", "served"]);
});
