// The official Inspector's command line. It makes one request a run, and has no model.

import { scratch } from "../clients/servers.mjs";
import { execute } from "./conversation.mjs";
import manifest from "./package.json" with { type: "json" };

const { CACHE, PATH } = process.env;
const PACKAGE = "@modelcontextprotocol/inspector";

export const inspector = {
  name: "Inspector",
  version: manifest.dependencies[PACKAGE],
  revision: "2025-11-25, or 2026-07-28 if told",

  /** Resolves to what it prints, also for a tool that fails. `target` is a program or a URL. */
  async request(target, era, method, ...flags) {
    const launcher = `${CACHE}/agents/node_modules/${PACKAGE}/clients/launcher/build/index.js`;
    const command = ["node", launcher, "--cli", target, "--protocol-era", era, "--method", method, ...flags];
    return JSON.parse(await execute(command, scratch(), { PATH, HOME: scratch() }).catch((error) => error.stdout || Promise.reject(error)));
  },
};
