// An imposter's latest requests, why one did not match, and trying one out.

import { call, get, keepFresh } from "./api.js";
import { badge, box, button, card, form, labelled, make, problemLine } from "./dom.js";
import { editJson } from "./editor.js";
import { imposterPicker } from "./imposters.js";
import { liveTable, numeric } from "./table.js";
import { requestFields } from "./trial.js";

const SHOWN = 100;
const CLOCK = new Intl.DateTimeFormat("en", { hourCycle: "h23", hour: "2-digit", minute: "2-digit", second: "2-digit", fractionalSecondDigits: 3 });

/** @type {(request: any) => string} */
function target(request) {
  const pairs = Object.entries(request.query ?? {}).flatMap(([name, values]) => [values].flat().map((value) => [name, value]));
  return request.path + (pairs.length ? `?${new URLSearchParams(pairs)}` : "");
}

/** @type {(request: any) => string} */
const outcome = (request) => (request.matchOutcome?.matched ? `stub ${request.matchOutcome.stubIndex}` : request.matchOutcome ? "no match" : "");

/** @type {(request: any) => string} */
const gist = (request) => (request.method ? `${request.method} ${target(request)}` : (request.data ?? request.subject)).slice(0, 200);

/** @type {(stub: any) => string} */
function reason({ why, predicates }) {
  if (why.reason === "skippedSpace") return `It is for another space than ${why.flowId}`;
  if (why.reason === "skippedScenarioState") return `Its scenario is in state ${why.state}`;
  return `Failed ${JSON.stringify(predicates[why.predicateIndex])}`;
}

/** @type {(port: string, request: any) => Promise<Node[]>} */
async function explain(port, request) {
  if (request._mode === "binary") return [make("p", {}, "Its body is not text, so it cannot be tested again here.")];
  const asked = { method: request.method, path: target(request), headers: request.headers, body: request.body };
  const result = (await call("POST", `/imposters/${port}/explain`, asked)).json().matchResult;
  const tried = liveTable([numeric("Stub", (stub) => stub.index), { title: "Id", value: (stub) => stub.id }, { title: "Why not", value: reason, draw: (stub) => make("span", { className: "wrapped" }, reason(stub)) }], "");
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
  const [problem, detail] = [problemLine(), box("stack", make("p", { className: "muted" }, "Choose a request to see why it did or did not match."))];

  /** @type {(request: any) => Promise<void>} */
  const inspect = async (request) => {
    const shown = make("pre", {}, JSON.stringify(request, null, 2));
    detail.replaceChildren(shown);
    if (!request.method) return;
    const action = button("Make a stub from it", problem, () => makeStub(port, request));
    shown.before(...(await explain(port, request)), box("row", action));
    // By keyboard it would otherwise lie behind every older request.
    if (table.element.matches(":has(:focus-visible)")) action.focus();
  };
  /** @type {(request: any) => HTMLElement} */
  const chooser = (request) => {
    const choice = button(CLOCK.format(new Date(request.timestamp)), problem, () => {
      table.element.querySelector("[aria-current]")?.removeAttribute("aria-current");
      choice.ariaCurrent = "true";
      return inspect(request);
    });
    return choice;
  };
  const table = liveTable(
    [
      { title: "Time", value: (row) => row.timestamp, draw: chooser },
      { title: "Request", value: gist, draw: (row) => make("span", { className: "clipped" }, gist(row)) },
      { title: "Status", value: (row) => row.status },
      numeric("ms", (row) => row.latencyMs),
      { title: "Answered by", value: outcome, draw: (row) => (row.matchOutcome?.matched === false ? badge(outcome(row), "bad") : new Text(outcome(row))) },
    ],
    "Nothing to show. An imposter keeps its requests only with recordRequests.",
  );
  table.element.onclick = ({ target }) => target instanceof Element && !target.closest("button") && target.closest("tbody tr")?.querySelector("button")?.click();
  table.element.className = "log";

  /** @type {{key: string, request: any}[]} */
  let rows = [];
  const draw = () => {
    const sought = text.value.toLowerCase();
    const wanted = rows.filter(({ request }) => !(onlyMisses.checked && request.matchOutcome?.matched) && JSON.stringify(request).toLowerCase().includes(sought));
    table.show(wanted.map(({ request }) => request), (_, index) => wanted[index].key);
  };
  text.oninput = onlyMisses.onchange = draw;
  const held = make("p", { className: "muted hint" });
  const refresh = keepFresh(left, async () => {
    // Under load every row is replaced each second, so none could be chosen from a moving list.
    const isHeld = () => rows.length >= SHOWN && table.element.matches(":hover, :has(:focus-visible)");
    held.textContent = isHeld() ? "Held while you choose." : "";
    if (paused.checked || isHeld()) return;
    const query = new URLSearchParams({ limit: String(SHOWN) });
    if (method.value) query.append("match", `method=${method.value.toUpperCase()}`);
    if (path.value) query.append("match", `path=${path.value}`);
    /** @type {any[]} */
    const newest = await get(`/imposters/${port}/savedRequests?${query}`);
    // Entries have no id, so equal ones are told apart by their turn.
    const turns = new Map();
    if (isHeld()) return;
    rows = newest.map((request) => {
      const key = `${request.timestamp} ${request.requestFrom} ${request.path}`;
      turns.set(key, (turns.get(key) ?? 0) + 1);
      return { key: `${key} ${turns.get(key)}`, request };
    });
    rows.reverse();
    draw();
  });
  method.onchange = path.onchange = paused.onchange = refresh;
  const clear = async () => {
    if (!confirm(`Clear the recorded requests of imposter ${port}?`)) return;
    await call("DELETE", `/imposters/${port}/savedRequests`);
    rows = [];
    draw();
  };
  const filters = [labelled("Method is", method), labelled("Path is", path), labelled("Contains", text), labelled("Only misses", onlyMisses), labelled("Pause", paused)];
  return [box("row", ...title, ...filters, button("Clear", problem, clear)), problem, box("columns wide", card(`Of the newest ${SHOWN}`, table.element, held), box("stack", card("The request", detail), trial(port)))];
}
