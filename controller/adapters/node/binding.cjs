// Tells the controller which span this thread works for, with as few messages as will do.
"use strict";

const pool = require("./pool.cjs");
const { isSpeaking, say } = require("./protocol.cjs");
const running = require("./running.cjs");
const { isMainThread, uptime } = require("./runtime.cjs");
const { onStepAside } = require("./safety.cjs");
const { beforeEachCall } = require("./sync-calls.cjs");

/** @typedef {import("./running.cjs").Owner} Owner */

const { NOBODY } = running;

/** With no key, the controller takes the only running span. */
const UNBOUND = "";

/**
 * Tests that overlap can take turns at every `await`, and a message costs as much as a hundred of those. So reporting
 * each turn may take only this share of the time, after a first burst.
 */
const SHARE_OF_TIME = 0.03;
const BURST_SECONDS = 0.01;
/** The time by which the messages so far will have been within their share. */
let paidAt = -Infinity;

/** @type {Owner | undefined} */
let owner;
// The preload binds every other thread to nobody.
let sent = isMainThread ? UNBOUND : NOBODY.key;
let isWatchingCalls = false;

function wantedKey() {
  const only = running.only();
  const span = owner ?? only;
  // Other threads may be running other files, so only the main thread can leave the choice to the controller.
  const isImplied = span === only || (span === NOBODY && running.isEmpty());
  if (isImplied && isMainThread && !pool.isMasked()) return UNBOUND;
  return (span ?? NOBODY).key;
}

/** @param {string} key */
function send(key) {
  if (key !== sent) say(`bind:${(sent = key)}`);
}

/** Brings the controller up to date, whatever that costs. */
function flush() {
  if (!isSpeaking()) send(wantedKey());
}

/**
 * Beyond its share, the thread works for nobody until it makes a call. Only an addon's calls then go without a name.
 * @param {Owner | undefined} next nothing for the runner's own code
 */
function workFor(next) {
  owner = next;
  const key = wantedKey();
  if (key === sent) return;
  const start = uptime();
  const canAfford = paidAt - start < BURST_SECONDS / SHARE_OF_TIME;
  if (!canAfford && !isWatchingCalls) {
    isWatchingCalls = true;
    beforeEachCall(flush);
  }
  if (!canAfford && sent === NOBODY.key) return;
  send(canAfford ? key : NOBODY.key);
  paidAt = Math.max(paidAt, start) + (uptime() - start) / SHARE_OF_TIME;
}

onStepAside(() => send(NOBODY.key));

module.exports = { flush, workFor };
