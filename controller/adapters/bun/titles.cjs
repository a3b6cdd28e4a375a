// Spells a test's title as Bun prints it. Bun tells no JavaScript code which test is running.
"use strict";

const { inspect } = /** @type {any} */ (globalThis).Bun;

const PLACEHOLDER = /%[sidfjop#%]|\$[\w$]+(\.[\w$]+)*/g;

/** @param {unknown} label a string, or something such as a class or a number */
const titleOf = (label) => (typeof label === "function" ? label.name : String(label));

/**
 * @param {string} placeholder
 * @param {unknown} value
 * @returns {string} the placeholder itself, for a value of another type
 */
function format(placeholder, value) {
  switch (placeholder) {
    case "%s":
      return typeof value === "string" ? value : placeholder;
    case "%i":
      return Number.isInteger(value) ? String(value) : placeholder;
    case "%d":
    case "%f":
      return typeof value === "number" ? String(value) : placeholder;
    case "%p":
      return inspect(value);
    default:
      return JSON.stringify(value) ?? "";
  }
}

/** @typedef {{index: number, columns: unknown[]}} Row */

/**
 * Returns a function that finds a row of the table by the arguments that Bun has made of it. Rows usually run in order,
 * so each search starts where the last one ended.
 * @param {unknown[]} table
 * @returns {(given: unknown[]) => Row}
 */
function rowFinder(table) {
  let last = 0;
  return (given) => {
    for (let step = 0; step < table.length; step++) {
      const index = (last + step) % table.length;
      const row = table[index];
      const columns = Array.isArray(row) ? row : [row];
      if (columns.every((value, column) => Object.is(value, given[column]))) {
        last = index;
        return { index, columns };
      }
    }
    return { index: -1, columns: given };
  };
}

/**
 * The title for one row of `test.each` or `describe.each`.
 * @param {string} template
 * @param {Row} row
 * @param {any[]} given the arguments of the row's function
 */
function titleOfRow(template, { index, columns }, given) {
  const values = [...columns];
  return template.replace(PLACEHOLDER, (placeholder) => {
    if (placeholder.startsWith("%") && values.length === 0) return placeholder;
    if (placeholder === "%%") return "%";
    if (placeholder === "%#") return String(index);
    if (placeholder.startsWith("%")) return format(placeholder, values.shift());
    if (typeof given[0] !== "object") return placeholder;
    const path = placeholder.slice(1).split(".");
    const value = path.reduce((object, key) => object?.[key], given[0]);
    if (value === undefined || value === null) return placeholder;
    return typeof value === "string" ? value : inspect(value);
  });
}

module.exports = { rowFinder, titleOf, titleOfRow };
