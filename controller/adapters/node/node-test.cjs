// The node:test adapter. Its classes are private, but each test is an async resource, and the first shows them.
"use strict";

const { createHook } = require("node:async_hooks");
const { Span } = require("./protocol.cjs");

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

  prototype.run = function (/** @type {unknown[]} */ ...given) {
    if (this.constructor.name === "Test" && this.parent) {
      const span = new Span("begin", fileOf(this), titles(this), spans.get(this.parent));
      spans.set(this, overlaps(this) || Span.isFollowing() ? span.follow(this) : span);
    } else if (/^(before|after)$/.test(this.hookType) && this.parentTest && !spans.has(this.parentTest)) {
      return runShared(this, () => run.apply(this, given));
    } else if (this.hookType) {
      Span.adopt(this);
    }
    return run.apply(this, given);
  };

  prototype.postRun = function (/** @type {unknown[]} */ ...given) {
    const failure = spans.get(this)?.end(this.skipped);
    spans.delete(this);
    if (failure) {
      this.skipped = this.isTodo = false;
      fail.call(this, failure);
    }
    return postRun.apply(this, given);
  };
}

function attach() {
  const watcher = createHook({
    init(_id, type, _trigger, resource) {
      if (type !== "Test" || resource.constructor.name !== "Test") return;
      watcher.disable();
      adapt(Object.getPrototypeOf(resource));
    },
  }).enable();
}

module.exports = { attach };
