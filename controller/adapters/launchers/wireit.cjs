// Wireit skips a script whose fingerprint is the one that it saved after the last pass, and has no switch for that.
// So in its process no fingerprint is found, and none is saved.
"use strict";

/** @type {any} */
const files = require("node:fs/promises");

/** @param {unknown} path */
const isFingerprint = (path) => typeof path === "string" && /\/\.wireit\/[0-9a-f]+\/fingerprint$/.test(path);

module.exports = () => {
  const { readFile, writeFile } = files;
  files.readFile = (/** @type {unknown} */ path, /** @type {unknown[]} */ ...rest) =>
    isFingerprint(path)
      ? Promise.reject(Object.assign(new Error(`ENOENT: no such file, open '${path}'`), { code: "ENOENT" }))
      : readFile(path, ...rest);
  files.writeFile = (/** @type {unknown} */ path, /** @type {unknown[]} */ ...rest) =>
    isFingerprint(path) ? Promise.resolve() : writeFile(path, ...rest);
  require("node:module").syncBuiltinESMExports();
};
