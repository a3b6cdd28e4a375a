// Shows the tree, with the roles and keys of an ARIA tree. Only the rows of open branches exist as elements.

import { badge, counted, element, formatted, showMoreLabel } from "./dom.js";

/** @typedef {import("./tree.js").Branch} Branch */
/**
 * @typedef {object} Row
 * @property {Branch} branch
 * @property {boolean} isMore Whether this is the row that shows more of the branch's children.
 * @property {HTMLElement} item
 */

const CHILDREN_PER_PAGE = 100;
/** Branches start open while their group stays within this many rows. */
const FIRST_ROWS = 40;
const ROWS_PER_JUMP = 10;

export class TreeView {
  /**
   * @param {HTMLElement} container
   * @param {{ onSelect: (branch: Branch) => void, onEnter: () => void }} listeners
   */
  constructor(container, listeners) {
    this.container = container;
    this.listeners = listeners;
    /** @type {Branch[]} */
    this.groups = [];
    /** @type {Row[]} */
    this.rows = [];
    /** @type {Map<Branch, number>} How many children each open branch shows. */
    this.open = new Map();
    /** @type {Branch | undefined} */
    this.selected = undefined;
    container.addEventListener("keydown", (event) => this.onKey(event));
    container.addEventListener("click", (event) => this.onClick(event));
  }

  /**
   * Shows another tree. The selection stays if its branch is still in view.
   * @param {Branch} root
   */
  show(root) {
    this.groups = root.children;
    this.open = openAtFirst(root);
    this.draw();
    const key = this.selected?.key;
    const row = this.rows.find((row) => row.branch.key === key) ?? this.rows.at(0);
    if (row) this.select(row);
  }

  draw() {
    const most = Math.max(1, ...this.groups.map((group) => group.calls));
    this.rows = [];
    /** @type {(siblings: Branch[], shown: number, depth: number) => void} */
    const addRows = (siblings, shown, depth) => {
      for (const [index, branch] of siblings.slice(0, shown).entries()) {
        const item = branchItem(branch, depth, most);
        item.setAttribute("aria-posinset", String(index + 1));
        item.setAttribute("aria-setsize", String(siblings.length));
        if (branch.children.length > 0) item.setAttribute("aria-expanded", String(this.open.has(branch)));
        this.rows.push({ branch, isMore: false, item });

        const page = this.open.get(branch);
        if (page === undefined) continue;
        addRows(branch.children, page, depth + 1);
        if (branch.children.length > page) {
          const label = element("span", "name", showMoreLabel(branch.children.length - page, CHILDREN_PER_PAGE));
          this.rows.push({ branch, isMore: true, item: treeItem("more", depth + 1, label) });
        }
      }
    };
    addRows(this.groups, this.groups.length, 0);
    this.container.style.setProperty("--count-width", `${formatted(most).length + 1}ch`);
    const items = document.createDocumentFragment();
    for (const row of this.rows) items.append(row.item);
    this.container.replaceChildren(items);
  }

  /**
   * Makes a row the tree's one stop for the Tab key, and shows its branch's details.
   * @param {Row} row
   */
  select(row) {
    for (const item of this.container.querySelectorAll('[tabindex="0"]')) item.setAttribute("tabindex", "-1");
    row.item.tabIndex = 0;
    if (row.isMore) return;
    this.container.querySelector('[aria-selected="true"]')?.setAttribute("aria-selected", "false");
    row.item.setAttribute("aria-selected", "true");
    if (row.branch !== this.selected) {
      this.selected = row.branch;
      this.listeners.onSelect(row.branch);
    }
  }

  /** @param {Row | undefined} row */
  moveTo(row) {
    if (!row) return;
    this.select(row);
    row.item.focus();
  }

  /** @param {Branch | undefined} branch */
  moveToBranch(branch) {
    this.moveTo(this.rows.find((row) => row.branch === branch));
  }

  focus() {
    this.moveToBranch(this.selected);
  }

  /** @param {Branch} branch */
  toggle(branch) {
    if (!this.open.delete(branch) && branch.children.length > 0) this.open.set(branch, CHILDREN_PER_PAGE);
    this.draw();
    this.moveToBranch(branch);
  }

  /** @param {Branch} branch */
  showMore(branch) {
    const shown = this.open.get(branch) ?? 0;
    this.open.set(branch, shown + CHILDREN_PER_PAGE);
    this.draw();
    this.moveToBranch(branch.children[shown]);
  }

  /** @param {MouseEvent} event */
  onClick(event) {
    const target = /** @type {HTMLElement} */ (event.target);
    const row = this.rows.find((row) => row.item.contains(target));
    if (!row) return;
    const isClosed = row.item.getAttribute("aria-expanded") === "false";
    if (row.isMore) this.showMore(row.branch);
    else if (isClosed || target.matches(".arrow")) this.toggle(row.branch);
    else this.moveTo(row);
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    const index = this.rows.findIndex((row) => row.item === event.target);
    if (index < 0 || event.altKey || event.ctrlKey || event.metaKey) return;
    const { branch, isMore, item } = this.rows[index];
    const expanded = item.getAttribute("aria-expanded");
    const last = this.rows.length - 1;
    const destination = new Map([
      ["ArrowUp", index - 1],
      ["ArrowDown", index + 1],
      ["PageUp", Math.max(index - ROWS_PER_JUMP, 0)],
      ["PageDown", Math.min(index + ROWS_PER_JUMP, last)],
      ["Home", 0],
      ["End", last],
    ]).get(event.key);

    if (destination !== undefined) {
      this.moveTo(this.rows[destination]);
    } else if (event.key === "ArrowRight") {
      if (expanded === "false") this.toggle(branch);
      else if (expanded === "true") this.moveTo(this.rows[index + 1]);
    } else if (event.key === "ArrowLeft") {
      if (expanded === "true") this.toggle(branch);
      else this.moveToBranch(isMore ? branch : branch.parent);
    } else if (event.key === "Enter" || event.key === " ") {
      if (isMore) this.showMore(branch);
      else if (event.key === "Enter") this.listeners.onEnter();
      else this.toggle(branch);
    } else {
      return;
    }
    event.preventDefault();
  }
}

/**
 * Opens the groups, and then the branches nearest to them that fit.
 * @param {Branch} root
 */
function openAtFirst(root) {
  /** @type {Map<Branch, number>} */
  const open = new Map();
  for (const group of root.children) {
    const visible = [group];
    // This loop also visits the rows that it adds.
    for (const branch of visible) {
      const children = branch.children.slice(0, CHILDREN_PER_PAGE);
      if (children.length > 0 && (branch === group || visible.length + children.length <= FIRST_ROWS)) {
        open.set(branch, CHILDREN_PER_PAGE);
        visible.push(...children);
      }
    }
  }
  return open;
}

/**
 * @param {Branch} branch
 * @param {number} depth
 * @param {number} most The number of calls that fills a bar.
 */
function branchItem(branch, depth, most) {
  const changes = [...new Set(branch.changes.map((change) => change.change))];
  const bar = element("span", "bar");
  bar.style.setProperty("--share", branch.calls > 0 ? `max(2px, ${(100 * branch.calls) / most}%)` : "0");
  const name = element("span", branch.isGroup ? "name" : "name code", branch.name);
  const count = element("span", "count", branch.calls > 0 ? formatted(branch.calls) : "");
  const item = treeItem("", depth, name, ...changes.map(badge), bar, count);
  item.setAttribute("aria-label", [branch.name, ...changes, counted(branch.calls, "call")].join(", "));
  item.setAttribute("aria-selected", "false");
  return item;
}

/**
 * @param {string} classes
 * @param {number} depth
 * @param {...HTMLElement} parts
 */
function treeItem(classes, depth, ...parts) {
  const item = element("div", classes, element("span", "arrow"), ...parts);
  item.setAttribute("role", "treeitem");
  item.setAttribute("aria-level", String(depth + 1));
  item.style.setProperty("--depth", String(depth));
  item.tabIndex = -1;
  return item;
}
