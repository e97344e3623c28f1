// Keeps the parts marked `data-live` fresh, by fetching the page again. The mark says how often, in milliseconds. A part
// with 0 is renewed only along with others.

import { steadily } from "./steady.js";

/** @returns {HTMLElement[]} */
const parts = () => [.../** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll("[data-live]"))];

/** Each part as the server last gave it. @type {Map<string, string>} */
const given = new Map(parts().map((part) => [part.id, part.outerHTML]));
let timer = 0;
let newest = 0;

/** @param {ParentNode} root */
export function showLocalTimes(root) {
  const format = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", hour: "numeric", minute: "2-digit", second: "2-digit" });
  for (const time of root.querySelectorAll("time")) time.textContent = format.format(new Date(time.dateTime));
}

/** Keeps what the reader has opened, typed and scrolled to. @param {HTMLElement} old @param {HTMLElement} fresh */
function replace(old, fresh) {
  const { scrollLeft = 0, scrollTop = 0 } = old.querySelector(".canvas") ?? {};
  for (const form of fresh.querySelectorAll("form[data-shape=approval]")) {
    const same = [...old.querySelectorAll("form")].find((other) => other.dataset.send === form.getAttribute("data-send"));
    if (same) form.replaceWith(same);
  }
  for (const details of fresh.querySelectorAll("details")) {
    const before = details.id && old.querySelector(`#${details.id}`);
    if (before instanceof HTMLDetailsElement && (before.open || before.dataset.status === details.dataset.status)) details.open = before.open;
  }
  showLocalTimes(fresh);
  old.replaceWith(fresh);
  fresh.querySelector(".canvas")?.scrollTo(scrollLeft, scrollTop);
}

/** @returns {Promise<Document | undefined>} */
async function fetchPage() {
  const response = await fetch(location.href);
  if (response.status === 401 || response.status === 404) location.reload();
  return response.ok ? new DOMParser().parseFromString(await response.text(), "text/html") : undefined;
}

export async function refresh() {
  const number = ++newest;
  const page = document.hidden ? undefined : await fetchPage().catch(() => undefined);
  // An answer that was overtaken would bring back what has gone.
  if (number !== newest) return;
  steadily(() => {
    for (const old of parts()) {
      const fresh = page?.getElementById(old.id);
      if (!fresh || fresh.outerHTML === given.get(old.id)) continue;
      given.set(old.id, fresh.outerHTML);
      replace(old, fresh);
    }
  });
  keepFresh();
}

export function keepFresh() {
  const paces = parts().map((part) => Number(part.dataset.live)).filter(Boolean);
  clearTimeout(timer);
  if (paces.length) timer = setTimeout(refresh, Math.min(...paces));
}
