//! From the process's arguments to a command.

use std::path::PathBuf;

use lexopt::{Arg, Parser, ValueExt};
use mcp_runtime_core::{invalid::suggestion, wire::Object};

use super::{
    AuthorOptions,
    config::{ClientApp, RemoteUrl},
};
use crate::{app::Server, base::GivenOption, catalog::Offer, request::Choice};

const COMMANDS: [&str; 9] =
    ["list", "call", "read", "prompt", "watch", "manifest", "config", "package", "help"];
const OPTIONS: [&str; 13] = [
    "--http",
    "--no-login",
    "--json",
    "--meta",
    "--yes",
    "--check",
    "--remote",
    "--read-only",
    "--toolsets",
    "--reload",
    "--trace",
    "--help",
    "--version",
];

pub(super) enum Command {
    Stdio,
    #[cfg(feature = "http")]
    Http(String),
    Help,
    Version,
    List,
    Invoke(Invocation),
    #[cfg(feature = "events")]
    Watch {
        event: String,
        words: Vec<String>,
    },
    Manifest,
    Check(PathBuf),
    Config(Option<ClientApp>),
    #[cfg(feature = "package")]
    Package(super::package::Format),
}

impl Command {
    /// Whether any of the author's handlers may run.
    pub(super) fn needs_state(&self) -> bool {
        match self {
            #[cfg(feature = "http")]
            Self::Http(_) => true,
            Self::Stdio | Self::List | Self::Invoke(_) => true,
            #[cfg(feature = "events")]
            Self::Watch { .. } => true,
            Self::Help | Self::Version | Self::Manifest | Self::Check(_) | Self::Config(_) => false,
            #[cfg(feature = "package")]
            Self::Package(_) => false,
        }
    }
}

pub(super) enum Invocation {
    Call { tool: String, words: Vec<String> },
    Read { uri: String },
    Prompt { name: String, words: Vec<String> },
}

#[derive(Default)]
#[expect(clippy::struct_excessive_bools, reason = "each is a flag of its own")]
pub(super) struct Options {
    pub(super) is_json: bool,
    /// Whether every confirmation is given beforehand.
    pub(super) says_yes: bool,
    pub(super) meta: Object,
    /// Where `config` is to send clients, in place of this program.
    pub(super) remote: Option<RemoteUrl>,
    pub(super) choice: Choice,
    pub(super) no_login: bool,
    pub(super) reloads: bool,
    pub(super) trace: Option<PathBuf>,
    pub(super) of_author: Vec<GivenOption>,
    /// The name by which the program was started.
    program: PathBuf,
}

impl Options {
    /// Whether any option says how the server is to run.
    fn set_up_server(&self) -> bool {
        !self.choice.is_empty()
            || !self.of_author.is_empty()
            || self.reloads
            || self.trace.is_some()
    }
}

/// Options may stand anywhere before `--`. One that the command would ignore is refused.
pub(super) fn parse(
    mut parser: Parser,
    author: &AuthorOptions,
) -> Result<(Command, Options), lexopt::Error> {
    let program = parser.bin_name().unwrap_or_default().into();
    let (mut options, mut words) = (Options { program, ..Options::default() }, Vec::new());
    let (mut address, mut check) = (None, None);
    while let Some(argument) = parser.next()? {
        let flag = match argument {
            Arg::Long(name) => format!("--{name}"),
            Arg::Short(letter) => format!("-{letter}"),
            Arg::Value(word) => {
                words.push(word.string()?);
                continue;
            }
        };
        let commands: &[_] = if words.is_empty() { &COMMANDS } else { &[] };
        if let Some(given) = author.take(&flag, &mut parser, commands)? {
            options.of_author.push(given);
            continue;
        }
        match flag.as_str() {
            "--help" | "-h" => return Ok((Command::Help, options)),
            "--version" | "-V" => return Ok((Command::Version, options)),
            "--json" => options.is_json = true,
            "--yes" | "-y" => options.says_yes = true,
            "--http" => address = Some(parser.value()?.string()?),
            "--check" => check = Some(PathBuf::from(parser.value()?)),
            "--remote" => options.remote = Some(RemoteUrl::new(parser.value()?.string()?)?),
            "--read-only" => options.choice.read_only = true,
            "--no-login" => options.no_login = true,
            "--toolsets" => options.choice.add_toolsets(&parser.value()?.string()?),
            "--reload" if cfg!(unix) => options.reloads = true,
            "--reload" => return Err(
                "`--reload` needs a system on which the file of a running program can be replaced"
                    .into(),
            ),
            "--trace" => options.trace = Some(parser.value()?.into()),
            "--meta" => {
                let pair = parser.value()?.string()?;
                let refuse = || format!("`--meta` takes `key=value`, not `{pair}`");
                let (key, text) = pair.split_once('=').ok_or_else(refuse)?;
                let value = serde_json::from_str(text).unwrap_or_else(|_| text.into());
                options.meta.insert(key.to_owned(), value);
            }
            _ if flag.starts_with("--") => {
                let of_author = author.flags();
                let known = OPTIONS.into_iter().chain(of_author.iter().map(String::as_str));
                return Err(format!("unknown option `{flag}`{}", suggestion(&flag, known)).into());
            }
            _ => return Err(lexopt::Error::UnexpectedOption(flag)),
        }
    }

    if options.no_login && address.is_none() {
        return Err("`--no-login` needs `--http`".into());
    }
    let name = words.first().cloned().unwrap_or_else(|| "--http".to_owned());
    let command = match (address, words.is_empty()) {
        #[cfg(feature = "http")]
        (Some(address), true) => Command::Http(address),
        #[cfg(not(feature = "http"))]
        (Some(_), true) => return Err("this server was built without the `http` feature".into()),
        (Some(_), false) => return Err(format!("`--http` does not go with `{name}`").into()),
        (None, true) if options.set_up_server() => Command::Stdio,
        (None, true) => return Err("a command is missing".into()),
        (None, false) => subcommand(&name, words.split_off(1), &mut check)?,
    };
    let is_invocation = matches!(command, Command::Invoke(_));
    let takes_meta = is_invocation || matches!(command, Command::List) || name == "watch";
    let is_config = matches!(command, Command::Config(_));
    for (option, is_misplaced) in [
        ("--check", check.is_some()),
        ("--remote", options.remote.is_some() && !is_config),
        ("--reload", options.reloads && !words.is_empty() && !is_config),
        ("--trace", options.trace.is_some() && !command.needs_state() && !is_config),
        ("--read-only", options.choice.read_only && name == "package"),
        ("--toolsets", options.choice.toolsets.is_some() && name == "package"),
        ("--yes", options.says_yes && !is_invocation),
        ("--meta", !options.meta.is_empty() && !takes_meta),
        ("--json", options.is_json && words.is_empty()),
    ] {
        match command {
            _ if !is_misplaced => {}
            Command::Stdio => return Err(format!("`{option}` needs a command").into()),
            _ => return Err(format!("`{option}` does not go with `{name}`").into()),
        }
    }
    if options.remote.is_some() && options.set_up_server() {
        return Err("`--remote` takes no options of the server: give them where it runs".into());
    }
    Ok((command, options))
}

fn subcommand(
    name: &str,
    words: Vec<String>,
    check: &mut Option<PathBuf>,
) -> Result<Command, String> {
    let mut words = words.into_iter();
    let mut subject = |what: &str| words.next().ok_or_else(|| format!("`{name}` needs {what}"));
    let command = match name {
        "help" => Command::Help,
        "list" => Command::List,
        "call" => {
            let tool = subject("the name of a tool")?;
            Command::Invoke(Invocation::Call { tool, words: words.by_ref().collect() })
        }
        "read" => Command::Invoke(Invocation::Read { uri: subject("a URI")? }),
        "prompt" => {
            let name = subject("the name of a prompt")?;
            Command::Invoke(Invocation::Prompt { name, words: words.by_ref().collect() })
        }
        #[cfg(feature = "events")]
        "watch" => {
            let event = subject("the name of an event")?;
            Command::Watch { event, words: words.by_ref().collect() }
        }
        #[cfg(not(feature = "events"))]
        "watch" => return Err("this server was built without the `events` feature".into()),
        "manifest" => check.take().map_or(Command::Manifest, Command::Check),
        "config" => Command::Config(words.next().as_deref().map(ClientApp::named).transpose()?),
        #[cfg(feature = "package")]
        "package" => Command::Package(super::package::Format::parse(&mut words)?),
        #[cfg(not(feature = "package"))]
        "package" => return Err("this server was built without the `package` feature".into()),
        _ => return Err(format!("unknown command `{name}`{}", suggestion(name, COMMANDS))),
    };
    words
        .next()
        .map_or(Ok(command), |word| Err(format!("`{word}` is one word too many for `{name}`")))
}

pub(super) fn help(server: &Server, options: &Options) -> String {
    let info = server.info();
    let (name, version) = (info.display_name(), &info.version);
    let about = info.instructions.as_ref().map(|text| format!("\n{text}\n")).unwrap_or_default();
    let program = options.program.file_name().unwrap_or(info.name.as_ref()).display();
    let http = if cfg!(feature = "http") {
        "\n  --http ADDR               Serve Streamable HTTP at /mcp; a bare port is on loopback
  --no-login                Listen beyond loopback though no caller is verified"
    } else {
        ""
    };
    let clients = ClientApp::ALL.map(ClientApp::name).join(", ");
    let toolsets = match &server.registry().toolsets()[..] {
        [] => String::new(),
        names => {
            let flag = "--toolsets NAME,...       Offer only these toolsets, and items of none:";
            format!("\n  {flag}\n{:28}{}", "", names.join(", "))
        }
    };
    let package = if cfg!(feature = "package") {
        "
  package markdown          Print a reference of every item and option
  package server-json NAME  Print the entry for the MCP registry
  package mcpb FILE         Write a bundle with this program in it"
    } else {
        ""
    };
    let watch = if server.registry().offers().has(Offer::Events) {
        "
  watch EVENT [KEY=VALUE]...
                            Print an event's occurrences as they happen"
    } else {
        ""
    };
    let unless_replaced =
        |flag, line| if server.author_options().declares(flag) { "" } else { line };
    let trace = unless_replaced(
        "--trace",
        "\n  --trace FILE              Append every message to a file, as JSON lines",
    );
    let reload = unless_replaced(
        "--reload",
        "\n  --reload                  Swap in this program whenever it is rebuilt, and keep the client",
    );
    let of_author = server.author_options().help();
    format!(
        "{name} {version}, a Model Context Protocol server
{about}
Usage: {program} [COMMAND] [OPTIONS]

Serving:
  (no arguments)            Serve the client that started this process, on stdio{http}{reload}

Commands:
  list                      Show the tools, resources and prompts
  call TOOL [KEY=VALUE]...  Call a tool; also takes one JSON object, or - to read it from stdin
  read URI                  Read a resource; redirect the output to keep its exact bytes
  prompt NAME [KEY=VALUE]...
                            Get a prompt{watch}
  manifest                  Print all that the server offers, as stable JSON
  manifest --check FILE     Fail if a change since that manifest would break a client
  config [CLIENT]           Print the entry that adds this server to a client:
                            {clients}
  config [CLIENT] --remote URL
                            The same, for a server that listens at that URL{package}

Options:
  --read-only               Offer only the tools that change nothing{toolsets}{trace}
  --json                    Print the result as JSON, for scripts
  --meta KEY=VALUE          Set a key of the request's _meta
  -y, --yes                 Give every confirmation that is asked for
  -h, --help                Show this help
  -V, --version             Show the version{of_author}"
    )
}
