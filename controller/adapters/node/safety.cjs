// Keeps an adapter's errors from its runner. After the first one, the adapter steps aside: it names and fails no more
// tests, though their leaks still fail the run.
"use strict";

const { say } = require("./protocol.cjs");

let hasSteppedAside = false;
/** @type {(() => void)[]} */
const cleanUps = [];

/** @param {() => void} cleanUp */
function onStepAside(cleanUp) {
  cleanUps.push(cleanUp);
}

/** @param {any} error */
function stepAside(error) {
  retire(() => say("error", String(error?.stack ?? error)));
}

/** @param {() => void} [explain] without this, the run gets no warning */
function retire(explain = () => {}) {
  if (hasSteppedAside) return;
  hasSteppedAside = true;
  for (const step of [explain, ...cleanUps]) {
    try {
      step();
    } catch {
      // The other steps may still work.
    }
  }
}

/**
 * Runs the adapter's own code, which must not call the runner's or a test's.
 * @template T
 * @param {() => T} action
 * @returns {T | undefined}
 */
function attempt(action) {
  if (hasSteppedAside) return undefined;
  try {
    return action();
  } catch (error) {
    stepAside(error);
    return undefined;
  }
}

module.exports = { attempt, onStepAside, retire, stepAside };
