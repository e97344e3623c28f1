// The pages say what has happened.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { test } from "node:test";
import { FOLDER, api, button, edit, eventually, file, leat, operator, press, run, sees, status } from "./browser.js";

test("a failed HTTP step shows each attempt, with the whole reply", async () => {
  const page = await operator(`/runs/${(await run("stock", {})).run_id}`);
  const attempts = await page.locator(".attempt").allInnerTexts();
  assert.equal(attempts.length, 3);
  attempts.forEach((text, index) => assert.match(text, new RegExp(`(busy ){500}for time ${index + 1}`)));
});

test("a failed run can go on with its mended file", async () => {
  const page = await operator(`/runs/${(await run("stock", {})).run_id}`);
  edit("stock.yaml", (text) => text.replace("{{ inputs.path }}", "mended"));
  await button(page, "Resume with the old file").waitFor();
  await press(page, "Resume with the mended file");
  await status(page, "succeeded");
  await sees(page, "#result", "/mended");
});

test("a fault in the settings is on every page, with its line, until it is mended", async () => {
  const page = await operator("/apps/flow");
  const mend = edit("leat.toml", (text) => text.replace("output = 10000", "output = = 1"));
  await sees(page, "#settings", "leat.toml, line 3");
  const sections = await page.locator("header nav a").evaluateAll((links) => links.map((link) => link.href));
  for (const path of [...sections, "/agents/desk", "/chat/@flow", "/runs/none", "/apps/flow"]) {
    await page.goto(path);
    await sees(page, "#settings", "leat.toml, line 3");
  }
  mend();
  await page.locator("#settings .notice").waitFor({ state: "detached" });
});

test("runs are found by date, with their tokens and cost", async () => {
  await run("flow", { query: "one" });
  await run("flow", { query: "two" });
  const day = (ahead) => new Date(Date.now() + ahead * 86_400_000).toISOString().slice(0, 10);
  const page = await operator("/runs");
  await page.getByLabel("App").selectOption("flow");
  await page.getByLabel("From (UTC)").fill(day(-1));
  await page.getByLabel("To (UTC)").fill(day(0));
  await press(page, "Show");
  await sees(page, "#totals", /^2 runs used 20 tokens, \$0.074$/);
  await page.getByLabel("To (UTC)").fill(day(-2));
  await press(page, "Show");
  await sees(page, ".empty", "No run matches");
  assert.equal((await api("GET", `/runs?app=flow&since=${day(-1)}`)).runs.length, 2);
  assert.equal((await api("GET", `/runs?app=flow&since=${day(2)}`)).runs.length, 0);
  assert.equal((await api("GET", `/runs?app=flow&until=${day(-2)}`)).runs.length, 0);
});

test("bad and repeated records are named", async () => {
  const page = await operator("/knowledge");
  await page.getByLabel("Name").fill("faq");
  await page.getByLabel("Documents").setInputFiles(file("faq.jsonl", '{"id":"a","text":"one"}\n{broken\n{"id":"a","text":"two"}\n'));
  await press(page, "Upload");
  await sees(page, "#faults", "line 2");
  await sees(page, "#faults", "the id a is used again");
});

test("a plan's statuses follow it, and a failed task says why", async () => {
  const page = await operator("/plans?dir=release");
  const script = "if [ -e built ]; then echo 'The card was declined' >&2; exit 1; fi; until [ -e built ]; do sleep 0.1; done";
  writeFileSync(`${FOLDER}/work.sh`, script);
  const done = leat("plan", "run", "release", "--executor", "sh work.sh");
  await sees(page, "#task-1 .status", "in progress").finally(() => writeFileSync(`${FOLDER}/built`, ""));
  await sees(page, "#task-1 .status", "completed");
  await sees(page, "#task-2 .error", "The card was declined");
  await eventually(async () => (await done).code === 1);
});
