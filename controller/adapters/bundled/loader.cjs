// Starts Bun's or Deno's adapter. The controller joins this to the text of the adapter's other files, because Deno may
// not be allowed to read those. Each is known by its file name alone, so one in `bundled/`, `bun/` or `deno/` takes the
// place of Node's of the same name.
"use strict";

/** If Deno saw this name in a `require`, it might download the types of Node's modules. */
const VM = "node:vm";

/**
 * Compiles a module under a name among the runtime's own, which stack traces and coverage leave out.
 * @param {string} name
 * @param {string} code
 * @returns {Function}
 */
function compile(name, code) {
  const { Deno } = /** @type {any} */ (globalThis);
  if (!Deno) {
    const filename = `node:internal/testfence/${name}`;
    return require(VM).compileFunction(code, ["module", "require"], { filename });
  }
  const wrapped = `(function (module, require) {${code}\n})`;
  return Deno[Deno.internal].core.evalContext(wrapped, `ext:testfence/${name}`)[0];
}

/** @param {Record<string, string>} sources */
function start(sources) {
  /** @type {Map<string, {exports: any}>} */
  const loaded = new Map();

  /** @param {string} request a built-in module, or one of the sources */
  function load(request) {
    if (!request.startsWith(".")) return require(request);
    const name = request.slice(request.lastIndexOf("/") + 1);
    let module = loaded.get(name);
    if (!module) {
      loaded.set(name, (module = { exports: {} }));
      compile(name, sources[name])(module, load);
    }
    return module.exports;
  }

  try {
    load("./adapter.cjs").attach();
  } catch (error) {
    try {
      load("./safety.cjs").stepAside(error);
    } catch {
      // The controller warns of a runner whose adapter never speaks.
    }
  }
}

module.exports = start;
