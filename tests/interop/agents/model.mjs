// A model on loopback that makes the calls of a script, one a turn, and keeps what it is told.

import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { zstdDecompressSync } from "node:zlib";
import { APIS } from "./apis.mjs";

/** Clients put the server's name before a tool's, and cut a name that is then too long. */
function find(tools, name) {
  const isMeant = (tool) => tool.name === name || ["_", "-"].some((joint) => tool.name.endsWith(joint + name));
  const isCut = (tool) => name.length === 64 && [name.slice(0, 20), name.slice(-20)].some((part) => tool.name.includes(part));
  return tools.find(isMeant) ?? tools.find(isCut);
}

/**
 * Each step is `{ name, args }`, where `args` may be a function of the tool as it is offered.
 * `turns` gains an entry for each: `tool`, unless it was not offered, `args`, and later `result`.
 * `requests` gains the text of each request in which the model is offered tools.
 */
export async function scriptedModel(steps) {
  const [turns, requests] = [[], []];

  function nextCall(tools) {
    while (turns.length < steps.length) {
      const { name, args } = steps[turns.length];
      const turn = { id: `call_${turns.length}_`, tool: find(tools, name) };
      turns.push(turn);
      if (turn.tool) return Object.assign(turn, { args: typeof args === "function" ? args(turn.tool) : args });
    }
  }

  function answer(api, request) {
    const tools = api.tools(request);
    // A request without tools is the client's housekeeping, such as naming the conversation.
    if (tools.length === 0) return api.reply(request);
    requests.push(JSON.stringify(request));
    // Claude Code shows the model only the names of most tools, until that has selected them.
    const named = JSON.stringify(request.messages ?? "").match(/mcp__[\w-]+|ReadMcpResourceTool/g);
    const search = tools.find(({ name }) => name === "ToolSearch");
    if (search && named && requests.length === 1) {
      return api.reply(request, { id: "search", tool: search, args: { query: `select:${[...new Set(named)]}`, max_results: 100 } });
    }
    const last = turns.findLast((turn) => turn.tool);
    if (last) last.result ??= api.result(request, last.id);
    return api.reply(request, nextCall(tools));
  }

  const server = createServer(async (incoming, outgoing) => {
    const api = APIS.find(({ path }) => path.test(incoming.url));
    if (!api || incoming.method !== "POST") return outgoing.writeHead(404).end();
    const bytes = await buffer(incoming);
    const request = JSON.parse(incoming.headers["content-encoding"] === "zstd" ? zstdDecompressSync(bytes) : bytes);
    const { body, events } = answer(api, request);
    if (request.stream || incoming.url.includes("alt=sse")) {
      outgoing.writeHead(200, { "content-type": "text/event-stream" });
      outgoing.end(events.map((event) => `${event.type ? `event: ${event.type}\n` : ""}data: ${JSON.stringify(event)}\n\n`).join(""));
    } else {
      outgoing.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(body));
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return { url: `http://127.0.0.1:${server.address().port}`, turns, requests, close: () => server.close() };
}
