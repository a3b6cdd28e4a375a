// Runs a test's or a hook's function in a span. Bun's and Deno's runners are native code, so the only way to fail
// a test is to make one of those functions fail.
"use strict";

const { isPromise } = require("../node/runtime.cjs");
const { attempt } = require("../node/safety.cjs");
const { Span } = require("../node/span.cjs");
const { forgetFinished } = require("./calls.cjs");
const follow = require("./follow.cjs");

/** @typedef {{hasFailed: boolean, value: unknown}} Outcome what a function has returned or thrown */
/** @typedef {(outcome: Outcome) => Outcome} Judge */

/**
 * @param {ConstructorParameters<typeof Span>} description
 * @returns {Span | undefined} nothing once the adapter has stepped aside
 */
function begin(...description) {
  return attempt(() => {
    forgetFinished();
    return new Span(...description);
  });
}

/**
 * A function's own error comes first, since it is often the refusal of the call that leaked.
 * @param {Outcome} outcome
 * @param {Error | undefined} failure
 * @returns {Outcome}
 */
const failWith = (outcome, failure) => (failure && !outcome.hasFailed ? { hasFailed: true, value: failure } : outcome);

/**
 * Calls a function in a span. It ends as `judge` says, once any promise that it returns has settled.
 * @param {Span | undefined} span
 * @param {() => unknown} action
 * @param {Judge} judge
 */
function runBody(span, action, judge) {
  /** @param {Outcome} outcome */
  function finish(outcome) {
    const { hasFailed, value } = attempt(() => judge(outcome)) ?? outcome;
    if (hasFailed) throw value;
    return value;
  }
  const caller = follow.currentOwner();
  attempt(() => span?.enter());
  /** @type {Outcome} */
  let outcome;
  try {
    outcome = { hasFailed: false, value: action() };
  } catch (error) {
    outcome = { hasFailed: true, value: error };
  }
  attempt(() => follow.enter(caller));
  if (outcome.hasFailed || !isPromise(outcome.value)) return finish(outcome);
  return outcome.value.then(
    (value) => finish({ hasFailed: false, value }),
    (error) => finish({ hasFailed: true, value: error }),
  );
}

/**
 * Ends the span of a hook that tests share, and fails the hook if it has leaked.
 * @param {Span | undefined} span
 * @param {string} type
 * @returns {Judge}
 */
const judgeHook = (span, type) => (outcome) => {
  const failure = span?.end();
  // A failure of `beforeAll` would cancel the tests after it.
  return type === "beforeAll" ? outcome : failWith(outcome, failure);
};

module.exports = { begin, failWith, judgeHook, runBody };
