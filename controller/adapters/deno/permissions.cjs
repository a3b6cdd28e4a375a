// Keeps the adapter able to send messages, whatever a test does with its permissions.
"use strict";

const { replace } = require("../bundled/calls.cjs");
const { retire } = require("../node/safety.cjs");
const { MESSAGES } = require("./runtime.cjs");

const { Deno } = /** @type {any} */ (globalThis);

const NEEDED = ["read", "write"];

const canSpeak = () => NEEDED.every((name) => Deno.permissions.querySync({ name, path: MESSAGES }).state === "granted");

/**
 * Adds the path for messages to a test's `permissions` option, which allows only what it lists.
 * @param {any} permissions
 */
function withMessages(permissions) {
  if (permissions !== "none" && (typeof permissions !== "object" || permissions === null)) return permissions;
  const extended = permissions === "none" ? {} : { ...permissions };
  for (const name of NEEDED) {
    const paths = extended[name] || [];
    if (Array.isArray(paths)) extended[name] = [...paths, MESSAGES];
  }
  return extended;
}

/** After a test has given up a permission that messages need, the last name sent would hold for all later leaks. */
function retireBeforeRevoke() {
  replace(Deno.Permissions.prototype, ["revoke", "revokeSync"], (revoke, self, given) => {
    const { name, path } = given[0] ?? {};
    if (NEEDED.includes(name) && (path === undefined || path === "/")) retire();
    return Reflect.apply(revoke, self, given);
  });
}

module.exports = { canSpeak, retireBeforeRevoke, withMessages };
