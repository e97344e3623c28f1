// What frames the user's code, in leat and in the WASI module alike. It is evaluated before the code, so what it holds
// of the built-ins is out of the code's reach. `mark` begins a string that stands for a long whole number.
/** @param {string} mark */
(mark) => {
  const { stringify } = JSON;
  const { isFinite } = Number;
  const collections = [Map, Set, Promise];
  const FILE = "<code>";

  /** @param {unknown} value @returns {string} */
  function shown(value) {
    try {
      return (typeof value === "object" && !(value instanceof Error) && stringify(value)) || String(value).toWellFormed();
    } catch {
      return Object.prototype.toString.call(value);
    }
  }

  /** What `stringify` would turn into `null` or `{}` in silence. @param {unknown} value */
  function faultOf(value) {
    if (typeof value === "number" && !isFinite(value)) return "NaN or an infinity";
    if (typeof value === "function" || typeof value === "symbol") return `a ${typeof value}`;
    return typeof value === "object" && collections.some((kind) => value instanceof kind) && "a Map, a Set or a Promise";
  }

  return {
    FILE,
    shown,

    /** The code starts on the first line, so that line numbers are its own. @param {string} code @param {boolean} hasMain */
    wrap: (code, hasMain) => (hasMain ? `${code}\n;typeof main === 'function' ? main : null` : `(function () {${code}\n})`),

    /** QuickJS adds these to ECMAScript's built-ins. */
    removeExtras() {
      for (const name of ["performance", "queueMicrotask", "navigator", "atob", "btoa", "DOMException", "InternalError"]) {
        Reflect.deleteProperty(globalThis, name);
      }
    },

    /** @param {unknown} result @returns {string} */
    toJson(result) {
      let output = "the result";
      const json = stringify(result, /** @this {unknown} */ function (key, value) {
        if (this === result && !Array.isArray(result)) output = `output \`${key}\``;
        const fault = faultOf(value);
        if (fault) throw new TypeError(`${output} is not JSON: it holds ${fault}`);
        if (typeof value === "bigint") return mark + value;
        return value;
      });
      // Slicing a string can leave half of an emoji. `stringify` escapes only such halves, which no other language can read.
      return json?.includes("\\ud") ? json.replace(/\\(?:(ud...)|.)/g, (escape, half) => (half ? "\\ufffd" : escape)) : (json ?? "null");
    },

    /** @param {unknown} thrown @param {string} code */
    describe(thrown, code) {
      const message = shown(thrown).slice(0, 4000).toWellFormed();
      const isError = thrown instanceof Error;
      if (isError && message.endsWith("Maximum call stack size exceeded")) {
        return { exceeded: { limit: "max_stack_bytes", what: "the code recursed too deeply" } };
      }
      // What is wrapped round the code adds a line, where a missing brace is noticed.
      const lastLine = code.replace(/\n$/, "").split("\n").length;
      const frames = String(isError && thrown.stack).split(`${FILE}:`).slice(1, 11);
      const lines = frames.map((frame) => Math.min(parseInt(frame), lastLine)).filter((line) => line > 0);
      const isFromNode = /\b(require|Buffer|Intl|URL|TextEncoder|setTimeout|fetch) is not defined/.test(message);
      return { threw: { message, lines, hint: isFromNode ? "this is ECMAScript alone, not Node.js; for libraries, use Python" : null } };
    },
  };
};
