// Uploads to a knowledge base. Nothing that is there is replaced without a question.

import { Refusal, request, upload } from "./api.js";

/** @param {string} url @param {File} file */
async function add(url, file) {
  try {
    await upload(`${url}?replace=false`, file);
  } catch (error) {
    if (!(error instanceof Refusal && error.status === 409)) throw error;
    if (!confirm(`There is a document named ${file.name} already. Replace it?`)) throw new Error("The one that was there is kept.");
    await upload(url, file);
  }
}

/** Gives the path of the base's page. @param {HTMLFormElement} form @returns {Promise<{path: string}>} */
export async function uploadDocuments(form) {
  const given = new FormData(form);
  const name = String(given.get("base")).trim();
  if ("new" in form.dataset && form.dataset.made !== name) {
    /** @type {{bases: {name: string}[]}} */
    const { bases } = await (await request("GET", "/api/knowledge")).json();
    if (bases.some((base) => base.name === name)) throw new Error(`There is a base named ${name} already. Open it to add documents, or choose another name.`);
  }
  const path = `/knowledge/${encodeURIComponent(name)}`;
  const files = /** @type {File[]} */ (given.getAll("file"));
  /** @type {string[]} */
  const faults = [];
  for (const file of files) {
    await add(`/api${path}/documents`, file).catch((error) => faults.push(`${file.name}: ${error.message}`));
  }
  if (!faults.length) return { path };
  // The base may have been made, so another try under this name adds to it.
  form.dataset.made = name;
  throw new Error([`${files.length - faults.length} of ${files.length} were added.`, ...faults].join("\n"));
}
