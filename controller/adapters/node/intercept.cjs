// Ways to act at a point in other people's code. They use accessors, since a wrapper would show in every stack trace.
"use strict";

const Module = require("node:module");
const { attempt } = require("./safety.cjs");

/**
 * Acts whenever a property is read, as a method is just before its call. The property can still be assigned to.
 * @param {any} object an object, or a prototype
 * @param {string} name
 * @param {(self: any, value: any) => any} act may return a stand-in for the value
 */
function onRead(object, name, act) {
  // An inherited method is looked up each time, since a plug-in may replace it later.
  let holder = Object.hasOwn(object, name) ? { [name]: object[name] } : Object.getPrototypeOf(object);
  Object.defineProperty(object, name, {
    configurable: true,
    get() {
      const value = holder[name];
      return attempt(() => act(this, value)) ?? value;
    },
    set(next) {
      if (this === object) holder = { [name]: next };
      else Object.defineProperty(this, name, { value: next, writable: true, enumerable: true, configurable: true });
    },
  });
}

/**
 * Acts after each assignment to a property.
 * @param {any} object
 * @param {string} name
 * @param {(value: any) => void} act
 */
function onWrite(object, name, act) {
  let value = object[name];
  Object.defineProperty(object, name, {
    configurable: true,
    enumerable: true,
    get: () => value,
    set(next) {
      value = next;
      attempt(() => act(next));
    },
  });
}

/**
 * Acts after the first assignment of a new property with this name to any object. That finds an instance of a class
 * which no module exports.
 * @param {string} name
 * @param {(object: any) => void} act
 */
function onFirstWrite(name, act) {
  Object.defineProperty(Object.prototype, name, {
    configurable: true,
    set(value) {
      Reflect.deleteProperty(Object.prototype, name);
      this[name] = value;
      attempt(() => act(this));
    },
  });
}

/**
 * Acts when a CommonJS module has been loaded. Unlike `Module._load`, this step is one that Plug'n'Play keeps.
 * @param {{path: RegExp, adapt: (module: NodeJS.Module) => void}[]} targets
 */
function onLoad(targets) {
  onRead(Module.prototype, "load", (module, load) => {
    // The main module's id is a dot, and the prototype has none.
    const target = targets.find(({ path }) => path.test(module.id ?? ""));
    if (!target) return undefined;
    return (/** @type {unknown[]} */ ...given) => {
      const result = load.apply(module, given);
      attempt(() => target.adapt(module));
      return result;
    };
  });
}

module.exports = { onFirstWrite, onLoad, onRead, onWrite };
