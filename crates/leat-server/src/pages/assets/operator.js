// Sends the forms marked `data-send` to the API. `data-shape` says what to send, and `data-then` what to do next.

import { Refusal, notice, request } from "./api.js";
import { uploadDocuments } from "./documents.js";
import { patch, values } from "./fields.js";
import { keepFresh, refresh, showLocalTimes } from "./live.js";

/** @param {HTMLFormElement} form @param {HTMLElement | null} button @returns {Promise<unknown>} */
async function bodyOf(form, button) {
  const inputs = () => values(form, form.dataset.uploads ?? `/api/apps/${form.dataset.app}/files`);
  /** @param {string} selector */
  const typed = (selector) => [.../** @type {NodeListOf<HTMLInputElement>} */ (form.querySelectorAll(selector))].map((box) => box.value);
  switch (form.dataset.shape) {
    case "run":
      return { inputs: await inputs(), query: typed("[data-query]")[0], wait: false };
    case "approval":
      return { inputs: await inputs(), action: button?.getAttribute("value") };
    case "replay":
      return { step: Number(form.dataset.step), model: typed("[name=model]")[0], prompts: typed("[data-prompt]") };
    case "patch":
      return patch(form);
    default:
      return form.dataset.send?.startsWith("POST") ? inputs() : undefined;
  }
}

/** @param {HTMLFormElement} form @param {HTMLElement | null} button @returns {Promise<any>} */
async function send(form, button) {
  if (form.dataset.shape === "documents") return uploadDocuments(form);
  const [method, url] = (form.dataset.send ?? "").split(" ");
  // To save over someone's edit, the reader must have been shown it.
  const { revision } = (button?.matches("[value=anyway]") ? document.getElementById("revisions") : form)?.dataset ?? {};
  const response = await request(method, url, await bodyOf(form, button), revision ? { "if-match": `"${revision}"` } : {});
  return response.status === 204 ? {} : response.json();
}

/** @param {HTMLFormElement} form @param {unknown} error */
async function report(form, error) {
  /** @type {HTMLElement | null} */
  const anyway = form.querySelector("[value=anyway]");
  const isConflict = anyway && error instanceof Refusal && error.status === 412;
  const conflict = "Someone has changed this agent since you opened it, so nothing was saved. Your text is still here, and their change is under Revisions.";
  (form.querySelector(".sticky") ?? form).append(notice(isConflict ? conflict : error));
  if (isConflict) anyway.hidden = false;
  if (isConflict || form.dataset.shape === "documents") await refresh();
}

/** The form stays busy until its page has gone, or is shown again. @param {string} [url] @returns {Promise<unknown>} */
function leave(url) {
  if (url) location.assign(url);
  else location.reload();
  return new Promise((resolve) => addEventListener("pageshow", resolve, { once: true }));
}

/** @param {HTMLFormElement} form @param {any} reply */
async function goOn(form, reply) {
  switch (form.dataset.then ?? (form.dataset.shape === "approval" ? "refresh" : "reload")) {
    case "watch":
      return leave(`/runs/${reply.run_id}`);
    case "refresh":
      return refresh();
    case "open":
      return leave(reply.path);
    case "compare":
      return leave(`?replay=${reply.run_id}#results`);
    case "link": {
      const link = location.origin + reply.path;
      const texts = [link, `<script src="${link}/embed.js" async></script>`];
      form.querySelectorAll("input").forEach((box, index) => (box.value = texts[index]));
      form.querySelectorAll("label").forEach((label) => (label.hidden = false));
      form.querySelector("input")?.select();
      return refresh();
    }
    case "save": {
      const href = URL.createObjectURL(new Blob([reply.test], { type: "application/yaml" }));
      return Object.assign(document.createElement("a"), { href, download: form.dataset.name }).click();
    }
    default:
      return leave(location.pathname === "/signin" ? "/" : undefined);
  }
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!(form instanceof HTMLFormElement) || !form.dataset.send) return;
  event.preventDefault();
  if (form.ariaBusy === "true" || (form.dataset.confirm && !confirm(form.dataset.confirm))) return;
  form.querySelector("[role=alert]")?.remove();
  form.ariaBusy = "true";
  try {
    await goOn(form, await send(form, event.submitter));
  } catch (error) {
    await report(form, error);
  }
  form.ariaBusy = "false";
});

// Without HTTPS a page has no clipboard, so the text is selected as well.
document.addEventListener("click", async ({ target }) => {
  const source = target instanceof HTMLElement && document.getElementById(target.dataset.copy ?? "");
  if (!source || !target.nextElementSibling) return;
  getSelection()?.selectAllChildren(source);
  const isCopied = await navigator.clipboard?.writeText(source.textContent ?? "").then(() => true, () => false);
  target.nextElementSibling.textContent = isCopied ? "Copied." : "It is selected, for you to copy.";
});

// A shape of a graph links to its step.
function openTarget() {
  const target = document.getElementById(location.hash.slice(1));
  if (target instanceof HTMLDetailsElement) target.open = true;
}

addEventListener("hashchange", openTarget);
openTarget();
showLocalTimes(document);
keepFresh();
