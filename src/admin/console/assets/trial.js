// The fields of a request that a user makes up.

import { box, labelled, make } from "./dom.js";

/**
 * @returns {{controls: HTMLElement[], read: () => {method: string, path: string, headers: Record<string, string>}}}
 */
export function requestFields() {
  const method = make("input", { value: "GET", size: 7, required: true });
  const path = make("input", { value: "/", size: 34, required: true });
  const headers = make("textarea", { rows: 2, placeholder: "Host: payments.test", spellcheck: false });
  /** @type {(line: string) => [string, string]} */
  const header = (line) => {
    const [, name, value] = /^([^:]+):(.*)$/.exec(line) ?? [];
    if (!name) throw new Error(`Write the header "${line}" as Name: value`);
    return [name.trim(), value.trim()];
  };
  return {
    controls: [box("row", labelled("Method", method), labelled("Path and query", path)), labelled("Headers, one a line", headers)],
    read: () => ({
      method: method.value.trim().toUpperCase(),
      path: path.value.trim(),
      headers: Object.fromEntries(headers.value.split("\n").filter((line) => line.trim()).map(header)),
    }),
  };
}
