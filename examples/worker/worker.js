// A Worker that runs leat's code step: POST {"code", "input", "limits"}, and get the reply of `leat code`.
// Anyone who can reach it can spend your CPU time, so put it behind a service binding or your own check of a key.

// @ts-expect-error The host gives the file as a compiled module.
import module from "./leat-code.wasm";

const NOT_SUPPORTED = 52;
const EXIT = Symbol("exit");

/** Each request gets a new instance, so nothing is left from an earlier one. @param {Uint8Array} stdin @returns {Blob} */
function run(stdin) {
  /** @type {BlobPart[]} */
  const stdout = [];
  const memory = () => /** @type {WebAssembly.Memory} */ (instance.exports.memory).buffer;

  /** A read or a write may be short, so only the first buffer is used. @param {(buffer: Uint8Array) => number} move */
  const transfer = (move) => (/** @type {number} */ _fd, /** @type {number} */ buffers, /** @type {number} */ _count, /** @type {number} */ moved) => {
    const [start, length] = new Uint32Array(memory(), buffers, 2);
    new DataView(memory()).setUint32(moved, move(new Uint8Array(memory(), start, length)), true);
  };
  const wasi = {
    fd_read: transfer((buffer) => {
      const part = stdin.subarray(0, buffer.length);
      buffer.set(part);
      stdin = stdin.subarray(part.length);
      return part.length;
    }),
    fd_write: transfer((buffer) => (stdout.push(buffer.slice()), buffer.length)),
    /** @param {number} _clock @param {bigint} _precision @param {number} time */
    clock_time_get: (_clock, _precision, time) => new DataView(memory()).setBigUint64(time, BigInt(Date.now()) * 1_000_000n, true),
    /** @param {number} start @param {number} length */
    random_get: (start, length) => void crypto.getRandomValues(new Uint8Array(memory(), start, length)),
    proc_exit() {
      throw EXIT;
    },
    fd_close: () => NOT_SUPPORTED,
    fd_fdstat_get: () => NOT_SUPPORTED,
    fd_seek: () => NOT_SUPPORTED,
  };
  const instance = new WebAssembly.Instance(module, { wasi_snapshot_preview1: wasi });
  try {
    /** @type {Function} */ (instance.exports._start)();
  } catch (error) {
    // A value that is nested very deeply ends the host's stack before the module's.
    if (error instanceof RangeError) return new Blob(['{"success":false,"error":"the code recursed too deeply","error_type":"ResourceError"}']);
    if (error !== EXIT) throw error;
  }
  return new Blob(stdout);
}

export default {
  /** @param {Request} request @returns {Promise<Response>} */
  async fetch(request) {
    if (request.method !== "POST") return new Response("POST a request.\n", { status: 405, headers: { allow: "POST" } });
    return new Response(run(new Uint8Array(await request.arrayBuffer())), { headers: { "content-type": "application/json" } });
  },
};
