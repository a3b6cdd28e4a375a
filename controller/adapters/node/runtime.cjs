// What the adapters' shared code needs of Node.js. Bun has the same modules, and Deno has a file of its own.
"use strict";

// Taken now, before a mock or fake timers can replace them.
const { openSync, readSync, closeSync } = require("node:fs");
const { alloc } = Buffer;
const { uptime } = process;
const { relative } = require("node:path");
const { isPromise } = require("node:util").types;
const { isMainThread, threadId } = require("node:worker_threads");
const { internalBinding } = require("./internals.cjs");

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

module.exports = {
  directory: process.cwd(),
  exchange: exchangeUnmocked,
  isMainThread,
  isPromise,
  relative,
  threadId,
  uptime,
};
