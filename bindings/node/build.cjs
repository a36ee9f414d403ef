// Builds the addon with cargo, and puts it where lib/native.cjs looks for it.

const { spawnSync } = require("node:child_process");
const fs = require("node:fs");
const path = require("node:path");

const RUST_FOR_KUBERNETES = 95;

/** @param {string[]} words */
function cargo(...words) {
  const { error, status, stdout } = spawnSync("cargo", words, {
    cwd: __dirname,
    encoding: "utf8",
    maxBuffer: Number.POSITIVE_INFINITY,
    stdio: ["ignore", "pipe", "inherit"],
  });
  if (error) console.error(`tenure: cannot run cargo (${error.message}). Install Rust, and put cargo on the PATH.`);
  if (status !== 0) process.exit(1);
  return stdout;
}

const minorVersion = Number(cargo("--version").split(".")[1]);
const features = process.env.TENURE_FEATURES ?? (minorVersion >= RUST_FOR_KUBERNETES ? "kubernetes" : "");
const profile = process.env.TENURE_PROFILE || "bindings";
const output = cargo(
  "build",
  "--locked",
  "--package=tenure-node",
  `--profile=${profile}`,
  `--features=${features}`,
  // Whichever profile was named, a panic must not end Node.
  `--config=profile.${profile}.panic="unwind"`,
  "--message-format=json-render-diagnostics",
);

const messages = output.trim().split("\n");
const built = messages.map((line) => JSON.parse(line)).find((it) => it.target?.name === "tenure_node");
const addon = path.join(__dirname, `tenure.${process.platform}-${process.arch}.node`);
// Writing over the file would crash a Node that has it loaded.
fs.rmSync(addon, { force: true });
fs.copyFileSync(built.filenames[0], addon);
