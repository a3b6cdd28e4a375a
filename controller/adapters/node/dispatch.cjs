// Works out what this process or thread is to a test runner, and waits for that runner's own modules.
"use strict";

const { realpathSync } = require("node:fs");
const { isMainThread, workerData } = require("node:worker_threads");
const { onLoad } = require("./intercept.cjs");
const { ready, say } = require("./protocol.cjs");
const { NOBODY } = require("./running.cjs");

const PLAYWRIGHT = /^(playwright|@playwright\/test)\//;
const PLAYWRIGHT_WORKER = /^(playwright|@playwright\/test)\/lib\/(worker\/|common\/process\.js)/;

/** Keeps the preload from the programs that tests start. The shim gives it to the runner's workers. */
function hide() {
  if (!process.env.TESTFENCE_RUNS) return;
  const rest = (process.env.NODE_OPTIONS ?? "").replace(/--require=\S*\/node\/preload\.cjs ?/, "");
  if (rest) process.env.NODE_OPTIONS = rest;
  else delete process.env.NODE_OPTIONS;
}

/** The main script's path, from its package's name on. It is empty for a script of the project's own. */
function packagedScript() {
  let script = process.argv[1] ?? "";
  try {
    script = realpathSync(script);
  } catch {
    // Under Plug'n'Play, it is inside an archive.
  }
  return script.split("/node_modules/").slice(1).pop() ?? "";
}

/** A thread has no script yet, so this goes by what ava hands to each of its own. */
const isAvaThread = () => ["file", "projectDir", "workerThreads"].every((name) => workerData?.options?.[name]);

function attach() {
  // Other threads may be running other files, so what this one does outside a test is nobody's.
  if (!isMainThread) say(`bind:${NOBODY.key}`);
  const script = packagedScript();
  if (process.env.VITEST && (/^(vitest|tinypool)\//.test(script) || !isMainThread)) {
    hide();
    return require("./vitest.cjs").attachToWorker();
  }
  // vitest's own process keeps the variable, since only that reaches a worker which is a thread.
  if (script.startsWith("vitest/")) return require("./vitest.cjs").attachToMain();
  // ava's does so too.
  if (script.startsWith("ava/entrypoints/")) return ready("ava");
  hide();
  if (script.startsWith("ava/") || isAvaThread()) return require("./ava.cjs").attachToWorker();
  if (PLAYWRIGHT_WORKER.test(script)) return require("./playwright.cjs").attachToWorker();
  if (PLAYWRIGHT.test(script)) return ready("Playwright");
  const [jest, mocha] = [require("./jest.cjs"), require("./mocha.cjs")];
  onLoad([
    { path: /\/jest-circus\/(build\/)?runner\.js$/, adapt: jest.adaptCircus },
    { path: /\/@jest\/transform\/build\/index\.js$/, adapt: jest.adaptTransform },
    { path: /\/lib\/mocha\.c?js$/, adapt: mocha.adapt },
  ]);
  if (!/^(jest|jest-cli|jest-worker|react-scripts|mocha)\//.test(script)) require("./node-test.cjs").attach();
}

module.exports = { attach };
