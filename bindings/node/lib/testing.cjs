// For tests of users' own code. index.d.ts describes the functions.

const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");
const { Lease } = require("./lease.cjs");

function store() {
  const [directory, earlier] = [fs.mkdtempSync(path.join(os.tmpdir(), "tenure-")), process.env.TENURE_STORE];
  process.env.TENURE_STORE = directory;
  const remove = () => {
    if (earlier === undefined) delete process.env.TENURE_STORE;
    else process.env.TENURE_STORE = earlier;
    fs.rmSync(directory, { recursive: true, force: true });
  };
  return { path: directory, remove, [Symbol.dispose]: remove };
}

module.exports = {
  store,
  /** @param {Lease} lease */
  lose: (lease) => Lease.disturb(lease, "lost"),
  /** @param {Lease} lease */
  askToStop: (lease) => Lease.disturb(lease, "stop"),
};
