// The span that a piece of code descends from, as Deno carries it.
"use strict";

/** @typedef {import("../node/running.cjs").Owner} Owner */

const { Deno } = /** @type {any} */ (globalThis);
const { core } = Deno[Deno.internal];

const variable = new core.AsyncVariable();

module.exports = {
  get: () => variable.get(),
  set: (/** @type {Owner | undefined} */ span) => void variable.enter(span),
};
