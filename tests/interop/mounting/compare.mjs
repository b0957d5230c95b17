// The official client, in each era, gets through a mount what it gets from a server directly.

import assert from "node:assert/strict";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const { BIN, CACHE, SCRATCH } = process.env;

const call = (name, args = {}) => (client) => client.callTool({ name, arguments: args });
const read = (uri) => (client) => client.readResource({ uri });
const prompt = (name, args) => (client) => client.getPrompt({ name, arguments: args });
const LISTS = ["listTools", "listResources", "listPrompts"].map((list) => (client) => client[list]());
const TEMPLATES = (client) => client.listResourceTemplates();
const PYTHON = [call("add", { a: 1, b: 2 }), call("add", { a: "x" }), call("fail"), prompt("review", { code: "a" })];

async function progress(client) {
  const reports = [];
  const params = { name: "trigger-long-running-operation", arguments: { duration: 0.6, steps: 3 } };
  const result = await client.callTool(params, { onprogress: (report) => reports.push(report) });
  // The client adds a report of its own for each round, and the server may ask for roots at any time.
  return { ...result, first: reports.find((report) => report.total) };
}

const SERVERS = {
  "Python 2.4.1": [[`${CACHE}/python-current/bin/python`, `${SCRATCH}/server.py`], ...PYTHON, TEMPLATES, read("greeting://people/ada")],
  "Python 1.2.0": [[`${CACHE}/python-2024/bin/python`, `${SCRATCH}/server.py`], ...PYTHON, read("greeting://people/ada")],
  "TypeScript 2.6.0": [
    [process.execPath, `${SCRATCH}/server.mjs`],
    call("add", { a: 1, b: 2 }),
    call("add"),
    read("docs://readme"),
    prompt("review", { code: "a" }),
  ],
  "server-everything": [
    [process.execPath, `${SCRATCH}/node_modules/@modelcontextprotocol/server-everything/dist/index.js`],
    TEMPLATES,
    call("echo", { message: "é\n" }),
    call("get-tiny-image"),
    call("get-annotated-message", { messageType: "error", includeImage: true }),
    call("get-resource-links", { count: 2 }),
    call("get-structured-content", { location: "Chicago" }),
    call("trigger-elicitation-request"),
    call("trigger-sampling-request", { prompt: "Hi" }),
    progress,
    read("demo://resource/static/document/architecture.md"),
    prompt("args-prompt", { city: "Oslo" }),
    (client) => client.complete({ ref: { type: "ref/prompt", name: "completable-prompt" }, argument: { name: "department", value: "E" } }),
    async (client) => ({ instructions: client.getInstructions() }),
  ],
};

/** A result without what each hop stamps on it. */
function essence({ _meta, resultType, ttlMs, cacheScope, ...rest }) {
  const { "io.modelcontextprotocol/serverInfo": _, ...meta } = _meta ?? {};
  // In 2026-07-28 the client itself deletes `execution` from a tool.
  return JSON.parse(JSON.stringify({ ...rest, meta }, (key, value) => (key === "execution" ? undefined : value)));
}

async function results(parameters, mode, steps) {
  const capabilities = { elicitation: { form: {}, url: {} }, sampling: {}, roots: {} };
  const client = new Client({ name: "interop", version: "1" }, { capabilities, versionNegotiation: { mode } });
  client.setRequestHandler("elicitation/create", () => ({ action: "accept", content: { name: "Ada" } }));
  client.setRequestHandler("sampling/createMessage", () => ({ role: "assistant", model: "m", content: { type: "text", text: "Hello" } }));
  client.setRequestHandler("roots/list", () => ({ roots: [] }));
  await client.connect(new StdioClientTransport({ ...parameters, stderr: "ignore" }));
  const all = [];
  for (const step of steps) all.push(essence(await step(client)));
  const revision = client.getNegotiatedProtocolVersion();
  await client.close();
  return { all, revision };
}

for (const [name, [words, ...own]] of Object.entries(SERVERS)) {
  const steps = [...LISTS, ...own];
  const direct = await results({ command: words[0], args: words.slice(1) }, "legacy", steps);
  for (const [mode, revision] of [["legacy", "2025-11-25"], ["auto", "2026-07-28"]]) {
    const mounted = await results({ command: `${BIN}/relay`, env: { REMOTE: words.join("\n") } }, mode, steps);
    assert.equal(mounted.revision, revision);
    steps.forEach((_, at) => assert.deepEqual(mounted.all[at], direct.all[at]));
    console.log(`ok  ${name} through a mount, for a client of ${revision}: ${steps.length} results`);
  }
}
