// The span that a piece of code descends from, as Bun carries it.
"use strict";

const { AsyncLocalStorage } = require("node:async_hooks");

/** @typedef {import("../node/running.cjs").Owner} Owner */

/** @type {AsyncLocalStorage<Owner | undefined>} */
const storage = new AsyncLocalStorage();

module.exports = {
  get: () => storage.getStore(),
  set: (/** @type {Owner | undefined} */ span) => storage.enterWith(span),
};
