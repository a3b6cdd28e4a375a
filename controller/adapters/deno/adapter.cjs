// The adapter for `deno test`, which loads it once for each test file. It wraps each function that the file hands to
// `Deno.test` or to `t.step`. `node:test` and `@std/testing/bdd` are built on those.
"use strict";

const { begin, failWith, judgeHook, runBody } = require("../bundled/body.cjs");
const { replace } = require("../bundled/calls.cjs");
const { ready, say } = require("../node/protocol.cjs");
const running = require("../node/running.cjs");
const { attempt } = require("../node/safety.cjs");
const { canSpeak, retireBeforeRevoke, withMessages } = require("./permissions.cjs");
const { watchCalls, watchTurns } = require("./watch.cjs");

/** @typedef {import("../node/span.cjs").Span} Span */
/** @typedef {{span: Span | undefined, titles: string[]}} Test a test or a step */

const { Deno } = /** @type {any} */ (globalThis);
const { apply } = Reflect;

const { mainModule } = Deno;
const FILE = mainModule.startsWith("file:") ? decodeURIComponent(new URL(mainModule).pathname) : mainModule;

/**
 * The running test or step for each context, which is the `t` that it is given.
 * @type {WeakMap<object, Test>}
 */
const tests = new WeakMap();
/**
 * A test's leak, or one of its steps', is kept by the test's context, so that it also fails each retry.
 * @type {WeakMap<object, Error>}
 */
const failures = new WeakMap();
/** @type {string[]} */
let lastTitles = [];

/** Ends the loading of the file, and any test or step that has timed out or was not awaited. */
function endAll() {
  attempt(() => running.all().forEach((span) => /** @type {Span} */ (span).end()));
}

/**
 * @param {any} context
 * @returns {object}
 */
const rootOf = (context) => (context.parent ? rootOf(context.parent) : context);

/**
 * @param {any} context
 * @returns {Span | undefined}
 */
function beginTest(context) {
  const outer = tests.get(context.parent);
  if (!outer) endAll();
  if (!tests.has(context)) replace(context, ["step"], declare);
  const titles = [...(outer?.titles ?? []), context.name];
  if (!outer) lastTitles = titles;
  const span = begin("begin", FILE, titles, outer?.span);
  tests.set(context, { span, titles });
  return span;
}

/**
 * Returns the stand-in for a test's or a step's function. It has the same name, which may be the test's.
 * @param {Function} body
 */
function wrapBody(body) {
  return new Proxy(body, {
    apply(_body, self, given) {
      // Under `Deno.test.each`, a row's values come first.
      const context = given.at(-1);
      const span = attempt(() => beginTest(context));
      const earlier = failures.get(context);
      /** @type {import("../bundled/body.cjs").Judge} */
      const judge = (outcome) => {
        const failure = span?.end() ?? earlier;
        if (failure) failures.set(rootOf(context), failure);
        return failWith(outcome, failure);
      };
      return runBody(span, () => awaitable(apply(body, self, given)), judge);
    },
  });
}

/**
 * Deno waits for any object with a `then`, as `await` does.
 * @param {any} result
 */
const awaitable = (result) => (typeof result?.then === "function" ? Promise.resolve(result) : result);

/**
 * Calls `Deno.test` or `t.step`. Both take a function or an object that has one, in several orders.
 * @type {Parameters<typeof replace>[2]}
 */
function declare(original, self, given) {
  const wrapped = given.map((value) => {
    if (typeof value === "function") return wrapBody(value);
    if (typeof value !== "object" || value === null) return value;
    const options = { ...value };
    if (typeof value.fn === "function") options.fn = wrapBody(value.fn);
    if (value.permissions) options.permissions = withMessages(value.permissions);
    return options;
  });
  return apply(original, self, wrapped);
}

/**
 * @param {Function} hook
 * @param {string} type
 */
function wrapHook(hook, type) {
  return (/** @type {unknown[]} */ ...given) => {
    endAll();
    // Deno does not say which test comes next, so only `afterEach` can have its test's name.
    const span = begin("setup", FILE, type === "afterEach" ? lastTitles : [`<${type}>`]);
    return runBody(span, () => awaitable(hook(...given)), judgeHook(span, type));
  };
}

function wrapDeclarations() {
  const { test } = Deno;
  for (const variant of [test, test.only]) {
    replace(variant, ["each"], (each, self, given) => new Proxy(apply(each, self, given), { apply: declare }));
  }
  for (const type of ["beforeAll", "beforeEach", "afterEach", "afterAll"]) {
    replace(test, [type], (register, self, [hook]) =>
      apply(register, self, [typeof hook === "function" ? wrapHook(hook, type) : hook]),
    );
  }
  replace(test, ["only"], declare);
  replace(Deno, ["test"], declare);
}

function attach() {
  if ("WorkerGlobalScope" in globalThis || !canSpeak()) return;
  // Other threads may be running other files, so what this one does outside a test is nobody's.
  say(`bind:${running.NOBODY.key}`);
  wrapDeclarations();
  watchCalls();
  watchTurns();
  retireBeforeRevoke();
  // Deno runs the tests between these two events.
  for (const event of ["load", "unload"]) /** @type {any} */ (globalThis).addEventListener(event, endAll);
  begin("load", FILE, []);
  ready("deno test");
}

module.exports = { attach };
