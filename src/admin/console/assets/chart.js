// A line chart with evenly spaced points.

import { box, figure, make } from "./dom.js";

const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [420, 160, 48, 16, 8, 20];

/** @type {(tag: string, attributes: Record<string, string | number>, text?: string) => SVGElement} */
function shape(tag, attributes, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  Object.entries(attributes).forEach(([name, value]) => element.setAttribute(name, String(value)));
  element.textContent = text;
  return element;
}

/** @type {(value: number) => number} */
function roundUp(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * ([1, 2, 4, 6, 8].find((step) => step * unit >= value) ?? 10);
}

/**
 * @param {string} title
 * @param {string[]} names One for each line.
 * @param {string[]} ticks Labels spread evenly along the bottom.
 * @returns {{element: HTMLElement, show: (lines: (number | null)[][]) => void}}
 */
export function lineChart(title, names, ticks) {
  const svg = shape("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": title });
  const legend = names.map((name, index) => make("span", { className: `series-${index}` }, `${index ? "╌" : "—"} ${name}`));
  /** @type {(index: number, count: number) => number} */
  const x = (index, count) => LEFT + ((WIDTH - LEFT - RIGHT) * index) / (count - 1);

  return {
    element: box("", svg, box("row", ...legend)),
    show(lines) {
      const top = roundUp(Math.max(...lines.flat().map((value) => value ?? 0)) || 1);
      /** @type {(value: number) => number} */
      const y = (value) => HEIGHT - BOTTOM - ((HEIGHT - BOTTOM - TOP) * value) / top;
      const grid = [0, top / 2, top].flatMap((value) => [
        shape("line", { x1: LEFT, x2: WIDTH - RIGHT, y1: y(value), y2: y(value) }),
        shape("text", { x: LEFT - 5, y: y(value) + 3, "text-anchor": "end" }, figure(value)),
      ]);
      const labels = ticks.map((tick, index) => shape("text", { x: x(index, ticks.length), y: HEIGHT - 4, "text-anchor": "middle" }, tick));
      const drawn = lines.map((line, series) => {
        const points = line.flatMap((value, index) => (value === null ? [] : [`${x(index, line.length)},${y(value)}`]));
        return shape("polyline", { class: `series-${series}`, points: points.join(" ") });
      });
      svg.replaceChildren(...grid, ...labels, ...drawn);
    },
  };
}
