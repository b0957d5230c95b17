//! From the process's arguments to a command.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
};

use clap::error::ErrorKind;
use mcp_runtime_core::{invalid::suggestion, wire::Object};

use super::{
    AuthorOptions,
    config::{ClientApp, RemoteUrl},
    parser::{CommandLine, Flags},
};
use crate::{
    app::settings::table::{
        self, CHECK, HTTP, JSON, META, NO_LOGIN, READ_ONLY, RELOAD, REMOTE, TOOLSETS, TRACE, YES,
    },
    base::{Error, Result},
    request::Choice,
};

const COMMANDS: [&str; 9] =
    ["list", "call", "read", "prompt", "watch", "manifest", "config", "package", "help"];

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
            Self::Help | Self::Version | Self::Manifest | Self::Check(_) | Self::Config(_) => false,
            #[cfg(feature = "package")]
            Self::Package(_) => false,
            _ => true,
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
    /// The first of the author's flags that was given.
    pub(super) of_author: Option<String>,
}

impl Options {
    fn new(flags: &Flags) -> Result<Self> {
        let mut options = Self {
            is_json: flags.has(&JSON),
            says_yes: flags.has(&YES),
            no_login: flags.has(&NO_LOGIN),
            reloads: flags.has(&RELOAD),
            trace: flags.values(&TRACE).last().map(PathBuf::from),
            of_author: flags.of_author().map(String::from),
            ..Self::default()
        };
        options.choice.read_only = flags.has(&READ_ONLY);
        for names in flags.texts(&TOOLSETS) {
            options.choice.add_toolsets(names);
        }
        for pair in flags.texts(&META) {
            let refuse = || mistake(format!("`--meta` takes `key=value`, not `{pair}`"));
            let (key, text) = pair.split_once('=').ok_or_else(refuse)?;
            let value = serde_json::from_str(text).unwrap_or_else(|_| text.into());
            options.meta.insert(key.to_owned(), value);
        }
        if let Some(url) = flags.texts(&REMOTE).last() {
            options.remote = Some(RemoteUrl::new(url.to_owned()).map_err(mistake)?);
        }
        Ok(options)
    }

    /// Whether any option says how the server is to run.
    fn set_up_server(&self) -> bool {
        !self.choice.is_empty() || self.of_author.is_some() || self.reloads || self.trace.is_some()
    }
}

fn mistake(message: impl Into<String>) -> Error {
    Error::invalid_params(message.into())
}

/// Reads the arguments after the program's name, and gives the author's options theirs.
pub(super) fn parse(
    arguments: Vec<OsString>,
    author: &AuthorOptions,
) -> Result<(Command, Options)> {
    #[cfg(feature = "package")]
    let arguments = author.without_blank_fields(arguments);
    let line = CommandLine::new(arguments, author.options(), &COMMANDS);
    let flags = match line.read() {
        Ok(flags) => flags,
        Err(error) => {
            return match error.kind() {
                ErrorKind::DisplayHelp => Ok((Command::Help, Options::default())),
                ErrorKind::DisplayVersion => Ok((Command::Version, Options::default())),
                _ => Err(line.explain(&error)),
            };
        }
    };
    author.give(&line);
    for setting in table::ALL.iter().filter(|setting| flags.has(setting)) {
        if let Some(feature) = setting.missing_feature {
            return Err(table::built_without(feature, setting.flag.unwrap_or_default()));
        }
    }
    let options = Options::new(&flags)?;
    if options.reloads && !cfg!(unix) {
        return Err(mistake(
            "`--reload` needs a system on which the file of a running program can be replaced",
        ));
    }
    let words = flags.words();
    let command = match (&words[..], flags.texts(&HTTP).last()) {
        ([name, rest @ ..], _) => {
            subcommand(name, rest, flags.values(&CHECK).last().map(Path::new))?
        }
        #[cfg(feature = "http")]
        ([], Some(address)) => Command::Http(address.to_owned()),
        ([], _) if options.set_up_server() || options.no_login => Command::Stdio,
        ([], _) => return Err(mistake("a command is missing")),
    };
    check_places(&flags, &command)?;
    if options.remote.is_some() && options.set_up_server() {
        return Err(mistake("`--remote` takes no options of the server: give them where it runs"));
    }
    Ok((command, options))
}

/// Refuses a flag that the command would ignore.
fn check_places(flags: &Flags, command: &Command) -> Result<()> {
    if flags.has(&NO_LOGIN) && !flags.has(&HTTP) {
        return Err(mistake("`--no-login` needs `--http`"));
    }
    let name = flags.words().first().copied();
    let is_invocation = matches!(command, Command::Invoke(_));
    let is_config = name == Some("config");
    for (setting, is_used) in [
        (HTTP, name.is_none()),
        (CHECK, name == Some("manifest")),
        (REMOTE, is_config),
        (RELOAD, name.is_none() || is_config),
        (TRACE, command.needs_state() || is_config),
        (READ_ONLY, name != Some("package")),
        (TOOLSETS, name != Some("package")),
        (YES, is_invocation),
        (META, is_invocation || matches!(name, Some("list" | "watch"))),
        (JSON, name.is_some()),
    ] {
        if let Some(flag) = setting.flag.filter(|_| flags.has(&setting) && !is_used) {
            return Err(mistake(match command {
                Command::Stdio => format!("`{flag}` needs a command"),
                _ => format!("`{flag}` does not go with `{}`", name.unwrap_or("--http")),
            }));
        }
    }
    Ok(())
}

fn subcommand(name: &str, words: &[&str], check: Option<&Path>) -> Result<Command> {
    let mut words = words.iter().map(|word| (*word).to_owned());
    let mut subject = |what| words.next().ok_or_else(|| mistake(format!("`{name}` needs {what}")));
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
        "watch" => return Err(table::built_without("events", name)),
        "manifest" => check.map_or(Command::Manifest, |file| Command::Check(file.into())),
        "config" => {
            let client = words.next().as_deref().map(ClientApp::named);
            Command::Config(client.transpose().map_err(mistake)?)
        }
        #[cfg(feature = "package")]
        "package" => Command::Package(super::package::Format::parse(&mut words).map_err(mistake)?),
        #[cfg(not(feature = "package"))]
        "package" => return Err(table::built_without("package", name)),
        _ => {
            return Err(mistake(format!("unknown command `{name}`{}", suggestion(name, COMMANDS))));
        }
    };
    match words.next() {
        Some(word) => Err(mistake(format!("`{word}` is one word too many for `{name}`"))),
        None => Ok(command),
    }
}
