// Messages name the package's options, and the commands that they suggest work.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import fs from "node:fs";
import { test } from "node:test";
import { claim, history, status, withLease } from "tenure";
import { scratch, script, start, TENURE } from "./support.mjs";

const FLAGS = "--wait Stand by with --wait, Allow more with --attempts";

test("flags in a path or a key stay as they are", async () => {
  const store = `${scratch()}/${FLAGS}`;
  fs.mkdirSync(store);
  const options = { store, once: `a ${FLAGS}`, attempts: 1 };
  const lease = await claim("job", options);
  const held = await claim("job", { store }).catch((it) => it.message);
  assert(held.includes(`  ${store}\n`), held);
  assert(held.endsWith(`\`wait: true\`, or ask it to step down with \`tenure stop job --store '${store}'\`.`), held);
  await lease.release();

  const usedUp = await claim("job", options).catch((it) => it.message);
  const [, words] = usedUp.match(/Allow more with the option `attempts`, or start afresh with `tenure (.*)`/);
  assert.equal(spawnSync("sh", ["-c", `"$0" ${words}`, TENURE]).status, 0);
  await (await claim("job", options)).release();
});

test("other advice names options too", async () => {
  const options = { store: scratch(), oncePer: "year" };
  await withLease("job", { ...options, entrypoint: "vacuum" }, () => {});
  await assert.rejects(
    claim("job", options),
    /with the option `once`. If they are one, give both the same `entrypoint`/,
  );
  fs.writeFileSync(`${options.store}/.authority-lease-job.zone`, "{");
  await assert.rejects(claim("job", options), /anew with the option `zone`/);
  await assert.rejects(status("job", { store: "" }), /give the option `store` or TENURE_STORE/);
});

test("an inherited store is refused where it is ambiguous", async (t) => {
  const [outer, inner] = [scratch(), scratch()];
  await withLease("job", { store: outer }, () => {});
  const source = `
    const { Worker } = await import("node:worker_threads");
    const tell = (call) => call.then(() => "done", (it) => it.code + ": " + it.message);
    const inWorker = (env) => new Promise((resolve, reject) => {
      const work = \`(\${tell})(require("tenure").status("job"))
        .then((it) => require("node:worker_threads").parentPort.postMessage(it))\`;
      new Worker(work, { eval: true, execArgv: [], env }).on("message", resolve).on("error", reject);
    });
    console.log(await tell(claim("job")));
    console.log(await tell(status("job")));
    console.log(await inWorker(process.env));
    console.log(await inWorker({ TENURE_STORE: ${JSON.stringify(outer)} }));
    console.log(await tell(claim("new")));
    console.log(await tell(claim("job", { store })));`;
  const words = ["run", "outer", "--store", inner, "--", process.execPath, ...script(source)];
  const run = start(t, TENURE, words, { TENURE_STORE: outer });
  const refusal = /^invalid: it is ambiguous .* Name one of the two with the option `store`$/;
  for (const expected of [refusal, refusal, refusal, /^done$/, /^done$/, /^done$/]) {
    assert.match(await run.line(), expected);
  }
  assert.equal(await run.exit(), 0);
  for (const role of ["job", "new"]) assert.equal((await history(role, { store: inner })).length, 1);
});
