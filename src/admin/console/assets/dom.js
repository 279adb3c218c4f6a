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

/** @type {(value: number | null | undefined) => string} */
export const figure = (value) => value?.toLocaleString("en", { maximumFractionDigits: value < 1 ? 3 : value < 100 ? 1 : 0 }) ?? "–";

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
    attempt(problem, submit);
  };
  return element;
}

/**
 * Edits JSON in a dialog, which stays open while `save` refuses it.
 * @param {string} title
 * @param {string} text
 * @param {(text: string) => Promise<unknown>} save
 */
export function editJson(title, text, save) {
  const area = make("textarea", { value: text, rows: 24, spellcheck: false });
  const editor = form("Save", [labelled(title, area)], async () => {
    // The browser's message gives the line; the server's would not.
    JSON.parse(area.value);
    await save(area.value);
    dialog.close();
  });
  editor.lastElementChild?.append(make("button", { type: "button", onclick: () => dialog.close() }, "Cancel"));
  const dialog = make("dialog", { onclose: () => dialog.remove(), ariaLabel: title }, editor);
  document.querySelector("main")?.append(dialog);
  dialog.showModal();
  area.setSelectionRange(0, 0);
  area.scrollTop = 0;
}
