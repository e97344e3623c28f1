#!/usr/bin/env -S node --no-warnings
// Runs the module that WASI_MODULE names under Node's WASI, as `leat code` would run: a request on stdin, a reply on stdout.

import { readFileSync } from "node:fs";
import { setFlagsFromString } from "node:v8";
import { WASI } from "node:wasi";

// With them, Node 20 aborts when a module that uses much memory calls WASI.
setFlagsFromString("--no-turbo-fast-api-calls");

const wasi = new WASI({ version: "preview1" });
const module = new WebAssembly.Module(readFileSync(process.env.WASI_MODULE ?? "leat-code.wasm"));
try {
  process.exitCode = wasi.start(new WebAssembly.Instance(module, /** @type {WebAssembly.Imports} */ (wasi.getImportObject())));
} catch (error) {
  // A value that is nested very deeply ends the host's stack before the module's.
  if (!(error instanceof RangeError)) throw error;
  console.log(JSON.stringify({ success: false, error: "the code recursed too deeply", error_type: "ResourceError" }));
  process.exitCode = 1;
}
