// Editing JSON in a dialog.

import { announce, form, labelled, make } from "./dom.js";

/**
 * Throws the browser's message, which gives the line as the server's would not, and puts the caret there.
 * @param {HTMLTextAreaElement} area
 */
function checkSyntax(area) {
  try {
    JSON.parse(area.value);
  } catch (error) {
    const position = /position (\d+)/.exec(error.message)?.[1];
    if (position) area.setSelectionRange(Number(position), Number(position) + 1);
    area.focus();
    throw error;
  }
}

/**
 * The dialog stays open while `save` refuses the text.
 * @param {string} title
 * @param {string} text
 * @param {(text: string) => Promise<unknown>} save
 */
export function editJson(title, text, save) {
  const area = make("textarea", { value: text, rows: 24, spellcheck: false });
  const editor = form("Save", [labelled(title, area)], async () => {
    checkSyntax(area);
    await save(area.value);
    dialog.close();
    announce("Saved");
  });
  area.onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) editor.requestSubmit();
  };
  const cancel = make("button", { type: "button", onclick: () => dialog.close() }, "Cancel");
  editor.lastElementChild?.append(cancel, make("span", { className: "muted hint" }, "Ctrl+Enter saves"));
  const dialog = make("dialog", { onclose: () => dialog.remove(), ariaLabel: title }, editor);
  dialog.oncancel = (event) => {
    if (area.value !== text && !confirm("Discard your changes?")) event.preventDefault();
  };
  document.querySelector("main")?.append(dialog);
  dialog.showModal();
  area.setSelectionRange(0, 0);
  area.scrollTop = 0;
}
