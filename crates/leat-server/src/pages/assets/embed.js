// Puts a chat page on another site, behind a button in its corner. It is served at the link's own path.

(() => {
  const chat = /** @type {HTMLScriptElement} */ (document.currentScript).src.replace(/\/embed\.js.*$/, "");
  /** @type {Record<string, string>} */
  const names = { zh: "对话", ja: "チャット" };
  const name = names[navigator.language.slice(0, 2)] ?? "Chat";

  const frame = Object.assign(document.createElement("iframe"), { title: name, referrerPolicy: "no-referrer" });
  frame.style.cssText = `display: none; position: fixed; right: 16px; bottom: 76px; z-index: 2147483000; border: 0;
    width: min(400px, 100vw - 32px); height: min(640px, 100dvh - 96px); border-radius: 14px; box-shadow: 0 8px 40px #0005`;
  const button = Object.assign(document.createElement("button"), { type: "button", textContent: name, ariaExpanded: "false" });
  button.style.cssText = `position: fixed; right: 16px; bottom: 16px; z-index: 2147483000; height: 48px; padding: 0 22px; border: 0;
    border-radius: 24px; background: #0f766e; color: #fff; font: 600 16px system-ui, sans-serif; cursor: pointer`;

  button.addEventListener("click", () => {
    const opens = button.ariaExpanded === "false";
    button.ariaExpanded = String(opens);
    frame.style.display = opens ? "block" : "none";
    // The page is loaded only for someone who wants it.
    frame.src ||= chat;
  });

  // A shadow root keeps the site's styles out.
  const host = document.createElement("div");
  host.attachShadow({ mode: "open" }).append(button, frame);
  if (document.body) document.body.append(host);
  else addEventListener("DOMContentLoaded", () => document.body.append(host));
})();
