// Makes the page's elements. Text only ever becomes a text node, so nothing in a report is read as markup.
//
// `report/html/mod.rs` joins the modules of this folder into one. So keep each import on one line, and give no two
// modules the same top-level name.

/**
 * @param {string} tag
 * @param {string} classes
 * @param {...(Node | string)} children
 */
export function element(tag, classes, ...children) {
  const made = document.createElement(tag);
  if (classes) made.className = classes;
  made.append(...children);
  return made;
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {number} number */
export function formatted(number) {
  return number.toLocaleString("en-US");
}

/**
 * A count with its noun, such as "1 leak" or "2 leaks".
 * @param {number} count
 * @param {string} noun
 */
export function counted(count, noun) {
  return `${formatted(count)} ${noun}${count === 1 ? "" : "s"}`;
}

const TONES = new Map([
  ["went through", "bad"],
  ["blocked", "warning"],
  ["diverted", "info"],
  ["allowed", "good"],
  ["added", "good"],
  ["modified", "warning"],
  ["deleted", "bad"],
]);

/** @param {string} word */
export function badge(word) {
  return element("span", `badge ${TONES.get(word) ?? ""}`, word);
}

/**
 * Puts the first items in `list`. Returns a button that adds more, or nothing if all are there.
 * @template Item
 * @param {HTMLElement} list
 * @param {Item[]} items
 * @param {{ first: number, step: number }} sizes
 * @param {(item: Item) => HTMLElement} render
 * @returns {HTMLElement[]}
 */
export function fillByPages(list, items, { first, step }, render) {
  list.append(...items.slice(0, first).map(render));
  let shown = first;
  if (shown >= items.length) return [];

  const button = element("button", "", showMoreLabel(items.length - shown, step));
  button.addEventListener("click", () => {
    const added = items.slice(shown, shown + step).map(render);
    list.append(...added);
    shown += step;
    // A keyboard user reads on from the first new item, and keeps their place when the button goes.
    added[0].tabIndex = -1;
    added[0].focus();
    if (shown >= items.length) button.remove();
    else button.textContent = showMoreLabel(items.length - shown, step);
  });
  return [button];
}

/**
 * @param {number} left
 * @param {number} step
 */
export function showMoreLabel(left, step) {
  return left > step ? `Show ${step} more of ${formatted(left)}` : `Show ${left} more`;
}

/** @param {string[]} tests */
export function testList(tests) {
  const list = element("ul", "code");
  const more = fillByPages(list, tests, { first: 3, step: 100 }, (test) => element("li", "", test));
  return element("div", "tests", list, ...more);
}
