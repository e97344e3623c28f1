// Keeps the parts marked `data-live` fresh, by fetching the page again. The mark says how often, in milliseconds.

/** @returns {HTMLElement[]} */
const parts = () => [.../** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll("[data-live]"))];

/** Each part as the server last gave it. @type {Map<string, string>} */
const given = new Map(parts().map((part) => [part.id, part.outerHTML]));
let timer = 0;

/** @param {ParentNode} root */
export function showLocalTimes(root) {
  const format = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", hour: "numeric", minute: "2-digit", second: "2-digit" });
  for (const time of root.querySelectorAll("time")) time.textContent = format.format(new Date(time.dateTime));
}

/** Keeps what the reader has opened, typed, scrolled to and focused. @param {HTMLElement} old @param {HTMLElement} fresh */
function replace(old, fresh) {
  /** @param {ParentNode} root @returns {HTMLElement[]} */
  const stops = (root) => [.../** @type {NodeListOf<HTMLElement>} */ (root.querySelectorAll("a, button, summary, [tabindex]"))];
  const focused = stops(old).indexOf(/** @type {HTMLElement} */ (document.activeElement));
  const active = document.activeElement;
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
  (active instanceof HTMLElement && fresh.contains(active) ? active : stops(fresh)[focused])?.focus({ preventScroll: true });
}

export async function refresh() {
  const response = document.hidden ? undefined : await fetch(location.href).catch(() => undefined);
  if (response?.status === 401 || response?.status === 404) return location.reload();
  const page = response?.ok ? new DOMParser().parseFromString(await response.text(), "text/html") : undefined;
  for (const old of parts()) {
    const fresh = page?.getElementById(old.id);
    if (!fresh || fresh.outerHTML === given.get(old.id)) continue;
    given.set(old.id, fresh.outerHTML);
    replace(old, fresh);
  }
  keepFresh();
}

export function keepFresh() {
  const paces = parts().map((part) => Number(part.dataset.live)).filter(Boolean);
  clearTimeout(timer);
  if (paces.length) timer = setTimeout(refresh, Math.min(...paces));
}
