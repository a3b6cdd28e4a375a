// Ways to watch the functions through which a test can leak, and to tell the controller whose code is calling them.
"use strict";

const binding = require("../node/binding.cjs");
const pool = require("../node/pool.cjs");
const { isSpeaking } = require("../node/protocol.cjs");
const running = require("../node/running.cjs");
const { attempt } = require("../node/safety.cjs");
const { ownerOfCode } = require("./follow.cjs");

/** @typedef {import("../node/running.cjs").Owner} Owner */
/** @typedef {{owner: Owner | undefined, isPending: () => boolean}} Request */

const RESOLVED = Promise.resolve();

/**
 * The calls that the thread pool may still have to make. A handler on their promises would hide an unhandled
 * rejection, so they are polled.
 * @type {Request[]}
 */
let requests = [];
/** Polling again only once the list has doubled keeps many calls at once from taking quadratic time. */
let pollAt = 0;

function forgetFinished() {
  requests = requests.filter((request) => {
    if (request.isPending()) return true;
    pool.removeRequest(request.owner);
    return false;
  });
  pollAt = 2 * requests.length;
}

/**
 * Puts a proxy in the place of each of these functions that the object has.
 * @param {any} object
 * @param {string[]} names
 * @param {ProxyHandler<Function>} handler
 */
function replaceWithProxies(object, names, handler) {
  for (const name of names) {
    if (typeof object[name] === "function") Reflect.set(object, name, new Proxy(object[name], handler));
  }
}

/**
 * Has `call` take each call of these functions.
 * @param {any} object
 * @param {string[]} names
 * @param {(original: Function, self: unknown, given: any[]) => unknown} call
 */
const replace = (object, names, call) => replaceWithProxies(object, names, { apply: call });

/** Binds the thread to the running code's owner, until the next microtask. */
function bindToCaller() {
  const owner = ownerOfCode();
  binding.workFor(owner);
  binding.flush();
  if (owner && owner !== running.only()) RESOLVED.then(() => attempt(() => binding.workFor(undefined)));
}

function noteCall() {
  if (!isSpeaking()) attempt(bindToCaller);
}

/**
 * Notes that the running code may leave system calls to the thread pool.
 * @returns {Request} for the caller to say how its end will show
 */
function notePoolUse() {
  const request = { owner: ownerOfCode() ?? running.only(), isPending: () => false };
  attempt(() => {
    if (requests.length >= pollAt) forgetFinished();
    pool.addRequest(request.owner);
    requests.push(request);
  });
  return request;
}

/** Notes a call that may make its system calls on either thread. */
function noteRequest() {
  noteCall();
  return notePoolUse();
}

/**
 * Acts before each call of these functions. A proxy looks up its trap for each call, and with none it calls the
 * function itself, so this is in no stack trace.
 * @param {any} object
 * @param {string[]} names
 * @param {() => void} act
 */
function beforeCalls(object, names, act) {
  replaceWithProxies(object, names, {
    get apply() {
      act();
      return undefined;
    },
  });
}

module.exports = { beforeCalls, forgetFinished, noteCall, notePoolUse, noteRequest, replace };
