// The pages' main paths.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { ADMIN_KEY, PHONE, edit, file, leat, newPage, operator, press, say, sees, status, visitor } from "./browser.js";

test("only an admin's key signs in, until signing out", async () => {
  const page = await newPage();
  await page.goto("/runs");
  await page.getByLabel("Key").fill("leat-made-up");
  await press(page, "Sign in");
  await sees(page, "[role=alert]", "not an admin's or");
  await page.getByLabel("Key").fill(ADMIN_KEY);
  await page.keyboard.press("Enter");
  await sees(page, ".empty", "No runs yet");
  await press(page, "Sign out");
  await page.getByLabel("Key").waitFor();
});

test("a run fails, is resumed, waits for an approval and ends", async () => {
  const page = await operator("/");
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
});

test("diagnostics follow the file", async () => {
  const page = await operator("/apps/refund");
  edit("refund.yaml", (text) => `${text}nonsense: 1\n`);
  await sees(page, "#diagnostics .error", "nonsense");
});

test("an agent is changed and shared, and a visitor chats on a phone until the link is revoked", async () => {
  const page = await operator("/agents/desk");
  await page.locator("[name=greeting]").fill("Welcome back");
  await page.locator("[name=published]").check();
  const [patch] = await Promise.all([page.waitForRequest((it) => it.method() === "PATCH"), press(page, "Save the changes")]);
  assert.deepEqual(patch.postDataJSON(), { greeting: "Welcome back", published: true });
  await sees(page, ".diff", "+ Welcome back");

  await page.goto("/apps/desk");
  await press(page, "Make a link");
  await sees(page, "#links li", "Revoke");
  const phone = await newPage(PHONE);
  await phone.goto(await page.getByLabel("The new link").inputValue());
  await sees(phone, ".reply", "Welcome back");
  await press(phone, "Opening hours");
  await sees(phone, ".reply[aria-busy=false]", "Heard Opening hours");
  await say(phone, "**loudly**");
  await sees(phone, ".reply[aria-busy=false] strong", "loudly");
  await phone.getByRole("link", { name: "New chat" }).click();
  await press(phone, "Earlier");
  await phone.getByRole("link", { name: "Opening hours" }).click();
  await sees(phone, ".reply strong", "loudly");
  await press(page, "Revoke");
  await page.locator("#links li").waitFor({ state: "detached" });
  assert.equal((await phone.reload()).status(), 401);
});

// With the policy off, only escaping stands between markup and its effect.
test("markup in a title, an input, a reply or a file's name is shown as text", async () => {
  const markup = "<img src=planted>";
  const page = await operator("/apps/titled", { bypassCSP: true });
  const planted = file(`${markup}.txt`, `kettle ${markup}`);
  async function showsAsText(...selectors) {
    for (const selector of selectors) await page.locator(selector, { hasText: markup }).first().waitFor({ state: "attached" });
    assert.equal(await page.locator("img[src=planted]").count(), 0, page.url());
  }
  await showsAsText(".diagram");
  await page.goto("/apps/flow");
  await page.getByLabel("Message").fill(markup);
  await page.getByLabel("doc").setInputFiles(planted);
  await press(page, "Run");
  await status(page, "succeeded");
  await showsAsText("#result pre", "#result .values", "#result .prose", "#timeline");
  await page.goto("/chat/@flow");
  await say(page, markup);
  await showsAsText(".reply[aria-busy=false]");
  await page.reload();
  await showsAsText(".query", ".reply", "#earlier");
  await page.goto("/conversations");
  await showsAsText("td");
  await page.goto("/knowledge");
  await page.getByLabel("Name").fill("shop");
  await page.getByLabel("Documents").setInputFiles(planted);
  await press(page, "Upload");
  await page.getByLabel("Question").fill("kettle");
  await press(page, "Search");
  await showsAsText(".hit pre", ".list");
});

test("a customer confirms, and an approver who can see nothing else decides", async () => {
  const customer = await visitor("cancel");
  await say(customer, "Cancel my order");
  await customer.getByLabel("why").fill("too late");
  await press(customer, "Yes, cancel");
  await sees(customer, ".notice", "A colleague is on it");
  const approver = await newPage();
  await approver.goto("/");
  await approver.getByLabel("Key").fill((await leat("keys", "create", "--approver", "sales")).stdout.trim());
  await approver.keyboard.press("Enter");
  await sees(approver, ".approval", "too late");
  assert.deepEqual(await approver.locator("nav a").allTextContents(), ["Approvals"]);
  await press(approver, "approve");
  await sees(customer, ".reply", "They approve");
});
