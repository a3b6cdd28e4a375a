// Node's own bindings, which are below the public modules and below any mock of those.
"use strict";

/**
 * @param {string} name
 * @returns {any} nothing where asking would print a warning, as under `--pending-deprecation`
 */
function internalBinding(name) {
  const { binding } = /** @type {any} */ (process);
  try {
    return binding.name === "binding" ? binding(name) : undefined;
  } catch {
    return undefined;
  }
}

module.exports = { internalBinding };
