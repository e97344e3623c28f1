import js from "@eslint/js";
import globals from "globals";

// `.ci/run` copies the scripts of the pages and the sandbox into `assets`, and those that run on Node into `node`.
export default [
  js.configs.recommended,
  { files: ["*.js", "node/*"], languageOptions: { globals: globals.node } },
  { files: ["assets/*.js"], languageOptions: { globals: globals.browser } },
];
