// The chat page: what a visitor sends and presses.

import { Refusal, notice, request, upload } from "./api.js";
import { values } from "./fields.js";
import { showLocalTimes } from "./live.js";
import { find, follow, page, pollSoon, replies, setState, show } from "./replies.js";

const messages = find("#messages");
const scroll = find("#scroll");
/** @type {HTMLTextAreaElement} */
const box = find("#composer textarea");
/** @type {HTMLInputElement | null} */
const picker = document.querySelector("#composer input");
/** @type {HTMLFormElement | null} */
const inputs = document.querySelector("#inputs");
const uploads = `${page.base}/files`;

/** @param {string} kind @param {string} text @returns {HTMLElement} */
function add(kind, text) {
  const article = Object.assign(document.createElement("article"), { className: kind, textContent: text });
  messages.querySelector(".empty")?.remove();
  messages.append(article);
  scroll.scrollTop = scroll.scrollHeight;
  return article;
}

/** @param {HTMLElement} place @param {unknown} error */
function report(place, error) {
  place.querySelector("[role=alert]")?.remove();
  place.append(notice(error instanceof Refusal ? error : page.offline));
}

/** @param {HTMLElement} reply @param {Response} response */
async function take(reply, response) {
  if (inputs) inputs.hidden = true;
  await show(reply, Promise.resolve(response));
  // A turn that has no answer leaves no inputs in the conversation.
  if (inputs && !replies("succeeded", "paused", "lost").length) inputs.hidden = false;
}

/** @param {string} query */
async function say(query) {
  if (replies("running").length || (inputs && !inputs.hidden && !inputs.reportValidity())) return;
  const chosen = [...(picker?.files ?? [])];
  const sent = query || chosen.length ? add("query", query) : undefined;
  sent?.append(...chosen.map((file) => Object.assign(document.createElement("span"), { className: "file", textContent: file.name })));
  const reply = add("reply", "");
  setState(reply, "running");
  find("#composer").querySelector("[role=alert]")?.remove();
  if (box.value.trim() === query) box.value = "";
  let response;
  try {
    const given = inputs && !inputs.hidden ? await values(inputs, uploads) : {};
    const files = await Promise.all(chosen.map((file) => upload(uploads, file)));
    response = await request("POST", `${page.base}/messages`, { query, conversation: page.conversation || null, inputs: given, files });
  } catch (error) {
    // It was not taken, so it goes back to where it was typed.
    sent?.remove();
    reply.remove();
    box.value ||= query;
    return report(find("#composer"), error);
  }
  if (picker) picker.value = find("#attached").textContent = "";
  await take(reply, response);
}

/** @param {HTMLElement} reply */
async function tryAgain(reply) {
  if (replies("running").length) return;
  const before = reply.dataset.state ?? "";
  setState(reply, "running");
  box.focus();
  try {
    await take(reply, await request("POST", `${page.base}/runs/${reply.dataset.run}/retry`));
  } catch (error) {
    setState(reply, before);
    report(reply, error);
  }
}

/** A second press takes a rating back. @param {HTMLElement} reply @param {HTMLButtonElement} button */
async function rate(reply, button) {
  const rating = button.ariaPressed === "true" ? null : button.value;
  await request("POST", `${page.base}/runs/${reply.dataset.run}/rating`, { rating });
  for (const thumb of reply.querySelectorAll(".thumb")) thumb.ariaPressed = String(thumb.getAttribute("value") === rating);
}

/** @param {HTMLFormElement} form @param {HTMLElement | null} button */
async function decide(form, button) {
  const reply = /** @type {HTMLElement} */ (form.closest(".reply"));
  form.inert = true;
  try {
    await request("POST", (form.dataset.send ?? "").split(" ")[1], { inputs: await values(form, uploads), action: button?.getAttribute("value") });
    box.focus();
    await follow(reply);
  } catch (error) {
    form.inert = false;
    report(form, error);
  }
}

/** A form's answers, as an ordinary message. @param {HTMLFormElement} form @returns {string} */
function answers(form) {
  const lines = [...form.querySelectorAll("fieldset")].map((set) => {
    const given = [...set.querySelectorAll("input")].filter((input) => (input.type === "text" ? input.value : input.checked));
    return given.length ? `${set.querySelector("legend")?.textContent} ${given.map((input) => input.value).join(", ")}` : "";
  });
  return lines.filter(Boolean).join("\n");
}

document.addEventListener("submit", (event) => {
  event.preventDefault();
  const form = /** @type {HTMLFormElement} */ (event.target);
  if (form.matches(".approval")) return void decide(form, event.submitter);
  const query = form.matches(".asked") ? answers(form) : box.value.trim();
  if (query || picker?.value) say(query);
});

messages.addEventListener("click", ({ target }) => {
  const button = target instanceof Element ? target.closest("button") : null;
  const reply = /** @type {HTMLElement} */ (button?.closest(".reply"));
  if (button?.matches(".choices button")) say(button.textContent ?? "");
  if (button?.matches(".again")) tryAgain(reply);
  if (button?.matches(".thumb")) rate(reply, button).catch((error) => report(reply, error));
});

find("#stop").addEventListener("click", () => {
  for (const reply of replies("running")) request("POST", `${page.base}/runs/${reply.dataset.run}/stop`).catch((error) => report(reply, error));
});

// What is typed and not yet sent survives a reload.
addEventListener("beforeunload", () => history.replaceState({ draft: box.value }, ""));

box.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  box.form?.requestSubmit();
});

picker?.addEventListener("change", () => {
  find("#attached").textContent = [...(picker.files ?? [])].map((file) => file.name).join(", ");
});

// The greeting follows the inputs as they are typed.
inputs?.addEventListener("input", ({ target }) => {
  const { name, value } = /** @type {HTMLInputElement} */ (target);
  for (const place of messages.querySelectorAll(`[data-input="${CSS.escape(name)}"]`)) place.textContent = value;
});

box.value ||= history.state?.draft ?? "";
scroll.scrollTop = scroll.scrollHeight;
showLocalTimes(document);
replies("running").forEach(follow);
pollSoon();
if ("greet" in page) say("");
