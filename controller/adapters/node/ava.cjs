// The ava adapter. Each test file has a worker of its own, and in it one runner.
"use strict";

const { onFirstWrite } = require("./intercept.cjs");
const { attempt } = require("./safety.cjs");
const { Span } = require("./span.cjs");

/**
 * Acts on the result of a test or a hook, before the runner sees it.
 * @param {any} runnable
 * @param {() => Error | undefined} findFailure
 */
function onFinish(runnable, findFailure) {
  const { finish } = runnable;
  runnable.finish = () =>
    finish.call(runnable).then((/** @type {any} */ result) => {
      const failure = attempt(findFailure);
      if (!failure) return result;
      // The test's own error comes first, unless it only says that a `test.failing` has passed.
      const error = result.passed || result.metadata.failing ? failure : result.error;
      return { ...result, passed: false, error, metadata: { ...result.metadata, failing: false } };
    });
}

/** @param {any} runner */
function adapt(runner) {
  const { file, onRun, runTest } = runner;
  if (typeof file !== "string" || typeof onRun !== "function" || typeof runTest !== "function") return;
  const loading = new Span("load", file, []).enter();
  /**
   * The span of each test, by the context that the test shares with its own hooks.
   * @type {WeakMap<object, Span>}
   */
  const tests = new WeakMap();

  /** @param {any} runnable */
  function enter(runnable) {
    loading.end();
    const { type } = runnable.metadata;
    const test = tests.get(runnable.contextRef);
    if (test) {
      test.enter();
      // A failure of `beforeEach` would keep the test from running, so its leak waits for the test's result.
      if (type !== "beforeEach") onFinish(runnable, () => test.take());
      return;
    }
    const shared = new Span("setup", file, [`<${type}>`]).enter();
    onFinish(runnable, () => {
      const failure = shared.end();
      // A failure of `before` would cancel all the tests.
      return type === "before" ? undefined : failure;
    });
  }

  runner.runTest = (/** @type {any} */ task, /** @type {object} */ context) => {
    const span = attempt(() => {
      loading.end();
      return new Span("begin", file, [task.title]);
    });
    if (span) tests.set(context, span);
    return runTest.call(runner, task, context).finally(() => attempt(() => span?.end()));
  };

  // The runner calls this just before a test's or a hook's function.
  runner.onRun = (/** @type {any} */ runnable) => {
    attempt(() => enter(runnable));
    return onRun.call(runner, runnable);
  };
}

/** ava's modules can't be changed from outside, but only its runner's constructor sets this property. */
const attachToWorker = () => onFirstWrite("boundCompareTestSnapshot", adapt);

module.exports = { attachToWorker };
