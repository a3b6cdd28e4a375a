// Shows the changes and the leaks at one branch and below it.

import { badge, counted, element, fillByPages, testList } from "./dom.js";

const LINE_TONES = new Map([
  ["+", "good"],
  ["-", "bad"],
  ["@", "info"],
]);

/**
 * @param {HTMLElement} panel
 * @param {import("./tree.js").Branch} branch
 */
export function showDetails(panel, branch) {
  const branches = branch.flattened();
  const leaks = branches.flatMap((below) => below.leaks);
  const changes = branches.flatMap((below) => below.changes);

  const title = element("h2", branch.isGroup ? "" : "code", branch.title);
  title.id = "details-title";
  const counts = [];
  if (leaks.length > 0) counts.push(counted(leaks.length, "leak"), counted(branch.calls, "call"));
  if (changes.length > 0) counts.push(counted(changes.length, "changed file"));
  panel.replaceChildren(element("div", "panel-head", title, element("span", "", counts.join(", "))));

  if (changes.length > 0) {
    const list = element("div", "changes");
    const more = fillByPages(list, changes, { first: 5, step: 20 }, changeEntry);
    panel.append(element("h3", "", "Would have changed"), list, ...more);
  }
  if (leaks.length > 0) {
    const list = element("div", "leaks");
    const more = fillByPages(list, leaks, { first: 20, step: 100 }, leakEntry);
    panel.append(element("h3", "", "Leaks"), list, ...more);
  }
  panel.scrollTop = 0;
}

/** @param {import("./records.js").Leak} leak */
function leakEntry(leak) {
  const head = element("div", "entry-head", element("h4", "code", leak.test), badge(leak.outcome));
  if (leak.status === "known") head.append(badge("known"));
  if (leak.count > 1) head.append(element("span", "quiet", counted(leak.count, "time")));
  const facts = factList([
    [leak.kind, leak.target, "code"],
    ["action", leak.action === leak.kind ? "" : leak.action],
    ["as", leak.spelled, "code"],
    ["by", leak.by, "code"],
    ["at", leak.at, "code"],
    ["stack", leak.stack === leak.at ? "" : leak.stack, "code"],
    ["because", leak.because],
    ["fix", leak.fix],
    ["toml", leak.toml, "code"],
  ]);
  return element("article", "", head, facts);
}

/** @param {import("./records.js").Change} change */
function changeEntry(change) {
  const head = element("div", "entry-head", element("h4", "code", change.path), badge(change.change));
  if (change.status === "known") head.append(badge("known"));
  head.append(element("span", "quiet", [change.size, change.note].filter((fact) => fact).join(", ")));
  const label = change.tests.length > 1 ? "tests" : "test";
  const entry = element("article", "", head, factList([[label, testList(change.tests)]]));
  if (change.diff) {
    const lines = element("div", "code");
    const more = fillByPages(lines, change.diff.split("\n"), { first: 40, step: 500 }, diffLine);
    entry.append(element("div", "diff", lines, ...more));
  }
  return entry;
}

/** @param {string} line */
function diffLine(line) {
  return element("div", `line ${LINE_TONES.get(line[0]) ?? ""}`, line);
}

/**
 * Leaves out the facts that have no value.
 * @param {[label: string, value: string | HTMLElement, classes?: string][]} facts
 */
function factList(facts) {
  const list = element("dl", "");
  for (const [label, value, classes = ""] of facts) {
    if (value) list.append(element("dt", "", label), element("dd", classes, value));
  }
  return list;
}
