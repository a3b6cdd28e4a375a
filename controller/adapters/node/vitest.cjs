// The vitest adapter. A worker keeps the running task in its state, so this watches that, and needs no set-up file.
"use strict";

const { onWrite } = require("./intercept.cjs");
const { attempt } = require("./safety.cjs");
const { Span, within } = require("./span.cjs");

/**
 * @param {any} task
 * @returns {string[]}
 */
const titles = (task) => (task && !task.filepath ? [...titles(task.suite), task.name] : []);

/**
 * The running tests, and the suites whose `beforeAll` or `afterAll` hooks are running.
 * @type {Map<any, Span>}
 */
const spans = new Map();
/**
 * The leaks of suites and files. They wait for the end, when the runner has made up its own mind.
 * @type {Map<any, Error[]>}
 */
const failures = new Map();
/** @type {{file: any, span: Span} | undefined} */
let loading;
/** @type {WeakSet<object>} */
const watched = new WeakSet();

/**
 * @param {any} task
 * @param {Error | undefined} failure
 */
function keep(task, failure) {
  if (failure) failures.set(task, [...(failures.get(task) ?? []), failure]);
}

/** @param {any} task */
function end(task) {
  keep(task, spans.get(task)?.end(task.result.state === "skip"));
  spans.delete(task);
}

/** The runner points at the suite again once a task has its result, after any retries, and only then reports that. */
function endFinished() {
  for (const task of [...spans.keys(), ...failures.keys()]) {
    const { result } = task;
    if (result?.duration === undefined) continue;
    end(task);
    for (const { message, stack } of failures.get(task) ?? []) {
      // Since vitest 5, reporters take a test's errors from its attempts.
      for (const record of [result, ...(result.attempts?.slice(-1) ?? [])]) {
        record.state = "fail";
        record.errors = [...(record.errors ?? []), { name: "Error", message, stack }];
      }
    }
    failures.delete(task);
  }
}

/**
 * The runner sets a test's result as it starts the test, and again if the test skips itself.
 * @param {any} test
 */
function watchTest(test) {
  onWrite(test, "result", (result) => {
    if (result?.state === "run") spans.set(test, new Span("begin", test.file?.filepath, titles(test)).enter());
    else endFinished();
  });
}

/**
 * The runner notes in a suite's result when each kind of hook starts, and when it has passed.
 * @param {any} suite
 */
function watchSuite(suite) {
  /** @param {any} states */
  function watchHooks(states) {
    for (const name of ["beforeAll", "afterAll"]) {
      onWrite(states, name, (state) => {
        // A kind of hook that the suite does not have stays out of what reporters get.
        Object.defineProperty(states, name, { enumerable: true });
        end(suite);
        if (state !== "run") return;
        spans.set(suite, new Span("setup", suite.file?.filepath, [...titles(suite), `<${name}>`]).enter());
      });
      Object.defineProperty(states, name, { enumerable: false });
    }
  }
  onWrite(suite, "result", (result) => {
    if (result?.state !== "run") return;
    onWrite(result, "hooks", (states) => {
      Object.defineProperty(result, "hooks", { value: states, writable: true, enumerable: true });
      watchHooks(states);
    });
    Object.defineProperty(result, "hooks", { enumerable: false });
  });
}

/** @param {any} task */
function noteCurrent(task) {
  const wasLoading = loading?.file;
  if (loading) keep(loading.file, loading.span.end());
  loading = undefined;
  endFinished();
  // Between files, the runner may make a new state.
  if (!task) return watchDefinitions(noteState);
  stopWatchingDefinitions();
  if (watched.has(task) || task.result) return;
  if (task.filepath && task !== wasLoading && task.tasks.length === 0) {
    loading = { file: task, span: new Span("load", task.filepath, []).enter() };
    return;
  }
  watched.add(task);
  if (task.type === "suite") watchSuite(task);
  else watchTest(task);
}

const { defineProperty } = Object;
/** @type {typeof defineProperty | undefined} */
let watchingDefine;

/**
 * vitest's modules can't be changed from outside, but it hands things over through `Object.defineProperty`.
 * @param {(object: any, name: unknown, descriptor: any) => any} note may return a stand-in for the descriptor
 */
function watchDefinitions(note) {
  if (Object.defineProperty !== defineProperty) return;
  Object.defineProperty = watchingDefine = new Proxy(defineProperty, {
    apply: (define, _self, [object, name, descriptor]) =>
      define(object, name, attempt(() => note(object, name, descriptor)) ?? descriptor),
  });
}

function stopWatchingDefinitions() {
  if (Object.defineProperty === watchingDefine) Object.defineProperty = defineProperty;
}

/** @type {Parameters<typeof watchDefinitions>[0]} */
function noteState(_object, name, descriptor) {
  const state = name === "__vitest_worker__" && descriptor?.value;
  if (!state || watched.has(state)) return;
  watched.add(state);
  onWrite(state, "current", noteCurrent);
}

/**
 * @param {string} title
 * @param {Function} hook
 * @returns {Function}
 */
function inGlobalSpan(title, hook) {
  // Set-up may return its teardown.
  const withTeardown = (/** @type {unknown} */ result) =>
    typeof result === "function" ? inGlobalSpan("<globalTeardown>", result) : result;
  return async (/** @type {unknown[]} */ ...given) =>
    withTeardown(
      await within(
        () => new Span("setup", undefined, [title]),
        () => hook(...given),
      ),
    );
}

/**
 * vite defines the exports of a `globalSetup` file as getters, and only one function of vitest's reads them.
 * @type {Parameters<typeof watchDefinitions>[0]}
 */
function noteExport(exports, name, descriptor) {
  if (name !== "default" && name !== "setup" && name !== "teardown") return undefined;
  if (exports?.[Symbol.toStringTag] !== "Module") return undefined;
  if (!descriptor?.configurable || descriptor.writable || descriptor.set) return undefined;
  const { get = () => descriptor.value, enumerable } = descriptor;
  const title = name === "teardown" ? "<globalTeardown>" : "<globalSetup>";
  return {
    configurable: true,
    enumerable,
    get() {
      const value = get();
      const isHook = typeof value === "function" && new Error().stack?.includes("loadGlobalSetupFile");
      return isHook ? inGlobalSpan(title, value) : value;
    },
  };
}

module.exports = {
  attachToMain: () => watchDefinitions(noteExport),
  attachToWorker: () => watchDefinitions(noteState),
};
