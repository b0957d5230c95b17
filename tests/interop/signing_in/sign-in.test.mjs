// The official clients, Chromium and the conformance suite sign in to a server that has a login.

import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { createInterface } from "node:readline";
import { test } from "node:test";
import { promisify } from "node:util";
import { UnauthorizedError } from "@modelcontextprotocol/sdk/client/auth.js";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { chromium } from "playwright-core";
import { freePort, http } from "../clients/servers.mjs";
import { User } from "../oauth/user.mjs";
import { publish, start } from "./providers.mjs";

const { CHROMIUM, PYTHON, SCRATCH, SCREENSHOTS } = process.env;
const LIMIT = { timeout: 180_000 };
const DOCUMENT = { client_name: "interop", redirect_uris: ["http://127.0.0.1/callback"] };

/** Signs in, calls as the user, refreshes and steps up. `approve` gives each authorization code. */
async function useWithTypeScript(t, url, tool, user, approve = () => user.approve()) {
  const open = () => new StreamableHTTPClientTransport(url, { authProvider: user });
  const client = new Client({ name: "interop", version: "1" });
  t.after(() => client.close());
  const call = async (name) => (await client.callTool({ name })).content[0].text;

  const refused = open();
  await assert.rejects(client.connect(refused), UnauthorizedError);
  await refused.finishAuth(await approve());
  const transport = open();
  await client.connect(transport);
  assert.match(await call(tool), /"ada"/);
  assert.match(await call("whoami"), /\[notes:read\]$/);

  const { refresh_token } = user.tokens();
  user.saveTokens({ ...user.tokens(), access_token: "expired" });
  assert.match(await call(tool), /"ada"/);
  assert.notEqual(user.tokens().refresh_token, refresh_token);
  assert.equal(user.sentTo.length, 1);

  await assert.rejects(call("write"), UnauthorizedError);
  await transport.finishAuth(await approve());
  assert.equal(await call("write"), "written");
}

for (const provider of ["github", "oidc"]) {
  for (const way of ["registration", "a metadata document"]) {
    const documentUrl = async (t, document = DOCUMENT) =>
      way === "registration" ? undefined : (await publish(t, document)).url;

    test(`TypeScript, by ${way}, through ${provider}`, LIMIT, async (t) => {
      const user = Object.assign(new User("ada"), { clientMetadataUrl: await documentUrl(t) });
      await useWithTypeScript(t, await start(t, provider), `${provider}_user`, user);
      assert.equal(user.clientInformation().client_id === user.clientMetadataUrl, way !== "registration");
    });

    test(`Python, by ${way}, through ${provider}`, LIMIT, async (t) => {
      const document = { ...DOCUMENT, redirect_uris: ["http://127.0.0.1/cimd/callback"] };
      const given = [(await start(t, provider)).href, `${provider}_user`, await documentUrl(t, document)];
      await promisify(execFile)(PYTHON, [`${import.meta.dirname}/client.py`, ...given.filter(Boolean)]);
    });
  }
}

async function register(url, metadata) {
  const response = await fetch(new URL("/oauth/register", url), { method: "POST", body: JSON.stringify(metadata) });
  return (await response.json()).client_id;
}

function authorizationUrl(url, client_id) {
  const query = { response_type: "code", client_id, code_challenge: "c".repeat(43), code_challenge_method: "S256" };
  return new URL(`/oauth/authorize?${new URLSearchParams(query)}`, url).href;
}

test("a metadata document is checked and cached, and its last good copy stands in", LIMIT, async (t) => {
  const url = await start(t, "github");
  const status = async (document) => (await fetch(authorizationUrl(url, document.url))).status;

  const cached = await publish(t, DOCUMENT);
  assert.deepEqual([await status(cached), await status(cached), cached.fetches], [200, 200, 1]);

  const flaky = Object.assign(await publish(t, DOCUMENT), { headers: { "cache-control": "max-age=0" } });
  assert.equal(await status(flaky), 200);
  for (const [change, expected] of [[{ body: "<html>" }, 200], [{ status: 404 }, 200], [{ status: 410 }, 400], [{ status: 404 }, 400]]) {
    assert.equal(await status(Object.assign(flaky, change)), expected, JSON.stringify(change));
  }
  assert.equal(flaky.fetches, 5);

  const keyed = { token_endpoint_auth_method: "private_key_jwt" };
  for (const [change, expected] of [
    [{ client_id: cached.url }, 400],
    [{ client_name: undefined }, 400],
    [{ redirect_uris: [] }, 400],
    [{ padding: "x".repeat(20_000) }, 400],
    [keyed, 400],
    [{ ...keyed, token_endpoint_auth_methods_supported: ["none", "private_key_jwt"] }, 200],
  ]) {
    assert.equal(await status(await publish(t, { ...DOCUMENT, ...change })), expected, Object.keys(change)[0]);
  }
  const moved = Object.assign(await publish(t, DOCUMENT), { status: 302, headers: { location: cached.url } });
  assert.deepEqual([await status(moved), cached.fetches], [400, 1]);
});

test("the conformance suite's authorization scenarios", LIMIT, async (t) => {
  const url = await start(t, "github");
  const options = { url: url.origin, resource: url.href, port: await freePort(), "client-id": await register(url, DOCUMENT) };
  const flags = Object.entries(options).map(([name, value]) => `--${name}=${value}`);
  const suite = spawn(`${SCRATCH}/node_modules/.bin/conformance`, ["authorization", ...flags]);
  t.after(() => suite.kill());
  const exited = once(suite, "exit");
  let output = "";
  for await (const line of createInterface(suite.stdout)) {
    output += `${line}\n`;
    if (line.startsWith(`${url.origin}/oauth/authorize`)) {
      const user = new User("ada");
      await fetch(await user.visit(new URL(line), `http://127.0.0.1:${options.port}/callback`));
    }
  }
  assert.deepEqual(await exited, [0, null], output);
  assert.match(output, /authorization-server-metadata-endpoint: 2 passed, 0 failed/);
  assert.match(output, /authorization-code-grant: 1 passed, 0 failed/);
});

async function browse(t, options) {
  const env = { ...process.env, DBUS_SYSTEM_BUS_ADDRESS: "disabled:" };
  const browser = await chromium.launch({ executablePath: CHROMIUM, args: ["--disable-gpu"], env });
  t.after(() => browser.close());
  return browser.newPage({ javaScriptEnabled: false, ...options });
}

/** Checks that nothing sticks out, in each scheme and at each width. */
async function look(page, name) {
  for (const colorScheme of ["light", "dark"]) {
    for (const width of [1024, 320]) {
      await page.emulateMedia({ colorScheme });
      await page.setViewportSize({ width, height: 700 });
      for (const element of await page.locator("main, h1, code, button, a").all()) {
        const box = await element.boundingBox();
        assert.ok(box.x >= 0 && box.x + box.width <= width, `${name} at ${width}`);
      }
      if (SCREENSHOTS) await page.screenshot({ path: `${SCREENSHOTS}/${name}-${colorScheme}-${width}.png`, fullPage: true });
    }
  }
}

test("a user allows a client in Chromium, by keyboard and without script", LIMIT, async (t) => {
  const callback = createServer((_, response) => response.end("done")).listen(0, "127.0.0.1");
  await once(callback, "listening");
  t.after(() => callback.close().closeAllConnections());
  const user = new User("ada");
  user.redirectUrl = `http://127.0.0.1:${callback.address().port}/callback`;
  user.clientMetadata.client_name = "<b>Editor</b>";
  const page = await browse(t);
  await useWithTypeScript(t, await start(t, "github"), "github_user", user, async () => {
    await page.goto(user.sentTo.at(-1).href);
    assert.equal(await page.textContent("h1"), "Allow <b>Editor</b> to use Team notes as you?");
    await look(page, "consent");
    for (const key of ["Tab", "Tab", "Enter"]) await page.keyboard.press(key);
    await page.waitForURL(`${user.redirectUrl}?*`);
    return new URL(page.url()).searchParams.get("code");
  });
});

test("a user who may not sign in is told why, in Chromium", LIMIT, async (t) => {
  const url = await start(t, "github", { MCP_LOGIN_ALLOW: "user:grace" });
  const id = await register(url, { client_name: "W".repeat(200), redirect_uris: [`https://app.test/${"long".repeat(100)}`] });
  const page = await browse(t);
  await page.goto(authorizationUrl(url, id));
  await look(page, "long");
  await page.click("text=/^Allow$/");
  await page.waitForURL("**/oauth/callback?*");
  assert.match(await page.textContent("main"), /You cannot sign in\s+The account ada may not use this server/);
  await look(page, "refused");
});

test("the example's demo takes a guest through its mock, in Chromium", LIMIT, async (t) => {
  const server = await http("hosted", ["demo"], {});
  t.after(() => server.stop());
  const user = new User("grace");
  const transport = new StreamableHTTPClientTransport(server.url, { authProvider: user });
  const client = new Client({ name: "interop", version: "1" });
  t.after(() => client.close());
  const call = async (name) => (await client.callTool({ name })).content[0].text;
  await client.connect(transport);
  assert.match(await call("about"), /once you have signed in/);
  await assert.rejects(call("repositories"), UnauthorizedError);

  const page = await browse(t);
  await page.goto(user.sentTo[0].href);
  await look(page, "demo");
  await page.click("text=/^Allow$/");
  const answered = page.waitForRequest(`${user.redirectUrl}?*`);
  await page.click("text=grace", { noWaitAfter: true });
  await transport.finishAuth(new URL((await answered).url()).searchParams.get("code"));
  assert.match(await call("repositories"), /globex\/website/);
  assert.match(await call("about"), /with globex/);
  assert.match(await (await fetch(new URL("/metrics", server.url))).text(), /^requests_total [1-9]/);
});
