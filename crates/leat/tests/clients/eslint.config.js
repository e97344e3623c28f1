import js from "@eslint/js";
import globals from "globals";

// `.ci/run` copies the pages' scripts into `assets`.
export default [
  js.configs.recommended,
  { files: ["*.js"], languageOptions: { globals: globals.node } },
  { files: ["assets/*.js"], languageOptions: { globals: globals.browser } },
];
