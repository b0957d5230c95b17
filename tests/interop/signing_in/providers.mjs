// The server `signed_in` in front of each provider, and a host for clients' metadata documents.

import { spawn } from "node:child_process";
import { generateKeyPairSync, randomUUID } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { createServer as createSecureServer } from "node:https";
import { createInterface } from "node:readline";
import Provider from "oidc-provider";
import { freePort, http } from "../clients/servers.mjs";

const { PYTHON, SCRATCH } = process.env;

export async function github(t, resource) {
  const script = `${import.meta.dirname}/github.py`;
  const child = spawn(PYTHON, [script, await freePort(), resource], { stdio: ["pipe", "pipe", "inherit"] });
  t.after(() => child.kill());
  const [line] = await once(createInterface(child.stdout), "line");
  return JSON.parse(line);
}

async function oidc(t, resource) {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  t.after(() => server.close().closeAllConnections());
  const url = `http://127.0.0.1:${server.address().port}`;
  const app = { client_id: "the-app", client_secret: "a secret: 100% ours" };
  const redirect_uris = [new URL("/oauth/callback", resource).href];
  const provider = new Provider(url, {
    clients: [{ ...app, redirect_uris, grant_types: ["authorization_code", "refresh_token"] }],
    jwks: { keys: [generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" })] },
    cookies: { keys: [randomUUID()] },
    claims: { email: ["email", "email_verified"] },
    pkce: { required: () => true },
    rotateRefreshToken: true,
    ttl: { AccessToken: 600, Grant: 600, IdToken: 600, Interaction: 600, RefreshToken: 600, Session: 600 },
    findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, email: `${sub}@acme.test`, email_verified: true }) }),
  });
  server.on("request", provider.callback());
  return {
    MCP_LOGIN_PROVIDER: "oidc",
    MCP_LOGIN_PROVIDER_URL: url,
    MCP_LOGIN_CLIENT_ID: app.client_id,
    MCP_LOGIN_CLIENT_SECRET: app.client_secret,
    MCP_LOGIN_ALLOW: "domain:acme.test",
    MCP_OAUTH_RESOURCE: resource,
  };
}

/** Starts a provider and the server, and gives the server's URL. */
export async function start(t, provider, more = {}) {
  const port = await freePort();
  const settings = await { github, oidc }[provider](t, `http://127.0.0.1:${port}/mcp`);
  const documents = { SSL_CERT_FILE: `${SCRATCH}/authority.pem`, MCP_CALLBACK_HOSTS: "127.0.0.1" };
  const server = await http("signed_in", ["--http"], { ...settings, ...documents, ...more }, port);
  t.after(() => server.stop());
  return server.url;
}

/** Serves a metadata document. A test may change any member of what this gives. */
export async function publish(t, metadata) {
  const tls = { key: readFileSync(`${SCRATCH}/receiver.key`), cert: readFileSync(`${SCRATCH}/receiver.pem`) };
  const document = { status: 200, headers: {}, fetches: 0 };
  const server = createSecureServer(tls, (_, response) => {
    document.fetches++;
    response.writeHead(document.status, document.headers).end(document.body);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  document.url = `https://127.0.0.1:${server.address().port}/client.json`;
  document.body = JSON.stringify({ client_id: document.url, ...metadata });
  return document;
}
