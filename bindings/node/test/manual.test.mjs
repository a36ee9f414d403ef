import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { statuses } from "tenure";
import { scratch, start } from "./support.mjs";

const manual = fs.readFileSync(new URL("../../../docs/node.md", import.meta.url), "utf8");
const examples = Array.from(manual.matchAll(/^```js\n(.*?)^```/gms), (it) => it[1]);
assert(examples.length >= 5);

examples.forEach((example, index) => {
  test(`example ${index + 1} of docs/node.md holds a role and ends`, async (t) => {
    const store = scratch();
    const words = ["--input-type=module", "--eval", example.replaceAll("/srv/data", store)];
    assert.equal(await start(t, process.execPath, words, { TENURE_STORE: store }).exit(), 0);
    assert.deepEqual(
      (await statuses({ store })).map((it) => it.state),
      ["free"],
    );
  });
});
