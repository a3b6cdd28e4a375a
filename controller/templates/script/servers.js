// The table of hosts and databases: those that tests leaked to, and then those that the run was free to use.

import { badge, element, fillByPages, testList } from "./dom.js";
import { databaseName } from "./records.js";

/** @typedef {{ host: string, address: string, database: string, outcome: string, tests: Set<string> }} Server */

const COLUMNS = ["Host", "Address", "Database", "Outcome", "Tests"];

/**
 * Returns one entry for each server, database and outcome.
 * @param {import("./records.js").Records} records
 */
export function findServers({ leaks, allowed }) {
  /** @type {Map<string, Server>} */
  const servers = new Map();
  /** @type {(place: { host: string, address: string, database: string }, outcome: string, tests: string[]) => void} */
  const add = ({ host, address, database }, outcome, tests) => {
    const key = [host, address, database, outcome].join("\n");
    const server = servers.get(key) ?? { host, address, database, outcome, tests: new Set() };
    servers.set(key, server);
    for (const test of tests) server.tests.add(test);
  };
  for (const leak of leaks) {
    // The address of a look-up is not the host's own.
    const address = leak.action === "lookup" ? `${leak.address} (name server)` : leak.address;
    if (leak.address) add({ host: leak.host, address, database: leak.database }, leak.outcome, [leak.test]);
  }
  for (const server of allowed) add(server, "allowed", server.tests);
  return [...servers.values()];
}

/**
 * @param {HTMLElement} container
 * @param {Server[]} servers
 */
export function showServers(container, servers) {
  if (servers.length === 0) {
    container.replaceChildren(element("p", "empty", "No host or database matches the filters."));
    return;
  }
  const head = element("thead", "", element("tr", "", ...COLUMNS.map((column) => element("th", "", column))));
  const body = element("tbody", "");
  const more = fillByPages(body, servers, { first: 20, step: 100 }, serverRow);
  const table = element("table", "", head, body);
  table.setAttribute("aria-labelledby", "servers-title");
  container.replaceChildren(table, ...more);
}

/** @param {Server} server */
function serverRow({ host, address, database, outcome, tests }) {
  const names = [host, address, databaseName(database)].map((name) => name && element("code", "", name));
  const contents = [...names, badge(outcome), tests.size > 0 ? testList([...tests]) : ""];
  const cells = contents.map((content, column) => {
    const cell = element("td", "", content);
    cell.dataset.label = COLUMNS[column];
    return cell;
  });
  return element("tr", "", ...cells);
}
