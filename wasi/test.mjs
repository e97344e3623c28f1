// The module beside the native `leat code`, and in the example's Worker. It needs WASI_MODULE, LEAT and WORKERD.

import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { test } from "node:test";
import { fileURLToPath } from "node:url";

const { WASI_MODULE, LEAT, WORKERD } = process.env;
const beside = (path) => fileURLToPath(new URL(path, import.meta.url));
const inModule = (input, ...flags) => spawnSync(process.execPath, ["--no-warnings", ...flags, beside("run.mjs")], { input, encoding: "utf8" });
const native = (input) => spawnSync(LEAT, ["code"], { input, encoding: "utf8" });
// Long numbers are compared as text, since parsing would round them.
const parsed = ({ stdout }) => [JSON.parse(stdout), stdout.match(/\d{16,}/g)];
const request = (code, more) => JSON.stringify({ code, ...more });

test("it imports nothing for sockets or paths", () => {
  const names = WebAssembly.Module.imports(new WebAssembly.Module(readFileSync(WASI_MODULE))).map((it) => it.name);
  assert.deepEqual(names.filter((name) => !/^(fd_(read|write|seek|close|fdstat_get)|clock_time_get|random_get|proc_exit)$/.test(name)), []);
});

test("it replies as leat does", () => {
  for (const input of [
    '{"code": "return [input, typeof input.n]", "input": {"n": 12345678901234567890123, "s": "12345678901234567890123"}}',
    `\ufeff${request("return sha256('héllo 世界')")}`,
    request("return ['😀'.slice(1), '\\\\ud83d', (1234.5).toLocaleString('en'), Object.getOwnPropertyNames(globalThis).filter((it) => !/^(Atomics)$/.test(it)).sort()]"),
    request("return (async () => await Promise.resolve(7))()"),
    request("return new Promise(() => {})"),
    request("JSON.stringify = () => '1'; return {a: 2}"),
    request("return {a: 1, b: [NaN]}"),
    request("\nreturn fetch('x')"),
    request("throw {a: 1}"),
    request("return input.reduce((sum, it) => sum + it)", { input: Array.from({ length: 100_000 }, (_, index) => index / 7) }),
    '{"code": "return input.map((it) => typeof it)", "input": [9007199254740991, -9007199254740992, "\\" 12345678901234567890", 1234567890123456789.5]}',
    request("if (1) {"),
  ]) {
    const [ours, theirs] = [inModule(input), native(input)];
    assert.deepEqual([parsed(ours), ours.status], [parsed(theirs), theirs.status], input);
  }
});

test("it refuses what leat refuses", () => {
  for (const input of [
    "[]",
    request("return 1", { inputs: 1 }),
    request("return 1", { limits: { timeout_ms: 0 } }),
    request("return 1", { limits: { timeout_ms: "5" } }),
    request("return 1", { limits: { timeout_ms: true } }),
    request("return 'a'.repeat(2e5).indexOf('a'.repeat(1e3) + 'b')", { limits: { timeout_ms: 5 } }),
    request(`//${"x".repeat(300_000)}`),
    request("return 'x'.repeat(100)", { limits: { max_output_bytes: 50 } }),
    request("const all = []; for (;;) all.push({})"),
    request("return JSON.parse('['.repeat(100000))"),
    request("for (;;) try { for (;;); } catch {} finally { continue }", { limits: { timeout_ms: 50 } }),
  ]) {
    const [ours, theirs] = [inModule(input), native(input)].map((done) => JSON.parse(done.stdout).error_type);
    assert.ok(ours && ours === theirs, `${ours} and ${theirs} for ${input.slice(0, 80)}`);
  }
});

test("a loop ends where the clock stands still", () => {
  const frozen = `import { WASI } from "node:wasi"; const real = WASI.prototype.getImportObject;
    WASI.prototype.getImportObject = function () { return { wasi_snapshot_preview1: { ...real.call(this).wasi_snapshot_preview1, clock_time_get: () => 0 } }; };`;
  const done = inModule(request("for (;;);", { limits: { timeout_ms: 20 } }), "--import", `data:text/javascript,${encodeURIComponent(frozen)}`);
  assert.equal(JSON.parse(done.stdout).error_type, "TimeoutError");
});

test("the Worker answers under workerd", async (context) => {
  const folder = mkdtempSync(`${tmpdir()}/leat-worker-`);
  cpSync(beside("../examples/worker"), folder, { recursive: true });
  cpSync(WASI_MODULE, `${folder}/leat-code.wasm`);
  const flags = ["serve", "config.capnp", "--socket-addr", "http=127.0.0.1:0", "--control-fd", "3"];
  const workerd = spawn(WORKERD, flags, { cwd: folder, stdio: ["ignore", "inherit", "inherit", "pipe"] });
  context.after(() => (workerd.kill("SIGKILL"), rmSync(folder, { recursive: true })));
  const { port } = JSON.parse(await once(workerd.stdio[3], "data"));
  const post = async (body) => (await fetch(`http://127.0.0.1:${port}`, { method: "POST", body })).json();

  assert.deepEqual(await post(request("globalThis.left = 1; return input.length", { input: "é".repeat(100_000) })), { success: true, data: 100_000 });
  assert.equal((await post(request("return typeof left"))).data, "undefined");
  assert.equal((await post(request("for (;;);", { limits: { timeout_ms: 50 } }))).error_type, "TimeoutError");
  assert.equal((await post(request("const f = () => f() + 1; f()"))).error_type, "ResourceError");
  assert.equal((await post(request("JSON.parse('['.repeat(100000))"))).error_type, "ResourceError");
});
