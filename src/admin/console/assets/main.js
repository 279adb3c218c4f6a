// Shows the page that the address names, or the login form.

import { call } from "./api.js";
import { box, card, form, labelled, make } from "./dom.js";
import { flows } from "./flows.js";
import { imposter } from "./imposter.js";
import { imposters } from "./imposters.js";
import { overview } from "./overview.js";
import { requests } from "./requests.js";
import { routes } from "./routes.js";

/** @typedef {(left: AbortSignal, port: string) => Node[]} Page */

/** @type {Map<string, Page>} */
const PAGES = new Map(Object.entries({ overview, imposters, requests, routes, flows }));

/** @type {(selector: string) => HTMLElement} */
const find = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));

let leaving = new AbortController();

/** @type {(page: Page, port?: string) => void} */
function show(page, port = "") {
  leaving.abort();
  leaving = new AbortController();
  find("#trouble").textContent = "";
  find("main").replaceChildren(...page(leaving.signal, port));
}

function followAddress() {
  const [, name = "overview", port] = /^#\/(\w+)(?:\/(\d+))?$/.exec(location.hash) ?? [];
  for (const link of document.querySelectorAll("nav a")) {
    const page = link.textContent.toLowerCase();
    link.ariaCurrent = page === name ? "page" : null;
    if (page === name) document.title = [link.textContent, port, "· Fissure"].filter(Boolean).join(" ");
    // These two stay with the imposter that is being looked at.
    if (page === "requests" || page === "flows") link.setAttribute("href", port ? `#/${page}/${port}` : `#/${page}`);
  }
  find("#logout").hidden = !localStorage.getItem("loggedIn");
  show(name === "imposters" && port ? imposter : (PAGES.get(name) ?? overview), port);
}

/** @type {Page} */
function login() {
  localStorage.removeItem("loggedIn");
  find("#logout").hidden = true;
  const key = make("input", { type: "password", autocomplete: "current-password", required: true });
  queueMicrotask(() => key.focus());
  const submit = async () => {
    await call("POST", "/session", { apiKey: key.value });
    localStorage.setItem("loggedIn", "yes");
    followAddress();
  };
  return [box("login", card("This server was started with --api-key", form("Log in", [labelled("API key", key)], submit)))];
}

const root = document.documentElement;
root.dataset.theme = localStorage.getItem("theme") ?? "";
find("#theme").onclick = () => {
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.setItem("theme", (root.dataset.theme = isDark ? "light" : "dark"));
};
find("#logout").onclick = () => call("DELETE", "/session").then(() => show(login));
addEventListener("unauthorized", () => show(login));
addEventListener("hashchange", () => {
  // Arrow keys in the list of imposters change the page, and must go on doing so.
  const wasPicking = document.activeElement?.matches("select");
  followAddress();
  ((wasPicking && find("select")) || find("main")).focus({ preventScroll: true });
});
followAddress();
