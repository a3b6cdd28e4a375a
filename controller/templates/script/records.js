// Reads the records that `report/html/records.rs` has put in the page. A text that does not apply is empty.

/**
 * @typedef {object} Leak
 * @property {string} kind
 * @property {string} path The portable target.
 * @property {string} target As the terminal shows it.
 * @property {string} address The server, if the call was to one.
 * @property {string} host
 * @property {string} database
 * @property {string} test With its suite and tier.
 * @property {string} status "new" or "known".
 * @property {string} outcome "blocked", "diverted" or "went through".
 * @property {number} count
 * @property {string} action
 * @property {string} spelled
 * @property {string} by The chain of processes.
 * @property {string} at
 * @property {string} stack The project's frames, one on each line, innermost first.
 * @property {string} because
 * @property {string} fix
 * @property {string} toml
 *
 * @typedef {object} Change
 * @property {string} path
 * @property {string} change "added", "modified" or "deleted".
 * @property {string[]} tests
 * @property {string} status
 * @property {string} size
 * @property {string} note
 * @property {string} diff
 *
 * @typedef {object} Allowed A machine or a database that the run was free to use.
 * @property {string} address
 * @property {string} host
 * @property {string} database
 * @property {string[]} tests It is empty for a database, whose tests are not recorded.
 *
 * @typedef {{ leaks: Leak[], changes: Change[], allowed: Allowed[] }} Records
 * @typedef {{ list: keyof Records, fields: string[], texts: string[], rows: number[][] }} Batch
 */

/** @returns {Records} */
export function readRecords() {
  /** @type {Record<keyof Records, any[]>} */
  const records = { leaks: [], changes: [], allowed: [] };
  for (const script of document.querySelectorAll('script[type="application/json"]')) {
    const { list, fields, texts, rows } = /** @type {Batch} */ (JSON.parse(script.textContent ?? ""));
    for (const row of rows) {
      /** @type {Record<string, unknown>} */
      const record = {};
      fields.forEach((field, column) => (record[field] = fieldValue(field, texts[row[column]])));
      records[list].push(record);
    }
    script.remove();
  }
  return records;
}

/**
 * @param {string} field
 * @param {string} text
 */
function fieldValue(field, text) {
  if (field === "count") return Number(text);
  if (field === "tests") return text ? text.split("\n") : [];
  return text;
}

/** @param {string} database */
export function databaseName(database) {
  return database === "*" ? "(the whole server)" : database;
}
