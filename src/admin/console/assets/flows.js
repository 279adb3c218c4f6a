// Looking up a flow, and setting or resetting its scenarios.

import { call, get, url } from "./api.js";
import { announce, attempt, box, button, card, form, labelled, make, problemLine } from "./dom.js";
import { imposterPicker } from "./imposters.js";
import { liveTable, numeric } from "./table.js";

const SHOWN = 200;

/** @type {(owner: string | null | undefined, members: any[]) => string} */
function ownerName(owner, members) {
  const member = members.find((member) => member.node_id === owner);
  return member?.name || member?.address || owner || "this node";
}

/** @type {import("./main.js").Page} */
export function flows(left, port) {
  const title = box("row", make("h1", {}, "Flows"), imposterPicker("flows", port, left));
  if (!port) return [title];
  const [problem, id, found] = [problemLine(), make("input", { value: port, required: true }), box("stack")];

  /** @type {(flow: string) => Promise<void>} */
  const lookUp = async (flow) => {
    id.value = flow;
    const [space, fleet] = await Promise.all([get(url`/imposters/${port}/spaces/${flow}`), get("/_fleet/members")]);
    const controls = () => [.../** @type {NodeListOf<HTMLElement>} */ (found.querySelectorAll("input, button"))];
    const changed = async () => {
      const focused = controls().findIndex((control) => control === document.activeElement);
      await Promise.all([lookUp(flow), list()]);
      controls()[focused]?.focus();
      announce(`Changed flow ${flow}`);
    };
    const scenarios = space.scenarios.map((/** @type {{name: string, state: string}} */ { name, state }) => {
      const input = make("input", { value: state, required: true });
      const set = () => call("PUT", url`/imposters/${port}/scenarios/${name}/state`, { state: input.value, flowId: flow }).then(changed);
      return form("Set", [labelled(`State of ${name || "the unnamed scenario"}`, input)], set);
    });
    const reset = button("Reset its scenarios", problem, () => call("POST", `/imposters/${port}/scenarios/reset`, { flowId: flow }).then(changed));
    const rest = scenarios.length ? [...scenarios, box("row", reset)] : [make("p", { className: "muted" }, "This imposter has no scenarios.")];
    found.replaceChildren(make("p", {}, `Flow ${flow} is owned by ${ownerName(space.owner, fleet.members)}.`), ...rest);
  };
  const table = liveTable(
    [
      { title: "Flow", value: (row) => row.space, draw: (row) => button(row.space, problem, () => lookUp(row.space)) },
      numeric("Keys", (row) => row.entryCount),
      { title: "Owner", value: (row) => row.ownerName },
    ],
    "No flow holds state.",
    { most: SHOWN },
  );
  // Listing walks every flow in the fleet, so it is done on request rather than every second.
  const list = async () => {
    const [{ spaces }, fleet] = await Promise.all([get(`/imposters/${port}/spaces`), get("/_fleet/members")]);
    table.show(spaces.map((/** @type {any} */ row) => ({ ...row, ownerName: ownerName(row.owner, fleet.members) })), (row) => row.space);
  };
  attempt(problem, () => Promise.all([list(), lookUp(port)]));
  const listing = card("Flows that hold state", table.element, box("row", button("Refresh", problem, list)));
  return [title, problem, box("columns", card("One flow", form("Look up", [labelled("Flow id", id)], () => lookUp(id.value)), found), listing)];
}
