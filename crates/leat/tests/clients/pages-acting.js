// A press acts on what its reader meant, and what is shown is what was given.

import assert from "node:assert/strict";
import { test } from "node:test";
import { api, button, file, operator, press, run, sees, status } from "./browser.js";

/** Two approvals wait, and `act` is done to the first one's button. */
async function onlyTheFirstIsAnswered(act) {
  const runs = [await run("pay", { query: "first" }), await run("pay", { query: "second" })];
  const page = await operator("/approvals");
  const answers = [];
  page.on("request", (request) => request.method() === "POST" && answers.push(request.url()));
  const hasMoved = () => page.locator(".approval", { hasText: "first" }).waitFor({ state: "detached" });
  await act(page, button(page, "approve").first(), hasMoved);
  await hasMoved();
  await page.waitForResponse("/approvals");
  assert.equal(answers.length, 1);
  assert.equal((await api("GET", `/runs/${runs[1].run_id}`)).status, "paused");
  // The second can still be answered on purpose.
  await press(page, "approve");
  await sees(page, ".empty", "Nothing is waiting");
}

test("a double click answers one approval, though the list moves between the clicks", () =>
  onlyTheFirstIsAnswered(async (page, approve, hasMoved) => {
    await approve.click();
    await hasMoved();
    await page.mouse.down({ clickCount: 2 });
    await page.mouse.up({ clickCount: 2 });
  }));

test("Enter twice answers one approval", () =>
  onlyTheFirstIsAnswered(async (page, approve, hasMoved) => {
    await approve.press("Enter");
    await hasMoved();
    await page.keyboard.press("Enter");
  }));

test("a button that has only just come under the pointer is deaf", () =>
  onlyTheFirstIsAnswered(async (page, approve, hasMoved) => {
    // Time stands still in the page, so that the moment cannot pass.
    await page.clock.install();
    await page.clock.pauseAt(Date.now() + 1000);
    await approve.click();
    await hasMoved();
    await page.mouse.down();
    await page.mouse.up();
    await page.clock.resume();
  }));

test("only the author's text in a prompt is Markdown", async () => {
  const typed = "2*3*4 to __acct__ [here](https://example.com) `a`\n# b";
  const { run_id } = await run("pay", { query: typed });
  const page = await operator("/approvals");
  assert.equal(await page.locator(".approval .prose").innerText(), `Pay ${typed}`);
  assert.deepEqual(await page.locator(".approval :is(strong, em, a, code, h1)").allTextContents(), ["Pay"]);
  await api("POST", `/runs/${run_id}/stop`);
});

test("a double click on Stop does not resume", async () => {
  const { run_id } = await run("stock", { inputs: { path: "slow" }, wait: false });
  const page = await operator(`/runs/${run_id}`);
  await page.locator(".step", { hasText: "ask" }).waitFor();
  await press(page, "Stop");
  await button(page, "Resume").hover({ force: true });
  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });
  await page.waitForResponse(`/runs/${run_id}`);
  assert.equal((await api("GET", `/runs/${run_id}`)).status, "stopped");
});

test("the second of two tabs is told of the conflict, and keeps its text", async () => {
  const first = await operator("/agents/desk");
  const second = await operator("/agents/desk");
  await first.locator("[name=greeting]").fill("From the first");
  await press(first, "Save the changes");
  await sees(first, ".diff", "+ From the first");
  await second.locator("[name=greeting]").fill("From the second");
  await press(second, "Save the changes");
  await sees(second, "[role=alert]", "Someone has changed this agent");
  await sees(second, ".diff", "+ From the first");
  assert.equal(await second.locator("[name=greeting]").inputValue(), "From the second");
  assert.match(JSON.stringify(await api("GET", "/agents/desk")), /From the first/);
  await press(second, "Save over theirs");
  await sees(second, ".diff", "+ From the second");
});

test("no base or document is replaced without a question", async () => {
  const page = await operator("/knowledge");
  async function makeBase(text) {
    await page.goto("/knowledge");
    await page.getByLabel("Name").fill("shop");
    await page.getByLabel("Documents").setInputFiles(file("hours.txt", text));
    await press(page, "Upload");
  }
  async function upload(text, agrees) {
    page.once("dialog", (dialog) => (agrees ? dialog.accept() : dialog.dismiss()));
    await page.getByLabel("Add or replace").setInputFiles(file("hours.txt", text));
    await press(page, "Upload");
  }
  await makeBase("We open at nine.");
  await sees(page, "#documents", "hours.txt");
  await makeBase("We open never.");
  await sees(page, "[role=alert]", "There is a base named shop already");
  await page.goto("/knowledge/shop");
  await upload("We open never.", false);
  await sees(page, "[role=alert]", "The one that was there is kept");
  await upload("", true);
  await sees(page, "[role=alert]", "holds no text");
  await page.goto("/knowledge/shop?query=open");
  await sees(page, ".hit", "We open at nine.");
});

test("a long whole number keeps every digit", async () => {
  const digits = "123456789012345678901234567890123456789012";
  const page = await operator("/apps/stock");
  await page.getByLabel("path").fill("shelf");
  await page.getByLabel("order").fill(digits);
  await press(page, "Run");
  await status(page, "succeeded");
  assert.equal(await page.locator("#result pre", { hasText: new RegExp(`^${digits}$`) }).count(), 2);
});

test("Enter twice starts one run on a slow connection", async () => {
  const page = await operator("/apps/refund");
  let release;
  const held = new Promise((resolve) => (release = resolve));
  await page.route("/runs/*", (route) => held.then(() => route.continue()));
  await page.getByLabel("reason").fill("twice");
  await Promise.all([page.waitForRequest("/runs/*"), page.keyboard.press("Enter")]);
  await page.keyboard.press("Enter");
  release();
  await sees(page, "#result", "twice");
  assert.equal((await api("GET", "/runs?app=refund")).runs.length, 1);
});
