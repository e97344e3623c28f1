// The contract of `leat code`, inside the module: a request's text in, and a reply out. `main.c` gives it `host`.
/**
 * @typedef {object} Host
 * @property {(source: string, file: string) => any} evaluate
 * @property {(milliseconds: number, bytes: number, timeoutReply: string) => void} begin Starts the clock, and limits the memory.
 * @property {() => boolean} end Lifts the limit on memory, and says whether it was reached.
 * @property {(value: unknown) => unknown} settle What a promise comes to, or any other value as it is.
 * @property {(text: string) => number} byteLength
 * @property {(reply: string, isSuccess: boolean) => never} reply Writes it, and ends the process.
 * @property {Record<"frame" | "locale" | "revive", string>} sources
 */
/** @param {Host} host @param {string} text Its long whole numbers are marked strings. */
({ evaluate, begin, end, settle, byteLength, reply, sources }, text) => {
  const CEILINGS = { timeout_ms: 1000, memory_bytes: 16 << 20, max_output_bytes: 1 << 20 };
  const MAX_CODE_BYTES = 256 << 10;
  const MARK = "\ufdd2";
  const { parse, stringify } = JSON;
  const frame = evaluate(sources.frame, "frame.js")(MARK);

  /** @param {string} type @param {string} error */
  const failure = (type, error) => `{"success":false,"error":${stringify(`${error}`)},"error_type":"${type}"}`;
  /** @param {string} type @param {string} error */
  const fail = (type, error) => reply(failure(type, error), false);

  /** Writes long whole numbers as numbers again. @param {string} json */
  const unmarked = (json) => (json.includes(MARK) ? json.replace(/(?<!\\)"\ufdd2(-?[1-9]\d*|0)"(?!:)/g, "$1") : json);

  /** @param {unknown} value @param {string[]} keys @param {string} what */
  function requireObject(value, keys, what) {
    if (!value || typeof value !== "object" || Array.isArray(value)) throw new Error(`${what} is not an object`);
    const unknown = Object.keys(value).find((key) => !keys.includes(key));
    if (unknown !== undefined) throw new Error(`${what} has no key \`${unknown}\``);
  }

  /** @returns {{code: string, input: unknown, limits: typeof CEILINGS}} */
  function readRequest() {
    const json = text.replace(/^\ufeff/, "");
    const request = json.includes(`"${MARK}`) ? evaluate(sources.revive, "revive.js")(json, MARK) : parse(json);
    requireObject(request, ["code", "input", "limits"], "it");
    requireObject(request.limits ?? {}, Object.keys(CEILINGS), "`limits`");
    if (typeof request.code !== "string") throw new Error("`code` has to be text");
    const limits = { ...CEILINGS };
    for (const name of /** @type {(keyof typeof CEILINGS)[]} */ (Object.keys(CEILINGS))) {
      const asked = request.limits?.[name] ?? CEILINGS[name];
      const isWhole = Number.isInteger(asked) || typeof asked === "bigint";
      if (!isWhole || asked <= 0) throw new Error(`\`${name}\` has to be a whole number above 0`);
      limits[name] = Math.min(Number(asked), CEILINGS[name]);
    }
    return { code: request.code, input: request.input ?? null, limits };
  }

  let request;
  try {
    request = readRequest();
  } catch (error) {
    if (end()) throw error;
    return fail("ContractError", `the request is not valid: ${frame.shown(error)}; send {"code": "…", "input": …, "limits": {…}}`);
  }
  const { code, input, limits } = request;
  /** @param {string} what @param {keyof typeof CEILINGS} limit */
  const exceeded = (what, limit) => `${what}; \`${limit}\` is ${limits[limit]}`;
  if (byteLength(code) > MAX_CODE_BYTES) return fail("ResourceError", `the code is too long; \`max_code_bytes\` is ${MAX_CODE_BYTES}`);
  if (code.includes("ocale")) evaluate(`"use strict";${sources.locale}`, "locale.js");
  frame.removeExtras();

  let json;
  try {
    begin(limits.timeout_ms, limits.memory_bytes, failure("TimeoutError", exceeded("the code ran too long", "timeout_ms")));
    const body = evaluate(frame.wrap(code, false), frame.FILE);
    Reflect.set(globalThis, "input", input);
    json = `${unmarked(frame.toJson(settle(body())))}`;
    end();
    // The code may have replaced the methods that made it.
    parse(json);
  } catch (thrown) {
    // QuickJS does not always let this be caught, so `main.c` replies.
    if (end()) throw thrown;
    const { threw, exceeded: tooDeep } = frame.describe(thrown, code);
    if (tooDeep) return fail("ResourceError", tooDeep.what);
    return fail("UserCodeError", threw.message + (threw.lines.length ? ` (line ${threw.lines[0]})` : "") + (threw.hint ? `; ${threw.hint}` : ""));
  }
  const bytes = byteLength(json);
  if (bytes > limits.max_output_bytes) return fail("ResourceError", exceeded(`the result is ${bytes} bytes`, "max_output_bytes"));
  return reply(`{"success":true,"data":${json}}`, true);
};
