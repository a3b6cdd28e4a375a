// The adapter for `bun test`. It wraps each function that a test file hands to `bun:test`.
//
// Bun prints every frame below an error, and the place that threw it last. So no code here is on the stack while a test
// runs: it either ends with the call, which drops its frame, or leaves the call to a promise.
"use strict";

const { isAsyncFunction } = require("node:util").types;
const { begin, failWith, judgeHook, runBody } = require("../bundled/body.cjs");
const { replace } = require("../bundled/calls.cjs");
const follow = require("../bundled/follow.cjs");
const { ready, say } = require("../node/protocol.cjs");
const running = require("../node/running.cjs");
const { attempt } = require("../node/safety.cjs");
const { rowFinder, titleOf, titleOfRow } = require("./titles.cjs");
const { watchCalls } = require("./watch.cjs");

/** @typedef {import("../bundled/body.cjs").Judge} Judge */
/** @typedef {import("../node/span.cjs").Span} Span */
/** @typedef {{file: string, titles: string[], traits: string[]}} Suite */
/**
 * What a chain such as `test.failing.each(table)` has said so far. `traits` has words such as `failing`.
 * @typedef {{isSuite: boolean, traits: string[], table?: unknown[]}} Mode
 */
/**
 * `failures` has the leaks of the tests that one call has declared, by title, so that a leak also fails each retry.
 * @typedef {{span: Span | undefined, title: string, failures: Map<string, Error>}} Test
 */

const { Bun } = /** @type {any} */ (globalThis);
const { apply } = Reflect;
const RESOLVED = Promise.resolve();

/** Before this, a test file's imports don't show a change to `bun:test`. */
const VERSIONS = ">=1.3.0";

/**
 * Bun loads a file, then calls each suite's function in turn, and only then runs the tests.
 * @type {Suite | undefined}
 */
let collecting;
/** How many tests are between their first `beforeEach` and their last `afterEach`. */
let underWay = 0;
/**
 * The test that has had no other beside it. Only then is it known which test an `afterEach` hook runs for.
 * @type {Test | undefined}
 */
let lone;

/** @returns {Suite} */
function currentSuite() {
  return collecting && collecting.file === Bun.main ? collecting : { file: Bun.main, titles: [], traits: [] };
}

/**
 * @param {Test} test
 * @returns {Error | undefined}
 */
function end(test) {
  if (test === lone) lone = undefined;
  const failure = test.span?.end() ?? test.failures.get(test.title);
  if (failure) test.failures.set(test.title, failure);
  return failure;
}

/** Between tests, ends each span whose function has timed out, or has ended unseen. */
function tidy() {
  if (underWay === 0) running.all().forEach((span) => /** @type {Span} */ (span).end());
  follow.enter(undefined);
}

function beforeEachTest() {
  attempt(tidy);
  collecting = lone = undefined;
  underWay++;
}

/** This runs after the suites' own hooks. */
function afterEachTest() {
  underWay = Math.max(0, underWay - 1);
  const failure = attempt(() => lone && end(lone));
  attempt(tidy);
  return failure && Promise.reject(failure);
}

/**
 * @param {Test} test
 * @param {boolean} expectsFailure
 * @returns {Judge}
 */
const judgeTest = (test, expectsFailure) => (outcome) => {
  if (test === lone && !expectsFailure) return outcome;
  const failure = end(test);
  if (!failure || !expectsFailure) return failWith(outcome, failure);
  // Such a test fails by passing, so the leak can't be its error.
  console.error(failure.message);
  return { hasFailed: false, value: undefined };
};

/**
 * Calls a function in a span, and does not see how it ends.
 * @param {Span | undefined} span
 * @param {Function} body
 * @param {unknown} self
 * @param {unknown[]} given
 */
function runUnseen(span, body, self, given) {
  attempt(() => span?.enter());
  return apply(body, self, given);
}

/**
 * Calls a function in a span. It ends either as it returns or by calling `done`, its last argument, as `judge` says.
 * @param {Span | undefined} span
 * @param {{body: Function, self: unknown, given: any[], hasDone: boolean}} call
 * @param {Judge} judge
 */
function run(span, { body, self, given, hasDone }, judge) {
  if (!hasDone) return runBody(span, () => RESOLVED.then(apply.bind(undefined, body, self, given)), judge);
  const done = (/** @type {unknown} */ error) => {
    const outcome = { hasFailed: error !== undefined && error !== null, value: error };
    return given.at(-1)((attempt(() => judge(outcome)) ?? outcome).value);
  };
  return runUnseen(span, body, self, [...given.slice(0, -1), done]);
}

/**
 * @param {Mode} mode
 * @param {unknown[]} given
 */
function hasDone({ table }, given) {
  const last = given.at(-1);
  const isInRow = (/** @type {unknown} */ row) => (Array.isArray(row) ? row.at(-1) : row) === last;
  return typeof last === "function" && !table?.some(isInRow);
}

/**
 * Bun takes no proxy for a function, and tells by a function's length whether to pass it `done`.
 * @param {Function} original
 * @param {(self: unknown, given: any[]) => unknown} call
 */
function standIn({ length, name }, call) {
  /** @this {unknown} */
  function wrapper(/** @type {unknown[]} */ ...given) {
    return call(this, given);
  }
  return Object.defineProperties(wrapper, { length: { value: length }, name: { value: name } });
}

/**
 * Returns the stand-in for a suite's or a test's function.
 * @param {Function} body
 * @param {unknown} label
 * @param {Mode} mode
 */
function wrapBody(body, label, mode) {
  const { file, titles: outer, traits: inherited } = currentSuite();
  const traits = [...inherited, ...mode.traits];
  const expectsFailure = traits.includes("failing") || traits.includes("todo");
  // Under `--concurrent` no test says that it is, but only an async function is likely to be still running later.
  const mustBeSeen = expectsFailure || traits.includes("concurrent") || isAsyncFunction(body);
  /** @type {Test["failures"]} */
  const failures = new Map();
  const findRow = mode.table && rowFinder(mode.table);
  return standIn(body, (self, given) => {
    const template = label === undefined ? "" : titleOf(label);
    const title = attempt(() => findRow && titleOfRow(template, findRow(given), given)) ?? template;
    if (mode.isSuite) {
      collecting = { file, titles: title ? [...outer, title] : outer, traits };
      return apply(body, self, given);
    }
    const test = { span: begin("begin", file, [...outer, title || "(unnamed)"]), title, failures };
    if (underWay === 1) lone = test;
    if (test === lone && !mustBeSeen) return runUnseen(test.span, body, self, given);
    return run(test.span, { body, self, given, hasDone: hasDone(mode, given) }, judgeTest(test, expectsFailure));
  });
}

/**
 * Returns the stand-in for `test`, `describe`, or one of their variants.
 * @param {any} declare
 * @param {Mode} mode
 * @returns {any}
 */
function wrapDeclaration(declare, mode) {
  return new Proxy(declare, {
    apply(_declare, self, given) {
      // A label can be a class, so the body is the last function.
      const position = given.map((value) => typeof value).lastIndexOf("function");
      const label = position > 0 ? given[0] : undefined;
      const wrapped = given.map((value, index) => (index === position ? wrapBody(value, label, mode) : value));
      return apply(declare, self, wrapped);
    },
    get(_declare, name) {
      const value = declare[name];
      if (typeof value !== "function" || !Object.hasOwn(Object.getPrototypeOf(declare), name)) return value;
      const withTrait = { ...mode, traits: [...mode.traits, String(name).replace(/If$/, "")] };
      if (Object.getPrototypeOf(value) === Object.getPrototypeOf(declare)) return wrapDeclaration(value, withTrait);
      // The rest are `each(table)`, and those that take a condition, such as `failingIf`.
      return (/** @type {any[]} */ ...given) => {
        const next = name === "each" ? { ...mode, table: given[0] } : given[0] ? withTrait : mode;
        return wrapDeclaration(apply(value, declare, given), next);
      };
    },
  });
}

/**
 * @param {Function} hook
 * @param {string} type
 */
function wrapHook(hook, type) {
  const { file, titles } = currentSuite();
  return standIn(hook, (self, given) => {
    if (type === "afterEach" && lone) return runUnseen(lone.span, hook, self, given);
    const span = begin("setup", file, [...titles, `<${type}>`]);
    const call = { body: hook, self, given, hasDone: typeof given.at(-1) === "function" };
    return run(span, call, judgeHook(span, type));
  });
}

function attach() {
  if (!Bun.semver.satisfies(Bun.version.split("-")[0], VERSIONS)) return;
  const api = Bun.jest(Bun.main);
  // Under `--isolate`, this runs again for each file, on a thread that may still be bound.
  say("bind");
  api.beforeEach(beforeEachTest);
  api.afterEach(afterEachTest);
  for (const name of ["test", "it", "describe"]) {
    api[name] = wrapDeclaration(api[name], { isSuite: name === "describe", traits: [] });
  }
  for (const type of ["beforeAll", "beforeEach", "afterEach", "afterAll"]) {
    replace(api, [type], (declare, self, given) => {
      const wrapped = given.map((value) => (typeof value === "function" ? wrapHook(value, type) : value));
      return apply(declare, self, wrapped);
    });
  }
  // The project's own preloads come first, and an import of theirs has fixed the module's exports.
  api.mock.module("bun:test", () => api);
  watchCalls();
  ready("bun test");
}

module.exports = { attach };
