// Follows a span's work through promises, timers and callbacks, also after the span has ended.
//
// While a span is open, all that it has started is its own. After that, it depends on what wakes the code:
//
// | woken by                             | a test's leftover | a leftover of shared set-up |
// |--------------------------------------|-------------------|-----------------------------|
// | its own timer, request or child      | that test's       | that set-up's               |
// | a socket, a port or other code       | nobody's          | the running test's          |
//
// The second row is how a server or a queue serves later tests. If a test started it, there is no telling that from
// work which the test forgot.
"use strict";

const { AsyncResource, createHook, executionAsyncResource } = require("node:async_hooks");
const { isPromise } = require("node:util").types;
const { promiseHooks } = require("node:v8");
const binding = require("./binding.cjs");
const pool = require("./pool.cjs");
const running = require("./running.cjs");
const { onStepAside, stepAside } = require("./safety.cjs");

/** @typedef {import("./running.cjs").Owner} Owner */
/**
 * `origin` is the span that the code descends from, and `owner` is the one that it works for. They differ where shared
 * set-up serves a test. The runner's own code has neither.
 * @typedef {{origin: Owner | undefined, owner: Owner | undefined}} Context
 */
/** @typedef {Context & {kind: Kind}} Resource */
/** @typedef {"timer" | "tick" | "pool" | "request" | "handle"} Kind */

const { NOBODY } = running;

/** The resources that call back whenever someone else writes to them. */
const HANDLES = /^(TCP|PIPE)(SERVER)?WRAP$|^(TLS|UDP|TTY|SIGNAL|FSEVENT)WRAP$|^(HTTP|MESSAGEPORT|WORKER|STATWATCHER)/;
/** @type {Map<string, Kind>} */
const kinds = new Map([
  ["Timeout", "timer"],
  ["TickObject", "tick"],
  ["Microtask", "tick"],
  ["FSREQCALLBACK", "pool"],
  ["FSREQPROMISE", "pool"],
]);

/** @param {string} type */
function kindOf(type) {
  let kind = kinds.get(type);
  if (!kind) kinds.set(type, (kind = HANDLES.test(type) ? "handle" : "request"));
  return kind;
}

class Existing {
  /** @param {object} object */
  constructor(object) {
    return object;
  }
}

/** Adds a private field to a promise. No test can see that, and it is several times as fast as a `WeakMap`. */
class Marked extends Existing {
  /** @type {Owner | undefined} */
  #origin = origin;

  /** @param {object} promise */
  static originOf(promise) {
    return #origin in promise ? promise.#origin : undefined;
  }
}

/** @type {WeakMap<object, Resource>} */
const resources = new WeakMap();

/** @type {Owner | undefined} */
let origin;
/** @type {Owner | undefined} */
let owner;
/**
 * The owner of the code that ran last, which is the likeliest to have settled a promise.
 * @type {Owner | undefined}
 */
let previous;
/**
 * The origin and the owner to go back to, for each callback that is running.
 * @type {(Owner | undefined)[]}
 */
const interrupted = [];
/** Counts the event loop's callbacks, and the points at which the runner takes over. */
let turn = 0;
let isFollowing = false;

/**
 * @param {Owner | undefined} nextOrigin
 * @param {Owner | undefined} nextOwner
 */
function switchTo(nextOrigin, nextOwner) {
  origin = nextOrigin;
  if (nextOwner !== owner) binding.workFor((owner = nextOwner));
}

/** @param {boolean} mayBeNested whether code that is in no callback, such as the main script, can be waiting */
function interrupt(mayBeNested) {
  if (mayBeNested || interrupted.length > 0) interrupted.push(origin, owner);
  else interrupted.push(undefined, undefined);
}

function resume() {
  if (interrupted.length === 0) return;
  previous = owner;
  const nextOwner = interrupted.pop();
  const nextOrigin = interrupted.pop();
  // The event loop itself leaks nothing, so an open span can stay until the next callback.
  if (interrupted.length > 0 || nextOwner || owner?.hasEnded) switchTo(nextOrigin, nextOwner);
}

/** @param {Owner | undefined} span */
function ownerOfContinuation(span) {
  if (!span?.hasEnded || span.wokeInTurn === turn) return span;
  if (!span.isShared) return NOBODY;
  const only = running.only();
  if (previous?.hasEnded && previous.wokeInTurn === turn) return previous;
  return previous === NOBODY && only ? NOBODY : only;
}

/** @param {Resource} resource */
function ownerOfCallback({ kind, origin, owner }) {
  if (kind === "tick") return owner?.isShared ? ownerOfContinuation(origin) : owner;
  if (kind === "handle") {
    if (origin && !origin.isShared) return origin.hasEnded ? NOBODY : origin;
    return origin && !origin.hasEnded ? origin : running.only();
  }
  // A timer that no span has set is not the running test's.
  if (kind === "timer" && !owner) return NOBODY;
  if (owner?.hasEnded) owner.wokeInTurn = turn;
  return owner;
}

/** @param {object} promise */
function beforeContinuation(promise) {
  interrupt(false);
  const span = Marked.originOf(promise);
  switchTo(span, ownerOfContinuation(span));
}

function beforeCallback() {
  const object = executionAsyncResource();
  // Someone else's hook has made Node report promises here too.
  if (isPromise(object)) return interrupt(true);
  const isCalledByScript = object instanceof AsyncResource;
  const resource = resources.get(object) ?? { kind: "handle", origin: undefined, owner: undefined };
  if (interrupted.length === 0 && !isCalledByScript && resource.kind !== "tick") turn++;
  interrupt(isCalledByScript);
  if (resource.kind === "pool") pool.removeRequest(resource.owner);
  switchTo(resource.origin, ownerOfCallback(resource));
}

/**
 * @param {string} type
 * @param {object} object
 */
function noteResource(type, object) {
  if (type === "PROMISE") return;
  const kind = kindOf(type);
  const resource = { kind, origin, owner: kind === "pool" ? (owner ?? running.only()) : owner };
  resources.set(object, resource);
  if (kind === "pool") pool.addRequest(resource.owner);
  // Such a resource comes just before a call that can leak.
  if (kind === "pool" || type === "PROCESSWRAP" || type.endsWith("CONNECTWRAP") || type === "UDPWRAP") binding.flush();
}

/**
 * An error in a hook would end the process.
 * @param {(first: any, second: any) => void} hook
 * @returns {(first?: any, second?: any) => void}
 */
const safely = (hook) => (first, second) => {
  try {
    hook(first, second);
  } catch (error) {
    stepAside(error);
  }
};

/**
 * Enables an async hook for everything but promises. For those, Node would add properties that `util.inspect` and deep
 * comparisons see. Before it had the option `trackPromises`, it asked `promiseHooks` to report them.
 * @param {import("node:async_hooks").HookCallbacks} callbacks
 */
function hookResources(callbacks) {
  const hook = createHook(Object.assign({ trackPromises: false }, callbacks));
  const original = promiseHooks.createHook;
  // If promises are being reported to someone else, Node stops that and asks again, so it must get the real thing.
  const isTracked = Object.getOwnPropertySymbols((async () => {})()).length > 0;
  if (!isTracked) promiseHooks.createHook = () => () => {};
  try {
    return hook.enable();
  } finally {
    promiseHooks.createHook = original;
  }
}

function start() {
  isFollowing = true;
  const [init, after] = [safely(noteResource), safely(resume)];
  const hook = hookResources({
    init: (_id, type, _trigger, object) => init(type, object),
    before: safely(beforeCallback),
    after,
  });
  const stop = promiseHooks.createHook({
    init(promise) {
      if (origin) new Marked(promise);
    },
    before: safely(beforeContinuation),
    after,
  });
  onStepAside(() => {
    hook.disable();
    stop();
  });
}

/**
 * Gives a span the rest of the running callback, and all that this starts.
 * @param {Owner | undefined} span nothing for the runner's own code
 */
function enter(span) {
  if (!isFollowing) start();
  turn++;
  previous = undefined;
  switchTo(span, span);
  binding.flush();
}

/**
 * Gives a span the next callbacks of an async resource that exists already.
 * @param {object} object
 * @param {Owner | undefined} span
 */
function assign(object, span) {
  if (!isFollowing) start();
  turn++;
  resources.set(object, { kind: "request", origin: span, owner: span });
}

module.exports = { assign, currentOwner: () => owner, enter, hookResources };
