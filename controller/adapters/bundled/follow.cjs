// Follows a span's work under Bun and Deno, in place of Node's file.
//
// These runtimes carry a context through promises, timers and callbacks, but don't say what woke the code. So what an
// ended test has left is nobody's, since it may be serving another. What shared set-up has left is the running test's.
"use strict";

const binding = require("../node/binding.cjs");
const { NOBODY } = require("../node/running.cjs");
// Deno's file takes the place of this one.
const context = require("../bun/context.cjs");

/** @typedef {import("../node/running.cjs").Owner} Owner */

/** @returns {Owner | undefined} nothing where the code works for whichever span is running */
function ownerOfCode() {
  const origin = context.get();
  if (!origin?.hasEnded) return origin;
  return origin.isShared ? undefined : NOBODY;
}

/**
 * Gives a span the code that runs from here on, and all that this starts.
 * @param {Owner | undefined} span nothing for the runner's own code
 */
function enter(span) {
  context.set(span);
  binding.workFor(ownerOfCode());
  binding.flush();
}

module.exports = { currentOwner: context.get, enter, ownerOfCode };
