// Builds elements. Strings only ever become text nodes, so nothing recorded can become markup.

/** @typedef {Node | string} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} [properties]
 * @param {...Child} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** @type {(className: string, ...children: Child[]) => HTMLElement} */
export const box = (className, ...children) => make("div", { className }, ...children);

/** @type {(title: string, ...children: Child[]) => HTMLElement} */
export const card = (title, ...children) => make("section", {}, make("h2", {}, title), box("stack", ...children));

/** @type {(text: string, control: HTMLElement) => HTMLElement} */
export const labelled = (text, control) => make("label", {}, text, control);

/** @type {() => HTMLElement} */
export const problemLine = () => make("p", { className: "problem", role: "alert" });

/** Made once: `toLocaleString` would make one for every cell of a large table. */
const [FINE, TENTHS, WHOLE] = [3, 1, 0].map((digits) => new Intl.NumberFormat("en", { maximumFractionDigits: digits }));

/** @type {(value: number | null | undefined) => string} */
export const figure = (value) => (typeof value === "number" ? (value < 1 ? FINE : value < 100 ? TENTHS : WHOLE).format(value) : "–");

/** @type {(text: string, tone: "good" | "bad" | "muted") => HTMLElement} */
export const badge = (text, tone) => make("span", { className: `badge ${tone}` }, text);

/**
 * Confirms an action, for a few seconds.
 * @param {string} text
 */
export function announce(text) {
  const notice = make("p", { onanimationend: () => notice.remove() }, text);
  document.getElementById("notices")?.replaceChildren(notice);
}

/**
 * Runs `action`, and shows in `problem` why it failed.
 * @param {HTMLElement} problem
 * @param {() => unknown} action
 * @returns {Promise<void>}
 */
export async function attempt(problem, action) {
  problem.textContent = "";
  try {
    await action();
  } catch (error) {
    problem.textContent = error.message;
  }
}

/** @type {(text: string, problem: HTMLElement, action: () => unknown) => HTMLButtonElement} */
export const button = (text, problem, action) => make("button", { type: "button", onclick: () => attempt(problem, action) }, text);

/**
 * A form that shows a refusal beside its controls, and keeps what was typed.
 * @param {string} verb
 * @param {Child[]} controls
 * @param {() => unknown} submit
 * @returns {HTMLFormElement}
 */
export function form(verb, controls, submit) {
  const problem = problemLine();
  const submitButton = make("button", { type: "submit" }, verb);
  const isOneLine = controls.every((control) => control instanceof HTMLLabelElement && !control.querySelector("textarea"));
  const parts = isOneLine ? [box("row", ...controls, submitButton), problem] : [...controls, problem, box("row", submitButton)];
  const element = make("form", { className: "stack" }, ...parts);
  element.onsubmit = (event) => {
    event.preventDefault();
    // A second Enter must not create a second imposter.
    if (element.ariaBusy) return;
    element.ariaBusy = "true";
    attempt(problem, submit).then(() => (element.ariaBusy = null));
  };
  return element;
}
