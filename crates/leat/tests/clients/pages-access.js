// Every page, for those who use a screen reader, a keyboard or a phone. `SCREENSHOTS=FOLDER` keeps a picture of each.

import assert from "node:assert/strict";
import { before, test } from "node:test";
import axe from "axe-core";
import { PHONE, api, edit, file, leat, linkTo, newPage, operator, press, run, say, sees } from "./browser.js";

/** The path of each page, by a name for its picture. */
const pages = {};

before(async () => {
  const answered = await run("flow", { query: "Where is my order?" });
  const replay = await api("POST", `/runs/${answered.run_id}/replays`, { step: 0, model: "openai/cheap", prompts: ["Be brief: {{ sys.query }}"] });
  await run("pay", { query: "€40 to __acct__" });
  await leat("eval", "--save", "base.json");
  const undo = edit("flow.yaml", (text) => text.replace("{{ sys.query }}", "{{ sys.query | replace('kettle', 'pot') }}"));
  await leat("eval", "--baseline", "base.json");
  undo();
  await leat("plan", "run", "release", "--executor", "false");
  await api("PATCH", "/agents/desk", { greeting: "Welcome back" });

  const page = await operator("/knowledge");
  await page.getByLabel("Name").fill("shop");
  await page.getByLabel("Documents").setInputFiles(file("hours.txt", "We open at nine."));
  await press(page, "Upload");
  await sees(page, "#documents", "hours.txt");
  await page.goto("/chat/@desk");
  await say(page, "Do you sell **kettles**?");
  await press(page, "Good reply");
  await say(page, "fail");
  await sees(page, ".again", "Try again");
  const chat = page.url();
  await page.goto("/conversations");
  const conversation = await page.getByRole("link", { name: "kettles" }).getAttribute("href");

  Object.assign(pages, {
    apps: "/",
    app: "/apps/refund",
    runs: "/runs",
    run: `/runs/${(await run("refund", { inputs: { reason: "The kettle leaks." } })).run_id}`,
    playground: `/runs/${answered.run_id}/steps/0?replay=${replay.run_id}`,
    conversations: "/conversations",
    conversation,
    approvals: "/approvals",
    evals: "/evals",
    eval: "/evals?file=flow.eval.yaml",
    cost: "/cost",
    agents: "/agents",
    agent: "/agents/desk",
    bases: "/knowledge",
    base: "/knowledge/shop?query=open",
    plans: "/plans",
    plan: "/plans?dir=release",
    chat,
    link: await linkTo("greeter"),
    missing: "/runs/none",
  });
});

async function faultsOnEveryPage(look, options, faultsOf) {
  const faults = [];
  const signedIn = await operator("/", { ...options, bypassCSP: true });
  const stranger = await newPage({ ...options, bypassCSP: true });
  for (const [name, path] of Object.entries({ ...pages, signin: "/signin" })) {
    const page = name === "signin" ? stranger : signedIn;
    assert.equal((await page.goto(path)).status(), { missing: 404, signin: 401 }[name] ?? 200, path);
    if (process.env.SCREENSHOTS) await page.screenshot({ path: `${process.env.SCREENSHOTS}/${name}-${look}.png`, fullPage: true });
    await page.locator("details").evaluateAll((all) => all.forEach((details) => (details.open = true)));
    faults.push(...(await faultsOf(page)).map((fault) => `${name}: ${fault}`));
  }
  return faults;
}

async function findingsOfAxe(page) {
  await page.evaluate(axe.source);
  const { violations, passes } = await page.evaluate("axe.run()");
  assert.ok(passes.length > 5);
  const serious = violations.filter(({ impact }) => ["serious", "critical"].includes(impact));
  return serious.map(({ id, nodes }) => `${id} at ${nodes.map((node) => node.target).slice(0, 3)}: ${nodes[0].failureSummary}`);
}

for (const colorScheme of ["light", "dark"]) {
  test(`axe-core finds nothing serious in ${colorScheme}`, async () => {
    assert.deepEqual(await faultsOnEveryPage(colorScheme, { colorScheme }, findingsOfAxe), []);
  });
}

test("no page is wider than a phone", async () => {
  const tooWide = async (page) => [await page.evaluate("document.documentElement.scrollWidth")].filter((width) => width > PHONE.viewport.width);
  assert.deepEqual(await faultsOnEveryPage("phone", PHONE, tooWide), []);
});

test("Tab reaches every control", async () => {
  async function unreached(page) {
    const controls = page.locator(":is(a[href], button, input, select, textarea, summary):visible");
    // A part that was renewed would lose its marks.
    await page.route("**/*", (route) => route.abort());
    await page.evaluate("addEventListener('focusin', ({ target }) => (target.dataset.reached = ''))");
    // A date has four stops.
    const presses = (await page.locator("[tabindex]").count()) + (await controls.count()) + 12;
    for (let count = 0; count < presses; count++) await page.keyboard.press("Tab");
    const missed = await controls.and(page.locator(":not([data-reached])")).evaluateAll((all) => all.map((it) => it.outerHTML));
    await page.unrouteAll();
    return missed;
  }
  assert.deepEqual(await faultsOnEveryPage("keyboard", {}, unreached), []);
});
