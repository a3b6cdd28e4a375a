// The adapter for Playwright Test. A worker process runs one test at a time, and reports each to the main process.
"use strict";

const { onFirstWrite, onRead, onWrite } = require("./intercept.cjs");
const { attempt } = require("./safety.cjs");
const { Span, within } = require("./span.cjs");

const SHARED_HOOKS = { beforeAll: "_runBeforeAllHooksForSuite", afterAll: "_runAfterAllHooksForSuite" };

/** @type {Span | undefined} */
let loading;
/** @type {{span: Span, info: any} | undefined} */
let current;

/**
 * @param {any} info what a test knows as `testInfo`
 * @returns {string}
 */
const fileOf = (info) => info._requireFile || info.file;

/**
 * Makes the report of a test say that it has failed. Neither `test.fail`, a skip nor a retry excuses a leak.
 * @param {any} report
 * @param {Error} failure
 */
function fail(report, { stack }) {
  if (report.status === "passed" || report.status === "skipped") report.status = "failed";
  report.expectedStatus = "passed";
  report.errors = [...report.errors, { message: stack, stack }];
  report.hasNonRetriableError = true;
}

/**
 * @param {any} worker
 * @param {string} event
 * @param {any} report
 */
function noteEvent(worker, event, report) {
  if (event === "testBegin" || event === "done") loading?.end();
  if (event === "testBegin") {
    const info = worker._currentTest;
    current = { info, span: new Span("begin", fileOf(info), info.titlePath.slice(1)).enter() };
  } else if (event === "testEnd" && current) {
    const { span, info } = current;
    current = undefined;
    const failure = span.end(report.status === "skipped");
    if (!failure) return;
    fail(report, failure);
    // The worker goes by these when it decides whether to keep the test's output.
    Object.assign(info, { status: report.status, expectedStatus: report.expectedStatus });
  }
}

/** @param {any} worker */
function nameLoading(worker) {
  const { runTestGroup } = worker;
  worker.runTestGroup = (/** @type {any} */ group) => {
    let isDue = true;
    // The worker reads this once it has its configuration, just before it loads the file.
    const noteRead = (/** @type {unknown} */ _group, /** @type {string} */ file) => {
      if (isDue) loading = new Span("load", file, []).enter();
      isDue = false;
    };
    attempt(() => onRead(group, "file", noteRead));
    return runTestGroup.call(worker, group);
  };
}

/**
 * Playwright runs a suite's `beforeAll` and `afterAll` hooks as part of its first and last tests.
 * @param {any} worker
 */
function nameSharedHooks(worker) {
  for (const [type, method] of Object.entries(SHARED_HOOKS)) {
    const run = worker[method];
    worker[method] = (/** @type {any} */ suite, /** @type {any} */ info) => {
      const action = () => run.call(worker, suite, info);
      const isDue = attempt(() => {
        const hasHooks = suite._hooks.some((/** @type {any} */ hook) => hook.type === type);
        return hasHooks && worker._activeSuites.has(suite) === (type === "afterAll");
      });
      if (!isDue) return action();
      const titles = () => [...suite.titlePath().slice(1), `<${type}>`];
      return within(() => new Span("setup", fileOf(info), titles(), current?.span), action);
    };
  }
}

/**
 * A fixture with the worker's scope, such as the browser, is set up by the first test that needs it. It then serves
 * the tests of any file.
 * @param {any} fixture
 */
function nameWorkerFixture(fixture) {
  const { scope, name, fn } = fixture.registration;
  if (scope !== "worker" || typeof fn !== "function") return;
  for (const method of ["_setupInternal", "_teardownInternal"]) {
    const run = fixture[method];
    fixture[method] = (/** @type {unknown[]} */ ...given) =>
      within(
        () => new Span("setup", undefined, [`<fixture ${name}>`], current?.span),
        () => run.apply(fixture, given),
      );
  }
}

/** @param {{instanceForId: Map<string, unknown>}} runner */
function watchFixtures({ instanceForId: fixtures }) {
  const { set } = fixtures;
  fixtures.set = (id, fixture) => {
    attempt(() => nameWorkerFixture(fixture));
    return set.call(fixtures, id, fixture);
  };
}

/** @param {any} worker */
function adapt(worker) {
  const steps = ["dispatchEvent", "runTestGroup", ...Object.values(SHARED_HOOKS)];
  if (!steps.every((name) => typeof worker[name] === "function")) return;

  const { dispatchEvent } = worker;
  worker.dispatchEvent = (/** @type {string} */ event, /** @type {any} */ report) => {
    attempt(() => noteEvent(worker, event, report));
    return dispatchEvent.call(worker, event, report);
  };
  // Some releases declare this property first, and give it its value later.
  if (worker._fixtureRunner) watchFixtures(worker._fixtureRunner);
  else onWrite(worker, "_fixtureRunner", watchFixtures);
  nameLoading(worker);
  nameSharedHooks(worker);
}

/** The worker's class is private to a bundle, but only its constructor sets this property. */
const attachToWorker = () => onFirstWrite("_fixtureRunner", adapt);

module.exports = { attachToWorker };
