// Every imposter, with creating, importing and exporting.

import { call, get, keepFresh } from "./api.js";
import { announce, attempt, badge, box, button, figure, labelled, make, problemLine } from "./dom.js";
import { editJson } from "./editor.js";
import { liveTable, numeric } from "./table.js";

const TEMPLATE = {
  protocol: "http",
  port: 4545,
  name: "my service",
  recordRequests: true,
  stubs: [{ predicates: [{ equals: { path: "/hello" } }], responses: [{ is: { body: "Hello" } }] }],
};

/** Laying out more rows every second would make typing lag. Sorting and the filter reach the rest. */
const MAX_ROWS = 200;

/** @type {(enabled: boolean) => HTMLElement} */
export const stateBadge = (enabled) => (enabled ? badge("enabled", "good") : badge("disabled", "muted"));

/** @type {(title: string, name: string) => import("./table.js").Column} */
const faults = (title, name) => ({ ...numeric(title, (row) => row[name]), draw: (row) => make("span", { className: row[name] ? "bad" : "muted" }, figure(row[name])) });

/** @type {import("./table.js").Column[]} */
export const IMPOSTER_COLUMNS = [
  { title: "Port", value: (row) => row.port, draw: (row) => make("a", { href: `#/imposters/${row.port}` }, String(row.port)) },
  { title: "Name", value: (row) => row.name },
  { title: "Protocol", value: (row) => row.protocol },
  { title: "State", value: (row) => String(row.enabled), draw: (row) => stateBadge(row.enabled) },
  numeric("Stubs", (row) => row.stubCount),
  numeric("Requests", (row) => row.requests),
  faults("Misses", "misses"),
  faults("Errors", "errors"),
  numeric("Asked p99 ms", (row) => row.askedMs.p99),
  numeric("Overhead p99 ms", (row) => row.overheadMs.p99),
];

/** @type {() => Promise<void>} */
async function exportAll() {
  const [config, routes] = await Promise.all([call("GET", "/imposters?replayable=true"), call("GET", "/front-door/routes")]);
  const text = `${config.text.trimEnd().slice(0, -1).trimEnd()},\n  "routes": ${routes.text.replaceAll("\n", "\n  ")}\n}\n`;
  // As a --configfile it is rendered as EJS, and a recorded body must not become a tag.
  const inert = text.replaceAll("<%", "\\u003c%").replaceAll("%>", "%\\u003e");
  const link = make("a", { href: URL.createObjectURL(new Blob([inert])), download: "imposters.json" });
  link.click();
  URL.revokeObjectURL(link.href);
}

/** @type {(file: File) => Promise<void>} */
async function importFile(file) {
  // Unlike `file.text()`, this follows a UTF-16 byte order mark.
  const reader = new FileReader();
  await new Promise((resolve) => Object.assign(reader, { onloadend: resolve }).readAsText(file));
  const text = String(reader.result);
  let parsed;
  try {
    parsed = JSON.parse(text);
  } catch (cause) {
    throw new Error(`${file.name} is not JSON (${cause.message}). Load YAML and templates with --configfile.`, { cause });
  }
  if (!Array.isArray(parsed) && !parsed?.imposters) {
    await call("POST", "/imposters", text);
  } else if (confirm(`Replace every imposter with those in ${file.name}?`)) {
    await call("PUT", "/imposters", Array.isArray(parsed) ? `{"imposters": ${text}}` : text);
    if (parsed.routes) await call("PUT", "/front-door/routes", parsed.routes);
  } else {
    return;
  }
  announce(`Imported ${file.name}`);
}

/** @type {import("./main.js").Page} */
export function imposters(left) {
  const problem = problemLine();
  const filter = make("input", { type: "search", placeholder: "Port or name" });
  const table = liveTable(IMPOSTER_COLUMNS, "No imposters here. Create one, or import a config file.", { sortable: true, most: MAX_ROWS });
  /** @type {any[]} */
  let all = [];
  const draw = () => {
    const wanted = filter.value.toLowerCase();
    table.show(all.filter((row) => `${row.port} ${row.name ?? ""}`.toLowerCase().includes(wanted)), (row) => row.port);
  };
  filter.oninput = draw;
  const refresh = keepFresh(left, async () => {
    all = (await get("/stats")).imposters;
    draw();
  });

  const file = make("input", { type: "file", accept: ".json", hidden: true });
  file.onchange = async () => {
    await attempt(problem, () => Promise.all([...(file.files ?? [])].map(importFile)).then(refresh));
    file.value = "";
  };
  const create = () => editJson("New imposter", JSON.stringify(TEMPLATE, null, 2), (text) => call("POST", "/imposters", text).then(refresh));
  const actions = [button("Create", problem, create), button("Import", problem, () => file.click()), button("Export", problem, exportAll), file];
  return [box("row", make("h1", {}, "Imposters"), labelled("Filter", filter), ...actions), problem, make("section", {}, table.element)];
}

/** @type {any[]} Shown until the list is fetched again, so that keys pressed meanwhile are not lost. */
let lastOffered = [];

/**
 * A list of imposters that opens `page` for the one chosen, and for the first if none is.
 * @param {string} page
 * @param {string} port
 * @param {AbortSignal} left
 * @returns {HTMLElement}
 */
export function imposterPicker(page, port, left) {
  const select = make("select", { onchange: () => (location.hash = `#/${page}/${select.value}`) });
  const picker = labelled("Imposter", select);
  /** @type {(all: any[]) => void} */
  const offer = (all) => select.replaceChildren(...all.map((row) => new Option(`${row.port} ${row.name ?? ""}`, row.port, false, String(row.port) === port)));
  offer(lastOffered);
  attempt(problemLine(), async () => {
    const all = (lastOffered = (await get("/imposters")).imposters);
    offer(all);
    if (!all.length) select.append(new Option("There are none"));
    else if (!port && !left.aborted) location.replace(`#/${page}/${all[0].port}`);
  });
  return picker;
}
