// Parses JSON in which long whole numbers are marked strings, and gives them as BigInts.
/** @param {string} text @param {string} mark */
(text, mark) => {
  const stringify = JSON.stringify;
  const markedNumber = new RegExp(`"${mark}(-?\\d+)"`, "g");
  // Code that stringifies its input must not fail on a BigInt that it did not make.
  /** @param {unknown} value @param {any} [replacer] @param {string | number} [space] */
  JSON.stringify = (value, replacer, space) => {
    /** @this {unknown} @param {string} key @param {unknown} given */
    function marked(key, given) {
      const item = replacer ? replacer.call(this, key, given) : given;
      return typeof item === "bigint" ? mark + item : item;
    }
    if (Array.isArray(replacer)) return stringify(value, replacer, space);
    return stringify(value, marked, space)?.replace(markedNumber, "$1");
  };
  return JSON.parse(text, (_, item) => (typeof item === "string" && item[0] === mark ? BigInt(item.slice(1)) : item));
};
