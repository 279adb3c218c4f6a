// An imposter's latest requests, why one did not match, and trying one out.

import { call, get, keepFresh } from "./api.js";
import { box, button, card, editJson, form, labelled, make, problemLine } from "./dom.js";
import { imposterPicker } from "./imposters.js";
import { liveTable, numeric } from "./table.js";
import { requestFields } from "./trial.js";

const SHOWN = 100;

/** @type {(request: any) => string} */
function target(request) {
  const pairs = Object.entries(request.query ?? {}).flatMap(([name, values]) => [values].flat().map((value) => [name, value]));
  return request.path + (pairs.length ? `?${new URLSearchParams(pairs)}` : "");
}

/** @type {(request: any) => string} */
const outcome = (request) => (request.matchOutcome?.matched ? `stub ${request.matchOutcome.stubIndex}` : request.matchOutcome ? "no match" : "");

/** @type {(stub: any) => string} */
function reason({ why, predicates }) {
  if (why.reason === "skippedSpace") return `It is for another space than ${why.flowId}`;
  if (why.reason === "skippedScenarioState") return `Its scenario is in state ${why.state}`;
  return `Failed ${JSON.stringify(predicates[why.predicateIndex])}`;
}

/** @type {(port: string, request: any) => Promise<Node[]>} */
async function explain(port, request) {
  const asked = { method: request.method, path: target(request), headers: request.headers, body: request.body };
  const result = (await call("POST", `/imposters/${port}/explain`, asked)).json().matchResult;
  const tried = liveTable([numeric("Stub", (stub) => stub.index), { title: "Id", value: (stub) => stub.id }, { title: "Why not", value: reason }], "");
  tried.show((result.tried ?? result.allStubs).slice(0, SHOWN), (stub) => stub.index);
  return [make("p", {}, result.matched ? `It would now match stub ${result.stubIndex}.` : "No stub matches it now."), tried.element];
}

/** @type {(port: string, request: any) => void} */
function makeStub(port, { method, path, query }) {
  const equals = { method, path, ...(Object.keys(query).length && { query }) };
  const stub = { predicates: [{ equals }], responses: [{ is: { statusCode: 200, body: "" } }] };
  editJson(`New first stub of ${port}`, JSON.stringify(stub, null, 2), (text) => call("POST", `/imposters/${port}/stubs?replayable=true`, `{"index": 0, "stub": ${text}}`));
}

/** @type {(port: string) => HTMLElement} */
function trial(port) {
  const [fields, body, answer] = [requestFields(), make("textarea", { rows: 2, spellcheck: false }), make("pre", { ariaLive: "polite" })];
  const send = async () => {
    const got = (await call("POST", `/imposters/${port}/try`, { ...fields.read(), body: body.value })).json();
    const lines = Object.entries(got.headers ?? {}).map(([name, value]) => `${name}: ${value}`);
    answer.textContent = got.fault ? `The connection would break: ${got.fault}` : [got.statusCode, ...lines, "", got.body].join("\n");
  };
  return card("Send a trial request", form("Send", [...fields.controls, labelled("Body", body)], send), answer);
}

/** @type {import("./main.js").Page} */
export function requests(left, port) {
  const title = [make("h1", {}, "Requests"), imposterPicker("requests", port, left)];
  if (!port) return [box("row", ...title)];
  const [method, path] = [make("input", { size: 7 }), make("input", { placeholder: "/exact/path" })];
  const text = make("input", { type: "search" });
  const [onlyMisses, paused] = [make("input", { type: "checkbox" }), make("input", { type: "checkbox" })];
  const [problem, detail] = [problemLine(), box("stack", make("p", { className: "muted" }, "Choose a request."))];

  /** @type {(request: any) => Promise<void>} */
  const inspect = async (request) => {
    const shown = make("pre", {}, JSON.stringify(request, null, 2));
    detail.replaceChildren(shown);
    if (request.method) shown.before(...(await explain(port, request)), box("row", button("Make a stub from it", problem, () => makeStub(port, request))));
  };
  const table = liveTable(
    [
      { title: "Time", value: (row) => row.timestamp, draw: (row) => button(row.timestamp.slice(11, 23), problem, () => inspect(row)) },
      { title: "Request", value: (row) => (row.method ? `${row.method} ${target(row)}` : (row.data ?? row.subject).slice(0, 200)) },
      { title: "Status", value: (row) => row.status },
      { title: "Answered by", value: outcome, draw: (row) => make("span", { className: row.matchOutcome?.matched ? "" : "bad" }, outcome(row)) },
    ],
    "Nothing to show. An imposter keeps its requests only with recordRequests.",
  );
  keepFresh(left, async () => {
    if (paused.checked) return;
    const query = new URLSearchParams({ limit: String(SHOWN) });
    if (method.value) query.append("match", `method=${method.value.toUpperCase()}`);
    if (path.value) query.append("match", `path=${path.value}`);
    /** @type {any[]} */
    const newest = await get(`/imposters/${port}/savedRequests?${query}`);
    // Entries have no id, so equal ones are told apart by their turn.
    const turns = new Map();
    const rows = newest.map((request) => {
      const key = `${request.timestamp} ${request.requestFrom} ${request.path}`;
      turns.set(key, (turns.get(key) ?? 0) + 1);
      return { key: `${key} ${turns.get(key)}`, request };
    });
    const wanted = rows.filter(({ request }) => !(onlyMisses.checked && request.matchOutcome?.matched) && JSON.stringify(request).includes(text.value)).reverse();
    table.show(wanted.map(({ request }) => request), (_, index) => wanted[index].key);
  });
  const filters = [labelled("Method is", method), labelled("Path is", path), labelled("Contains", text), labelled("Only misses", onlyMisses), labelled("Pause", paused)];
  return [box("row", ...title, ...filters), problem, box("columns", card(`Of the newest ${SHOWN}`, table.element), box("stack", card("The request", detail), trial(port)))];
}
