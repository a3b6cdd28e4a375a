// testfence has node load this into a test runner.
//
// It loads the adapter's other files itself, under names among Node's own. Coverage tools and runners' stack filters
// leave those out, and no hook on `require` sees them.
"use strict";

const { readFileSync } = require("node:fs");
const { compileFunction } = require("node:vm");

/** @type {Map<string, {exports: any}>} */
const loaded = new Map();

/** @param {string} request a built-in module, or a file beside this one */
function load(request) {
  if (!request.startsWith("./")) return require(request);
  let module = loaded.get(request);
  if (!module) {
    loaded.set(request, (module = { exports: {} }));
    // mocha's filter drops the frames of any `mocha.js`.
    const filename = `node:internal/testfence/${request.slice(2).replace(/cjs$/, "js")}`;
    const code = readFileSync(`${__dirname}/${request}`, "utf8");
    compileFunction(code, ["module", "require"], { filename })(module, load);
  }
  return module.exports;
}

try {
  load("./dispatch.cjs").attach();
} catch (error) {
  try {
    load("./safety.cjs").stepAside(error);
  } catch {
    // The controller warns of a runner whose adapter never speaks.
  }
}

//# sourceURL=node:internal/testfence/preload.js
