// Takes the place of Node's file. It uses none of Deno's `node:` modules, which are slow to load.
"use strict";

const { Deno } = /** @type {any} */ (globalThis);
const { core } = Deno[Deno.internal];
// Taken now, before a stub or fake time can replace them.
const { openSync } = Deno;
const now = performance.now.bind(performance);

/**
 * Deno opens nothing below `/dev` without `--allow-all`, so its messages go here. The controller has allowed this one
 * path, which does not exist.
 */
const MESSAGES = "/.testfence-messages";
const LONGEST_ANSWER = 65536;
/** The slashes of a name that Deno would drop as it tidies the path: those beside an empty part, a `.` or a `..`. */
const UNTIDY_SLASH = /(?<=(?:^|\/)\.{0,2})\/|\/(?=\.{0,2}$)/g;
const DIVISION_SLASH = "\u2215";

/** @param {string} message */
function tidy(message) {
  const start = message.indexOf("/") + 1;
  return message.slice(0, start) + message.slice(start).replace(UNTIDY_SLASH, DIVISION_SLASH);
}

/** @param {string} message */
function exchange(message) {
  // An absolute path would lose its first slash. The suite's default is the same directory.
  if (message.startsWith("suite/")) return undefined;
  let answer;
  try {
    answer = openSync(`${MESSAGES}/${tidy(message)}`, { read: true, write: true });
  } catch {
    return undefined;
  }
  const buffer = new Uint8Array(LONGEST_ANSWER);
  const length = answer.readSync(buffer) ?? 0;
  answer.close();
  return core.decode(buffer.subarray(0, length));
}

/**
 * @param {string} directory
 * @param {string} file
 */
function relative(directory, file) {
  if (!file.startsWith("/")) return file;
  const [from, to] = [directory, file].map((path) => path.split("/").filter(Boolean));
  let shared = 0;
  while (shared < from.length && from[shared] === to[shared]) shared++;
  return [...from.slice(shared).map(() => ".."), ...to.slice(shared)].join("/");
}

module.exports = {
  MESSAGES,
  directory: Deno.cwd(),
  exchange,
  // Each test file has a thread of its own, and under `--parallel` several run at once.
  isMainThread: false,
  isPromise: core.isPromise,
  relative,
  threadId: encodeURIComponent(Deno.mainModule),
  uptime: () => now() / 1000,
};
