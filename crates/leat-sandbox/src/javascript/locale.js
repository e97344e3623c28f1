// QuickJS has no `Intl`, and its methods that take a locale pass over it. Here each is right or throws.

{
  /** @param {string} what @param {string} cure @returns {never} */
  const refuse = (what, cure) => {
    throw new RangeError(`${what} needs Intl, which code steps do not have; ${cure}`);
  };

  /** @param {object} owner @param {string} name @param {Function} value */
  const replace = (owner, name, value) => Object.defineProperty(owner, name, { value });

  /** @param {unknown} locale */
  const isEnglish = (locale) => locale === undefined || /^en(-US|-GB)?$/i.test(String(locale));

  /** @param {number} digits */
  const isCount = (digits) => Number.isInteger(digits) && digits >= 0 && digits <= 100;

  for (const name of ["toLocaleString", "toLocaleDateString", "toLocaleTimeString"]) {
    replace(Date.prototype, name, () => refuse(`a date's ${name}`, "use toISOString, or the `datetime` tool"));
  }

  /** @this {number | bigint} @param {unknown} locale @param {Intl.NumberFormatOptions} options */
  function groupDigits(locale, { minimumFractionDigits: least = 0, maximumFractionDigits: most = Math.max(least, 3), ...rest } = {}) {
    const parts = /^(-?)(\d+)(?:\.(\d+))?$/.exec(Object.is(this.valueOf(), -0) ? "-0" : String(this));
    if (!isEnglish(locale) || Object.keys(rest).length || !parts || ![least, most].every(isCount) || least > most) {
      return refuse("this use of toLocaleString", "it takes only English, with minimumFractionDigits and maximumFractionDigits");
    }
    const [, sign, whole, fraction = ""] = parts;
    const rounded = (BigInt(whole + fraction.padEnd(most + 1, "0").slice(0, most + 1)) + 5n) / 10n;
    const digits = String(rounded).padStart(most + 1, "0");
    const decimals = digits.slice(digits.length - most).replace(/0+$/, "").padEnd(least, "0");
    return sign + digits.slice(0, digits.length - most).replace(/\B(?=(\d{3})+$)/g, ",") + (decimals && `.${decimals}`);
  }
  for (const type of [Number, BigInt]) Object.defineProperty(type.prototype, "toLocaleString", { value: groupDigits, writable: true });

  replace(Array.prototype, "toLocaleString", /** @this {any[]} @param {unknown[]} given */ function (...given) {
    return this.map((item) => item?.toLocaleString(...given) ?? "").join(",");
  });

  for (const [name, plain] of [["toLocaleUpperCase", "".toUpperCase], ["toLocaleLowerCase", "".toLowerCase]]) {
    replace(String.prototype, String(name), /** @this {string} @param {unknown} locale */ function (locale) {
      const hasOwnRules = /^(tr|az|lt|el|hy)\b/i.test(String(locale));
      return hasOwnRules ? refuse(`${name} for ${locale}`, "replace those letters first") : /** @type {Function} */ (plain).call(this);
    });
  }

  // The order of Unicode's collation. Case counts only between texts that are otherwise the same, with lower case first.
  const ORDER = "\t\n\r _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$0123456789abcdefghijklmnopqrstuvwxyz";

  replace(String.prototype, "localeCompare", /** @this {string} @param {unknown} other @param {unknown} locale @param {unknown} options */ function (other, locale, options) {
    const texts = [String(this), String(other)];
    if (texts[0] === texts[1]) return 0;
    const cannot = () => refuse("this use of localeCompare", "it orders only ASCII text, in English; compare with < and > instead");
    if (!isEnglish(locale) || options !== undefined) return cannot();
    const [left, right] = texts.map((text) => text.toLowerCase());
    for (let at = 0; at < Math.max(left.length, right.length); at++) {
      const [first, second] = [left[at], right[at]].map((letter) => (letter === undefined ? 0 : ORDER.indexOf(letter) + 1 || cannot()));
      if (first !== second) return Math.sign(first - second);
    }
    return texts[0] > texts[1] ? -1 : 1;
  });
}
