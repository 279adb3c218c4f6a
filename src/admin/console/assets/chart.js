// A line chart with evenly spaced points, whose legend reads out the point under the pointer.

import { box, figure, make } from "./dom.js";

const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [420, 160, 40, 18, 8, 20];
const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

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
  return unit * ([1, 1.2, 1.6, 2, 3, 4, 6, 8].find((step) => step * unit >= value) ?? 10);
}

/** @type {(index: number, count: number) => number} */
const x = (index, count) => LEFT + ((WIDTH - LEFT - RIGHT) * index) / (count - 1);

/**
 * The outline of a line, broken where it has no value, and of the area under it.
 * @param {(number | null)[]} line
 * @param {(value: number) => number} y
 * @returns {{stroke: string, area: string}}
 */
function outline(line, y) {
  let [stroke, area] = ["", ""];
  line.forEach((value, index) => {
    if (value === null) return;
    const [across, point] = [x(index, line.length), `${x(index, line.length)},${y(value)}`];
    const [isFirst, isLast] = [-1, 1].map((step) => (line[index + step] ?? null) === null);
    stroke += isFirst ? `M${point}h0` : `L${point}`;
    area += `${isFirst ? `M${across},${y(0)}` : ""}L${point}${isLast ? `V${y(0)}Z` : ""}`;
  });
  return { stroke, area };
}

/**
 * @param {string} title
 * @param {string[]} names One for each line.
 * @param {string[]} ticks Labels spread evenly along the bottom.
 * @returns {{element: HTMLElement, show: (lines: (number | null)[][]) => void}}
 */
export function lineChart(title, names, ticks) {
  const svg = shape("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": title });
  const readings = names.map(() => make("b"));
  const legend = names.map((name, index) => make("span", { className: `key series-${index}` }, name, readings[index]));
  const rule = shape("line", { class: "rule", y1: TOP, y2: HEIGHT - BOTTOM });
  /** @type {(number | null)[][]} */
  let shown = [];
  /** @type {number | null} How far along the plot the pointer is, from 0 to 1. */
  let pointed = null;

  const readOut = () => {
    if (pointed === null || !shown.length) {
      rule.remove();
      return readings.forEach((reading) => reading.replaceChildren());
    }
    const index = Math.round(pointed * (shown[0].length - 1));
    ["x1", "x2"].forEach((end) => rule.setAttribute(end, String(x(index, shown[0].length))));
    svg.append(rule);
    shown.forEach((line, series) => (readings[series].textContent = figure(line[index])));
  };
  svg.onpointermove = ({ offsetX }) => {
    pointed = Math.min(1, Math.max(0, ((offsetX / svg.clientWidth) * WIDTH - LEFT) / (WIDTH - LEFT - RIGHT)));
    readOut();
  };
  svg.onpointerleave = () => {
    pointed = null;
    readOut();
  };

  return {
    element: box("", svg, box("row", ...legend)),
    show(lines) {
      shown = lines;
      const top = roundUp(Math.max(...lines.flat().map((value) => value ?? 0)) || 1);
      /** @type {(value: number) => number} */
      const y = (value) => HEIGHT - BOTTOM - ((HEIGHT - BOTTOM - TOP) * value) / top;
      const grid = [0, top / 2, top].flatMap((value) => [
        shape("line", { x1: LEFT, x2: WIDTH - RIGHT, y1: y(value), y2: y(value) }),
        shape("text", { x: LEFT - 5, y: y(value) + 3, "text-anchor": "end" }, COMPACT.format(value)),
      ]);
      const labels = ticks.map((tick, index) => shape("text", { x: x(index, ticks.length), y: HEIGHT - 4, "text-anchor": "middle" }, tick));
      const outlines = lines.map((line) => outline(line, y));
      const drawn = outlines.map(({ stroke }, series) => shape("path", { class: `line series-${series}`, d: stroke }));
      svg.replaceChildren(...grid, ...labels, shape("path", { class: "area series-0", d: outlines[0].area }), ...drawn);
      readOut();
    },
  };
}
