// One imposter: its hits, its latency, and changing it.

import { call, get, keepFresh } from "./api.js";
import { lineChart } from "./chart.js";
import { announce, box, button, card, figure, make, problemLine } from "./dom.js";
import { editJson } from "./editor.js";
import { stateBadge } from "./imposters.js";
import { liveTable, numeric } from "./table.js";

const PERCENTILES = ["p10", "p25", "p50", "p75", "p90", "p99", "p99.9"];
/** More rows than this would be slow to draw, and no help to read. */
const MAX_STUBS = 500;
/** Stubs are read only for their labels, and may hold large bodies. */
const STUBS_FRESH_MS = 10_000;

/** @type {(stub: any) => string} */
function condition(stub) {
  /** @type {(predicate: any) => string} */
  const brief = (predicate) => {
    const [operator, operand] = Object.entries(predicate)[0];
    const isPlain = operator === "equals" && Object.keys(predicate).length === 1 && Object.keys(operand).every((field) => field === "method" || field === "path");
    return isPlain ? [operand.method, operand.path].filter(Boolean).join(" ") : JSON.stringify(predicate).replaceAll('"', "").slice(1, -1);
  };
  return (stub.predicates ?? []).map(brief).join(", ") || "every request";
}

/** @type {import("./main.js").Page} */
export function imposter(left, port) {
  const path = `/imposters/${port}`;
  const [title, summary, stubNote, problem] = [make("h1", {}, port), make("p", { className: "muted" }), make("p", { className: "muted" }), problemLine()];
  const latency = lineChart("Latency asked for and delivered", ["delivered", "asked"], PERCENTILES);
  const state = make("span");
  const times = liveTable([{ title: "ms", value: ([name]) => name }, ...PERCENTILES.map((name) => numeric(name, ([, times]) => times[name]))], "");
  const stubs = liveTable(
    [
      numeric("#", (stub) => stub.index),
      { title: "Stub", value: (stub) => stub.label, draw: (stub) => make("span", { className: "clipped", title: stub.label }, stub.label) },
      { title: "Share", value: (stub) => stub.share.toFixed(2), draw: (stub) => make("meter", { value: stub.share, ariaLabel: "Share" }) },
      numeric("Hits", (stub) => stub.hits),
    ],
    "It has no stubs.",
  );
  const statuses = liveTable([{ title: "Status", value: ([status]) => status }, numeric("Answers", ([, count]) => count)], "None yet.");
  const misses = liveTable([{ title: "Path", value: (miss) => miss.path }, numeric("Requests", (miss) => miss.count)], "Every request matched a stub.");

  let [enabled, writtenAt] = [true, 0];
  /** @type {any[]} */
  let written = [];
  const toggle = button("Disable", problem, () => call("POST", `${path}/${enabled ? "disable" : "enable"}`).then(refresh));
  const refresh = keepFresh(left, async () => {
    const stats = await get(`${path}/stats`);
    if (stats.stubCount > MAX_STUBS) written = [];
    else if (written.length !== stats.stubCount || Date.now() - writtenAt > STUBS_FRESH_MS) [written, writtenAt] = [(await get(`${path}/stubs`)).stubs, Date.now()];
    enabled = stats.enabled;
    toggle.textContent = enabled ? "Disable" : "Enable";
    title.textContent = `${port} ${stats.name ?? ""}`;
    const counts = ["requests", "misses", "errors", "refused"].map((name) => `${figure(stats[name])} ${name}`);
    summary.textContent = [stats.protocol, ...counts, `overhead p99 ${figure(stats.overheadMs.p99)} ms`].join(" · ");
    state.replaceChildren(stateBadge(enabled));
    times.show(Object.entries({ delivered: stats.deliveredMs, asked: stats.askedMs }), ([name]) => name);
    latency.show([stats.deliveredMs, stats.askedMs].map((times) => PERCENTILES.map((name) => times[name])));
    /** @type {any[]} */
    const all = stats.stubs;
    const isCut = all.length > MAX_STUBS;
    const shown = isCut ? all.sort((one, other) => other.hits - one.hits).slice(0, MAX_STUBS) : all;
    stubNote.textContent = isCut ? `The ${MAX_STUBS} busiest of ${figure(all.length)}.` : "";
    /** @type {(stub: any) => string} */
    const label = (stub) => stub.id ?? (written[stub.index] ? condition(written[stub.index]) : "");
    stubs.show(shown.map((stub) => ({ ...stub, label: label(stub), share: stub.hits / (stats.requests || 1) })), (stub) => stub.index);
    statuses.show(Object.entries(stats.statuses), ([status]) => status);
    misses.show(stats.unmatchedPaths, (miss) => miss.path);
  });

  const edit = async () => {
    const { text, revision } = await call("GET", `${path}?replayable=true`);
    editJson(`Imposter ${port} (saving replaces it, and resets its state)`, text, async (edited) => {
      await call("POST", "/imposters", edited, revision);
      writtenAt = 0;
      await refresh();
    });
  };
  const remove = async () => {
    if (!confirm(`Delete imposter ${port}?`)) return;
    await call("DELETE", `${path}?replayable=true`);
    location.hash = "#/imposters";
    announce(`Deleted imposter ${port}`);
  };
  const reset = button("Reset statistics", problem, () => call("DELETE", `${path}/stats`).then(refresh));
  const links = [make("a", { href: `#/requests/${port}` }, "Its requests"), make("a", { href: `#/flows/${port}` }, "Its flows")];
  return [
    box("row", title, button("Edit", problem, edit), toggle, reset, Object.assign(button("Delete", problem, remove), { className: "bad" })),
    box("row", state, summary, ...links),
    problem,
    box(
      "columns wide",
      box("stack", card("Latency in ms, by percentile", latency.element, times.element), card("Statuses", statuses.element)),
      box("stack", card("Hits by stub", stubNote, stubs.element), card("Unmatched paths", misses.element)),
    ),
  ];
}
