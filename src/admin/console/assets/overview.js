// The last minute of traffic, each shard's load, and the members.

import { call, get, keepFresh } from "./api.js";
import { lineChart } from "./chart.js";
import { badge, box, button, card, figure, make, problemLine } from "./dom.js";
import { IMPOSTER_COLUMNS } from "./imposters.js";
import { liveTable, numeric } from "./table.js";

const SECONDS = 60;
const BUSIEST = 5;

/** @type {{at: number, now: any}[]} The last minute's readings, which outlast a visit to another page. */
let readings = [];

/** @type {(title: string, unit: string, lines: Record<string, (now: any) => number | null>) => {element: HTMLElement, draw: () => void}} */
function trend(title, unit, lines) {
  const [latest, readers] = [make("p", { className: "figure" }, "–"), Object.values(lines)];
  const chart = lineChart(title, Object.keys(lines), ["1 min ago", "30 s", "now"]);
  const draw = () => {
    const newest = readings[readings.length - 1];
    // A reading stands for a while, so that one that comes late leaves no gap.
    const points = Array.from({ length: SECONDS + 1 }, (_, index) => {
      const time = newest.at - (SECONDS - index) * 1000 + 500;
      return readings.filter(({ at }) => at <= time && at > time - 2500).pop();
    });
    chart.show(readers.map((read) => points.map((point) => (point ? read(point.now) : null))));
    latest.textContent = readers[0](newest.now) === null ? "–" : figure(readers[0](newest.now)) + unit;
  };
  return { element: card(title, latest, chart.element), draw };
}

/** @type {(member: any) => string} */
const bindFailures = (member) => Object.entries(member.bind_failures ?? {}).map(([port, reason]) => `${port}: ${reason}`).join("; ");

/** @type {import("./main.js").Page} */
export function overview(left) {
  const title = make("h1", {}, "Overview");
  const totals = make("p", { className: "muted hint" });
  const trends = [
    trend("Requests a second", "", { answered: (now) => now.requestsPerSecond }),
    trend("Errors a second", "", { "5xx and broken connections": (now) => now.errorsPerSecond }),
    trend("Fissure's own overhead", " ms", { p99: (now) => now.overheadMs.p99, p50: (now) => now.overheadMs.p50 }),
  ];
  const busiest = liveTable(
    IMPOSTER_COLUMNS.filter((column) => ["Port", "Name", "Requests", "Misses", "Errors"].includes(column.title)),
    "There are no imposters yet. Create or import some under Imposters.",
  );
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
        draw: (member) => badge(member.state ?? "unreachable", member.state === "ready" ? "good" : "bad"),
      },
      numeric("Lag", (member) => member.lag),
      numeric("Parked writes", (member) => member.parked_intents),
      {
        title: "Bind failures",
        value: (member) => member.state + bindFailures(member),
        draw: (member) => make("span", { className: bindFailures(member) ? "bad wrapped" : "muted" }, bindFailures(member) || (member.state ? "none" : "–")),
      },
    ],
    "",
  );

  /** @type {Map<string, string>} */
  const labels = new Map();
  const refresh = keepFresh(left, async () => {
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
    /** @type {any[]} */
    const imposters = stats.imposters;
    busiest.show(imposters.sort((one, other) => other.requests - one.requests).slice(0, BUSIEST), (row) => row.port);
    totals.textContent = ["requests", "errors", "misses", "unrouted"].map((name) => `${figure(stats[name])} ${name}`).join(" · ");
    const at = Date.now();
    readings = [...readings.filter((reading) => at - reading.at < (SECONDS + 2) * 1000), { at, now: stats.now }];
    trends.forEach(({ draw }) => draw());
  });
  const problem = problemLine();
  const reset = () => confirm("Reset the statistics of every imposter?") && call("DELETE", "/stats").then(refresh);
  return [
    box("row", title, totals, button("Reset statistics", problem, reset)),
    problem,
    box("columns", ...trends.map(({ element }) => element)),
    box("columns wide", box("stack", card("Members", members.element), card("Busiest imposters", busiest.element)), card("Shards", shards.element)),
  ];
}
