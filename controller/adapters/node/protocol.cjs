// Speaks to testfence's controller, by opening paths that can't exist.
"use strict";

const { exchange } = require("./runtime.cjs");

const LONGEST_TEXT = 4000;

let isSpeaking = false;

/**
 * @param {string} head the verb, with its keys
 * @param {string} [text]
 * @returns {Error | undefined} the failure to raise
 */
function say(head, text) {
  const message = text === undefined ? head : `${head}/${text.slice(0, LONGEST_TEXT).replaceAll("\0", "\\x00")}`;
  let answer;
  isSpeaking = true;
  try {
    answer = exchange(message);
  } finally {
    isSpeaking = false;
  }
  if (answer === undefined) return undefined;
  const failure = new Error(answer.slice(answer.indexOf("\n") + 1).trimEnd());
  // Its frames would be the adapter's own.
  failure.stack = `Error: ${failure.message}`;
  return failure;
}

/**
 * Says that the adapter is in place, so that a run with no test is not taken for one where it failed to load.
 * @param {string} runner
 */
function ready(runner) {
  say("ready", runner);
}

module.exports = { isSpeaking: () => isSpeaking, ready, say };
