// One test, or set-up that tests share, from its begin to its end.
"use strict";

const binding = require("./binding.cjs");
const follow = require("./follow.cjs");
const pool = require("./pool.cjs");
const { say } = require("./protocol.cjs");
const running = require("./running.cjs");
const { directory, isPromise, relative, threadId } = require("./runtime.cjs");
const { attempt, onStepAside } = require("./safety.cjs");

/** @typedef {import("./running.cjs").Owner} Owner */

let count = 0;
/** @type {Map<string, string>} */
const relativePaths = new Map();

/**
 * Asks `node:path` once for each file, before the file's tests can mock it.
 * @param {string} file
 */
function relativePath(file) {
  let path = relativePaths.get(file);
  if (path === undefined) relativePaths.set(file, (path = relative(directory, file)));
  return path;
}

class Span {
  hasEnded = false;
  wokeInTurn = -1;

  /**
   * @param {"begin" | "setup" | "load"} verb
   * @param {string | undefined} file
   * @param {string[]} titles
   * @param {Owner} [outer]
   */
  constructor(verb, file, titles, outer) {
    const name = [...(file ? [relativePath(file)] : []), ...titles].join(" > ");
    if (count === 0) say("suite", directory);
    this.key = `${threadId}.${++count}`;
    this.isShared = verb !== "begin";
    this.outer = outer?.hasEnded ? undefined : outer;
    running.add(this);
    pool.update(() => say(`${verb}:${this.key}:${this.outer?.key ?? ""}`, name));
    binding.flush();
  }

  /** Makes the code that runs from here on, and all that it starts, this span's. */
  enter() {
    follow.enter(this);
    return this;
  }

  take() {
    return say(`take:${this.key}`);
  }

  /** @returns {Error | undefined} the failure to raise */
  end(isSkipped = false) {
    if (this.hasEnded) return undefined;
    this.hasEnded = true;
    running.remove(this);
    let failure;
    pool.update(() => (failure = say(`${isSkipped ? "skip" : "end"}:${this.key}`)));
    if (follow.currentOwner() === this) follow.enter(this.outer);
    else binding.flush();
    return failure;
  }
}

/**
 * Runs a function in a span of its own, which lasts until any promise that it returns has settled.
 * @template T
 * @param {() => Span} begin
 * @param {() => T} action
 * @param {(failure: Error) => void} [fail] without this, a leak has a name but fails only the run
 * @returns {T}
 */
function within(begin, action, fail) {
  const caller = follow.currentOwner();
  const span = attempt(() => begin().enter());
  const end = () =>
    attempt(() => {
      const failure = span?.end();
      if (failure) fail?.(failure);
    });
  /** @type {any} */
  let result;
  try {
    result = action();
  } finally {
    attempt(() => follow.enter(caller));
    if (isPromise(result)) result.then(end, end);
    else end();
  }
  return result;
}

// A span that stayed open would be named for the leaks of later tests.
onStepAside(() => running.all().forEach(({ key }) => say(`skip:${key}`)));

module.exports = { Span, within };
