// Speaks to testfence's controller, by opening paths that can't exist.
"use strict";

// Taken now, before a mock can replace them.
const { openSync, readSync, closeSync } = require("node:fs");
const { alloc } = Buffer;
const { internalBinding } = require("./internals.cjs");

const LONGEST_TEXT = 4000;
const LONGEST_ANSWER = 65536;

const files = internalBinding("fs");
const realCalls = files && { open: files.open, read: files.read, close: files.close };

/** @param {string} message */
function exchange(message) {
  // Nearly every message ends in an error, and recording its stack would cost more than the rest.
  const { stackTraceLimit } = Error;
  Reflect.set(Error, "stackTraceLimit", 0);
  let answer;
  try {
    answer = openSync(`/dev/null/testfence/${message}`, "r+");
  } catch {
    return undefined;
  } finally {
    Reflect.set(Error, "stackTraceLimit", stackTraceLimit);
  }
  const buffer = alloc(LONGEST_ANSWER);
  const text = buffer.toString("utf8", 0, readSync(answer, buffer));
  closeSync(answer);
  return text;
}

/**
 * mock-fs replaces the calls below `node:fs`, so this puts the real ones back for a moment.
 * @param {string} message
 */
function exchangeUnmocked(message) {
  if (!files || files.open === realCalls.open) return exchange(message);
  const mocks = { open: files.open, read: files.read, close: files.close };
  Object.assign(files, realCalls);
  try {
    return exchange(message);
  } finally {
    Object.assign(files, mocks);
  }
}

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
    answer = exchangeUnmocked(message);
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
