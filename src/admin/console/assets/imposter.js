// One imposter: its hits, its latency, and changing it.

import { call, get, keepFresh } from "./api.js";
import { lineChart } from "./chart.js";
import { box, button, card, editJson, figure, make, problemLine } from "./dom.js";
import { liveTable, numeric } from "./table.js";

const PERCENTILES = ["p10", "p25", "p50", "p75", "p90", "p99", "p99.9"];
/** More rows than this would be slow to draw, and no help to read. */
const MAX_STUBS = 500;

/** @type {import("./main.js").Page} */
export function imposter(left, port) {
  const path = `/imposters/${port}`;
  const [title, summary, stubNote, problem] = [make("h1", {}, port), make("p", { className: "muted" }), make("p", { className: "muted" }), problemLine()];
  const latency = lineChart("Latency asked for and delivered", ["delivered", "asked"], PERCENTILES);
  const stubs = liveTable(
    [
      numeric("#", (stub) => stub.index),
      { title: "Id", value: (stub) => stub.id },
      { title: "Share", value: (stub) => stub.share.toFixed(2), draw: (stub) => make("meter", { value: stub.share, ariaLabel: "Share" }) },
      numeric("Hits", (stub) => stub.hits),
    ],
    "It has no stubs.",
  );
  const statuses = liveTable([{ title: "Status", value: ([status]) => status }, numeric("Answers", ([, count]) => count)], "None yet.");
  const misses = liveTable([{ title: "Path", value: (miss) => miss.path }, numeric("Requests", (miss) => miss.count)], "Every request matched a stub.");

  let enabled = true;
  const toggle = button("Disable", problem, () => call("POST", `${path}/${enabled ? "disable" : "enable"}`).then(refresh));
  const refresh = keepFresh(left, async () => {
    const stats = await get(`${path}/stats`);
    enabled = stats.enabled;
    toggle.textContent = enabled ? "Disable" : "Enable";
    title.textContent = `${port} ${stats.name ?? ""}`;
    const counts = ["requests", "misses", "errors", "refused"].map((name) => `${figure(stats[name])} ${name}`);
    summary.textContent = [stats.protocol, enabled ? "enabled" : "disabled", ...counts, `overhead p99 ${figure(stats.overheadMs.p99)} ms`].join(" · ");
    latency.show([stats.deliveredMs, stats.askedMs].map((times) => PERCENTILES.map((name) => times[name])));
    /** @type {any[]} */
    const all = stats.stubs;
    const isCut = all.length > MAX_STUBS;
    const shown = isCut ? all.sort((one, other) => other.hits - one.hits).slice(0, MAX_STUBS) : all;
    stubNote.textContent = isCut ? `The ${MAX_STUBS} busiest of ${figure(all.length)}.` : "";
    stubs.show(shown.map((stub) => ({ ...stub, share: stub.hits / (stats.requests || 1) })), (stub) => stub.index);
    statuses.show(Object.entries(stats.statuses), ([status]) => status);
    misses.show(stats.unmatchedPaths, (miss) => miss.path);
  });

  const edit = async () => {
    const { text, revision } = await call("GET", `${path}?replayable=true`);
    editJson(`Imposter ${port} (saving replaces it, and resets its state)`, text, (edited) => call("POST", "/imposters", edited, revision).then(refresh));
  };
  const remove = async () => {
    if (!confirm(`Delete imposter ${port}?`)) return;
    await call("DELETE", `${path}?replayable=true`);
    location.hash = "#/imposters";
  };
  const reset = button("Reset statistics", problem, () => call("DELETE", `${path}/stats`).then(refresh));
  const links = [make("a", { href: `#/requests/${port}` }, "Its requests"), make("a", { href: `#/flows/${port}` }, "Its flows")];
  return [
    box("row", title, button("Edit", problem, edit), toggle, reset, button("Delete", problem, remove)),
    box("row", summary, ...links),
    problem,
    box("columns", card("Latency in ms, by percentile", latency.element), card("Hits by stub", stubNote, stubs.element)),
    box("columns", card("Statuses", statuses.element), card("Unmatched paths", misses.element)),
  ];
}
