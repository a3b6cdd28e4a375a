// Tells the controller whose code is running under Deno. Its `node:` modules can't be watched call by call, so this
// also does that at the start of each turn: a promise's continuation, or a timer's callback.
"use strict";

const { beforeCalls, noteCall, notePoolUse, noteRequest, replace } = require("../bundled/calls.cjs");
const { ownerOfCode } = require("../bundled/follow.cjs");
const binding = require("../node/binding.cjs");
const { NOBODY } = require("../node/running.cjs");
const { attempt } = require("../node/safety.cjs");

const { Deno } = /** @type {any} */ (globalThis);
const { core } = Deno[Deno.internal];

const PENDING = 0;
const FILE_CALLS = `chmod chown copyFile create link makeTempDir makeTempFile mkdir open remove rename symlink truncate
  utime writeFile writeTextFile`.split(/\s+/);

/**
 * The request of the async function that is being called. The next new promise is that function's.
 * @type {import("../bundled/calls.cjs").Request | undefined}
 */
let starting;

/** @param {Promise<unknown>} promise */
function notePromise(promise) {
  if (!starting) return;
  starting.isPending = () => core.getPromiseDetails(promise)[0] === PENDING;
  starting = undefined;
}

function beginTurn() {
  attempt(() => {
    const owner = ownerOfCode();
    binding.workFor(owner);
    // What an ended test has left may reach the pool through `node:fs`, unseen.
    if (owner === NOBODY) notePoolUse();
  });
}

const endTurn = () => void attempt(() => binding.workFor(undefined));

/** @type {Parameters<typeof replace>[2]} */
function setTimer(set, self, [callback, ...rest]) {
  if (typeof callback !== "function") return Reflect.apply(set, self, [callback, ...rest]);
  const watched = new Proxy(callback, {
    apply(_callback, timer, given) {
      beginTurn();
      try {
        return Reflect.apply(callback, timer, given);
      } finally {
        endTurn();
      }
    },
  });
  return Reflect.apply(set, self, [watched, ...rest]);
}

function watchTurns() {
  core.setPromiseHooks(notePromise, beginTurn, endTurn, undefined);
  replace(globalThis, ["setTimeout", "setInterval", "setImmediate"], setTimer);
}

function watchCalls() {
  beforeCalls(Deno, FILE_CALLS, () => (starting = noteRequest()));
  beforeCalls(Deno, [...FILE_CALLS.map((name) => `${name}Sync`), "connect", "kill"], noteCall);
  beforeCalls(Deno.Command.prototype, ["output", "outputSync", "spawn"], noteCall);
}

module.exports = { watchCalls, watchTurns };
