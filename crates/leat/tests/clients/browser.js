// What the tests of the pages share. `serve/browser.rs` serves `fixtures/shop/` for each of their files.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { after, afterEach } from "node:test";
import { promisify } from "node:util";
import { chromium } from "playwright-core";

export const { LEAT_URL, ADMIN_KEY, CHROMIUM, FOLDER, LEAT } = process.env;
export const PHONE = { viewport: { width: 360, height: 700 } };

const browser = await chromium.launch({ executablePath: CHROMIUM });
const faults = [];

afterEach(async () => {
  await Promise.all(browser.contexts().map((context) => context.close()));
  assert.deepEqual(faults.splice(0), []);
});
after(() => browser.close());

/** In a browser of its own. An error in a script, a breach of the policy or a request to elsewhere fails the test. */
export async function newPage(options) {
  const context = await browser.newContext({ baseURL: LEAT_URL, ...options });
  const isElsewhere = (url) => !/^http:\/\/(127\.0\.0\.1|localhost):/.test(url) || url.includes("planted");
  context.setDefaultTimeout(Number(process.env.PATIENCE_MS ?? 60_000));
  context.on("weberror", (it) => faults.push(it.error().message));
  context.on("console", (said) => /Content.Security.Policy/.test(said.text()) && !options?.breaksPolicy && faults.push(said.text()));
  context.on("request", (it) => isElsewhere(it.url()) && faults.push(it.url()));
  return context.newPage();
}

export const button = (page, name) => page.getByRole("button", { name, exact: true });
export const press = (page, name) => button(page, name).click();
export const sees = (page, selector, hasText) => page.locator(selector, { hasText }).first().waitFor();
export const status = (page, name) => sees(page, "[role=status]", name);

/** A page that an admin has signed in to, at this path. */
export async function operator(path, options) {
  const page = await newPage(options);
  await page.request.post("/signin", { data: { key: ADMIN_KEY }, headers: { "x-leat-page": "1" } });
  await page.goto(path);
  return page;
}

export async function api(method, path, body) {
  const headers = { authorization: `Bearer ${ADMIN_KEY}`, "content-type": "application/json" };
  const response = await fetch(`${LEAT_URL}/api${path}`, { method, headers, body: JSON.stringify(body) });
  assert.ok(response.ok, `${method} ${path}: ${await response.clone().text()}`);
  return response.json();
}

export const run = (app, body) => api("POST", `/apps/${app}/runs`, body);
export const linkTo = async (app) => (await api("POST", `/apps/${app}/links`, {})).path;

/** A page on which a visitor has opened a new link. */
export async function visitor(app, options) {
  const page = await newPage(options);
  await page.goto(await linkTo(app));
  return page;
}

export async function say(page, text) {
  await page.locator("#composer textarea").fill(text);
  await page.keyboard.press("Enter");
}

/** Runs a command in the folder that is served, and gives what it printed, whatever its exit code. */
export const leat = (...args) => promisify(execFile)(LEAT, args, { cwd: FOLDER }).catch((failed) => failed);

/** Gives a function that undoes the edit. */
export function edit(name, change) {
  const before = readFileSync(`${FOLDER}/${name}`, "utf8");
  writeFileSync(`${FOLDER}/${name}`, change(before));
  return () => writeFileSync(`${FOLDER}/${name}`, before);
}

export const file = (name, text) => ({ name, mimeType: "text/plain", buffer: Buffer.from(text) });

export async function eventually(holds) {
  for (let tries = 0; !(await holds()); tries++) {
    assert.ok(tries < 600, `it never came true: ${holds}`);
    await new Promise((resolve) => setTimeout(resolve, 100));
  }
}
