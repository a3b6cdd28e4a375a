// scripts/lint puts these packages on NODE_PATH.
const js = require("@eslint/js");
const globals = require("globals");

module.exports = [
  { ignores: ["target/", "dist/"] },
  js.configs.recommended,
  { languageOptions: { globals: globals.node } },
  { files: ["tests/**"], languageOptions: { globals: { ...globals.jest, ...globals.mocha } } },
];
