// A table that is updated in place, so that focus and selection outlast a refresh.

import { box, figure, make } from "./dom.js";

/**
 * @typedef {object} Column
 * @property {string} title
 * @property {(item: any) => string | number | null | undefined} value A cell is redrawn only when this changes.
 * @property {(item: any) => Node} [draw] By default, the value as text.
 * @property {boolean} [numeric]
 */

/** @type {(title: string, value: (item: any) => number | null | undefined) => Column} */
export const numeric = (title, value) => ({ title, value: (item) => figure(value(item)), numeric: true });

/**
 * @param {Column[]} columns
 * @param {string} emptyText
 * @returns {{element: HTMLElement, show: (items: any[], key: (item: any, index: number) => unknown) => void}}
 */
export function liveTable(columns, emptyText) {
  /** @type {(column: Column) => {className: string}} */
  const aligned = (column) => ({ className: column.numeric ? "number" : "" });
  const head = make("tr", {}, ...columns.map((column) => make("th", { ...aligned(column), scope: "col" }, column.title)));
  const body = make("tbody");
  const table = make("table", { hidden: true }, make("thead", {}, head), body);
  const empty = make("p", { className: "muted", hidden: true }, emptyText);
  /** @type {Map<unknown, {row: HTMLTableRowElement, values: unknown[]}>} */
  let rows = new Map();
  const newRow = () => ({ row: make("tr", {}, ...columns.map((column) => make("td", aligned(column)))), values: [] });

  return {
    element: box("", table, empty),
    show(items, key) {
      const before = rows;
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
      [table.hidden, empty.hidden] = [!items.length, items.length > 0];
    },
  };
}
