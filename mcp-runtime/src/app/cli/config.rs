//! `config`: the entry that makes a client start this very program, or reach it over HTTP.

use mcp_runtime_core::{
    invalid::{quoted_list, suggestion},
    uri::Uri,
};
use serde_json::{Value, json};

use super::{
    command::Options,
    output::{Stdout, remark},
};
use crate::{
    app::{
        Server,
        settings::{table::CONFIRM_FALLBACK, variables},
    },
    base::{Error, Gather, Result},
    protocol::json,
};

use ClientApp::{ClaudeCode, ClaudeDesktop, Codex, Copilot, Cursor, Gemini, Opencode, VsCode};

#[derive(Clone, Copy)]
pub(super) enum ClientApp {
    ClaudeDesktop,
    ClaudeCode,
    Cursor,
    VsCode,
    Codex,
    Copilot,
    Gemini,
    Opencode,
}

impl ClientApp {
    /// Each client, and its name on the command line.
    pub(super) const ALL: [(Self, &str); 8] = [
        (ClaudeDesktop, "claude-desktop"),
        (ClaudeCode, "claude-code"),
        (Cursor, "cursor"),
        (VsCode, "vscode"),
        (Codex, "codex"),
        (Copilot, "copilot"),
        (Gemini, "gemini"),
        (Opencode, "opencode"),
    ];

    pub(super) fn named(name: &str) -> Result<Self, String> {
        let names = Self::ALL.map(|(_, name)| name);
        let found = Self::ALL.into_iter().find(|(_, known)| *known == name);
        found.map(|(client, _)| client).ok_or_else(|| {
            let all = quoted_list(names);
            let hint = suggestion(name, names);
            format!("`{name}` is not one of the clients {all}{hint}")
        })
    }

    /// Where the entry goes.
    fn place(self, target: &Destination) -> &'static str {
        match self {
            ClaudeDesktop if matches!(target, Destination::Remote(_)) => {
                "Claude Desktop: enter under Settings > Connectors > Add custom connector. It connects \
                 from Anthropic's cloud, so a local or private URL cannot work"
            }
            ClaudeDesktop => {
                "Claude Desktop: add to claude_desktop_config.json (Settings > Developer > Edit Config)"
            }
            ClaudeCode => "Claude Code: run in the project, or with `--scope user` for all",
            Cursor => "Cursor: add to .cursor/mcp.json, or to ~/.cursor/mcp.json for all projects",
            VsCode => "VS Code: add to .vscode/mcp.json",
            Codex => "Codex: add to ~/.codex/config.toml",
            Copilot => "Copilot CLI: add to ~/.copilot/mcp-config.json",
            Gemini => {
                "Gemini CLI: add to .gemini/settings.json, or to ~/.gemini/settings.json for all projects"
            }
            Opencode => {
                "opencode: add to opencode.json, or to ~/.config/opencode/opencode.json for all projects"
            }
        }
    }

    /// The key under which the client's settings list their servers.
    fn table(self) -> &'static str {
        match self {
            ClaudeDesktop | ClaudeCode | Copilot | Cursor | Gemini => "mcpServers",
            VsCode => "servers",
            Codex => "mcp_servers",
            Opencode => "mcp",
        }
    }
}

/// The URL of a server's MCP endpoint.
pub(super) struct RemoteUrl(String);

impl RemoteUrl {
    pub(super) fn new(url: String) -> Result<Self, String> {
        let (scheme, rest) = url.split_once("://").unwrap_or_default();
        let is_http = ["http", "https"].iter().any(|known| scheme.eq_ignore_ascii_case(known));
        if !is_http || rest.is_empty() || rest.starts_with(['/', ':', '?', '#']) {
            return Err(format!(
                "`--remote` takes a URL such as `https://example.com/mcp`, not `{url}`"
            ));
        }
        Uri::new(&url)
            .and_then(|uri| uri.check_address())
            .map_err(|why| format!("`--remote`: {why}"))?;
        Ok(Self(url))
    }
}

/// How the client reaches the server.
enum Destination {
    Program(Launch),
    Remote(String),
}

/// How a client starts this program.
pub(crate) struct Launch {
    path: String,
    pub(super) arguments: Vec<String>,
    /// The names of the variables that the client is to pass on.
    pub(super) secrets: Vec<String>,
    /// The value of [`CONFIRM_FALLBACK`], which has no flag. The server has checked it.
    fallback: Option<String>,
}

impl Launch {
    fn new(server: &Server, options: &Options) -> Result<Self> {
        let path = text(std::env::current_exe()?)?;
        let fallback = CONFIRM_FALLBACK.text();
        let mut launch = Self { path, arguments: Vec::new(), secrets: Vec::new(), fallback };
        let mut choice = variables::choice()?;
        choice.narrow(options.choice.clone());
        launch.arguments.extend(choice.read_only.then(|| "--read-only".to_owned()));
        if let Some(toolsets) = choice.toolsets {
            launch.arguments.extend(["--toolsets".to_owned(), toolsets.join(",")]);
        }
        launch.arguments.extend(options.reloads.then(|| "--reload".to_owned()));
        if let Some(file) = &options.trace {
            launch.arguments.extend(["--trace".to_owned(), text(std::path::absolute(file)?)?]);
        }
        server.author_options.add_to(&mut launch)?;
        Ok(launch)
    }

    fn json(&self, client: ClientApp) -> Value {
        let Self { path, arguments, secrets, fallback } = self;
        let mut entry = match client {
            ClaudeDesktop | Codex | Gemini => json!({ "command": path, "args": arguments }),
            ClaudeCode | Cursor | VsCode => {
                json!({ "type": "stdio", "command": path, "args": arguments })
            }
            Copilot => {
                json!({ "type": "stdio", "command": path, "args": arguments, "tools": ["*"] })
            }
            Opencode => {
                let command: Vec<_> = [path].into_iter().chain(arguments).collect();
                json!({ "type": "local", "command": command })
            }
        };
        for name in secrets {
            match client {
                // It expands no variables, so the user must fill this in.
                ClaudeDesktop => entry["env"][name] = format!("<{name}>").into(),
                ClaudeCode | Copilot | Gemini => entry["env"][name] = format!("${{{name}}}").into(),
                Cursor | VsCode => entry["env"][name] = format!("${{env:{name}}}").into(),
                Opencode => entry["environment"][name] = format!("{{env:{name}}}").into(),
                Codex => entry["env_vars"] = json!(secrets),
            }
        }
        if let Some(fallback) = fallback {
            let table = if matches!(client, Opencode) { "environment" } else { "env" };
            entry[table][CONFIRM_FALLBACK.name()] = fallback.as_str().into();
        }
        entry
    }

    fn claude_command(&self, name: &str) -> String {
        // `--env` takes any number of values, so another flag must stand between it and the name.
        let variable = |name| format!("--env {}", quoted(&format!("{name}=${{{name}}}")));
        let mut words = vec!["claude mcp add".to_owned()];
        words.extend(self.secrets.iter().map(variable));
        words.extend(
            self.fallback.iter().map(|value| format!("--env {}={value}", CONFIRM_FALLBACK.name())),
        );
        words.push(format!("--transport stdio {name} --"));
        words.extend([&self.path].into_iter().chain(&self.arguments).map(|word| quoted(word)));
        words.join(" ")
    }

    /// JSON's strings, and its lists of them, are TOML's too.
    fn toml(&self) -> String {
        let lists = [("args", &self.arguments), ("env_vars", &self.secrets)];
        let lists = lists.into_iter().filter(|(_, list)| !list.is_empty());
        let mut lines = vec![format!("command = {}", json::text(&self.path))];
        lines.extend(lists.map(|(key, list)| format!("{key} = {}", json::text(list))));
        if let Some(fallback) = &self.fallback {
            lines.push(format!(
                "env = {{ {} = {} }}",
                CONFIRM_FALLBACK.name(),
                json::text(fallback)
            ));
        }
        lines.join("\n")
    }
}

fn text(path: std::path::PathBuf) -> Result<String> {
    path.into_os_string().into_string().map_err(|path| {
        let path = path.display();
        Error::fault(format!("no client's settings can hold `{path}`: it is not UTF-8"))
    })
}

struct ConfigEntry {
    name: String,
    target: Destination,
}

impl ConfigEntry {
    fn new(server: &Server, target: Destination) -> Self {
        // Claude Code and Codex take no other characters in a name.
        let is_foreign = |letter: char| !letter.is_ascii_alphanumeric() && letter != '_';
        let words = server.info().name.split(is_foreign).filter(|word| !word.is_empty());
        let name = Some(words.collect::<Vec<_>>().join("-")).filter(|name| !name.is_empty());
        Self { name: name.unwrap_or_else(|| "server".to_owned()), target }
    }

    fn json(&self, client: ClientApp) -> Value {
        let entry = match &self.target {
            Destination::Program(launch) => launch.json(client),
            Destination::Remote(url) => match client {
                // Its file holds only programs. These are the fields of its form.
                ClaudeDesktop => return json!({ "name": self.name, "url": url }),
                Codex | Cursor => json!({ "url": url }),
                ClaudeCode | Gemini | VsCode => json!({ "type": "http", "url": url }),
                Copilot => json!({ "type": "http", "url": url, "tools": ["*"] }),
                Opencode => json!({ "type": "remote", "url": url }),
            },
        };
        // Gemini CLI's policy rules find the server in a tool's full name by its first underscore.
        let name = if matches!(client, Gemini) { &self.name.replace('_', "-") } else { &self.name };
        json!({ client.table(): { name: entry } })
    }

    fn text(&self, client: ClientApp) -> String {
        let name = &self.name;
        let toml = |keys: String| format!("[mcp_servers.{name}]\n{keys}");
        match (client, &self.target) {
            (ClaudeDesktop, Destination::Remote(url)) => url.clone(),
            (ClaudeCode, Destination::Program(launch)) => launch.claude_command(name),
            (ClaudeCode, Destination::Remote(url)) => {
                format!("claude mcp add --transport http {name} {}", quoted(url))
            }
            (Codex, Destination::Program(launch)) => toml(launch.toml()),
            (Codex, Destination::Remote(url)) => toml(format!("url = {}", json::text(url))),
            _ => format!("{:#}", self.json(client)),
        }
    }
}

/// One word of the platform's shell.
fn quoted(word: &str) -> String {
    if cfg!(windows) {
        format!("\"{}\"", word.replace('"', "\"\""))
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

pub(super) fn run(server: &Server, client: Option<ClientApp>, options: &Options) -> Result<()> {
    let target = match &options.remote {
        Some(RemoteUrl(url)) => Destination::Remote(url.clone()),
        None => Destination::Program(Launch::new(server, options)?),
    };
    #[cfg(feature = "http")]
    if options.remote.is_none() && server.http.settings.has_login() {
        remark("# Nobody signs in on stdio. For the server with its login, add `--remote URL`.\n");
    }
    let entry = ConfigEntry::new(server, target);
    Stdout::take()?.text(&match (client, options.is_json) {
        (Some(client), true) => format!("{:#}", entry.json(client)),
        (Some(client), false) => {
            remark(&format!("# {}\n", client.place(&entry.target)));
            entry.text(client)
        }
        (None, true) => {
            let all = ClientApp::ALL.map(|(client, name)| (name.to_owned(), entry.json(client)));
            format!("{:#}", Value::Object(all.into_iter().gather()))
        }
        (None, false) => ClientApp::ALL
            .map(|(client, _)| format!("# {}\n{}", client.place(&entry.target), entry.text(client)))
            .join("\n\n"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_gemini_gets_a_name_without_underscores() {
        let target = Destination::Remote("https://example.com/mcp".to_owned());
        let entry = ConfigEntry { name: "my_notes".to_owned(), target };
        assert!(entry.json(ClientApp::Gemini)["mcpServers"]["my-notes"].is_object());
        assert!(entry.json(ClientApp::Cursor)["mcpServers"]["my_notes"].is_object());
    }
}
