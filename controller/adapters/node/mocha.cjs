// The mocha adapter. It wraps the runner's own steps, since a hook that throws would stop the suite.
"use strict";

const { Span, ready } = require("./protocol.cjs");

/** @typedef {(...results: any[]) => void} Next */

/** @type {WeakSet<object>} */
const adapted = new WeakSet();

/** @param {any} runner the prototype */
function attach(runner) {
  const { hook, hookDown, hookUp, runTest } = runner;
  /** @type {WeakMap<object, {span: Span, test: any}>} */
  const open = new WeakMap();

  /** @param {any} self */
  function end(self) {
    const { span, test } = open.get(self) ?? {};
    open.delete(self);
    const failure = span?.end(test.pending);
    if (!failure) return;
    // mocha takes no failure of a test that has skipped itself.
    test.pending = false;
    if (!test.isPending()) self.fail(test, failure);
  }

  runner.hookDown = function (/** @type {string} */ name, /** @type {Next} */ next) {
    if (name === "beforeEach" && this.test) {
      end(this);
      open.set(this, { span: new Span("begin", this.test.file, this.test.titlePath()), test: this.test });
    }
    return hookDown.call(this, name, next);
  };

  runner.runTest = function (/** @type {Next} */ next) {
    return runTest.call(this, (/** @type {unknown} */ error) =>
      next(error || this.test?.pending ? error : (open.get(this)?.span.take() ?? error)),
    );
  };

  runner.hookUp = function (/** @type {string} */ name, /** @type {Next} */ next) {
    return hookUp.call(this, name, (/** @type {unknown[]} */ ...results) => {
      if (name === "afterEach") end(this);
      next(...results);
    });
  };

  runner.hook = function (/** @type {string} */ name, /** @type {Next} */ next) {
    const [first] = name.endsWith("All") ? this.suite.getHooks(name) : [];
    if (!first) return hook.call(this, name, next);
    end(this);
    const span = new Span("setup", first.file, [...this.suite.titlePath(), `<${name}>`]);
    return hook.call(this, name, (/** @type {unknown[]} */ ...results) => {
      const failure = span.end();
      if (failure && !first.isPending()) this.fail(first, failure);
      next(...results);
    });
  };
}

/**
 * @param {string} request
 * @param {any} exports
 */
function adapt(request, exports) {
  if (!/\/runner(\.c?js)?$/.test(request)) return;
  const runner = (exports.Runner ?? exports).prototype;
  const isKnown = ["hook", "hookDown", "hookUp", "runTest", "fail"].every((name) => typeof runner[name] === "function");
  if (isKnown && !adapted.has(runner)) {
    adapted.add(runner);
    attach(runner);
    ready("mocha");
  }
}

module.exports = { adapt };
