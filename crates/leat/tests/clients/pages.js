// The pages' main paths, in a real browser. The folder that is served is made in `serve/pages.rs`.

import assert from "node:assert/strict";
import { appendFileSync, readFileSync } from "node:fs";
import { chromium } from "playwright-core";

const { LEAT_URL, ADMIN_KEY, CHROMIUM, FOLDER, MARKUP, APPROVER_KEY, LINK } = process.env;
const browser = await chromium.launch({ executablePath: CHROMIUM });
const faults = [];

/** With the policy off, only escaping stands between markup and its effect. */
async function newPage(options) {
  const page = await (await browser.newContext({ baseURL: LEAT_URL, ...options })).newPage();
  page.setDefaultTimeout(60_000);
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (said) => /Content.Security.Policy/.test(said.text()) && faults.push(said.text()));
  page.on("request", (it) => (!it.url().startsWith(LEAT_URL) || it.url().includes("planted")) && faults.push(it.url()));
  return page;
}

const press = (page, name) => page.getByRole("button", { name, exact: true }).click();
const sees = (page, selector, hasText) => page.locator(selector, { hasText }).first().waitFor();
const status = (page, name) => sees(page, "[role=status]", name);

async function signIn(page) {
  await page.goto("/runs");
  await page.getByLabel("Key").fill(ADMIN_KEY);
  await page.keyboard.press("Enter");
  await sees(page, "h1", "Runs");
}

async function showsAsText(page, selector) {
  await page.locator(selector, { hasText: MARKUP }).first().waitFor({ state: "attached" });
  assert.equal(await page.locator("img[src=planted]").count(), 0, page.url());
}

const page = await newPage();
await page.goto("/");
await page.getByLabel("Key").fill("leat-made-up");
await press(page, "Sign in");
await sees(page, "[role=alert]", "not an admin's or");
await signIn(page);
await sees(page, ".empty", "No runs yet");

// A run fails, is resumed, waits for an approval and ends.
await page.getByRole("link", { name: "Apps" }).click();
await page.getByRole("link", { name: "refund" }).click();
await page.getByLabel("reason").fill("it leaks");
await press(page, "Run");
await status(page, "failed");
await sees(page, ".diagram .failed", "pay");
await sees(page, ".step[open] .error", "not yet");
await page.locator(".diagram a", { hasText: "judge" }).click();
await sees(page, ".step[open] .values", "Heard it leaks");
await press(page, "Resume");
await status(page, "paused");
const runPage = page.url();
await page.getByRole("link", { name: "Approvals" }).click();
await page.getByLabel("note").fill("fair enough");
await press(page, "approve");
await sees(page, ".empty", "Nothing is waiting");
await page.goto(runPage);
await status(page, "succeeded");
await sees(page, "#result", "fair enough");
const [download] = await Promise.all([page.waitForEvent("download"), press(page, "Save as a test")]);
assert.match(readFileSync(await download.path(), "utf8"), /Heard it leaks/);

// Diagnostics follow the file.
await page.goto("/apps/refund");
appendFileSync(`${FOLDER}/refund.yaml`, "\nnonsense: 1\n");
await sees(page, "#diagnostics .error", "nonsense");

// Only what was changed is sent.
await page.goto("/agents/desk");
await page.locator("[name=greeting]").fill("Welcome back");
await page.locator("[name=published]").check();
const [patch] = await Promise.all([page.waitForRequest((it) => it.method() === "PATCH"), press(page, "Save the changes")]);
assert.deepEqual(patch.postDataJSON(), { greeting: "Welcome back", published: true });
await sees(page, ".diff", "+ Welcome back");

// A visitor chats on a phone, until the link is revoked.
await page.goto("/apps/desk");
await press(page, "Make a link");
await sees(page, "#links li", "Revoke");
const link = await page.getByLabel("The new link").inputValue();
const phone = await newPage({ viewport: { width: 360, height: 700 } });
await phone.goto(link);
await sees(phone, ".reply", "Welcome back");
await press(phone, "Opening hours");
await sees(phone, ".reply[aria-busy=false]", "Heard Opening hours");
await phone.getByRole("textbox", { name: "Message" }).fill("**loudly**");
await phone.keyboard.press("Enter");
await sees(phone, ".reply[aria-busy=false] strong", "loudly");
await phone.getByRole("link", { name: "New chat" }).click();
await press(phone, "Earlier");
await phone.getByRole("link", { name: "Opening hours" }).click();
await sees(phone, ".reply strong", "loudly");
assert.equal(await phone.evaluate("document.documentElement.scrollWidth"), 360);
await press(page, "Revoke");
await page.locator("#links li").waitFor({ state: "detached" });
assert.equal((await phone.reload()).status(), 401);

// Markup in a node's title, an input, a model's reply and a file's name.
const unguarded = await newPage({ bypassCSP: true });
const file = { name: `${MARKUP}.txt`, mimeType: "text/plain", buffer: Buffer.from(`kettle ${MARKUP}`) };
await signIn(unguarded);
await unguarded.goto("/apps/titled");
await showsAsText(unguarded, ".diagram");
await unguarded.goto("/apps/flow");
await unguarded.getByLabel("Message").fill(MARKUP);
await unguarded.getByLabel("doc").setInputFiles(file);
await press(unguarded, "Run");
await status(unguarded, "succeeded");
for (const place of ["#result pre", "#result .values", "#result .prose", "#timeline"]) await showsAsText(unguarded, place);
await unguarded.goto("/chat/@flow");
await unguarded.getByRole("textbox", { name: "Message" }).fill(MARKUP);
await press(unguarded, "Send");
await showsAsText(unguarded, ".reply[aria-busy=false]");
await unguarded.reload();
for (const place of [".query", ".reply", "#earlier"]) await showsAsText(unguarded, place);
await unguarded.goto("/knowledge");
await unguarded.getByLabel("Name").fill("shop");
await unguarded.getByLabel("Documents").setInputFiles(file);
await press(unguarded, "Upload");
await unguarded.getByRole("link", { name: "shop" }).click();
await unguarded.getByLabel("Question").fill("kettle");
await press(unguarded, "Search");
for (const place of [".hit pre", ".list"]) await showsAsText(unguarded, place);

// A customer confirms, and an approver who can see nothing else decides.
const customer = await newPage();
await customer.goto(LINK);
await customer.getByRole("textbox", { name: "Message" }).fill("Cancel my order");
await press(customer, "Send");
await customer.getByLabel("why").fill("too late");
await press(customer, "confirm");
await sees(customer, ".notice", "A colleague is on it");
const approver = await newPage();
await approver.goto("/");
await approver.getByLabel("Key").fill(APPROVER_KEY);
await approver.keyboard.press("Enter");
await sees(approver, ".approval", "too late");
assert.deepEqual(await approver.locator("nav a").allTextContents(), ["Approvals"]);
await press(approver, "approve");
await sees(customer, ".reply", "They approve");

await press(page, "Sign out");
await page.getByLabel("Key").waitFor();
assert.deepEqual(faults, []);
await browser.close();
console.log("done");
