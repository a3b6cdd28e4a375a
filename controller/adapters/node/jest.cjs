// The jest adapter, which listens to jest-circus through each file's environment.
"use strict";

const { Span } = require("./protocol.cjs");

/**
 * @param {any} entry a test or a describe block
 * @returns {string[]}
 */
const titles = (entry) => (entry.parent ? [...titles(entry.parent), entry.name] : []);

/** @param {string} file */
function listener(file) {
  /** @type {Map<object, Span>} */
  const spans = new Map();
  /** @type {Map<object, Error | undefined>} */
  const early = new Map();

  /** @param {object} entry */
  function end(entry, isSkipped = false) {
    const span = spans.get(entry);
    spans.delete(entry);
    return span?.end(isSkipped);
  }

  /**
   * A concurrent test's body may run long before its events.
   * @param {any} entry
   */
  function followConcurrent(entry) {
    entry.children?.forEach(followConcurrent);
    const body = entry.fn;
    // jest tells by a function's length and kind how to call it.
    if (!entry.concurrent || body?.length !== 0 || body.constructor.name === "GeneratorFunction") return;
    entry.fn = function () {
      const span = new Span("begin", file, titles(entry)).follow();
      const finish = () => void early.set(entry, span.end());
      let result;
      try {
        return (result = body.call(this));
      } finally {
        if (typeof result?.then === "function") result.then(finish, finish);
        else finish();
      }
    };
  }

  return (/** @type {any} */ { name, test, hook }, /** @type {any} */ state) => {
    if (name === "run_start") {
      followConcurrent(state.rootDescribeBlock);
    } else if (name === "test_start" && !test.concurrent) {
      spans.set(test, new Span("begin", file, titles(test)));
    } else if (name === "test_done" || name === "test_skip" || name === "test_todo") {
      const failure = end(test, name !== "test_done") ?? early.get(test);
      early.delete(test);
      if (failure) test.errors.push(failure);
    } else if (name === "hook_start" && hook.type.endsWith("All")) {
      spans.set(hook, new Span("setup", file, [...titles(hook.parent), `<${hook.type}>`]));
    } else if (name === "hook_success" || name === "hook_failure") {
      const failure = end(hook);
      if (failure) state.unhandledErrors.push(failure);
    }
  };
}

/**
 * @param {string} request
 * @param {any} run
 */
function adapt(request, run) {
  if (!/jest-circus\/(build\/)?runner(\.js)?$/.test(request)) return undefined;
  const original = run.default ?? run;
  return (/** @type {any[]} */ ...given) => {
    const [, , environment, , file] = given;
    const [theirs, ours] = [environment.handleTestEvent, listener(file)];
    environment.handleTestEvent = function (/** @type {any} */ event, /** @type {any} */ state) {
      ours(event, state);
      return theirs?.call(this, event, state);
    };
    return original(...given);
  };
}

module.exports = { adapt };
