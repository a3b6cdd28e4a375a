// The mocha adapter. It wraps the runner's own steps, since a hook that throws would stop the suite.
"use strict";

const follow = require("./follow.cjs");
const { onRead } = require("./intercept.cjs");
const { ready } = require("./protocol.cjs");
const { attempt } = require("./safety.cjs");
const { Span, within } = require("./span.cjs");

/** @typedef {(...results: any[]) => void} Next */

/** Node adds this frame below each callback while any async hook is enabled, as the adapter's is. */
const HOOKS_FRAME = /\n +at \S*callbackTrampoline \(node:internal\/async_hooks:.*/;

/**
 * For each runner, its running test. `failure` is a leak that the test's own error has kept from being reported so far.
 * @type {WeakMap<object, {span: Span, test: any, failure?: Error}>}
 */
const tests = new WeakMap();
/**
 * For each hook, the span that it is about to run for.
 * @type {WeakMap<object, Span>}
 */
const hookSpans = new WeakMap();

/**
 * Ends a runner's test, and fails it if it has leaked since its function returned.
 * @param {any} runner
 */
function endTest(runner) {
  const open = tests.get(runner);
  if (!open) return;
  tests.delete(runner);
  const { span, test } = open;
  const failure = attempt(() => span.end(test.pending)) ?? open.failure;
  if (!failure) return;
  // mocha takes no failure of a test that has skipped itself.
  test.pending = false;
  if (!test.isPending()) runner.fail(test, failure);
}

/**
 * Returns the error that a test's function ends with.
 * @param {any} runner
 * @param {unknown} error
 */
function outcome(runner, error) {
  const open = tests.get(runner);
  const failure = open?.test.pending ? undefined : open?.span.take();
  if (!open || !failure) return error;
  // A retry might pass, and so hide the leak.
  open.test.retries(0);
  if (error) open.failure = failure;
  return error || failure;
}

/** @param {any} prototype the runner's */
function adaptRunner(prototype) {
  const { fail, hook, hookDown, hookUp, runTest } = prototype;

  prototype.fail = function (/** @type {any[]} */ ...given) {
    const [, error] = given;
    const stack = error instanceof Error && error.stack;
    if (typeof stack === "string" && HOOKS_FRAME.test(stack)) {
      Reflect.set(error, "stack", stack.replace(HOOKS_FRAME, ""));
    }
    return fail.apply(this, given);
  };

  prototype.hookDown = function (/** @type {string} */ name, /** @type {Next} */ next) {
    const { test } = this;
    if (name === "beforeEach" && test) {
      endTest(this);
      attempt(() => tests.set(this, { span: new Span("begin", test.file, test.titlePath()), test }));
    }
    return hookDown.call(this, name, next);
  };

  prototype.runTest = function (/** @type {Next} */ next) {
    attempt(() => tests.get(this)?.span.enter());
    return runTest.call(this, (/** @type {unknown} */ error) => next(attempt(() => outcome(this, error)) ?? error));
  };

  prototype.hookUp = function (/** @type {string} */ name, /** @type {Next} */ next) {
    return hookUp.call(this, name, (/** @type {unknown[]} */ ...results) => {
      if (name === "afterEach") endTest(this);
      // The runner goes on in whichever callback finished the test.
      attempt(() => follow.enter(undefined));
      next(...results);
    });
  };

  prototype.hook = function (/** @type {string} */ name, /** @type {Next} */ next) {
    const hooks = attempt(() => this.suite.getHooks(name)) ?? [];
    const [first] = hooks;
    const isShared = first && name.endsWith("All");
    if (isShared) endTest(this);
    const span = isShared
      ? attempt(() => new Span("setup", first.file, [...this.suite.titlePath(), `<${name}>`]))
      : tests.get(this)?.span;
    if (span) hooks.forEach((/** @type {object} */ each) => hookSpans.set(each, span));
    if (!isShared) return hook.call(this, name, next);
    return hook.call(this, name, (/** @type {unknown[]} */ ...results) => {
      const failure = attempt(() => span?.end());
      if (failure && !first.isPending()) this.fail(first, failure);
      attempt(() => follow.enter(undefined));
      next(...results);
    });
  };
}

/**
 * Gives a span to the loading of each file, which the root suite's events mark.
 * @param {any} prototype the suite's
 */
function nameLoading(prototype) {
  const { emit } = prototype;
  /** @type {Span | undefined} */
  let loading;
  prototype.emit = function (/** @type {any[]} */ ...given) {
    const [event, , file] = given;
    if (event === "pre-require" || event === "post-require") {
      attempt(() => {
        loading?.end();
        loading = event === "pre-require" && file ? new Span("load", file, []).enter() : undefined;
      });
    }
    return emit.apply(this, given);
  };
}

/**
 * @param {any} prototype
 * @param {string} method
 * @param {string} option the list of fixtures that the method runs
 */
function nameGlobalFixtures(prototype, method, option) {
  const run = prototype[method];
  if (typeof run !== "function") return;
  prototype[method] = function (/** @type {unknown[]} */ ...given) {
    const action = () => run.apply(this, given);
    if (!this.options?.[option]?.length) return action();
    return within(() => new Span("setup", undefined, [`<${option}>`]), action);
  };
}

/** @type {WeakSet<object>} */
const adapted = new WeakSet();

/** @param {NodeJS.Module} module the one that exports the class `Mocha` */
function adapt({ exports: Mocha }) {
  const runner = Mocha.Runner?.prototype;
  const steps = ["hook", "hookDown", "hookUp", "runTest", "fail"];
  const isKnown = steps.every((name) => typeof runner?.[name] === "function");
  if (!isKnown || adapted.has(runner)) return;
  adapted.add(runner);
  adaptRunner(runner);
  // One hook starts from the callback that finished the last, which may be anyone's.
  onRead(Mocha.Hook.prototype, "run", (hook) => void hookSpans.get(hook)?.enter());
  nameLoading(Mocha.Suite.prototype);
  nameGlobalFixtures(Mocha.prototype, "runGlobalSetup", "globalSetup");
  nameGlobalFixtures(Mocha.prototype, "runGlobalTeardown", "globalTeardown");
  ready("mocha");
}

module.exports = { adapt };
