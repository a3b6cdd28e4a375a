// The node:test adapter. Its classes are private, but each test is an async resource, and the first shows them.
"use strict";

const { isMainThread } = require("node:worker_threads");
const follow = require("./follow.cjs");
const { onRead } = require("./intercept.cjs");
const { ready } = require("./protocol.cjs");
const { attempt } = require("./safety.cjs");
const { Span } = require("./span.cjs");

/**
 * @param {any} test
 * @returns {string[]}
 */
const titles = (test) => (test.parent ? [...titles(test.parent), test.name] : []);

/** Taken now, since tests of command lines replace it. */
const SCRIPT = process.argv[1];

/** @param {any} test */
const fileOf = (test) => (test.root?.harness?.config?.isolation === "none" ? test.loc?.file : SCRIPT) ?? test.loc?.file;

/**
 * The spans of the running tests, and of the hooks that tests share.
 * @type {WeakMap<object, Span>}
 */
const spans = new WeakMap();
/**
 * The span for each context, which is the `t` that a test and its hooks are given.
 * @type {WeakMap<object, Span>}
 */
const contexts = new WeakMap();
/** @type {Span | undefined} */
let loading;

function endLoading() {
  if (loading?.end()) process.exitCode = 1;
}

/**
 * @param {any} test
 * @param {Error} failure
 */
function fail(test, failure) {
  // None of these excuses a leak.
  test.skipped = test.isTodo = false;
  if (test.expectFailure) {
    test.expectFailure = false;
    test.error = null;
  }
  test.fail(failure);
  test.passed = false;
}

/**
 * A test answers for its own hooks, but not for those of its suite.
 * @param {any} hook
 */
const isShared = (hook) => /^(before|after)$/.test(hook.hookType) && hook.parentTest && !spans.has(hook.parentTest);

/** @param {any} hook */
function beginShared(hook) {
  const suite = hook.parentTest;
  const span = new Span("setup", fileOf(hook), [...titles(suite), `<${hook.hookType}>`], loading);
  spans.set(hook, span);
  onRead(hook, "postRun", () => {
    const failure = span.end();
    // A failure of the hook itself would cancel the tests after it.
    if (failure && suite.parent) fail(suite, failure);
    else if (failure) process.exitCode = 1;
  });
}

/** @param {any} prototype */
function adapt(prototype) {
  if (!["run", "postRun", "fail", "getRunArgs"].every((name) => typeof prototype[name] === "function")) return;

  onRead(prototype, "run", (test) => {
    if (test.constructor.name === "Test" && test.parent) {
      endLoading();
      spans.set(test, new Span("begin", fileOf(test), titles(test), spans.get(test.parent)));
    } else if (isShared(test) && !spans.has(test)) {
      beginShared(test);
    }
  });

  const { getRunArgs } = prototype;
  prototype.getRunArgs = function () {
    const result = getRunArgs.call(this);
    const span = spans.get(this);
    if (span) attempt(() => contexts.set(result.ctx, span));
    return result;
  };

  // This is how a test's or a hook's function is called.
  onRead(prototype, "runInAsyncScope", (test) => {
    const isHook = test.constructor.name === "TestHook";
    const span = spans.get(test) ?? (isHook ? contexts.get(test.getRunArgs()?.ctx) : undefined);
    if (span || isHook) follow.assign(test, span);
  });

  onRead(prototype, "postRun", (test) => {
    if (!test.parent) return void (test.constructor.name === "Test" && endLoading());
    const failure = spans.get(test)?.end(test.skipped);
    spans.delete(test);
    if (failure) fail(test, failure);
  });
}

function attach() {
  const watcher = follow.hookResources({
    init(_id, type, _trigger, resource) {
      if (type !== "Test" || resource.constructor.name !== "Test") return;
      watcher.disable();
      attempt(() => adapt(Object.getPrototypeOf(resource)));
    },
  });
  // Any other script may be one that starts test files, whose tests must keep their own names.
  if (process.env.NODE_TEST_CONTEXT && isMainThread) loading = new Span("load", SCRIPT, []).enter();
  ready("node:test");
}

module.exports = { attach };
