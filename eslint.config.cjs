// scripts/lint puts these packages on NODE_PATH.
const js = require("@eslint/js");
const globals = require("globals");

module.exports = [
  { ignores: ["target/", "dist/"] },
  js.configs.recommended,
  { ignores: ["controller/templates/**"], languageOptions: { globals: globals.node } },
  // The HTML report's script runs in a browser, and so do some functions of its tests.
  { files: ["controller/templates/**", "tests/fixtures/html/**"], languageOptions: { globals: globals.browser } },
  { files: ["tests/**"], languageOptions: { globals: { ...globals.jest, ...globals.mocha } } },
];
