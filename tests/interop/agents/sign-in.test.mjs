// Claude Code signs in to the `hosted` example, and calls a tool as the user.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer, request } from "node:http";
import { json } from "node:stream/consumers";
import { test } from "node:test";
import { stripVTControlCharacters } from "node:util";
import { http, scratch } from "../clients/servers.mjs";
import { User } from "../oauth/user.mjs";
import { github } from "../signing_in/providers.mjs";
import { claudeCode, claudeVariables } from "./command-line.mjs";
import { converse, execute } from "./conversation.mjs";

/** Hides that the server takes metadata documents, or it would have to fetch Claude Code's from the internet. */
function forward(incoming, outgoing, port) {
  const { method, url: path, headers } = incoming;
  const passed = request({ host: "127.0.0.1", port, method, path, headers }, async (answer) => {
    if (!path.startsWith("/.well-known/oauth-authorization-server")) {
      return answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers));
    }
    const { client_id_metadata_document_supported, ...metadata } = await json(answer);
    assert(client_id_metadata_document_supported);
    outgoing.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(metadata));
  });
  incoming.pipe(passed.on("error", () => outgoing.destroy()));
}

test("Claude Code signs in to the hosted example", { timeout: 180_000 }, async (t) => {
  const proxy = createServer((incoming, outgoing) => forward(incoming, outgoing, server.url.port));
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  t.after(() => proxy.close().closeAllConnections());
  const url = `http://127.0.0.1:${proxy.address().port}/mcp`;
  const server = await http("hosted", ["--http"], { ...(await github(t, url)), MCP_LOGIN_ALLOW: "org:acme" });
  t.after(() => server.stop());

  const home = scratch();
  const env = claudeVariables(home);
  await execute(["claude", "mcp", "add", "--scope", "user", "--transport", "http", "hosted", url], home, env);
  // It signs in only on a terminal.
  const onTerminal = "import pty, sys; sys.exit(pty.spawn(sys.argv[1:]) != 0)";
  const login = spawn("python3", ["-c", onTerminal, "claude", "mcp", "login", "--no-browser", "hosted"], { cwd: home, env });
  t.after(() => login.kill());
  const exited = once(login, "exit");
  let [output, visit] = [""];
  for await (const piece of login.stdout) {
    output += piece;
    const [address] = stripVTControlCharacters(output).match(/http:\S+\/oauth\/authorize\S+(?=\s)/) ?? [];
    if (address && !visit) {
      visit = await new User("ada").visit(new URL(address), new URL(address).searchParams.get("redirect_uri"));
      await fetch(visit);
    }
  }
  assert.deepEqual(await exited, [0, null], output);

  const steps = [{ name: "about", args: {} }, { name: "repositories", args: {} }];
  const { turns } = await converse(claudeCode, { server: "hosted", entry: "true", home, steps });
  assert.match(JSON.stringify(turns[0].result), /signed in, with acme/);
  assert.match(JSON.stringify(turns[1].result), /acme\/website/);
});
