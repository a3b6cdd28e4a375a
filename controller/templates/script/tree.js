// Sorts leaks and changes into a tree of what was touched.

import { databaseName } from "./records.js";

/** @typedef {import("./records.js").Leak} Leak */
/** @typedef {import("./records.js").Change} Change */

const FILES = "Files";
const GROUPS = new Map([
  ["write", FILES],
  ["read", FILES],
  ["exec", "Programs"],
  ["connect", "Addresses"],
  ["signal", "Processes"],
  ["env", "Variables"],
  ["redis", "Redis keys"],
]);

export class Branch {
  /**
   * @param {string} name
   * @param {Branch} [parent]
   */
  constructor(name, parent) {
    this.name = name;
    /** @type {Branch | undefined} */
    this.parent = parent;
    /** @type {boolean} A group, such as "Files", is a child of the root. */
    this.isGroup = parent !== undefined && parent.parent === undefined;
    /** @type {string} */
    this.group = this.isGroup || !parent ? name : parent.group;
    /** @type {string} The group's name, or the whole path. */
    this.title = this.isGroup || !parent || parent.isGroup ? name : joinNames(parent.title, name, this.group);
    /** The calls at this branch and below it. */
    this.calls = 0;
    /** @type {Leak[]} */
    this.leaks = [];
    /** @type {Change[]} */
    this.changes = [];
    /** @type {Branch[]} */
    this.children = [];
    /** @type {Map<string, Branch> | undefined} A map, since a file may be called `__proto__`. */
    this.childrenByName = undefined;
  }

  /** Names the same branch in the tree of another filter. */
  get key() {
    return this.isGroup ? this.group : `${this.group}\n${this.title}`;
  }

  /**
   * Finds or makes the branch that the names lead to, and adds the calls to each branch on the way.
   * @param {string[]} names
   * @param {number} calls
   */
  descend(names, calls) {
    /** @type {Branch} */
    let branch = this;
    branch.calls += calls;
    for (const name of names) {
      branch.childrenByName ??= new Map();
      let child = branch.childrenByName.get(name);
      if (!child) {
        child = new Branch(name, branch);
        branch.childrenByName.set(name, child);
        branch.children.push(child);
      }
      child.calls += calls;
      branch = child;
    }
    return branch;
  }

  /** This branch and all below it, in the order in which the tree shows them. */
  flattened() {
    const all = [];
    /** @type {Branch[]} */
    const waiting = [this];
    for (let branch = waiting.pop(); branch; branch = waiting.pop()) {
      all.push(branch);
      for (let index = branch.children.length - 1; index >= 0; index--) waiting.push(branch.children[index]);
    }
    return all;
  }
}

/**
 * Returns the root, whose children are the groups, such as "Files".
 * @param {Leak[]} leaks
 * @param {Change[]} changes
 */
export function buildTree(leaks, changes) {
  const root = new Branch("");
  for (const leak of leaks) root.descend(namesOf(leak), leak.count).leaks.push(leak);
  for (const change of changes) root.descend([FILES, ...splitPath(change.path)], 0).changes.push(change);

  for (const group of root.children) joinChains(group);
  for (const branch of root.flattened()) {
    if (branch !== root) branch.children.sort((a, b) => b.calls - a.calls || (a.name < b.name ? -1 : 1));
  }
  const order = [...GROUPS.values()];
  root.children.sort((a, b) => order.indexOf(a.name) - order.indexOf(b.name));
  return root;
}

/** @param {Leak} leak */
function namesOf(leak) {
  const group = GROUPS.get(leak.kind) ?? leak.kind;
  if (group === FILES) return [group, ...splitPath(leak.path)];
  const names = [group, leak.path];
  if (leak.host && !leak.path.startsWith(`${leak.host}:`)) names.push(leak.host);
  if (leak.database) names.push(databaseName(leak.database));
  return names;
}

/**
 * The first name says where the path starts: `~`, `/`, `..`, a variable, or `.` for the project.
 * @param {string} path
 */
function splitPath(path) {
  const names = path.split("/").filter((name) => name !== "");
  if (path.startsWith("/")) return ["/", ...names];
  return /^(~|\.\.?|\$[^/]+)(\/|$)/.test(path) ? names : [".", ...names];
}

/**
 * @param {string} outer
 * @param {string} inner
 * @param {string} group
 */
function joinNames(outer, inner, group) {
  if (group !== FILES) return `${outer} › ${inner}`;
  return outer === "/" ? `/${inner}` : `${outer}/${inner}`;
}

/**
 * Joins each branch that has one child and nothing of its own to that child, so that `.config/acme` is one row.
 * @param {Branch} group
 */
function joinChains(group) {
  const waiting = [group];
  for (let parent = waiting.pop(); parent; parent = waiting.pop()) {
    for (const [index, first] of parent.children.entries()) {
      let [last, name] = [first, first.name];
      while (last.children.length === 1 && last.leaks.length === 0 && last.changes.length === 0) {
        last = last.children[0];
        name = joinNames(name, last.name, group.name);
      }
      last.name = name;
      last.parent = parent;
      parent.children[index] = last;
      waiting.push(last);
    }
  }
}
