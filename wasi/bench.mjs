// The module's cold start: from reading its file to its first result, in a new Node process each time.
// Usage: WASI_MODULE=leat-code.wasm node wasi/bench.mjs

import { spawnSync } from "node:child_process";

const ROUNDS = 31;
const LIMIT_MS = 80;

/** @param {string} script @returns {{inside: number, whole: number}} */
function medians(script) {
  const rounds = Array.from({ length: ROUNDS }, () => {
    const timed = `const start = performance.now(); ${script}; console.error(performance.now() - start);`;
    const start = performance.now();
    const done = spawnSync(process.execPath, ["--no-warnings", "--input-type=module", "-e", timed], { input: '{"code": "return 1"}' });
    if (done.status !== 0) throw new Error(`${done.stdout}${done.stderr}`);
    return [Number(done.stderr), performance.now() - start];
  });
  const [inside, whole] = [0, 1].map((column) => rounds.map((round) => round[column]).sort((a, b) => a - b)[ROUNDS >> 1]);
  return { inside, whole };
}

const { inside, whole } = medians(`await import("${new URL("run.mjs", import.meta.url)}")`);
console.log(`${inside.toFixed(1)} ms; ${whole.toFixed(1)} ms with Node's own start, which alone takes ${medians("").whole.toFixed(1)} ms`);
process.exitCode = Number(inside > LIMIT_MS);
