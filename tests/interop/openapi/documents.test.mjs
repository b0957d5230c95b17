import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import test from "node:test";

import Ajv from "ajv/dist/2020.js";

import { make } from "./arguments.mjs";

const { EXTENT, DOCUMENTS, SCRATCH } = process.env;
const SAMPLE = 4;
const UPSTREAM = "http://127.0.0.1:4010";
const META = {
  "io.modelcontextprotocol/protocolVersion": "2026-07-28",
  "io.modelcontextprotocol/clientCapabilities": {},
};

// `signIn` is what Prism wants, for those documents that it is given.
const CASES = [
  { name: "petstore.yaml", operations: 19, signIn: "Bearer token" },
  { name: "museum.yaml", operations: 8, signIn: "Basic YTpi" },
  { name: "twilio.json", operations: 197, isLarge: true, signIn: "Basic YTpi", postsForms: true },
  { name: "discord.json", operations: 242, isLarge: true, signIn: "Bearer token", slowsPrism: true },
  { name: "stripe-2023.yaml", operations: 460, isLarge: true },
  { name: "github", operations: 1234, isLarge: true },
];

/** Starts a process for the length of test `t`, and gives it with a reader of its lines. */
function start(t, command, args, env) {
  const child = spawn(command, args, { env, stdio: ["pipe", "pipe", "inherit"] });
  const ended = new Promise((resolve) => child.on("exit", resolve));
  t.after(() => (child.kill(), ended));
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  const line = async () => (await lines.next()).value ?? assert.fail(`${command} has ended`);
  return { child, line };
}

function connect(t, { name, signIn = "none" }) {
  const env = { DOCUMENT: name, UPSTREAM, AUTHORIZATION: signIn, RUST_LOG: "warn" };
  const { child, line } = start(t, `${SCRATCH}/server`, [], env);
  return async (method, params) => {
    child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", id: 1, method, params: { ...params, _meta: META } })}\n`);
    const reply = JSON.parse(await line());
    return reply.result ?? assert.fail(JSON.stringify(reply));
  };
}

/** Gives a function that gives Prism's objection to the request since it was last called, if it has one. */
async function prism(t, name) {
  const args = ["node_modules/.bin/prism", "mock", "--host", "127.0.0.1", "--port", "4010", `${DOCUMENTS}/${name}`];
  const { line } = start(t, process.execPath, args, { NO_COLOR: "1" });
  while (!(await line()).includes("Prism is listening"));
  return async () => {
    // Prism's answer to an invalid request may be one of the document's own, so only its log tells.
    await (await fetch(`${UPSTREAM}/end-of-call`)).text();
    const lines = [];
    for (let said; !/end-of-call.*Request received/.test((said = await line())); ) {
      if (!said.includes("end-of-call")) lines.push(said);
    }
    const log = lines.join("\n");
    const isValid = log.includes("passed the validation rules") && !log.includes("did not pass the validation rules");
    return isValid ? undefined : log || "no request has come";
  };
}

/** Prism cannot read a list in a form: it keeps the last of a repeated key, and says that it is no list. */
function dropLists({ properties }) {
  for (const [name, schema] of Object.entries(properties)) {
    if ((schema.anyOf?.[0] ?? schema).type === "array") delete properties[name];
  }
}

const bytes = (value) => Buffer.byteLength(JSON.stringify(value));

for (const document of CASES) {
  test(`${document.name}: every operation is a tool of a size that clients take`, async (t) => {
    const list = await connect(t, document)("tools/list");
    assert.equal(list.tools.length, document.isLarge && EXTENT === "sample" ? SAMPLE : document.operations);
    const ajv = new Ajv({ strict: false, validateFormats: false, code: { optimize: false } });
    for (const { name, inputSchema, outputSchema } of list.tools) {
      assert.match(name, /^[\w-]{1,64}$/);
      Object.keys(inputSchema.properties).forEach((argument) => assert.match(argument, /^[\w.-]{1,64}$/));
      assert.ok(!JSON.stringify(inputSchema).includes('"$ref"') && !outputSchema, name);
      assert.doesNotThrow(() => ajv.compile(inputSchema), name);
    }
    const largest = Math.max(...list.tools.map(bytes));
    t.diagnostic(`${list.tools.length} tools in ${bytes(list)} bytes; the largest has ${largest}`);
    assert.ok(largest <= 32_000 && bytes(list) <= 3_000_000);
  });

  if (!document.signIn || (document.slowsPrism && EXTENT === "sample")) continue;
  test(`${document.name}: Prism finds no request invalid`, { timeout: 600_000 }, async (t) => {
    const [objection, request] = [await prism(t, document.name), connect(t, document)];
    const { tools } = await request("tools/list");
    const failures = [];
    for (const { name, inputSchema, annotations } of tools) {
      if (document.postsForms && !annotations.readOnlyHint) dropLists(inputSchema);
      for (const isFull of [false, true]) {
        const given = make(inputSchema, isFull);
        const { content } = await request("tools/call", { name, arguments: given });
        const why = await objection();
        if (why) failures.push([name, JSON.stringify(given), content[0].text?.slice(0, 200), why].join("\n"));
      }
    }
    t.diagnostic(`${tools.length} operations, each with its required arguments and with all`);
    assert.equal(failures.length, 0, failures.join("\n\n"));
  });
}

test("Prism does find a wrong request invalid", { timeout: 600_000 }, async (t) => {
  const objection = await prism(t, "petstore.yaml");
  await fetch(`${UPSTREAM}/store/order/seven`);
  assert.match(await objection(), /did not pass/);
});
