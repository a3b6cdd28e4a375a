// testfence has node load this into a test runner. It waits for the runner's own modules, and adapts them.
"use strict";

/** @type {any} */
const Module = require("node:module");

/** Keeps this file from the programs that tests start. The shim gives it to the runner's workers. */
function hide() {
  if (!process.env.TESTFENCE_RUNS) return;
  const rest = (process.env.NODE_OPTIONS ?? "").replace(/--require=\S*\/node\/preload\.cjs ?/, "");
  if (rest) process.env.NODE_OPTIONS = rest;
  else delete process.env.NODE_OPTIONS;
}

/**
 * A version that an adapter does not know is left alone. Its leaks still fail the run.
 * @template T
 * @param {() => T} adapt
 */
function attempt(adapt) {
  try {
    return adapt();
  } catch {
    return undefined;
  }
}

/** @param {(request: string, exports: any) => any} adapt may return a stand-in for the exports */
function onLoad(adapt) {
  const load = Module._load;
  Module._load = function (/** @type {string} */ request, /** @type {unknown[]} */ ...rest) {
    const exports = load.call(this, request, ...rest);
    return attempt(() => adapt(request, exports)) ?? exports;
  };
}

const program = attempt(() => require("node:fs").realpathSync(process.argv[1])) ?? "";
/** @param {RegExp} packages */
const isOf = (packages) => packages.test(program.split("/node_modules/").slice(1).pop() ?? "");

if (process.env.VITEST && (isOf(/^(vitest|tinypool)\//) || !require("node:worker_threads").isMainThread)) {
  hide();
  attempt(require("./vitest.cjs").attach);
} else if (!isOf(/^vitest\//)) {
  // vitest's own process keeps the variable, since only that reaches a worker which is a thread.
  hide();
  if (isOf(/^(jest|jest-cli|jest-worker|react-scripts)\//)) onLoad(require("./jest.cjs").adapt);
  else if (isOf(/^mocha\//)) onLoad(require("./mocha.cjs").adapt);
  else attempt(require("./node-test.cjs").attach);
}
