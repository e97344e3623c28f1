// A press must do what its reader meant. A page may change between two clicks, or just before one, so a button that
// has only now come to its place is deaf for a moment, and the focus never passes to another control.

const DEAF_MS = 700;

/** Which control it is, whatever its place. @param {Element} control */
function identity(control) {
  const owner = control.closest("form[data-send]")?.getAttribute("data-send") ?? control.closest("[id]:not([data-live])")?.id;
  return [owner, control.tagName, control.getAttribute("href") ?? control.getAttribute("value") ?? control.className].join(" ");
}

/** @returns {[HTMLElement, string][]} */
function places() {
  const buttons = /** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll("form[data-send] button, button.again"));
  return [...buttons].map((button) => {
    const { x, y } = button.getBoundingClientRect();
    return [button, `${identity(button)} ${Math.round(x)} ${Math.round(y)}`];
  });
}

/** When each button, in its place, hears again. @type {Map<string, number>} */
let hearsAt = new Map();

/** @param {() => void} change */
export function steadily(change) {
  const before = new Map(places().map(([, place]) => [place, hearsAt.get(place) ?? 0]));
  const focused = document.activeElement;
  const focusedIdentity = focused ? identity(focused) : "";
  const part = focused?.closest("[data-live]")?.id;
  change();

  hearsAt = new Map();
  for (const [button, place] of places()) {
    hearsAt.set(place, before.get(place) ?? Date.now() + DEAF_MS);
    const left = Number(hearsAt.get(place)) - Date.now();
    if (left <= 0) continue;
    button.ariaDisabled = "true";
    clearTimeout(Number(button.dataset.timer));
    button.dataset.timer = String(setTimeout(() => (button.ariaDisabled = null), left));
  }

  const fresh = part && focused !== document.activeElement ? document.getElementById(part) : null;
  if (!fresh) return;
  const controls = [.../** @type {NodeListOf<HTMLElement>} */ (fresh.querySelectorAll("a, button, summary, input, textarea, select, [tabindex]"))];
  const same = controls.find((control) => control === focused) ?? controls.find((control) => identity(control) === focusedIdentity);
  fresh.tabIndex = -1;
  (same ?? fresh).focus({ preventScroll: true });
}

// The second click of a double click, and a key that is held down, press nothing.
document.addEventListener(
  "click",
  (event) => {
    const button = event.target instanceof Element ? event.target.closest("button") : null;
    if (!button || (event.detail < 2 && button.ariaDisabled !== "true")) return;
    event.preventDefault();
    event.stopPropagation();
  },
  { capture: true },
);

document.addEventListener("keydown", (event) => {
  if (event.repeat && event.key === "Enter" && !(event.target instanceof HTMLTextAreaElement)) event.preventDefault();
});
