//! The command line of every server. Its requests take the way of any client's.

mod arguments;
#[cfg_attr(not(feature = "clap"), allow(dead_code, reason = "no options can be added"))]
pub(super) mod author;
mod command;
mod config;
mod help;
mod invoke;
mod list;
mod log;
mod ordered;
mod output;
#[cfg(feature = "package")]
mod package;
mod parser;
mod person;
#[cfg(unix)]
pub(super) mod reload;
#[cfg(feature = "events")]
mod watch;

use std::{ffi::OsString, path::Path, sync::Arc};

use command::{Command, Options};
use mcp_runtime_core::wire::LogLevel;
use output::{Stdout, printable};
use serde_json::{Value, json};

use crate::{
    app::Server,
    base::{Error, Result},
    client::{ClientProfile, Connection},
    request::{Origin, Principal},
    transport::in_process::InProcess,
};

pub(super) use author::AuthorOptions;
pub(super) use log::log_to_stderr;

/// A command line that has been understood.
pub(super) struct Plan {
    program: OsString,
    command: Command,
    options: Options,
}

/// Reads the program's name and its arguments, and gives the server its options.
pub(super) fn plan(server: &Server, mut arguments: Vec<OsString>) -> Result<Plan> {
    let program = arguments.remove(0);
    let parsed = command::parse(arguments, &server.author_options);
    server.states().withhold(!parsed.as_ref().is_ok_and(|(command, _)| command.needs_state()));
    let (command, options) = parsed
        .map_err(|error| Error::invalid_params(format!("{error}\n`--help` shows the usage")))?;
    if let Some(flag) = options.of_author.as_ref().filter(|_| command.needs_state())
        && server.states().has_begun()
    {
        return Err(Error::fault(format!(
            "`{flag}` comes too late, because the state was made before the command line was read: \
             call `run()` before anything awaits `server.state()`"
        )));
    }
    server
        .registry
        .choose(options.choice.clone())
        .inspect_err(|_| server.states().withhold(true))?;
    #[cfg(feature = "http")]
    if options.no_login {
        server.http.settings.no_login.get_or_init(|| true);
    }
    if let Some(file) = &options.trace {
        server.transport.trace.send_to(Some(file.clone()));
    }
    #[cfg(unix)]
    if options.reloads && command.needs_state() {
        reload::prepare(server);
    }
    Ok(Plan { program, command, options })
}

/// `main` prints the error, so that is made safe to print.
pub(super) async fn run(server: &Server, plan: Result<Plan>) -> Result<()> {
    let outcome = match plan {
        // A terminal's signal does not reach a child, so this process must live to end it.
        #[cfg(feature = "mount")]
        Ok(
            plan @ Plan {
                command: Command::List | Command::Invoke(_) | Command::Manifest | Command::Check(_),
                ..
            },
        ) if !server.mounts.is_empty() => {
            super::run::unless_signalled(Box::pin(execute(server, plan))).await
        }
        Ok(plan) => execute(server, plan).await,
        Err(error) => Err(error),
    };
    // Other replicas are to hear of what the command has changed.
    server.transport.hub.flush().await;
    server.close_mounts().await;
    outcome.map_err(|error| error.reworded(printable(error.message())))
}

async fn execute(server: &Server, Plan { program, command, options }: Plan) -> Result<()> {
    let options = &options;
    let info = server.info();
    match command {
        #[cfg(all(unix, feature = "http"))]
        Command::Http(address) if options.reloads => {
            server.until_signalled(reload::http(server, address)).await
        }
        #[cfg(unix)]
        Command::Stdio if options.reloads => server.until_signalled(reload::stdio(server)).await,
        #[cfg(feature = "http")]
        Command::Http(address) => server.serve_http(address).await,
        Command::Stdio => server.serve_stdio().await,
        Command::Help => Stdout::take()?.text(&help::text(server, &program)),
        Command::Version => Stdout::take()?.text(&format!("{} {}", info.name, info.version)),
        Command::List => list::run(server, options).await,
        Command::Invoke(invocation) => invoke::run(server, invocation, options).await,
        #[cfg(feature = "events")]
        Command::Watch { event, words } => watch::run(server, &event, &words, options).await,
        Command::Manifest => {
            let mounted = server.mounted_items().await?;
            Stdout::take()?.text(&server.manifest_with(mounted))
        }
        Command::Check(file) => check(server, &file, options).await,
        Command::Config(client) => config::run(server, client, options),
        #[cfg(feature = "package")]
        Command::Package(format) => package::run(server, format),
    }
}

/// Unlike a replica, this process takes over no tasks from a shared store: it is about to end.
async fn connect(server: &Server, capabilities: Value) -> Result<Arc<Connection>> {
    server.states().make().await?;
    server.transport.hub.start();
    let profile = ClientProfile {
        capabilities,
        log_level: Some(LogLevel::Info),
        ..ClientProfile::new("mcp-runtime-cli")
    };
    let transport = InProcess::open(&server.transport, Origin::new(Principal::Local, None))?;
    Connection::open(transport, profile).await
}

async fn check(server: &Server, file: &Path, options: &Options) -> Result<()> {
    let mounted = server.mounted_items().await?;
    let saved = std::fs::read_to_string(file).map_err(Error::from);
    let check = saved
        .and_then(|saved| server.check_manifest_with(&saved, mounted))
        .map_err(|error| Error::fault(format!("cannot check `{}`: {error}", file.display())))?;
    Stdout::take()?.text(&if options.is_json {
        json!({ "breaking": check.breaking(), "harmless": check.harmless() }).to_string()
    } else {
        check.to_string()
    })?;
    match check.breaking().len() {
        0 => Ok(()),
        1 => Err(Error::fault("1 change would break a client")),
        count => Err(Error::fault(format!("{count} changes would break a client"))),
    }
}
