// Node's synchronous calls that can leak. The others make an async resource first, which `follow.cjs` sees.
"use strict";

const { onRead } = require("./intercept.cjs");
const { internalBinding } = require("./internals.cjs");

/** @param {() => void} act */
function beforeEachCall(act) {
  for (const binding of [internalBinding("fs"), internalBinding("spawn_sync")]) {
    for (const [name, { value, configurable }] of Object.entries(Object.getOwnPropertyDescriptors(binding ?? {}))) {
      if (configurable && typeof value === "function") onRead(binding, name, act);
    }
  }
  onRead(process, "_kill", act);
}

module.exports = { beforeEachCall };
