// Starts the example servers for the TypeScript client, each on files of its own.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, openSync } from "node:fs";
import { connect, createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

const { BIN, SCRATCH } = process.env;

// Each server has one for the exit.
process.setMaxListeners(0);

export const scratch = () => mkdtempSync(`${SCRATCH}/`);
export const notesSettings = () => ({ NOTES_DB: `${scratch()}/notes.db`, NOTES_USER: "ada" });
export const stdio = (name, env, args) => new StdioClientTransport({ command: `${BIN}/${name}`, env, args });

export async function freePort() {
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address();
  await once(probe.close(), "close");
  return port;
}

async function isListening(port) {
  const socket = connect(port, "127.0.0.1");
  return once(socket, "connect").then(() => Boolean(socket.destroy()), () => false);
}

/** Runs an example with a loopback port as its last argument: by default, a free one. */
export async function http(name, flags, env, port) {
  port ??= await freePort();
  const log = openSync(`${SCRATCH}/${name}.log`, "a");
  let child;
  process.on("exit", () => child.kill("SIGKILL"));
  const server = {
    url: new URL(`http://127.0.0.1:${port}/mcp`),
    async start() {
      child = spawn(`${BIN}/${name}`, [...flags, port], { env, stdio: ["ignore", log, log] });
      while (!(await isListening(port))) {
        if (child.exitCode !== null) throw new Error(`${name} did not start`);
        await sleep(20);
      }
    },
    async stop(signal = "SIGKILL") {
      child.kill(signal);
      const [status] = await once(child, "exit");
      return status;
    },
  };
  await server.start();
  return server;
}
