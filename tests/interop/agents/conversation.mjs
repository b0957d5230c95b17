// One run of a client, between a server and the scripted model, in folders of its own.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { networkInterfaces } from "node:os";
import { promisify } from "node:util";
import { http, scratch } from "../clients/servers.mjs";
import { scriptedModel } from "./model.mjs";

const { BIN, PATH } = process.env;

assert.deepEqual(Object.keys(networkInterfaces()), ["lo"], "start this through tests/interop/real-clients");

// Each server on HTTP adds a listener that ends it on exit.
process.setMaxListeners(0);

/** Resolves to the program's output. It gets no input, and no environment but `env`. */
export async function execute([program, ...args], cwd, env = {}) {
  const running = promisify(execFile)(program, args, { cwd, env, timeout: 300_000, killSignal: "SIGKILL" });
  running.child.stdin.end();
  return (await running).stdout;
}

/**
 * `before` holds command lines of the server, which run first. `settings` are the variables of a
 * server on HTTP. With an `entry`, the client is given that in place of one of ours.
 *
 * Resolves to the model's `turns`, its first request as `opening`, and the client's `output`.
 */
export async function converse(client, { server, transport, steps, before = [], settings = {}, entry, home = scratch() }) {
  const [folder, program] = [scratch(), `${BIN}/${server}`];
  for (const args of before) await execute([program, ...args], folder);

  const model = await scriptedModel(steps.map((step) => client.rewrite?.(step, server) ?? step));
  const remote = transport === "HTTP" && (await http(server, ["--http"], { NOTES_DB: `${folder}/notes.db`, ...settings }));
  try {
    const flags = remote ? ["--remote", remote.url.href] : [];
    entry ??= client.config && (await execute([program, "config", client.config, ...flags], folder));
    const target = remote ? remote.url.href : program;
    const { command, env } = client.launch({ home, folder, model: model.url, server, target, entry });
    const output = await execute(command, folder, { PATH, HOME: home, TMPDIR: scratch(), LANG: "C.UTF-8", NO_COLOR: "1", ...env });
    return { turns: model.turns, opening: model.requests[0], output };
  } finally {
    model.close();
    if (remote) await remote.stop();
  }
}
