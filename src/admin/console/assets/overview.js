// The last minute of traffic, each shard's load, and the members.

import { get, keepFresh } from "./api.js";
import { lineChart } from "./chart.js";
import { box, card, figure, make } from "./dom.js";
import { liveTable, numeric } from "./table.js";

const POINTS = 60;

/** @type {(title: string, unit: string, names: string[]) => {element: HTMLElement, add: (values: (number | null)[]) => void}} */
function trend(title, unit, names) {
  const latest = make("p", { className: "figure" });
  const chart = lineChart(title, names, ["1 min ago", "30 s", "now"]);
  /** @type {(number | null)[][]} */
  let lines = [];
  return {
    element: card(title, latest, chart.element),
    add(values) {
      lines = values.map((value, index) => [...(lines[index] ?? Array(POINTS).fill(null)).slice(1), value]);
      latest.textContent = values[0] === null ? "–" : figure(values[0]) + unit;
      chart.show(lines);
    },
  };
}

/** @type {(member: any) => string} */
const bindFailures = (member) => Object.entries(member.bind_failures ?? {}).map(([port, reason]) => `${port}: ${reason}`).join("; ");

/** @type {import("./main.js").Page} */
export function overview(left) {
  const title = make("h1", {}, "Overview");
  const rate = trend("Requests a second", "", ["answered"]);
  const errors = trend("Errors a second", "", ["5xx and broken connections"]);
  const overhead = trend("Fissure's own overhead", " ms", ["p99", "p50"]);
  const shards = liveTable(
    [
      { title: "Node", value: (shard) => shard.name },
      numeric("Shard", (shard) => shard.shard),
      {
        title: "Load",
        value: (shard) => shard.busyPercent.now,
        draw: (shard) => make("meter", { max: 100, low: 70, high: 90, optimum: 0, value: shard.busyPercent.now, ariaLabel: "Load" }),
      },
      numeric("Busy %", (shard) => shard.busyPercent.now),
      numeric("Peak %", (shard) => shard.busyPercent.peak),
    ],
    "",
  );
  const members = liveTable(
    [
      { title: "Node", value: (member) => member.label },
      { title: "Role", value: (member) => member.role },
      {
        title: "Readiness",
        value: (member) => member.state,
        draw: (member) => make("span", { className: member.state === "ready" ? "good" : "bad" }, member.state ?? "unreachable"),
      },
      numeric("Lag", (member) => member.lag),
      numeric("Parked writes", (member) => member.parked_intents),
      { title: "Bind failures", value: (member) => bindFailures(member) || "none" },
    ],
    "",
  );

  /** @type {Map<string, string>} */
  const labels = new Map();
  keepFresh(left, async () => {
    const [stats, fleet] = await Promise.all([get("/stats"), get("/_fleet/members")]);
    title.textContent = fleet.fleet_name ?? "Overview";
    /** @type {any[]} */
    const all = fleet.members;
    const newest = Math.max(...all.map((member) => member.last_applied ?? 0));
    const rows = all.map((member) => {
      const label = member.name || member.address || "this node";
      labels.set(member.node_id, label);
      const role = member.node_id === fleet.current_leader ? "leader" : member.is_voter ? "voter" : "learner";
      return { ...member, label, role, lag: member.last_applied === null ? null : newest - member.last_applied };
    });
    members.show(rows.sort((one, other) => one.label.localeCompare(other.label)), (member) => member.node_id);
    /** @type {any[]} */
    const loads = stats.shards.map((/** @type {any} */ shard) => ({ ...shard, name: labels.get(shard.node) ?? shard.node }));
    shards.show(loads.sort((one, other) => one.name.localeCompare(other.name)), (shard) => `${shard.node} ${shard.shard}`);
    rate.add([stats.now.requestsPerSecond]);
    errors.add([stats.now.errorsPerSecond]);
    overhead.add([stats.now.overheadMs.p99, stats.now.overheadMs.p50]);
  });
  return [title, box("columns", rate.element, errors.element, overhead.element), box("columns", card("Members", members.element), card("Shards", shards.element))];
}
