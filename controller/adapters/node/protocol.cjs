// Speaks to testfence's controller, by opening paths that can't exist.
"use strict";

const { createHook, executionAsyncResource } = require("node:async_hooks");
// Taken now, before a mock can replace them.
const { openSync, readSync, closeSync } = require("node:fs");
const { relative } = require("node:path");
const { isMainThread, threadId } = require("node:worker_threads");

const LONGEST_NAME = 4000;
const START = process.cwd();

/**
 * @param {string} message
 * @returns {Error | undefined} the failure to raise
 */
function say(message) {
  let answer;
  try {
    answer = openSync(`/dev/null/testfence/${message}`, "r+");
  } catch {
    return undefined;
  }
  const buffer = Buffer.alloc(65536);
  const text = buffer.toString("utf8", 0, readSync(answer, buffer));
  closeSync(answer);
  const failure = new Error(text.slice(text.indexOf("\n") + 1).trimEnd());
  // Its frames would be the adapter's own.
  failure.stack = `Error: ${failure.message}`;
  return failure;
}

/** Other threads may be running other files, so what a worker does between tests is nobody's. */
const IDLE = isMainThread ? "" : "nobody";

let count = 0;
/** The span that the running code works for, where tests overlap. */
let current = "";
/** @type {WeakMap<object, string> | undefined} */
let keys;

/** @param {string} key */
function bind(key) {
  if (key !== current) say(`bind:${(current = key)}`);
}

/** Carries the span along each callback and promise. That is slow, so it waits until it is needed. */
function follow() {
  if (keys) return keys;
  const known = (keys = new WeakMap());
  /** @type {string[]} */
  const outer = [];
  createHook({
    init: (_id, _type, _trigger, resource) => void known.set(resource, current),
    before() {
      outer.push(current);
      bind(known.get(executionAsyncResource()) ?? IDLE);
    },
    after() {
      const key = outer.pop();
      if (outer.length > 0) bind(key ?? IDLE);
    },
  }).enable();
  return known;
}

bind(IDLE);

class Span {
  /**
   * @param {"begin" | "setup"} verb
   * @param {string | undefined} file
   * @param {string[]} titles
   * @param {Span} [outer]
   */
  constructor(verb, file, titles, outer) {
    const name = [...(file ? [relative(START, file)] : []), ...titles].join(" > ");
    this.key = `${threadId}.${++count}`;
    say(`${verb}:${this.key}:${outer?.key ?? ""}/${name.slice(0, LONGEST_NAME).replaceAll("\0", "\\x00")}`);
    if (keys || !isMainThread) bind(this.key);
  }

  /**
   * For a test that may overlap with others: what this thread starts from here on is that test's.
   * @param {object} [resource] an async resource of the test's that exists already
   */
  follow(resource) {
    follow().set(resource ?? this, this.key);
    bind(this.key);
    return this;
  }

  static isFollowing() {
    return keys !== undefined;
  }

  /** @param {object} resource an async resource that tests share, which now works for the running one */
  static adopt(resource) {
    keys?.set(resource, current);
  }

  take() {
    return say(`take:${this.key}`);
  }

  end(isSkipped = false) {
    return say(`${isSkipped ? "skip" : "end"}:${this.key}`);
  }
}

/**
 * Says that the adapter is in place, so that a run with no test is not taken for one where it failed to load.
 * @param {string} runner
 */
function ready(runner) {
  say(`ready/${runner}`);
}

module.exports = { Span, ready };
