#!/usr/bin/env node
// Starts the binary from the package for this kind of machine, which npm installs as an optional dependency.

const { spawn } = require("node:child_process");

const name = `@leat/${process.platform}-${process.arch}`;
let binary;
try {
  binary = require.resolve(`${name}/leat`);
} catch {
  console.error(`error: ${name} is not installed. leat runs on Linux with glibc and on macOS, and needs npm's optional dependencies.`);
  process.exit(1);
}

const leat = spawn(binary, process.argv.slice(2), { stdio: "inherit" });
// A terminal sends Ctrl-C to both processes, and a second one would end leat at once.
process.on("SIGINT", () => process.stdin.isTTY || leat.kill("SIGINT"));
for (const signal of /** @type {const} */ (["SIGTERM", "SIGHUP"])) process.on(signal, () => leat.kill(signal));
leat.on("exit", (code, signal) => process.exit(code ?? 128 + require("node:os").constants.signals[signal ?? "SIGKILL"]));
