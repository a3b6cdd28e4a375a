// The vitest adapter. A worker keeps the running test in its state, so this watches that, and needs no set-up file.
"use strict";

const { Span } = require("./protocol.cjs");

/**
 * @param {any} task
 * @returns {string[]}
 */
const titles = (task) => (task && !task.filepath ? [...titles(task.suite), task.name] : []);

/** @param {any} state */
function watch(state) {
  /** @type {Map<any, Span>} */
  const spans = new Map();
  let { current } = state;

  // The runner points at the suite again once a test has its result, and only then reports that.
  function endFinished() {
    for (const [test, span] of spans) {
      const { result } = test;
      if (!result || (result.duration === undefined && result.state !== "skip")) continue;
      spans.delete(test);
      const failure = span.end(result.state === "skip");
      if (!failure) continue;
      result.state = "fail";
      (result.errors ??= []).push({ name: "Error", message: failure.message, stack: failure.stack });
    }
  }

  Object.defineProperty(state, "current", {
    configurable: true,
    enumerable: true,
    get: () => current,
    set(task) {
      current = task;
      endFinished();
      if (task?.type !== "test" || spans.has(task) || task.result) return;
      const span = new Span("begin", task.file?.filepath, titles(task));
      spans.set(task, task.concurrent ? span.follow() : span);
    },
  });
}

function attach() {
  Object.defineProperty = new Proxy(Object.defineProperty, {
    apply(define, self, given) {
      if (given[1] === "__vitest_worker__" && given[2]?.value) watch(given[2].value);
      return Reflect.apply(define, self, given);
    },
  });
}

module.exports = { attach };
