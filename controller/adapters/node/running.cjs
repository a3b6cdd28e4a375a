// The spans that are open in this thread.
"use strict";

/**
 * What a piece of code works for: a span, or `NOBODY`.
 * @typedef {object} Owner
 * @property {string} key
 * @property {boolean} isShared whether it is set-up or loading, whose leftovers go on to serve tests
 * @property {boolean} hasEnded
 * @property {number} [wokeInTurn] the last turn of the event loop in which its own timer or request came back
 * @property {Owner} [outer]
 */

/**
 * The owner of work that could be more than one test's. The controller knows no such key, and so names no test.
 * @type {Owner}
 */
const NOBODY = { key: "nobody", isShared: false, hasEnded: false };

/**
 * Each open span, with the number of open spans directly inside it.
 * @type {Map<Owner, number>}
 */
const open = new Map();
/** @type {Set<Owner>} */
const innermost = new Set();
/** @type {Owner | undefined} */
let only;

/**
 * @param {Owner | undefined} span
 * @param {number} change
 */
function countInner(span, change) {
  const count = span && open.get(span);
  if (span && count !== undefined) {
    open.set(span, count + change);
    if (count + change === 0) innermost.add(span);
    else innermost.delete(span);
  }
  only = innermost.size === 1 ? [...innermost][0] : undefined;
}

/** @param {Owner} span */
function add(span) {
  open.set(span, 0);
  innermost.add(span);
  countInner(span.outer, 1);
}

/** @param {Owner} span */
function remove(span) {
  open.delete(span);
  innermost.delete(span);
  countInner(span.outer, -1);
}

module.exports = {
  NOBODY,
  add,
  all: () => [...open.keys()],
  isEmpty: () => open.size === 0,
  /** Returns the one span that all the others are around, if there is one. */
  only: () => only,
  remove,
};
