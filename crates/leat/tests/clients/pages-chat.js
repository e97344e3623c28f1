// The chat page, as a visitor uses it.

import assert from "node:assert/strict";
import { test } from "node:test";
import { LEAT_URL, api, button, eventually, file, linkTo, newPage, operator, press, say, sees, visitor } from "./browser.js";

const ended = (page, text) => sees(page, ".reply:not([data-state=running])", text);

async function approveAll() {
  for (const { token } of (await api("GET", "/approvals")).approvals) await api("POST", `/approvals/${token}`, { action: "approve" });
}

test("Stop ends a reply that is under way", async () => {
  const page = await visitor("flow");
  await say(page, "slow");
  await sees(page, ".reply[aria-busy=true]", "Heard");
  await press(page, "Stop");
  await ended(page, "This was stopped.");
  assert.equal((await api("GET", "/runs?status=stopped")).runs.length, 1);
});

test("a failed turn keeps its text after a reload, and can be tried again", async () => {
  const page = await visitor("charge");
  await say(page, "fail once");
  await ended(page, "Something went wrong.");
  await page.reload();
  await sees(page, ".query", "fail once");
  await press(page, "Try again");
  await ended(page, "Heard fail once");
  await page.reload();
  assert.deepEqual(await page.locator(".query").allTextContents(), ["fail once"]);
});

test("a message that could not be sent goes back to the box", async () => {
  const page = await visitor("flow");
  await page.context().setOffline(true);
  await say(page, "Are you there?");
  await sees(page, "[role=alert]", "could not be sent");
  await page.context().setOffline(false);
  await page.reload();
  assert.equal(await page.locator("#composer textarea").inputValue(), "Are you there?");
});

test("a refusal and an empty reply say so", async () => {
  const page = await visitor("flow");
  await say(page, "refuse");
  await ended(page, "declined to answer");
  await say(page, "silence");
  await ended(page, "gave no answer");
});

test("an attachment is still there after a reload", async () => {
  const page = await visitor("attach");
  await page.getByLabel("Attach files").setInputFiles(file("receipt.txt", "One kettle"));
  await say(page, "Here it is");
  await ended(page, "Got receipt.txt");
  await page.reload();
  const address = await page.getByRole("link", { name: "receipt.txt" }).getAttribute("href");
  assert.equal(await (await page.request.get(address)).text(), "One kettle");
});

test("seven turns that wait survive a reload and a lost connection, and their replies arrive", async () => {
  const page = await visitor("pay");
  for (let turn = 1; turn <= 7; turn++) {
    await say(page, `bill ${turn}`);
    await page.locator(".reply[data-state=paused]").nth(turn - 1).waitFor();
  }
  await page.reload();
  assert.equal(await page.locator(".reply", { hasText: "needs a person's approval" }).count(), 7);
  await page.context().setOffline(true);
  await Promise.all([page.waitForEvent("requestfailed"), approveAll()]);
  await page.context().setOffline(false);
  for (let turn = 1; turn <= 7; turn++) await ended(page, `They approve bill ${turn}`);
});

test("a reply whose stream was cut is found again", async () => {
  const page = await visitor("flow");
  await page.route("**/messages", async (route) => {
    const whole = await (await route.fetch()).text();
    await route.fulfill({ contentType: "text/event-stream", body: whole.slice(0, whole.indexOf("\n\n") + 2) });
  });
  await say(page, "in a tunnel");
  await ended(page, "Heard in a tunnel");
});

test("a Dify app's greeting is filled, its hidden input is hidden, and bold renders beside Chinese punctuation", async () => {
  const page = await visitor("greeter");
  assert.deepEqual(await page.locator("#inputs [name]").evaluateAll((all) => all.map((it) => it.name)), ["guest"]);
  await page.getByLabel("Guest").fill("*王*");
  await sees(page, ".reply", "你好，*王*！");
  await sees(page, ".reply strong", "「重要」");
  await press(page, "I am *王*");
  await ended(page, "这是 free");
  await sees(page, ".reply strong", "注意：");
  await page.reload();
  await sees(page, ".reply", "你好，*王*！");
});

test("the page's own words follow the browser's language", async () => {
  for (const [locale, send, failed] of [["zh-CN", "发送", "出"], ["ja-JP", "送信", "問題"], ["fi-FI", "Send", "went wrong"]]) {
    const page = await visitor("flow", { locale });
    await page.locator("#composer textarea").fill("fail");
    await press(page, send);
    await ended(page, failed);
  }
});

test("a visitor rates a reply, and an operator finds it", async () => {
  const page = await visitor("flow");
  await say(page, "Rate me");
  await press(page, "Bad reply");
  await page.locator(".thumb[aria-pressed=true]").waitFor();
  await page.reload();
  assert.equal(await button(page, "Bad reply").getAttribute("aria-pressed"), "true");
  const staff = await operator("/conversations?rating=dislike");
  assert.equal(await staff.locator("tbody tr").count(), 1);
  await staff.getByRole("link", { name: "Rate me" }).click();
  await sees(staff, ".reply", /Heard Rate me\s+disliked/);
});

test("a named site embeds the page with one tag, and no other site can", async () => {
  const url = `${LEAT_URL}${await linkTo("flow")}/embed.js`;
  const site = `${process.env.LEAT_ENV_API}/site`;
  const page = await newPage();
  await page.goto(site.replace("127.0.0.1", "localhost"));
  await page.addScriptTag({ url });
  await press(page, "Chat");
  const chat = page.frameLocator("iframe");
  await chat.locator("textarea").fill("From your site");
  await press(chat, "Send");
  await ended(chat, "Heard From your site");

  const other = await newPage({ breaksPolicy: true });
  await other.goto(site);
  await other.addScriptTag({ url });
  await press(other, "Chat");
  await eventually(() => other.frames()[1].url().startsWith("chrome-error:"));
});
