// What clients do to a server that has none of the runtime's rules and workarounds. When one of
// these fails, the client has changed, and that rule can go.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { test } from "node:test";
import { scratch } from "../clients/servers.mjs";
import { claudeCode, copilot, opencode } from "./command-line.mjs";
import { converse } from "./conversation.mjs";

function converseWith(canned, client = claudeCode) {
  const file = `${scratch()}/canned.json`;
  writeFileSync(file, JSON.stringify(canned));
  const args = [`${import.meta.dirname}/canned.mjs`, file];
  const entry = {
    "claude-code": `claude mcp add canned -- node ${args.join(" ")}`,
    copilot: JSON.stringify({ mcpServers: { canned: { command: "node", args, tools: ["*"] } } }),
    opencode: JSON.stringify({ mcp: { canned: { type: "local", command: ["node", ...args] } } }),
  }[client.config];
  return converse(client, { server: "canned", entry, steps: canned.tools.map(({ name }) => ({ name, args: {} })) });
}

const result = { content: [{ type: "text", text: "Done" }] };
const object = (name, schema = { type: "string" }) => ({ type: "object", properties: { [name]: schema } });
const loaded = ({ opening }) => JSON.parse(opening).tools.map(({ name }) => name).filter((name) => name.startsWith("mcp__"));

test("Claude Code drops a tool for the name of an argument, or for an invalid schema", async () => {
  const dropped = [...["$top", "filter[x]", "a b", "größe", "a".repeat(65)].map((name) => object(name)), object("a", { type: "text" })];
  const kept = [object("A.b-c_9"), object("a".repeat(64)), object("query", object("$top"))];
  const tools = [...dropped, ...kept].map((inputSchema, at) => ({ name: `tool_${at}`, inputSchema, result }));
  const { turns } = await converseWith({ tools });
  assert.deepEqual(turns.map(({ tool }) => Boolean(tool)), [...dropped.map(() => false), ...kept.map(() => true)]);
});

test("Claude Code hides words beside structured content, cuts instructions, and loads no tool at first", async () => {
  const tools = [{ name: "close", result: { ...result, structuredContent: { closed: 7 } } }];
  const seen = await converseWith({ tools, instructions: `${"é".repeat(4095)}XY` });
  assert.match(JSON.stringify(seen.turns[0].result), /closed/);
  assert.doesNotMatch(JSON.stringify(seen.turns[0].result), /Done/);
  assert.match(seen.opening, /éX…/);
  assert.deepEqual(loaded(seen), []);
});

test("Claude Code loads a pinned tool at once", async () => {
  const seen = await converse(claudeCode, { server: "variety", transport: "stdio", steps: [] });
  assert.deepEqual(loaded(seen), ["mcp__variety__revision"]);
});

for (const client of [copilot, opencode]) {
  test(`${client.name} hides a link`, async () => {
    const content = [...result.content, { type: "resource_link", uri: "notes://bread", name: "bread" }];
    const { turns } = await converseWith({ tools: [{ name: "link", result: { content } }] }, client);
    assert.match(JSON.stringify(turns[0].result), /Done/);
    assert.doesNotMatch(JSON.stringify(turns[0].result), /bread/);
  });
}
