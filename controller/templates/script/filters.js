// The filters by test, by kind, and by new or known.

import { byId } from "./dom.js";

/** @typedef {import("./records.js").Records} Records */

const testFilter = /** @type {HTMLInputElement} */ (byId("test"));
const kindFilter = /** @type {HTMLSelectElement} */ (byId("kind"));
const statusFilter = /** @type {HTMLSelectElement} */ (byId("status"));

/**
 * Offers the kinds that the report has.
 * @param {Records} records
 * @param {() => void} onChange
 */
export function setUpFilters({ leaks, changes, allowed }, onChange) {
  const kinds = new Set(leaks.map((leak) => leak.kind));
  if (changes.length > 0) kinds.add("write");
  if (allowed.length > 0) kinds.add("connect");
  kindFilter.append(...[...kinds].sort().map((kind) => new Option(kind, kind)));

  // Keys that arrive while a large report is being filtered then cost one more pass, and not one each.
  let timer = 0;
  byId("filters").addEventListener("input", () => {
    window.clearTimeout(timer);
    timer = window.setTimeout(onChange);
  });
}

/**
 * A change counts as a write. An allowed server counts as a connect, and is neither new nor known.
 * @param {Records} records
 * @returns {Records}
 */
export function applyFilters({ leaks, changes, allowed }) {
  const [wantedKind, wantedStatus] = [kindFilter.value, statusFilter.value];
  const wantedText = testFilter.value.trim().toLowerCase();
  /** @type {(kind: string, status: string, tests: string[]) => boolean} */
  const passes = (kind, status, tests) =>
    (!wantedKind || kind === wantedKind) &&
    (!wantedStatus || status === wantedStatus) &&
    (!wantedText || tests.some((test) => test.toLowerCase().includes(wantedText)));
  return {
    leaks: leaks.filter((leak) => passes(leak.kind, leak.status, [leak.test])),
    changes: changes.filter((change) => passes("write", change.status, change.tests)),
    allowed: allowed.filter((server) => passes("connect", "", server.tests)),
  };
}
