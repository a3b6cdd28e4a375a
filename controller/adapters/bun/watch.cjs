// Tells the controller whose code is running under Bun. There is no hook for a callback's start, so this watches the
// functions through which tests commonly leak.
"use strict";

const fs = require("node:fs");
const { beforeCalls, noteCall, noteRequest, replace } = require("../bundled/calls.cjs");
const { isPromise } = require("../node/runtime.cjs");

const { Bun } = /** @type {any} */ (globalThis);
const { apply } = Reflect;
const { status } = Bun.peek;

const FILE_CALLS = `appendFile chmod chown copyFile cp lchmod lchown link lutimes mkdir mkdtemp open rename rm rmdir
  symlink truncate unlink utimes writeFile`.split(/\s+/);

/** @type {Parameters<typeof replace>[2]} */
function callForPromise(original, self, given) {
  const request = noteRequest();
  const result = apply(original, self, given);
  if (isPromise(result)) request.isPending = () => status(result) === "pending";
  return result;
}

/** @type {Parameters<typeof replace>[2]} */
function callWithCallback(original, self, given) {
  const callback = given.at(-1);
  if (typeof callback !== "function") return apply(original, self, given);
  let hasCalledBack = false;
  noteRequest().isPending = () => !hasCalledBack;
  const callBack = (/** @type {unknown[]} */ ...results) => {
    hasCalledBack = true;
    return callback(...results);
  };
  return apply(original, self, [...given.slice(0, -1), callBack]);
}

function watchCalls() {
  const syncCalls = FILE_CALLS.map((name) => `${name}Sync`);
  beforeCalls(fs, syncCalls, noteCall);
  replace(fs, FILE_CALLS, callWithCallback);
  replace(fs.promises, FILE_CALLS, callForPromise);
  // This makes a short write before it returns, so a wrapper would be in the stack of its errors.
  beforeCalls(Bun, ["write"], noteRequest);
  // `node:child_process` is built on the first two.
  beforeCalls(Bun, ["spawn", "spawnSync", "connect"], noteCall);
  beforeCalls(process, ["kill"], noteCall);
}

module.exports = { watchCalls };
