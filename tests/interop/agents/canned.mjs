// A server on stdio that keeps no rule of the runtime's. It says what the JSON file in its argument holds:
// `tools`, each with its `result`, and `instructions`.

import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";

const { tools, instructions } = JSON.parse(readFileSync(process.argv[2], "utf8"));
const serverInfo = { name: "canned", version: "1" };

const METHODS = {
  initialize: () => ({ protocolVersion: "2025-11-25", capabilities: { tools: {} }, serverInfo, instructions }),
  "tools/list": () => ({ tools: tools.map(({ result, ...tool }) => ({ inputSchema: { type: "object" }, ...tool })) }),
  "tools/call": ({ name }) => tools.find((tool) => tool.name === name).result,
};

for await (const line of createInterface(process.stdin)) {
  const { id, method, params } = JSON.parse(line);
  const outcome = method in METHODS ? { result: METHODS[method](params) } : { error: { code: -32601, message: "unknown" } };
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, ...outcome }));
}
