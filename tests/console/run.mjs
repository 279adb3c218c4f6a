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
  const press = (name) => page.getByRole("button", { name, exact: true }).click();
  const open = (name) => page.getByRole("link", { name, exact: true }).click();
  const shoot = (name) => screenshots && page.screenshot({ path: `${screenshots}/${name}.png` });
  const editor = page.locator("dialog textarea");
  const save = async () => {
    await press("Save");
    await editor.waitFor({ state: "detached" });
  };

  await page.goto(`${ADMIN}/console`);
  await page.getByLabel("API key").fill("wrong");
  await page.keyboard.press("Enter");
  await page.locator("form .problem:not(:empty)").waitFor();
  await page.getByLabel("API key").fill(KEY);
  await page.keyboard.press("Enter");
  await see("leader");
  assert.equal(await page.getByText("ready", { exact: true }).count(), 3);

  await open("Imposters");
  await page.locator("input[type=file]").setInputFiles(new URL("../../examples/shop.json", import.meta.url).pathname);
  await see("payments");
  await press("Create");
  await editor.fill('{"protocol": "http", "port": 4550, "stubs": [{"responses": []}]}');
  await press("Save");
  await page.locator("dialog .problem:not(:empty)").waitFor();
  const pricing = JSON.parse(readFileSync(new URL("../../examples/load-test.json", import.meta.url))).imposters[0];
  await editor.fill(JSON.stringify({ ...pricing, defaultResponse: { body: { id: "BIG" } } }).replace('"BIG"', "9007199254740993"));
  await save();
  const [download] = await Promise.all([page.waitForEvent("download"), press("Export")]);
  const exported = readFileSync(await download.path(), "utf8");
  assert.ok(exported.includes("9007199254740993") && JSON.parse(exported).routes.routes.length === 5);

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
  await see("· enabled");
  await press("Edit");
  await editor.fill((await editor.inputValue()).replace('"pricing"', JSON.stringify(MARKUP)));
  await save();
  await see(MARKUP);
  assert.ok((await admin("GET", "/imposters/4550")).includes("9007199254740993"));
  await press("Delete");
  await page.getByRole("heading", { name: "Imposters" }).waitFor();

  await fetch("http://127.0.0.3:4546/returns", { method: "POST", body: MARKUP });
  await page.goto(`${ADMIN}/console#/requests/4546`);
  await page.getByRole("row", { name: "POST /returns" }).getByRole("button").click();
  await see('Failed {"equals":{"method":"POST","path":"/cart"}}');
  await see(MARKUP);
  await press("Light or dark");
  await shoot("requests");
  await press("Make a stub from it");
  await editor.fill((await editor.inputValue()).replace('"body": ""', '"body": "return noted"'));
  await save();
  await page.getByLabel("Method", { exact: true }).fill("POST");
  await page.getByLabel("Path and query").fill("/returns");
  await page.keyboard.press("Enter");
  await see("return noted");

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

  await page.goto(`${ADMIN}/console#/flows/4546`);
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
  await see("No flow holds state.");

  const many = Array.from({ length: 1000 }, (_, number) => ({ protocol: "http", port: 11_000 + number, name: `service ${number}` }));
  await admin("PUT", "/imposters", { imposters: many });
  await open("Imposters");
  await see("service 999");
  await page.getByLabel("Filter").fill("service 77");
  assert.equal(await page.locator("tbody tr").count(), 11);
  await press("Log out");
  await page.getByLabel("API key").waitFor();
}

const fleet = await startFleet();
try {
  const executablePath = execFileSync("sh", ["-c", "command -v chromium"]).toString().trim();
  const browser = await chromium.launch({ executablePath, args: ["--disable-background-networking", "--disable-component-update"] });
  try {
    const page = await browser.newPage({ viewport: { width: 1280, height: 700 } });
    const faults = [];
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("console", (message) => message.text().includes("Content Security Policy") && faults.push(message.text()));
    page.on("request", (request) => request.url().includes(ADMIN) || faults.push(`asked for ${request.url()}`));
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
