// The clients that are programs. Each gets the entry that the server's `config` printed, unchanged.
//
// `launch` writes the client's settings, and returns its command. On `notes`, Gemini CLI starts
// the conversation with a prompt.

import { mkdirSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import manifest from "./package.json" with { type: "json" };

const PACKAGES = `${process.env.CACHE}/agents/node_modules`;
const pinned = manifest.dependencies;

function write(path, text) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text);
}

const codexSettings = (model) => `
model_provider = "scripted"
check_for_update_on_startup = false
web_search = "disabled"
cli_auth_credentials_store = "file"
mcp_oauth_credentials_store = "file"
analytics.enabled = false
otel.metrics_exporter = "none"

[features]
api_key_model_discovery = false
apps = false
daemon_auto_start = false
plugins = false
remote_plugin = false
shell_snapshot = false
unbounded_connection_retries = false

[model_providers.scripted]
name = "scripted"
base_url = "${model}/v1"
env_key = "MODEL_KEY"
wire_api = "responses"
`;

function launchCodex({ home, model, server, entry }, ...flags) {
  write(`${home}/.codex/config.toml`, `${codexSettings(model)}\n${entry}`);
  // Otherwise Codex starts its first turn without a server that is slow, and refuses to write.
  const settings = ["required=true", "startup_timeout_sec=120", 'default_tools_approval_mode="approve"'];
  const overrides = settings.flatMap((setting) => ["--config", `mcp_servers.${server}.${setting}`]);
  const codex = `${PACKAGES}/@openai/codex/bin/codex.js`;
  return { command: ["node", codex, "exec", "--skip-git-repo-check", ...overrides, ...flags, "Go."], env: { MODEL_KEY: "dummy" } };
}

export const codex = {
  name: "Codex",
  version: pinned["@openai/codex"],
  config: "codex",
  // A model that Codex does not know is given the tools as functions.
  launch: (run) => launchCodex(run, "--model", "scripted"),
};

/** Codex's default model calls tools from a JavaScript program. */
export const codexWithCode = {
  ...codex,
  mode: "from code",
  launch: (run) => launchCodex(run),
  rewrite({ name, args }, server) {
    const lookup = `ALL_TOOLS.find(({ name }) => name.includes(${JSON.stringify(`${server}__${name}`.slice(0, 40))}) || name === "${name}")`;
    const values = JSON.stringify(typeof args === "function" ? args({}) : args);
    return { name: "exec", args: `text(JSON.stringify(await tools[${lookup}.name](${values})))` };
  },
};

export const gemini = {
  name: "Gemini CLI",
  version: pinned["@google/gemini-cli"],
  config: "gemini",
  launch({ home, folder, model, server, entry }) {
    const settings = {
      general: { enableAutoUpdate: false, enableAutoUpdateNotification: false },
      privacy: { usageStatisticsEnabled: false },
      security: { auth: { selectedType: "gemini-api-key" } },
      model: { name: "gemini-2.5-pro", disableLoopDetection: true },
      tools: { useRipgrep: false },
    };
    write(`${home}/.gemini/settings.json`, JSON.stringify(settings));
    write(`${folder}/.gemini/settings.json`, entry);
    const env = {
      GEMINI_API_KEY: "dummy",
      GOOGLE_GEMINI_BASE_URL: model,
      GEMINI_CLI_NO_RELAUNCH: "true",
      GEMINI_CLI_TRUST_WORKSPACE: "true",
      GEMINI_FORCE_FILE_STORAGE: "true",
      METADATA_SERVER_DETECTION: "none",
    };
    const opening = server === "notes" ? "/summarize --topic=rye" : "Go.";
    return { command: ["node", `${PACKAGES}/@google/gemini-cli/bundle/gemini.js`, "--yolo", "--prompt", opening], env };
  },
};

export const opencode = {
  name: "opencode",
  version: pinned["opencode-ai"],
  config: "opencode",
  launch({ home, folder, model, entry }) {
    const provider = {
      npm: "@ai-sdk/openai-compatible",
      options: { baseURL: `${model}/v1`, apiKey: "dummy" },
      models: { model: { tool_call: true, modalities: { input: ["text", "image"], output: ["text"] } } },
    };
    const settings = { model: "scripted/model", provider: { scripted: provider }, enabled_providers: ["scripted"], snapshot: false };
    write(`${home}/.config/opencode/opencode.json`, JSON.stringify(settings));
    write(`${folder}/opencode.json`, entry);
    const unwanted = ["AUTOUPDATE", "CLAUDE_CODE", "DEFAULT_PLUGINS", "EXTERNAL_SKILLS", "LSP_DOWNLOAD", "MODELS_FETCH", "SHARE"];
    const env = Object.fromEntries(unwanted.map((feature) => [`OPENCODE_DISABLE_${feature}`, "true"]));
    return {
      command: [`${PACKAGES}/opencode-linux-${process.arch}/bin/opencode`, "run", "--title", "Interop", "Go."],
      env: { ...env, OPENCODE_PURE: "true", npm_config_offline: "true" },
    };
  },
};

/** Where `claude` finds its settings, and what keeps it from calling home. */
export const claudeVariables = (home) => ({
  HOME: home,
  PATH: `${PACKAGES}/@anthropic-ai/claude-code-linux-${process.arch}:${process.env.PATH}`,
  CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
  DISABLE_AUTOUPDATER: "1",
});

export const claudeCode = {
  name: "Claude Code",
  version: pinned["@anthropic-ai/claude-code"],
  config: "claude-code",
  // Its entry is a command.
  launch: ({ home, model, server, entry }) => ({
    command: ["sh", "-c", `${entry.trim()} && exec claude --print Go. --allowedTools mcp__${server} ReadMcpResourceTool`],
    env: { ...claudeVariables(home), ANTHROPIC_BASE_URL: model, ANTHROPIC_API_KEY: "dummy" },
  }),
};

export const copilot = {
  name: "Copilot CLI",
  version: pinned["@github/copilot"],
  config: "copilot",
  launch({ home, model, server, entry }) {
    write(`${home}/.copilot/mcp-config.json`, entry);
    const env = {
      COPILOT_AUTO_UPDATE: "false",
      COPILOT_MODEL: "claude-sonnet-4.5",
      COPILOT_OFFLINE: "true",
      COPILOT_PROVIDER_API_KEY: "dummy",
      COPILOT_PROVIDER_BASE_URL: model,
      COPILOT_PROVIDER_TYPE: "anthropic",
    };
    const program = `${PACKAGES}/@github/copilot-linux-${process.arch}/copilot`;
    return { command: [program, "--prompt", "Go.", "--allow-tool", server, "--disable-builtin-mcps"], env };
  },
};
