// Takes the place of Node's file. Under Bun and Deno, `calls.cjs` watches the calls that can leak all the time.
"use strict";

module.exports = { beforeEachCall() {} };
