// Sends the forms marked `data-send` to the API. `data-shape` says what to send, and `data-then` what to do next.

import { notice, request, upload } from "./api.js";
import { patch, values } from "./fields.js";
import { keepFresh, refresh, showLocalTimes } from "./live.js";

/** @param {HTMLFormElement} form @param {HTMLElement | null} button @returns {Promise<any>} */
async function send(form, button) {
  const [method, url] = (form.dataset.send ?? "").split(" ");
  const inputs = () => values(form, form.dataset.uploads ?? `/api/apps/${form.dataset.app}/files`);
  let body;
  switch (form.dataset.shape) {
    case "run":
      body = { inputs: await inputs(), query: /** @type {HTMLTextAreaElement | null} */ (form.querySelector("[data-query]"))?.value, wait: false };
      break;
    case "approval":
      body = { inputs: await inputs(), action: button?.getAttribute("value") };
      break;
    case "patch":
      body = patch(form);
      break;
    case "documents": {
      const given = new FormData(form);
      const base = encodeURIComponent(String(given.get("base")));
      const [files, faults] = [/** @type {File[]} */ (given.getAll("file")), /** @type {string[]} */ ([])];
      for (const file of files) {
        await upload(`${url}/${base}/documents`, file).catch((error) => faults.push(`${file.name}: ${error.message}`));
      }
      if (faults.length) throw new Error([`${files.length - faults.length} of ${files.length} were added.`, ...faults].join("\n"));
      return {};
    }
    default:
      body = method === "POST" ? await inputs() : undefined;
  }
  const response = await request(method, url, body);
  return response.status === 204 ? {} : response.json();
}

/** @param {HTMLFormElement} form @param {any} reply */
async function goOn(form, reply) {
  switch (form.dataset.then ?? (form.dataset.shape === "approval" ? "refresh" : "reload")) {
    case "watch":
      return location.assign(`/runs/${reply.run_id}`);
    case "refresh":
      return refresh();
    case "link": {
      const box = /** @type {HTMLInputElement} */ (form.querySelector("input"));
      Object.assign(box, { hidden: false, value: location.origin + reply.path }).select();
      return refresh();
    }
    case "save": {
      const href = URL.createObjectURL(new Blob([reply.test], { type: "application/yaml" }));
      return Object.assign(document.createElement("a"), { href, download: form.dataset.name }).click();
    }
    default:
      return location.pathname === "/signin" ? location.assign("/") : location.reload();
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
    (form.querySelector(".sticky") ?? form).append(notice(error));
  }
  form.ariaBusy = "false";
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
