// Packages three servers, and installs each bundle as a desktop client does.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { getMcpConfigForManifest } from "@anthropic-ai/mcpb";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import Ajv from "ajv";
import addFormats from "ajv-formats";

const { BIN, SCRATCH } = process.env;
const run = (program, ...args) => execFileSync(program, args, { encoding: "utf8", stdio: "pipe" });
const mcpb = (...args) => run(`${SCRATCH}/node_modules/.bin/mcpb`, ...args);
const json = (file) => JSON.parse(readFileSync(file, "utf8"));

const schema = json(process.argv[2]);
assert.match(schema.$id, /2025-12-11\/server\.schema\.json$/);
const isEntry = addFormats(new Ajv({ strict: false })).compile(schema);

/** Each server, what its user fills in, and a call with what its result must show. */
const SERVERS = [
  ["notes", { db: `${SCRATCH}/notes.db`, user: "ada" }, "add_note", { title: "Bread", body: "Rye" }, /"author":"ada"/],
  ["tracker", { token: "demo" }, "list_issues", {}, /on fire/],
  ["shipped", { url: "u", dry_run: true, shelf: ["/a", "/b c"] }, "show", {}, /^u swordfish 3 None \["\/a", "\/b c"\] safe true None$/],
];

for (const [name, userConfig, tool, args, shown] of SERVERS) {
  const entry = JSON.parse(run(`${BIN}/${name}`, "package", "server-json", `com.example/${name}`));
  assert(isEntry(entry), JSON.stringify(isEntry.errors));
  assert(!isEntry({ ...entry, name: "no slash" }));
  assert.equal(entry.$schema, schema.$id);

  const [bundle, extensionPath] = [`${SCRATCH}/${name}.mcpb`, `${SCRATCH}/${name} unpacked`];
  run(`${BIN}/${name}`, "package", "mcpb", bundle);
  mcpb("unpack", bundle, extensionPath);
  assert.match(mcpb("validate", `${extensionPath}/manifest.json`), /passes/);

  const manifest = json(`${extensionPath}/manifest.json`);
  const launch = await getMcpConfigForManifest({ manifest, extensionPath, userConfig, systemDirs: {}, pathSeparator: "/" });
  assert(launch.command.startsWith(extensionPath));
  const client = new Client({ name: "interop", version: "1" });
  await client.connect(new StdioClientTransport({ ...launch, cwd: "/" }));
  const names = (tools) => tools.map((listed) => listed.name);
  assert.deepEqual(names((await client.listTools()).tools), names(manifest.tools));
  assert.match((await client.callTool({ name: tool, arguments: args })).content[0].text, shown);
  await client.close();
  console.log(`ok  ${name}: server.json is valid; the bundle is valid, and runs when unpacked`);
}
