// Works for as long as this process holds the role, and no longer.
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";

const hold = spawn("tenure", ["hold", "worker", "--wait"], { stdio: ["pipe", "pipe", "inherit"] });
let held = false;
setInterval(() => held && console.log("working"), 100);

for await (const line of createInterface({ input: hold.stdout })) {
  const { event } = JSON.parse(line);
  if (event === "lost") break;
  held = event === "acquired" || event === "verified";
}
process.exit(1); // Ends the work, and only then closes hold's stdin, which releases the role.
