// Claims inside a tenure of the same role.

import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { claim, withLease } from "tenure";
import { scratch, script, standbys, tenure } from "./support.mjs";

const HOPELESS = { name: "HeldError", code: "held", message: /no wait could succeed/ };
/** A wait that is not recognised ends with another error. */
const waiting = (store, more) => ({ store, wait: true, signal: AbortSignal.timeout(20_000), ...more });

test("work that awaits a claim of its own role is refused at once", async () => {
  const [store, alias] = [scratch(), `${scratch()}/alias`];
  fs.symlinkSync(store, alias);
  const deep = async (depth) => await (depth ? deep(depth - 1) : claim("JOB", waiting(store)));
  const { prepareStackTrace, stackTraceLimit } = Error;
  for (const work of [
    () => claim("job", waiting(store)),
    () => claim("job", waiting(alias)),
    () => deep(50),
    async () => withLease("job", waiting(store), () => {}),
    () => Promise.all([claim("job", waiting(store)).then(() => {})]),
    () => withLease("other", { store }, () => claim("job", waiting(store))),
  ]) {
    await assert.rejects(withLease("job", { store }, work), HOPELESS);
    await standbys(0, store);
  }
  assert.deepEqual([Error.prepareStackTrace, Error.stackTraceLimit], [prepareStackTrace, stackTraceLimit]);
});

test("a claim that the work does not await is a rival", async () => {
  const store = scratch();
  let next;
  await withLease("job", { store }, async () => {
    next = withLease("job", waiting(store), () => "served");
    await standbys(1, store);
  });
  assert.equal(await next, "served");
});

test("work waits for a slot or a store that another holds", async () => {
  const [store, elsewhere] = [scratch(), scratch()];
  const behind = async (rival, where, options, work) => {
    const freed = standbys(1, where).then(() => rival.release());
    await withLease("job", waiting(where, options), work);
    await freed;
  };
  const two = { slots: 2 };
  await withLease("job", { store, ...two }, async () => {
    await behind(await claim("job", { store: elsewhere }), elsewhere, {}, () => {});
    await behind(await claim("job", { store, ...two }), store, two, () =>
      assert.rejects(claim("job", waiting(store, two)), HOPELESS),
    );
  });
});

test("under tenure run a claim is told to join", () => {
  const source = `await claim("job", { wait: true }).catch((it) => console.log(it.message));`;
  assert.match(tenure(scratch(), "run", "job", "--", process.execPath, ...script(source)).stdout, /inherited\(\)/);
});
