// The pages that say what is better, and what it costs.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { FOLDER, edit, leat, operator, press, run, sees } from "./browser.js";

test("cost is shown by app and by model", async () => {
  await run("flow", { query: "one" });
  await run("flow", { query: "two" });
  await run("desk", { query: "three" });
  const page = await operator("/cost");
  await sees(page, "tr", /flow\s*2\s+20\s*\$0.074/);
  await sees(page, "tr", /openai\/test\s*3\s+30\s*\$0.11/);
  assert.equal(await page.locator(".chart rect").count(), 3);
});

test("an eval shows models against scores, the judge's reasons, and what got worse", async () => {
  await leat("eval", "--save", "base.json");
  const undo = edit("flow.yaml", (text) => text.replace("{{ sys.query }}", "{{ sys.query | replace('kettle', 'pot') }}"));
  await leat("eval", "--baseline", "base.json");
  undo();
  const page = await operator("/evals");
  await sees(page, "tr", /openai\/test\s+0.67\s+-0.33/);
  await page.getByRole("link", { name: "openai/cheap" }).click();
  await sees(page, ".worse h2", "1 row got worse in right");
  await page.locator(".worse summary", { hasText: "Can I return a kettle?" }).click();
  await sees(page, ".worse pre", "Heard Can I return a pot?");
  await page.locator("#rows summary").first().click();
  await sees(page, "#rows pre", "It listens well.");
});

test("the playground replays a step with another prompt and model, and gives a diff that applies", async () => {
  const page = await operator(`/runs/${(await run("flow", { query: "the kettle" })).run_id}`);
  const written = () => readFileSync(`${FOLDER}/flow.yaml`, "utf8");
  const before = written();
  await page.locator(".step summary", { hasText: "say" }).click();
  await page.getByRole("link", { name: "Open in the playground" }).click();
  await page.locator("[data-prompt]").fill("Be brief: {{ sys.qeury }}");
  await press(page, "Replay from here");
  await sees(page, "[role=alert]", "query");
  await page.locator("[data-prompt]").fill("Be brief: {{ sys.query }}");
  await page.getByLabel("Model").fill("openai/cheap");
  await press(page, "Replay from here");
  await sees(page, ".side:first-child", /\$0.037[^]*Heard the kettle/);
  await sees(page, ".side:last-child", /\$0.0037[^]*Heard Be brief: the kettle/);
  assert.equal(written(), before);

  await page.context().grantPermissions(["clipboard-read", "clipboard-write"]);
  await press(page, "Copy the diff");
  await sees(page, "[role=status]", "Copied.");
  execFileSync("git", ["apply"], { cwd: FOLDER, input: await page.evaluate("navigator.clipboard.readText()") });
  assert.match(written(), /model: openai\/cheap/);
  assert.match((await leat("run", "flow.yaml", "-q", "a pot")).stdout, /Heard Be brief: a pot/);
});

test("a served agent's change is a diff of its file", async () => {
  const page = await operator(`/runs/${(await run("desk", { query: "hi" })).run_id}`);
  await page.locator(".step summary", { hasText: "model" }).click();
  await page.getByRole("link", { name: "Open in the playground" }).click();
  await page.getByLabel("Soul").fill("You are brief.");
  await press(page, "Replay from here");
  execFileSync("git", ["apply"], { cwd: FOLDER, input: await page.locator("#patch").textContent() });
  assert.match(readFileSync(`${FOLDER}/desk.yaml`, "utf8"), /soul: "You are brief."/);
});
