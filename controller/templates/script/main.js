// Starts the page, and draws it again when a filter changes.

import { showDetails } from "./details.js";
import { byId, counted, formatted } from "./dom.js";
import { applyFilters, setUpFilters } from "./filters.js";
import { readRecords } from "./records.js";
import { findServers, showServers } from "./servers.js";
import { TreeView } from "./tree-view.js";
import { buildTree } from "./tree.js";

const allRecords = readRecords();
const detailsPanel = byId("details");
const treeView = new TreeView(byId("tree"), {
  onSelect: (branch) => showDetails(detailsPanel, branch),
  onEnter: () => detailsPanel.focus(),
});

function drawPage() {
  const records = applyFilters(allRecords);
  const root = buildTree(records.leaks, records.changes);
  byId("explorer").hidden = root.children.length === 0;
  byId("matches").textContent = describeMatches(records);
  treeView.show(root);
  showServers(byId("servers-body"), findServers(records));
}

/** @param {import("./records.js").Records} shown */
function describeMatches(shown) {
  /** @type {(some: unknown[], all: unknown[], noun: string) => string} */
  const share = (some, all, noun) =>
    (some.length < all.length ? `${formatted(some.length)} of ` : "") + counted(all.length, noun);
  const parts = [];
  if (allRecords.leaks.length > 0) parts.push(share(shown.leaks, allRecords.leaks, "leak"));
  if (allRecords.changes.length > 0) parts.push(share(shown.changes, allRecords.changes, "changed file"));
  return `Showing ${parts.join(" and ")}`;
}

detailsPanel.addEventListener("keydown", (event) => {
  if (event.key === "Escape") treeView.focus();
});
setUpFilters(allRecords, drawPage);
drawPage();
byId("filters").hidden = allRecords.leaks.length + allRecords.changes.length === 0;
byId("servers").hidden = findServers(allRecords).length === 0;
byId("needs-script").remove();
