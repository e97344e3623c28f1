// The chat page. The server renders each reply, so no text becomes markup here.

import { notice, request, upload } from "./api.js";
import { values } from "./fields.js";

/** @template {HTMLElement} T @param {string} selector @returns {T} */
const find = (selector) => /** @type {T} */ (document.querySelector(selector));

const state = find(".chat").dataset;
const [scroll, messages] = [find("#scroll"), find("#messages")];
/** @type {HTMLTextAreaElement} */
const box = find("#composer textarea");
/** @type {HTMLInputElement | null} */
const picker = document.querySelector("#composer input");

/** @param {string} kind @param {string} text @returns {HTMLElement} */
function add(kind, text) {
  const article = Object.assign(document.createElement("article"), { className: kind, textContent: text });
  messages.querySelector(".empty")?.remove();
  messages.append(article);
  scroll.scrollTop = scroll.scrollHeight;
  return article;
}

/** @param {Response} response @returns {AsyncGenerator<{conversation: string | null, status: string, html: string}>} */
async function* frames(response) {
  const reader = /** @type {ReadableStream<BufferSource>} */ (response.body).pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    const lines = (rest + read.value).split("\n");
    rest = lines.pop() ?? "";
    for (const line of lines) if (line.startsWith("data:")) yield JSON.parse(line.slice(5));
  }
}

/** Gives the status that the reply came to. @param {HTMLElement} reply @param {() => Promise<Response>} ask @returns {Promise<string>} */
async function fill(reply, ask) {
  let status = "running";
  reply.ariaBusy = "true";
  try {
    for await (const frame of frames(await ask())) {
      const isFollowing = scroll.scrollHeight - scroll.scrollTop - scroll.clientHeight < 80;
      status = frame.status;
      state.conversation = frame.conversation ?? state.conversation;
      reply.innerHTML = frame.html;
      reply.ariaBusy = String(status === "running");
      history.replaceState(null, "", `${state.base}?c=${encodeURIComponent(state.conversation ?? "")}`);
      if (isFollowing) scroll.scrollTop = scroll.scrollHeight;
    }
    if (status === "running") throw new Error("The connection was lost. Reload the page to see the answer.");
  } catch (error) {
    reply.append(notice(error));
  }
  reply.ariaBusy = "false";
  return status;
}

/** @param {string} query */
async function say(query) {
  /** @type {HTMLFormElement | null} */
  const form = document.querySelector("#inputs:not([hidden])");
  if (messages.querySelector("[aria-busy=true]") || (form && !form.reportValidity())) return;
  const [uploads, chosen] = [`${state.base}/files`, [...(picker?.files ?? [])]];
  if (query || chosen.length) add("query", [query, ...chosen.map((file) => file.name)].join("\n").trim());
  if (box.value.trim() === query) box.value = "";
  const status = await fill(add("reply", ""), async () => {
    const [inputs, files] = [form ? await values(form, uploads) : {}, await Promise.all(chosen.map((file) => upload(uploads, file)))];
    const response = await request("POST", `${state.base}/messages`, { query, conversation: state.conversation || null, inputs, files });
    if (form) form.hidden = true;
    if (picker) picker.value = find("#attached").textContent = "";
    return response;
  });
  if (status === "running") box.value ||= query;
  // A turn that has no answer leaves no inputs in the conversation.
  if (form && ["failed", "stopped"].includes(status)) form.hidden = false;
}

/** The reply's own stream shows what comes of it. @param {HTMLFormElement} form @param {HTMLElement | null} button */
async function decide(form, button) {
  form.querySelector("[role=alert]")?.remove();
  form.inert = true;
  try {
    const inputs = await values(form, `${state.base}/files`);
    await request("POST", (form.dataset.send ?? "").split(" ")[1], { inputs, action: button?.getAttribute("value") });
  } catch (error) {
    form.inert = false;
    form.append(notice(error));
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
  if (target instanceof HTMLElement && target.matches(".choices button")) say(target.textContent ?? "");
});

box.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  box.form?.requestSubmit();
});

picker?.addEventListener("change", () => {
  find("#attached").textContent = [...(picker.files ?? [])].map((file) => file.name).join(", ");
});

scroll.scrollTop = scroll.scrollHeight;
if ("greet" in state) say("");
const unfinished = messages.querySelector("[data-follow]");
if (unfinished instanceof HTMLElement) fill(unfinished, () => request("GET", `${state.base}/runs/${unfinished.dataset.follow}`));
