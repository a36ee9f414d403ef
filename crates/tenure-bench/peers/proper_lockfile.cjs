// proper-lockfile, as the benchmark drives it: `hold`, `pulse` or `cycle`, and a path.
const fs = require("node:fs");
const lockfile = require("proper-lockfile");

const [mode, path] = process.argv.slice(2);
const options = { realpath: false, stale: 2000 };

async function secondsEach(work, batch) {
  const times = [];
  while (times.length < 21) {
    const began = performance.now();
    for (let done = 0; done < batch; done++) await work();
    times.push((performance.now() - began) / batch / 1000);
  }
  return times.sort((one, other) => one - other)[10];
}

async function main() {
  if (mode === "cycle") {
    return console.log(await secondsEach(async () => (await lockfile.lock(path, options))(), 20));
  }
  const retries = { forever: true, minTimeout: 50, maxTimeout: 50 };
  const release = await lockfile.lock(path, { ...options, retries });
  if (mode === "pulse") {
    // No public call makes one update, so make its two system calls, without the event loop.
    const lock = `${path}.lock`;
    const update = () => fs.statSync(lock) && fs.utimesSync(lock, new Date(), new Date());
    return console.log(await secondsEach(update, 1000));
  }
  console.log();
  process.stdin.on("end", release).resume();
}

main();
