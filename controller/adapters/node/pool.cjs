// Keeps a call on the runtime's thread pool from being charged to the wrong test.
//
// The pool's threads can't say whom they work for, so the controller takes the only running span. While the pool may
// have a request of anyone else's, this opens a mask: two more spans, side by side, so that there is no only one.
"use strict";

const { say } = require("./protocol.cjs");
const running = require("./running.cjs");
const { threadId } = require("./runtime.cjs");

/** @typedef {import("./running.cjs").Owner} Owner */

// Taken now, before fake timers can replace it.
const { now } = Date;

const MASK_KEYS = [`${threadId}.left`, `${threadId}.right`];
/** A request that is this old has made its call, and is waiting for something such as a pipe. */
const STALE_MILLISECONDS = 5000;

/** @type {Map<Owner | undefined, {count: number, latest: number}>} */
const requests = new Map();
let isMasked = false;

function needsMask() {
  const only = running.only();
  for (const [owner, { latest }] of requests) {
    if (owner === only) continue;
    if (now() - latest < STALE_MILLISECONDS) return true;
    requests.delete(owner);
  }
  return false;
}

/**
 * Opens or closes the mask, as the running spans and the requests now require.
 * @param {() => void} [announce] tells the controller of a change in the running spans, while that is safe
 */
function update(announce) {
  const isNeeded = needsMask();
  if (isNeeded && !isMasked) MASK_KEYS.forEach((key) => say(`load:${key}`, "<thread pool>"));
  announce?.();
  // A skipped span is in no report.
  if (!isNeeded && isMasked) MASK_KEYS.forEach((key) => say(`skip:${key}`));
  isMasked = isNeeded;
}

/** @param {Owner | undefined} owner */
function addRequest(owner) {
  requests.set(owner, { count: (requests.get(owner)?.count ?? 0) + 1, latest: now() });
  update();
}

/**
 * The mask stays until the next update, since one request often leads to another.
 * @param {Owner | undefined} owner
 */
function removeRequest(owner) {
  const entry = requests.get(owner);
  if (entry && --entry.count === 0) requests.delete(owner);
}

module.exports = { addRequest, isMasked: () => isMasked, removeRequest, update };
