// The front door's table, and asking the server's router what it would do.

import { call, get, keepFresh } from "./api.js";
import { badge, box, button, card, form, make, problemLine } from "./dom.js";
import { editJson } from "./editor.js";
import { liveTable, numeric } from "./table.js";
import { requestFields } from "./trial.js";

const TEMPLATE = { routes: [{ id: "orders", match: { path_prefix: "/orders" }, target: { port: 4545 } }] };

/** @type {(route: any) => string} */
function clauses({ match }) {
  const headers = (match.headers ?? []).map((/** @type {any} */ header) => `${header.name}: ${header.value}`);
  return [match.method, match.host, match.path_prefix, ...headers].filter(Boolean).join("  ") || "everything";
}

/** @type {(route: any) => string} */
const destination = ({ target }) => [target.port, target.strip_prefix && "without the prefix", target.set_host && `as ${target.set_host}`].filter(Boolean).join(" ");

/** @type {(resolved: any) => string} */
function verdict({ outcome, route, target }) {
  if (outcome === "gateway") return "No route matches, so it goes through the gateway.";
  if (outcome === "no-route") return "No route matches: 404 with x-rift-front-door: no-route.";
  return `${route.id} wins: ${target.exists ? `imposter ${target.port} sees ${target.path}` : `404, as there is no imposter on ${target.port}`}.`;
}

/** @type {import("./main.js").Page} */
export function routes(left) {
  const [problem, result, fields] = [problemLine(), make("p", { ariaLive: "polite" }), requestFields()];
  /** @type {Map<string, string>} */
  let reasons = new Map();
  const table = liveTable(
    [
      { title: "Order", value: (route) => route.order || "disabled" },
      { title: "Id", value: (route) => route.id },
      numeric("Priority", (route) => route.priority),
      { title: "Matches", value: clauses },
      { title: "Goes to", value: destination, draw: (route) => make("a", { href: `#/imposters/${route.target.port}` }, destination(route)) },
      {
        title: "Last test",
        value: (route) => reasons.get(route.id),
        draw: (route) => (reasons.get(route.id) === "wins" ? badge("wins", "good") : make("span", { className: "muted" }, reasons.get(route.id) ?? "")),
      },
    ],
    "There are no routes, so the front door serves only the gateway.",
  );
  const refresh = keepFresh(left, async () => {
    const [written, resolved] = await Promise.all([get("/front-door/routes"), call("POST", "/front-door/resolve", {})]);
    const order = new Map(resolved.json().routes.map((/** @type {any} */ route, /** @type {number} */ index) => [route.id, index + 1]));
    /** @type {any[]} */
    const rows = written.routes.map((/** @type {any} */ route) => ({ ...route, order: order.get(route.id) }));
    table.show(rows.sort((one, other) => (one.order ?? rows.length + 1) - (other.order ?? rows.length + 1)), (route) => route.id);
  });

  const test = async () => {
    const resolved = (await call("POST", "/front-door/resolve", fields.read())).json();
    /** @type {(route: any) => string} */
    const why = (route) => (route.id === resolved.route?.id ? "wins" : route.matches ? "matches, but comes later" : `its ${route.failedClause} differs`);
    reasons = new Map(resolved.routes.map((/** @type {any} */ route) => [route.id, why(route)]));
    result.textContent = verdict(resolved);
    await refresh();
  };
  const edit = async () => {
    const { text, revision } = await call("GET", "/front-door/routes");
    editJson("Route table", JSON.parse(text).routes.length ? text : JSON.stringify(TEMPLATE, null, 2), async (edited) => {
      await call("PUT", "/front-door/routes", edited, revision);
      // The last test was of another table.
      [reasons, result.textContent] = [new Map(), ""];
      await refresh();
    });
  };
  return [
    box("row", make("h1", {}, "Routes"), button("Edit", problem, edit)),
    problem,
    card("Which route wins?", form("Test", fields.controls, test), result),
    card("In evaluation order", table.element),
  ];
}
