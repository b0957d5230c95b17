// The views of `notes` and of the manual, in Chromium under the official MCP Apps bridge.

import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { after, before, describe, test } from "node:test";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { buildSync } from "esbuild";
import { chromium } from "playwright-core";
import { notesSettings, stdio } from "../clients/servers.mjs";

const VIEW_TYPE = "text/html;profile=mcp-app";
const [TITLE, BODY] = ["<img src=x onerror=alert(1)>", "<b>markup</b> & more"];

/** The view declares no `csp`, so its host lets it load nothing from the network. */
const POLICY = "default-src 'none'; script-src 'self' 'unsafe-inline'; style-src 'self' 'unsafe-inline'; img-src 'self' data:";

/** Serves one page, on an origin of its own. */
async function serve(html, headers = {}) {
  const server = createServer((_, response) => response.writeHead(200, { "content-type": "text/html", ...headers }).end(html));
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return `http://127.0.0.1:${server.address().port}/`;
}

describe("the view in Chromium", { timeout: 300_000 }, () => {
  let browser, host, hostUrl, viewUrl, result;

  before(async () => {
    const extensions = { "io.modelcontextprotocol/ui": { mimeTypes: [VIEW_TYPE] } };
    const client = new Client({ name: "interop", version: "1" }, { capabilities: { extensions } });
    await client.connect(stdio("notes", notesSettings()));
    await client.callTool({ name: "add_note", arguments: { title: TITLE, body: BODY } });
    const tool = (await client.listTools()).tools.find(({ name }) => name === "search_notes");
    const [page] = (await client.readResource({ uri: tool._meta.ui.resourceUri })).contents;
    result = await client.callTool({ name: tool.name, arguments: { query: "markup" } });
    await client.close();
    assert.equal(page.mimeType, VIEW_TYPE);
    viewUrl = await serve(page.text, { "content-security-policy": POLICY });
    hostUrl = await serve("<!doctype html><title>Host</title><body>");

    host = buildSync({ entryPoints: [`${import.meta.dirname}/host.mjs`], bundle: true, write: false }).outputFiles[0].text;
    browser = await chromium.launch({ executablePath: process.env.CHROMIUM, args: ["--disable-gpu"], env: { ...process.env, DBUS_SYSTEM_BUS_ADDRESS: "disabled:" } });
  });

  after(() => browser?.close());

  /** A page whose view shows the result of the search. */
  async function open(hostContext) {
    const page = await browser.newPage();
    await page.goto(hostUrl);
    await page.addScriptTag({ content: host });
    await page.evaluate((args) => show(...args), [viewUrl, hostContext]);
    await page.evaluate(() => bridge.sendToolInput({ arguments: { query: "markup" } }));
    await page.evaluate((result) => bridge.sendToolResult(result), result);
    const view = await (await page.$("#view")).contentFrame();
    await view.waitForSelector("dd");
    const style = (selector, property) => view.$eval(selector, (node, property) => getComputedStyle(node)[property], property);
    // Messages arrive in order, so the view has handled the earlier ones when it answers this.
    const tearDown = () => page.evaluate(() => bridge.teardownResource({}));
    return { page, view, style, tearDown };
  }

  test("shows markup in a note as text, and reports its height", async () => {
    const { page, view } = await open({});
    assert.deepEqual(await view.locator("dl *").allTextContents(), [TITLE, BODY]);
    const height = await view.evaluate(() => Math.ceil(document.body.getBoundingClientRect().height));
    await page.waitForFunction((height) => window.reportedHeight === height, height);
  });

  test("takes the host's fonts and colours, and follows a change", async () => {
    const variables = {
      "--font-sans": "Hosted",
      "--color-text-primary": "rgb(1, 2, 3)",
      "--color-text-secondary": "rgb(4, 5, 6)",
      "--color-background-primary": "rgb(7, 8, 9)",
    };
    const fonts = '@font-face { font-family: Hosted; src: local("DejaVu Serif"); }';
    const { page, view, style, tearDown } = await open({ theme: "dark", styles: { variables, css: { fonts } } });
    assert.equal(await style("dt", "fontFamily"), "Hosted");
    assert.deepEqual(await view.evaluate(() => [...document.fonts].map(({ family }) => family)), ["Hosted"]);
    assert.equal(await style("dt", "color"), "rgb(1, 2, 3)");
    assert.equal(await style("dd", "color"), "rgb(4, 5, 6)");
    assert.equal(await style("html", "backgroundColor"), "rgb(7, 8, 9)");
    assert.equal(await style("html", "colorScheme"), "dark");

    const change = { theme: "light", styles: { variables: { "--color-text-primary": "rgb(10, 11, 12)" } } };
    await page.evaluate((change) => bridge.sendHostContextChange(change), change);
    await tearDown();
    assert.equal(await style("dt", "color"), "rgb(10, 11, 12)");
    assert.equal(await style("html", "colorScheme"), "light");
    assert.equal(await style("dt", "fontFamily"), "Hosted");
  });

  test("the manual's view shows a result, and calls a tool", async (t) => {
    const client = new Client({ name: "interop", version: "1" });
    await client.connect(stdio("dice"));
    t.after(() => client.close());
    const [tool] = (await client.listTools()).tools;
    const [{ text, _meta }] = (await client.readResource({ uri: tool._meta.ui.resourceUri })).contents;
    const policy = POLICY.replace("script-src", `script-src ${_meta.ui.csp.resourceDomains.join(" ")}`);
    const url = await serve(text, { "content-security-policy": policy });

    const page = await browser.newPage();
    // The installed package stands in for the CDN's copy of the same version.
    const library = `${process.env.SCRATCH}/node_modules/@modelcontextprotocol/ext-apps`;
    const published = `https://unpkg.com/@modelcontextprotocol/ext-apps@${JSON.parse(readFileSync(`${library}/package.json`)).version}`;
    await page.route(`${published}/**`, (route) =>
      route.fulfill({ path: route.request().url().replace(published, library), headers: { "access-control-allow-origin": "*" } }),
    );
    const rolls = [];
    async function callTool(params) {
      const result = await client.callTool(params);
      rolls.push(result.structuredContent.dice);
      return result;
    }
    await page.exposeFunction("callTool", callTool);
    await page.goto(hostUrl);
    await page.addScriptTag({ content: host });
    await page.evaluate((url) => show(url, {}), url);
    const call = { name: tool.name, arguments: { count: 10 } };
    await page.evaluate((call) => bridge.sendToolInput({ arguments: call.arguments }), call);
    await page.evaluate((result) => bridge.sendToolResult(result), await callTool(call));

    const view = await (await page.$("#view")).contentFrame();
    const shownAfter = async (earlier) => (await view.waitForFunction((earlier) => {
      const shown = document.querySelector("output").textContent;
      return shown !== earlier && shown;
    }, earlier)).jsonValue();
    const first = await shownAfter("Rolling…");
    await view.click("button");
    assert.deepEqual([first, await shownAfter(first)], rolls.map((dice) => dice.join(" ")));
    assert.equal(rolls[1].length, 10);
  });

  test("heeds no message but its host's", async () => {
    const { view, tearDown } = await open({});
    await view.evaluate(async () => {
      const delivered = new Promise((resolve) => addEventListener("message", resolve));
      postMessage({ jsonrpc: "2.0", method: "ui/notifications/tool-result", params: { content: [] } }, "*");
      await delivered;
    });
    await tearDown();
    assert.equal(await view.locator("dt").count(), 1);
  });
});
