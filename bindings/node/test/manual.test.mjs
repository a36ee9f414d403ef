import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import { test } from "node:test";
import { statuses } from "tenure";
import { scratch, start } from "./support.mjs";

const manuals = [
  fs.readFileSync(new URL("../../../docs/node.md", import.meta.url), "utf8"),
  execFileSync("git", ["show", "13975cc:docs/node.md"], { encoding: "utf8" }),
];
const examples = manuals.flatMap((page) => Array.from(page.matchAll(/^```js\n(.*?)^```/gms), (it) => it[1]));
assert(examples.length >= 10);

new Set(examples).forEach((example) => {
  test(`example ${examples.indexOf(example) + 1} of this manual and the last holds a role and ends`, async (t) => {
    const store = scratch();
    const words = ["--input-type=module", "--eval", example.replaceAll("/srv/data", store)];
    assert.equal(await start(t, process.execPath, words, { TENURE_STORE: store }).exit(), 0);
    assert.deepEqual(
      (await statuses({ store })).map((it) => it.state),
      ["free"],
    );
  });
});
