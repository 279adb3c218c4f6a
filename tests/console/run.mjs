// Uses the console in headless Chromium against a fleet of three processes on 127.0.0.1 to .3.
// Usage: node tests/console/run.mjs FISSURE [FOLDER_FOR_SCREENSHOTS], after `npm ci --prefix .ci`.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { createInterface } from "node:readline";

const { chromium } = createRequire(new URL("../../.ci/", import.meta.url))("playwright-core");
const [binary, screenshots] = process.argv.slice(2);
const [KEY, ADMIN] = ["console-test-key", "http://127.0.0.2:9525"];
// Browsers trust loopback addresses as they do https. By a name, the page is as on a LAN.
const CONSOLE = "http://console.test:9525/console";
const MARKUP = "<img src=x onerror=alert(1)>";

async function admin(method, path, body) {
  const response = await fetch(ADMIN + path, { method, headers: { "x-api-key": KEY }, body: body && JSON.stringify(body) });
  assert.ok(response.ok, `${method} ${path}: ${response.status}`);
  return response.text();
}

async function startFleet() {
  const flags = ["cluster", "dev", "--nodes", "3", "--port", "9525", "--api-key", KEY, "--shards", "2"];
  const fleet = spawn(binary, flags, { stdio: ["ignore", "pipe", "inherit"] });
  await new Promise((ready, failed) => {
    createInterface(fleet.stdout).on("line", (line) => line.includes("a fleet of 3 is ready") && ready());
    fleet.on("exit", () => failed(new Error("the fleet ended while starting")));
  });
  return fleet;
}

async function exercise(page) {
  const see = (text) => page.getByText(text).first().waitFor();
  const press = (name) => byKeyboard(page.getByRole("button", { name, exact: true }));
  const open = (name) => byKeyboard(page.getByRole("link", { name, exact: true }));
  const shoot = (name) => screenshots && page.screenshot({ path: `${screenshots}/${name}.png` });
  const editor = page.locator("dialog textarea");
  /** Reaches a control with the Tab key alone, and presses Enter on it. */
  const byKeyboard = async (control) => {
    await control.waitFor();
    for (let presses = 0; !(await control.evaluate((element) => element === document.activeElement)); presses++) {
      assert.ok(presses < 50, "Tab does not reach it");
      await page.keyboard.press("Tab");
    }
    await page.keyboard.press("Enter");
  };
  const save = async () => {
    await press("Save");
    await editor.waitFor({ state: "detached" });
  };

  await page.goto(CONSOLE);
  assert.equal(await page.evaluate(() => isSecureContext), false);
  await page.getByLabel("API key").fill("wrong");
  await page.keyboard.press("Enter");
  await page.locator("form .problem:not(:empty)").waitFor();
  await page.getByLabel("API key").fill(KEY);
  await page.keyboard.press("Enter");
  await see("leader");
  assert.equal(await page.getByText("ready", { exact: true }).count(), 3);

  await open("Imposters");
  await page.locator("input[type=file]").setInputFiles({ name: "mocks.yaml", mimeType: "text/yaml", buffer: Buffer.from("port: 1") });
  await see("mocks.yaml is not JSON");
  await page.locator("input[type=file]").setInputFiles(new URL("../../examples/shop.json", import.meta.url).pathname);
  await see("payments");
  await press("Create");
  await editor.fill('{"protocol": "http", "port": 4550, "stubs": [{"responses": []}]}');
  await press("Save");
  await see("stubs[0]: 'responses' must be a non-empty array");
  const pricing = JSON.parse(readFileSync(new URL("../../examples/load-test.json", import.meta.url))).imposters[0];
  await editor.fill(JSON.stringify({ ...pricing, defaultResponse: { body: { id: "BIG", tag: "<%" } } }).replace('"BIG"', "9007199254740993"));
  await save();
  const [download] = await Promise.all([page.waitForEvent("download"), press("Export")]);
  const exported = readFileSync(await download.path(), "utf8");
  assert.ok(exported.includes("9007199254740993") && JSON.parse(exported).routes.routes.length === 5);
  assert.ok(!exported.includes("<%"), "a config file would render it as a template");

  await open("Overview");
  const until = Date.now() + (screenshots ? 62_000 : 2_000);
  const client = async (_, number) => {
    while (Date.now() < until) await (await fetch(`http://127.0.0.${1 + (number % 3)}:4550/quote`)).text();
  };
  const load = Promise.all(Array.from({ length: 30 }, client));
  await page.locator(".figure", { hasText: /[1-9]/ }).first().waitFor();
  await page.waitForTimeout(screenshots ? 60_000 : 0);
  await shoot("overview");
  await load;

  await open("Imposters");
  await open("4550");
  await see("quote");
  await shoot("imposter");
  await press("Edit");
  await editor.waitFor();
  await admin("POST", "/imposters/4550/disable");
  await press("Save");
  await see("revision conflict");
  await page.keyboard.press("Escape");
  await press("Enable");
  await page.locator(".badge", { hasText: "enabled" }).waitFor();
  await press("Edit");
  await editor.fill((await editor.inputValue()).replace('"pricing"', JSON.stringify(MARKUP)));
  await page.keyboard.press("Control+Enter");
  await editor.waitFor({ state: "detached" });
  await see(MARKUP);
  assert.ok((await admin("GET", "/imposters/4550")).includes("9007199254740993"));
  await press("Delete");
  await page.getByRole("heading", { name: "Imposters" }).waitFor();

  await fetch("http://127.0.0.3:4546/returns", { method: "POST", body: MARKUP });
  await fetch("http://127.0.0.1:4546/cart", { method: "POST" });
  await open("Requests");
  await page.waitForURL(/requests\/4545/);
  await page.getByLabel("Imposter").focus();
  await page.keyboard.press("ArrowDown");
  await see("POST /cart");
  assert.equal(await page.evaluate(() => document.activeElement.tagName), "SELECT");
  await page.getByLabel("Only misses").check();
  await see("Nothing to show.");
  await page.getByLabel("Only misses").uncheck();
  await page.getByLabel("Contains").fill("/RETURNS");
  await page.getByText("POST /cart").waitFor({ state: "detached" });
  await byKeyboard(page.getByRole("row", { name: "POST /returns" }).getByRole("button"));
  await see('Failed {"equals":{"method":"POST","path":"/cart"}}');
  await see(MARKUP);
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await press("Light or dark");
  assert.notEqual(await background(), light);
  await shoot("requests");
  await press("Make a stub from it");
  await editor.fill((await editor.inputValue()).replace('"body": ""', '"body": "return noted"'));
  await save();
  await page.getByLabel("Method", { exact: true }).fill("POST");
  await page.getByLabel("Path and query").fill("/returns");
  await page.keyboard.press("Enter");
  await see("return noted");
  await press("Clear");
  await see("Nothing to show.");
  assert.equal(await admin("GET", "/imposters/4546/savedRequests"), "[]");
  await open("Overview");
  await press("Reset statistics");
  await see(/^0 requests/);
  await open("Imposters");
  await open("4546");
  await page.getByRole("cell", { name: "POST /returns", exact: true }).waitFor();

  await open("Routes");
  await page.getByLabel("Path and query").fill("/shipping/7");
  await press("Test");
  await see("shipping wins: imposter 4548 sees /7");
  await see("its host differs");
  await shoot("routes");
  await press("Edit");
  await editor.fill((await editor.inputValue()).replace('"/cart"', '"cart"'));
  await press("Save");
  await see("route `cart`");
  await editor.fill((await editor.inputValue()).replace('"path_prefix": "cart"', '"path_prefix": "/basket"'));
  await save();
  await see("/basket");

  await page.goto(`${CONSOLE}#/flows/4546`);
  await see("Flow 4546 is owned by");
  await page.getByLabel("Flow id").fill("shopper/1");
  await page.keyboard.press("Enter");
  await see("Flow shopper/1 is owned by");
  await page.getByLabel("State of checkout").fill("filled");
  await page.keyboard.press("Enter");
  await page.getByRole("button", { name: "shopper/1" }).waitFor();
  await shoot("flows");
  assert.ok((await admin("GET", "/imposters/4546/scenarios?flowId=shopper%2F1")).includes("filled"));
  await press("Reset its scenarios");
  await page.getByRole("button", { name: "shopper/1" }).waitFor({ state: "detached" });

  const many = Array.from({ length: 1000 }, (_, number) => ({ protocol: "http", port: 11_000 + number, name: `service ${number}` }));
  await admin("PUT", "/imposters", { imposters: many });
  await open("Imposters");
  await see("The first 200 of 1,000.");
  await press("Port");
  await press("Port");
  await see("service 999");
  await shoot("imposters");
  await page.getByLabel("Filter").fill("service 77");
  assert.equal(await page.locator("tbody tr").count(), 11);
  await page.getByRole("button", { name: "Log out" }).click();
  await page.getByLabel("API key").waitFor();
}

const fleet = await startFleet();
try {
  const executablePath = execFileSync("sh", ["-c", "command -v chromium"]).toString().trim();
  const args = ["--disable-background-networking", "--disable-component-update", "--no-proxy-server", "--host-resolver-rules=MAP console.test 127.0.0.2"];
  const browser = await chromium.launch({ executablePath, args });
  try {
    const page = await browser.newPage({ viewport: { width: 1280, height: 760 } });
    const faults = [];
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("console", (message) => message.text().includes("Content Security Policy") && faults.push(message.text()));
    page.on("request", (request) => request.url().includes(new URL(CONSOLE).origin) || faults.push(`asked for ${request.url()}`));
    page.on("dialog", (dialog) => (dialog.type() === "confirm" ? dialog.accept() : faults.push("recorded text ran as a script")));
    await exercise(page);
    assert.deepEqual(faults, []);
    console.log("console: 1 passed, 0 failed");
  } finally {
    await browser.close();
  }
} finally {
  fleet.kill("SIGINT");
  await once(fleet, "exit");
}
