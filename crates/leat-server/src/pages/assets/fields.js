// The values of a form's fields.

import { upload } from "./api.js";

/** @param {HTMLFormElement} form @returns {HTMLInputElement[]} */
const fields = (form) => [.../** @type {NodeListOf<HTMLInputElement>} */ (form.querySelectorAll("[data-control]"))];

/** @param {string} text @returns {string[]} */
const lines = (text) => text.split("\n").map((line) => line.trim()).filter(Boolean);

/** An empty field is null. @param {HTMLInputElement} field @returns {unknown} */
function valueOf(field) {
  const control = field.dataset.control;
  if (control === "checkbox") return field.checked;
  if (control === "lines") return lines(field.value);
  if (field.value === "") return null;
  // A long whole number goes as text, which the server reads with every digit.
  return control === "number" && Math.abs(Number(field.value)) <= Number.MAX_SAFE_INTEGER ? Number(field.value) : field.value;
}

/** Files are uploaded first. @param {HTMLFormElement} form @param {string} uploads @returns {Promise<Record<string, unknown>>} */
export async function values(form, uploads) {
  const entries = fields(form).map(async (field) => {
    if (field.type !== "file") return [field.name, valueOf(field)];
    const files = await Promise.all([...(field.files ?? [])].map((file) => upload(uploads, file)));
    return [field.name, field.multiple ? files : (files[0] ?? null)];
  });
  return Object.fromEntries(await Promise.all(entries));
}

/** A base with a filter is shown as a line of JSON. @param {string} line */
const entry = (line) => (line.startsWith("{") ? JSON.parse(line) : line);

/** @param {string} line */
const nameOf = (line) => entry(line).name ?? line;

/** Only what was changed, so that nobody else's edit is undone. @param {HTMLFormElement} form @returns {Record<string, unknown>} */
export function patch(form) {
  /** @type {Record<string, unknown>} */
  const changes = {};
  for (const field of fields(form)) {
    const asLoaded = field.defaultValue.replace(/\r\n?/g, "\n");
    if (field.type === "checkbox" ? field.checked === field.defaultChecked : field.value === asLoaded) continue;
    if (field.dataset.control !== "lines" || field.name === "menu_items") {
      changes[field.name] = valueOf(field);
      continue;
    }
    const before = lines(asLoaded);
    const after = lines(field.value);
    const edits = { add: after.filter((name) => !before.includes(name)), remove: before.filter((line) => !after.some((kept) => nameOf(kept) === nameOf(line))) };
    for (const [edit, names] of Object.entries(edits)) {
      if (names.length) changes[`${field.name}_${edit}`] = names.map(entry);
    }
  }
  return changes;
}
