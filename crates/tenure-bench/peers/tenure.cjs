// tenure's own package, driven as proper_lockfile.cjs is: `hold` or `cycle`, and a directory.
const { claim } = require("../../../bindings/node");

const [mode, store] = process.argv.slice(2);
const BATCH = 20;

async function main() {
  if (mode === "cycle") {
    const times = [];
    while (times.length < 21) {
      const began = performance.now();
      for (let done = 0; done < BATCH; done++) await (await claim("node", { store })).release();
      times.push((performance.now() - began) / BATCH / 1000);
    }
    return console.log(times.sort((one, other) => one - other)[10]);
  }
  const lease = await claim("node", { store, wait: true });
  console.log();
  process.stdin.on("end", () => lease.release()).resume();
}

main();
