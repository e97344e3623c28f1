// Keeps each reply on the chat page up to date. The server renders them, so no text becomes markup here.
// A reply's `data-state` is its run's status, or `lost` while its stream is broken.

import { notice, request } from "./api.js";
import { showLocalTimes } from "./live.js";
import { steadily } from "./steady.js";

/** @template {HTMLElement} T @param {string} selector @returns {T} */
export const find = (selector) => /** @type {T} */ (document.querySelector(selector));

export const page = find(".chat").dataset;
const scroll = find("#scroll");

const SHORTEST_WAIT_MS = 500;
const LONGEST_WAIT_MS = 4000;
let waitMs = SHORTEST_WAIT_MS;
let timer = 0;

/** @param {...string} states @returns {HTMLElement[]} */
export function replies(...states) {
  const all = /** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll(".reply[data-state]"));
  return [...all].filter((reply) => states.includes(reply.dataset.state ?? ""));
}

/** @param {HTMLElement} reply @param {string} state */
export function setState(reply, state) {
  reply.dataset.state = state;
  reply.ariaBusy = String(state === "running");
  const stop = find("#stop");
  if (stop === document.activeElement && !replies("running").length) find("#composer textarea").focus();
  stop.hidden = !replies("running").some((running) => running.dataset.run);
}

/** @param {Response} response @returns {AsyncGenerator<{conversation: string | null, run: string, status: string, version: string, html: string}>} */
async function* frames(response) {
  const reader = /** @type {ReadableStream<BufferSource>} */ (response.body).pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    const lines = (rest + read.value).split("\n");
    rest = lines.pop() ?? "";
    for (const line of lines) if (line.startsWith("data:")) yield JSON.parse(line.slice(5));
  }
}

/** Shows a stream of frames, up to the run's end or its next pause. @param {HTMLElement} reply @param {Promise<Response>} response */
export async function show(reply, response) {
  setState(reply, "running");
  try {
    for await (const frame of frames(await response)) {
      const isFollowing = scroll.scrollHeight - scroll.scrollTop - scroll.clientHeight < 80;
      if (frame.conversation && frame.conversation !== page.conversation) {
        page.conversation = frame.conversation;
        history.replaceState(history.state, "", `${page.base}?c=${encodeURIComponent(frame.conversation)}`);
      }
      Object.assign(reply.dataset, { run: frame.run, version: frame.version });
      steadily(() => {
        reply.innerHTML = frame.html;
        showLocalTimes(reply);
        if (isFollowing) scroll.scrollTop = scroll.scrollHeight;
      });
      setState(reply, frame.status);
    }
  } catch {
    // The run goes on without this stream, and a poll finds it again.
  }
  if (reply.dataset.state === "running") {
    setState(reply, "lost");
    reply.querySelector("[role=alert]")?.remove();
    reply.append(notice(page.reconnecting));
  }
  pollSoon();
}

/** @param {HTMLElement} reply */
export const follow = (reply) => show(reply, request("GET", `${page.base}/runs/${reply.dataset.run}`));

/** One request asks after all the replies that wait, so they hold no connection open. */
async function poll() {
  const waiting = replies("paused", "interrupted", "lost").filter((reply) => reply.dataset.run);
  if (!waiting.length) return;
  const runs = waiting.map((reply) => reply.dataset.run).join(",");
  /** @type {Record<string, string>} */
  const versions = await request("GET", `${page.base}/waiting?runs=${runs}`).then((response) => response.json()).catch(() => ({}));
  for (const reply of waiting) {
    const { run = "", state, version } = reply.dataset;
    if (versions[run] && state !== "running" && (state === "lost" || versions[run] !== version)) follow(reply);
  }
  waitMs = Math.min(waitMs * 1.5, LONGEST_WAIT_MS);
  clearTimeout(timer);
  timer = setTimeout(poll, waitMs);
}

export function pollSoon() {
  waitMs = SHORTEST_WAIT_MS;
  clearTimeout(timer);
  timer = setTimeout(poll, waitMs);
}

addEventListener("online", pollSoon);
document.addEventListener("visibilitychange", pollSoon);
