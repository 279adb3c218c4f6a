// A table that is updated in place, so that focus and selection outlast a refresh.

import { box, figure, make } from "./dom.js";

/**
 * @typedef {object} Column
 * @property {string} title
 * @property {(item: any) => string | number | null | undefined} value A cell is redrawn only when this changes.
 * @property {(item: any) => Node} [draw] By default, the value as text.
 * @property {(item: any) => number | null | undefined} [numeric] The number that the value shows.
 */

/** @type {(title: string, value: (item: any) => number | null | undefined) => Column} */
export const numeric = (title, value) => ({ title, value: (item) => figure(value(item)), numeric: value });

/**
 * Buttons for the headings, which order the items by a column: numbers from the largest, text from A.
 * @param {Column[]} columns
 * @param {HTMLTableRowElement} head
 * @param {() => void} redraw
 * @returns {(items: any[]) => any[]}
 */
function sorter(columns, head, redraw) {
  /** @type {Column | undefined} */
  let chosen;
  let direction = 1;
  const collator = new Intl.Collator("en", { numeric: true });
  columns.forEach((column, position) => {
    const onclick = () => {
      direction = chosen === column ? -direction : column.numeric ? -1 : 1;
      chosen = column;
      [...head.cells].forEach((cell) => (cell.ariaSort = null));
      head.cells[position].ariaSort = direction > 0 ? "ascending" : "descending";
      redraw();
    };
    head.cells[position].replaceChildren(make("button", { type: "button", onclick }, column.title));
  });
  return (items) => {
    if (!chosen) return items;
    const { numeric, value } = chosen;
    /** @type {(one: any, other: any) => number} */
    const compare = (one, other) => (numeric ? (numeric(one) ?? 0) - (numeric(other) ?? 0) : collator.compare(String(value(one) ?? ""), String(value(other) ?? "")));
    return [...items].sort((one, other) => direction * compare(one, other));
  };
}

/**
 * @param {Column[]} columns
 * @param {string} emptyText
 * @param {{sortable?: boolean, most?: number}} [options] Past `most` rows, the rest are only counted.
 * @returns {{element: HTMLElement, show: (items: any[], key: (item: any, index: number) => unknown) => void}}
 */
export function liveTable(columns, emptyText, { sortable = false, most = Infinity } = {}) {
  /** @type {(column: Column) => {className: string}} */
  const aligned = (column) => ({ className: column.numeric ? "number" : "" });
  const head = make("tr", {}, ...columns.map((column) => make("th", { ...aligned(column), scope: "col" }, column.title)));
  const body = make("tbody");
  const table = make("table", { hidden: true }, make("thead", {}, head), body);
  const empty = make("p", { className: "muted", hidden: true }, emptyText);
  /** @type {Map<unknown, {row: HTMLTableRowElement, values: unknown[]}>} */
  let rows = new Map();
  const newRow = () => ({ row: make("tr", {}, ...columns.map((column) => make("td", aligned(column)))), values: [] });
  const rest = make("p", { className: "muted rest" });
  let redraw = () => {};
  const sorted = sortable ? sorter(columns, head, () => redraw()) : null;

  /** @type {(all: any[], key: (item: any, index: number) => unknown) => void} */
  function show(all, key) {
    redraw = () => show(all, key);
    const [before, focused, items] = [rows, document.activeElement, (sorted?.(all) ?? all).slice(0, most)];
    rows = new Map(items.map((item, index) => [key(item, index), before.get(key(item, index)) ?? newRow()]));
    before.forEach(({ row }, gone) => rows.has(gone) || row.remove());
    let next = body.firstChild;
    [...rows.values()].forEach(({ row, values }, index) => {
      columns.forEach((column, position) => {
        const value = String(column.value(items[index]) ?? "");
        if (values[position] !== value) row.cells[position].replaceChildren(column.draw?.(items[index]) ?? value);
        values[position] = value;
      });
      if (row === next) next = row.nextSibling;
      else body.insertBefore(row, next);
    });
    // Moving a row takes the focus from it.
    if (focused instanceof HTMLElement && body.contains(focused)) focused.focus({ preventScroll: true });
    [table.hidden, empty.hidden] = [!items.length, items.length > 0];
    rest.textContent = all.length > most ? `The first ${most} of ${figure(all.length)}.` : "";
  }
  return { element: box("", table, empty, rest), show };
}
