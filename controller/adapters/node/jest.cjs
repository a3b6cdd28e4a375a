// The jest adapter, which listens to jest-circus through each file's environment.
"use strict";

const follow = require("./follow.cjs");
const { onRead } = require("./intercept.cjs");
const { NOBODY } = require("./running.cjs");
const { attempt } = require("./safety.cjs");
const { Span, within } = require("./span.cjs");

/**
 * @param {any} entry a test or a describe block
 * @returns {string[]}
 */
const titles = (entry) => (entry.parent ? [...titles(entry.parent), entry.name] : []);

/** Follows the events of one test file. */
class Listener {
  /**
   * The tests between their `test_start` and their `test_done`.
   * @type {Map<any, Span>}
   */
  tests = new Map();
  /**
   * The `beforeAll` and `afterAll` hooks that are running.
   * @type {Map<any, Span>}
   */
  sharedHooks = new Map();
  /**
   * A test's leak is kept, so that it also fails each retry.
   * @type {WeakMap<object, Error>}
   */
  failures = new WeakMap();
  /**
   * The tests and hooks whose function jest is about to call.
   * @type {WeakSet<object>}
   */
  due = new WeakSet();
  /** @type {WeakSet<object>} */
  watched = new WeakSet();
  /** @type {WeakSet<object>} */
  concurrentBodies = new WeakSet();

  /**
   * @param {string} file
   * @param {any} environment
   */
  constructor(file, environment) {
    this.file = file;
    this.environment = environment;
    /** @type {Span | undefined} */
    this.loading = undefined;
  }

  /**
   * @param {any} event
   * @param {any} state
   */
  handle({ name, test, hook }, state) {
    switch (name) {
      case "run_start":
        this.endShared(this.loading, state);
        this.wrapConcurrent(state.rootDescribeBlock);
        break;
      case "test_start": {
        // If the body runs apart, this span has only the test's hooks, and must not count as a second test.
        const runsApart = test.concurrent && !this.concurrentBodies.has(test.fn);
        this.tests.set(test, new Span(runsApart ? "setup" : "begin", this.file, titles(test)));
        break;
      }
      case "test_fn_start":
        this.enterAtCall(test, () => this.tests.get(test));
        break;
      case "test_done":
      case "test_skip":
      case "test_todo": {
        const failure = this.tests.get(test)?.end(name !== "test_done") ?? this.failures.get(test);
        this.tests.delete(test);
        if (!failure) break;
        this.failures.set(test, failure);
        test.errors.push(failure);
        break;
      }
      case "hook_start":
        if (hook.type.endsWith("All")) {
          this.sharedHooks.set(hook, new Span("setup", this.file, [...titles(hook.parent), `<${hook.type}>`]));
        }
        this.enterAtCall(hook, () => this.sharedHooks.get(hook) ?? this.testOfHook());
        break;
      case "hook_success":
      case "hook_failure":
        this.endShared(this.sharedHooks.get(hook), state);
        this.sharedHooks.delete(hook);
        break;
      case "test_fn_success":
      case "test_fn_failure":
        this.due.delete(test);
        break;
    }
  }

  /**
   * @param {Span | undefined} span
   * @param {any} state
   */
  endShared(span, state) {
    const failure = span?.end();
    if (failure) state.unhandledErrors.push(failure);
  }

  /**
   * Events come in callbacks of their own, but jest reads a test's or a hook's function just as it calls it.
   * @param {any} entry
   * @param {() => Span | undefined} findSpan
   */
  enterAtCall(entry, findSpan) {
    this.due.add(entry);
    if (this.watched.has(entry)) return;
    this.watched.add(entry);
    onRead(entry, "fn", () => {
      if (this.due.has(entry)) follow.enter(findSpan() ?? NOBODY);
    });
  }

  /** A hook's events don't say which test it runs for. */
  testOfHook() {
    let candidates = [...this.tests];
    if (candidates.length > 1) {
      const name = this.environment.global.expect?.getState?.().currentConcurrentTestName?.();
      candidates = candidates.filter(([test]) => titles(test).join(" ") === name);
    }
    return candidates.length === 1 ? candidates[0][1] : undefined;
  }

  /**
   * Before jest 30, a concurrent test's body runs apart from its events, and perhaps long before them.
   * @param {any} entry
   */
  wrapConcurrent(entry) {
    entry.children?.forEach((/** @type {any} */ child) => this.wrapConcurrent(child));
    const body = entry.fn;
    if (!entry.concurrent || typeof body !== "function") return;
    // jest tells by a function's length and kind how to call it.
    if (body.constructor.name !== "GeneratorFunction") {
      const listener = this;
      entry.fn = function (/** @type {unknown[]} */ ...given) {
        if (listener.tests.get(entry)?.isShared === false) return body.apply(this, given);
        const begin = () => new Span("begin", listener.file, titles(entry));
        return within(
          begin,
          () => body.apply(this, given),
          (failure) => listener.failures.set(entry, failure),
        );
      };
      Object.defineProperty(entry.fn, "length", { value: body.length });
    }
    this.concurrentBodies.add(entry.fn);
  }
}

/**
 * @param {any} environment
 * @param {any} runtime
 * @param {string} file
 */
function listen(environment, runtime, file) {
  const listener = new Listener(file, environment);
  const theirs = environment.handleTestEvent;
  environment.handleTestEvent = (/** @type {any} */ event, /** @type {any} */ state) => {
    attempt(() => listener.handle(event, state));
    return theirs?.call(environment, event, state);
  };
  // jest asks this just before it loads a set-up file or the test file.
  onRead(runtime, "unstable_shouldLoadAsEsm", () => {
    listener.loading ??= new Span("load", file, []);
    if (!listener.loading.hasEnded) listener.loading.enter();
  });
  return listener;
}

/** @param {NodeJS.Module} loaded jest-circus's entry, a function that runs one file */
function adaptCircus(loaded) {
  const run = loaded.exports.default ?? loaded.exports;
  if (typeof run !== "function") return;
  const adapted = (/** @type {any[]} */ ...given) => {
    const [, , environment, runtime, file] = given;
    const listener = attempt(() => listen(environment, runtime, file));
    // A file that fails to load has no events.
    return run(...given).finally(() => attempt(() => listener?.loading?.end()));
  };
  loaded.exports = run === loaded.exports ? adapted : { __esModule: true, default: adapted };
}

/** @param {NodeJS.Module} loaded the package that loads `globalSetup` and `globalTeardown`, among much else */
function adaptTransform(loaded) {
  const { createScriptTransformer } = loaded.exports;
  if (typeof createScriptTransformer !== "function") return;
  const adapted = async (/** @type {any[]} */ ...given) => {
    const transformer = await createScriptTransformer(...given);
    attempt(() => nameGlobalHooks(transformer, given[0]));
    return transformer;
  };
  // The exports are getters that can't be replaced, so this copies them.
  const replaced = { createScriptTransformer: { value: adapted, enumerable: true } };
  loaded.exports = Object.defineProperties({}, { ...Object.getOwnPropertyDescriptors(loaded.exports), ...replaced });
}

/**
 * @param {any} transformer
 * @param {any} config
 */
function nameGlobalHooks(transformer, config) {
  const load = transformer.requireAndTranspileModule;
  transformer.requireAndTranspileModule = (/** @type {any[]} */ ...given) => {
    const [file, use] = given;
    const action = () => load.apply(transformer, given);
    // Only these two are loaded with a callback.
    if (typeof use !== "function") return action();
    const title = file === config.globalTeardown ? "<globalTeardown>" : "<globalSetup>";
    return within(() => new Span("setup", file, [title]), action);
  };
}

module.exports = { adaptCircus, adaptTransform };
