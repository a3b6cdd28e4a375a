// The node:test adapter. Its classes are private, but each test is an async resource, and the first shows them.
"use strict";

const { createHook } = require("node:async_hooks");
const { Span, ready } = require("./protocol.cjs");

/**
 * @param {any} test
 * @returns {string[]}
 */
const titles = (test) => (test.parent ? [...titles(test.parent), test.name] : []);

/**
 * @param {any} test
 * @returns {boolean}
 */
const overlaps = (test) => Boolean(test.parent) && (test.parent.concurrency > 1 || overlaps(test.parent));

/**
 * Acts as a method is looked up for a call. A wrapper would show in the stack of every failure.
 * @param {object} prototype
 * @param {string} name
 * @param {(test: any) => Function} choose returns the method
 */
function onCall(prototype, name, choose) {
  Object.defineProperty(prototype, name, {
    get() {
      return choose(this);
    },
    set(value) {
      Object.defineProperty(this, name, { value, writable: true, configurable: true });
    },
  });
}

/** @param {any} prototype */
function adapt(prototype) {
  const { run, postRun, fail } = prototype;
  if (![run, postRun, fail].every((method) => typeof method === "function")) return;
  /** @type {WeakMap<object, Span>} */
  const spans = new WeakMap();

  /** @param {any} test */
  const fileOf = (test) => process.argv[1] ?? test.loc?.file;

  /**
   * A test answers for its own hooks, but not for those of its suite.
   * @param {any} hook
   * @param {() => Promise<void>} runHook
   */
  async function runShared(hook, runHook) {
    const suite = hook.parentTest;
    const span = new Span("setup", fileOf(hook), [...titles(suite), `<${hook.hookType}>`]);
    if (Span.isFollowing()) span.follow(hook);
    await runHook();
    // A failure of the hook itself would cancel the tests after it.
    const failure = span.end();
    if (failure && suite.parent) fail.call(suite, failure);
    else if (failure) process.exitCode = 1;
  }

  onCall(prototype, "run", (test) => {
    if (test.constructor.name === "Test" && test.parent) {
      const span = new Span("begin", fileOf(test), titles(test), spans.get(test.parent));
      spans.set(test, overlaps(test) || Span.isFollowing() ? span.follow(test) : span);
    } else if (/^(before|after)$/.test(test.hookType) && test.parentTest && !spans.has(test.parentTest)) {
      return (/** @type {unknown[]} */ ...given) => runShared(test, () => run.apply(test, given));
    } else if (test.hookType) {
      Span.adopt(test);
    }
    return run;
  });

  onCall(prototype, "postRun", (test) => {
    const failure = spans.get(test)?.end(test.skipped);
    spans.delete(test);
    if (failure) {
      test.skipped = test.isTodo = false;
      fail.call(test, failure);
    }
    return postRun;
  });
}

function attach() {
  const watcher = createHook({
    init(_id, type, _trigger, resource) {
      if (type !== "Test" || resource.constructor.name !== "Test") return;
      watcher.disable();
      adapt(Object.getPrototypeOf(resource));
    },
  }).enable();
  ready("node:test");
}

module.exports = { attach };
