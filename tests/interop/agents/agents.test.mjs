// Every client, on both servers and both transports. docs/clients.md reports what this shows.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { describe, test } from "node:test";
import Ajv from "ajv/dist/2020.js";
import { claudeCode, codex, codexWithCode, copilot, gemini, opencode } from "./command-line.mjs";
import { converse } from "./conversation.mjs";
import { inspector } from "./inspector.mjs";
import { langchain, openaiAgents, openaiAgentsStrict, pydanticAi } from "./libraries.mjs";
import { DECLINED, DELETED, GONE, KEPT, NOTES, NOT_ASKED, SEED, VARIETY, WAITS, bare, readsNote, speaks } from "./scripts.mjs";

// What is expected of each client:
//
//   revision    the one that it speaks, unless `httpRevision` names another for HTTP
//   deletes     what comes of a `confirm` tool. `cannotAsk` if the fallback decides that
//   prompt      where a prompt's text ends up: in the model's `opening`, or a library's `output`
//   onNotes     more steps
//   onVariety   changes to steps, by name. `null` leaves one out
const CODEX = { revision: "2026-07-28", httpRevision: "2025-06-18", deletes: DECLINED, onNotes: [readsNote({ server: "notes" })] };
const PROGRAM = { cannotAsk: true, deletes: NOT_ASKED };
const LIBRARY = { deletes: DELETED, prompt: "output" };
// It keeps the message of a JSON-RPC error from the model.
const OPENAI = { ...LIBRARY, revision: "2026-07-28", cannotAsk: true, deletes: { ...NOT_ASKED, says: "An error occurred" } };

const EMPTY = { says: "[]" };
// It gives its model only the structured part of a result that has one.
const WORDLESS = { worded: { says: "grams: 750" } };

const CLIENTS = [
  { ...claudeCode, revision: "2026-07-28", deletes: DECLINED, onNotes: [{ ...readsNote({ server: "notes" }), name: "ReadMcpResourceTool" }] },
  { ...copilot, revision: "2026-07-28", deletes: DECLINED, hidesInstructions: true, onVariety: { picture: EMPTY } },
  { ...codex, ...CODEX, onVariety: WORDLESS },
  { ...codexWithCode, ...CODEX },
  { ...gemini, ...PROGRAM, revision: "2025-11-25", prompt: "opening", onNotes: [readsNote(), WAITS] },
  { ...opencode, ...PROGRAM, revision: "2025-11-25", onNotes: [readsNote({ server: "notes" })] },
  { ...openaiAgents, ...OPENAI },
  { ...openaiAgentsStrict, ...OPENAI, isStrict: true },
  { ...pydanticAi, ...LIBRARY, revision: "2026-07-28", isStrict: true, onVariety: { ...WORDLESS, absent: EMPTY } },
  { ...langchain, ...LIBRARY, revision: "2025-11-25", onVariety: { link: null } },
];

/** What is wrong with one turn, if anything. */
function fault({ says, fails }, { tool, args, result } = {}) {
  if (!tool) return "was not offered";
  // A real model is held to the schema that the client shows it, which may not be the server's.
  if (tool.schema) {
    const ajv = new Ajv({ strict: false, validateFormats: false });
    if (!ajv.validate(tool.schema, args)) return `does not fit ${JSON.stringify(tool.schema)}: ${ajv.errorsText()}`;
  }
  if (result === undefined) return "had no result";
  const told = bare(JSON.stringify(result));
  if (!told.includes(bare(says))) return `did not say "${says}": ${told}`;
  if (!fails && /error(?!:false)/i.test(told)) return `failed: ${told}`;
}

async function check(client, run) {
  const seen = await converse(client, run);
  const faults = run.steps.map((step, at) => [step.name, fault(step, seen.turns[at])]).filter(([, fault]) => fault);
  assert(faults.length === 0, faults.map((parts) => parts.join(" ")).join("\n"));
  return seen;
}

async function useVariety(client, transport) {
  const { onVariety = {}, isStrict = false } = client;
  const revision = (transport === "HTTP" && client.httpRevision) || client.revision;
  const steps = VARIETY.filter(({ name }) => onVariety[name] !== null).map((step) => ({ ...step, ...onVariety[step.name] }));
  const { turns } = await check(client, { server: "variety", transport, steps: [...steps, speaks(revision)] });
  assert.equal(turns.find(({ tool }) => tool.name.endsWith("paid_by"))?.tool.isStrict ?? false, isStrict);
}

/** A client that cannot ask meets the default fallback on stdio, and `proceed` on HTTP. */
async function useNotes(client, transport) {
  const proceeds = client.cannotAsk && transport === "HTTP";
  const deletes = proceeds ? DELETED : client.deletes;
  const steps = [...NOTES, ...(client.onNotes ?? []), deletes, deletes === DELETED ? GONE : KEPT];
  const settings = proceeds ? { MCP_CONFIRM_FALLBACK: "proceed" } : {};
  const seen = await check(client, { server: "notes", transport, steps, before: SEED, settings });
  const isProgram = Boolean(client.config);
  assert.equal(seen.opening.includes("Search before you add one"), isProgram && !client.hidesInstructions, "the server's instructions");
  if (client.prompt) assert.match(seen[client.prompt], /Summarize what these notes say.*Rye, water and salt/);
  if (!isProgram) assert.match(seen.output, /^resource: .*# Loaf/m);
}

describe("real clients", { concurrency: availableParallelism() }, () => {
  for (const client of CLIENTS) {
    const label = [client.name, client.version, client.mode].filter(Boolean).join(" ");
    for (const transport of ["stdio", "HTTP"]) {
      test(`${label}, ${transport}: variety`, () => useVariety(client, transport));
      test(`${label}, ${transport}: notes`, () => useNotes(client, transport));
    }
  }

  // Its `clientInfo` is that of any Python client, so the runtime cannot work around this.
  test("LangChain ends its run at a resource link, as the manual warns", async () => {
    const steps = VARIETY.filter(({ name }) => name === "link");
    await assert.rejects(converse(langchain, { server: "variety", transport: "stdio", steps }), /does not support file URLs/);
  });

  test("the manual's table has each client's version and revision", () => {
    const manual = readFileSync(`${process.env.REPO}/docs/clients.md`, "utf8");
    for (const { name, version, revision, httpRevision } of [...CLIENTS, inspector]) {
      const row = `| ${name} | ${version} | ${httpRevision ? `${revision}; on HTTP, ${httpRevision}` : revision} |`;
      assert(manual.includes(row), `docs/clients.md lacks ${row}`);
    }
  });
});
