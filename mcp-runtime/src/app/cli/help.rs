//! `--help`.

use std::{ffi::OsStr, path::Path};

use clap::{Arg, Command};

use super::{config::ClientApp, parser};
use crate::{
    app::{
        Server,
        settings::table::{self, Setting},
    },
    protocol::ItemKind,
};

/// `program` is the name by which this was started.
pub(super) fn text(server: &Server, program: &OsStr) -> String {
    let info = server.info();
    let program = Path::new(program).file_name().unwrap_or(info.name.as_ref()).display();
    let settings = table::ALL.iter().filter(|setting| setting.missing_feature.is_none());
    let flags = settings.clone().filter_map(|setting| flag(server, setting));
    let ours = parser::blank()
        .version("0")
        .disable_help_subcommand(true)
        .subcommands(commands(server))
        .args(flags);
    let variables = settings.filter(|setting| setting.flag.is_none());
    let variables = variables.map(|setting| format!("\n  {:24}{}", setting.name(), setting.help));

    let mut sections =
        vec![format!("{} {}, a Model Context Protocol server", info.display_name(), info.version)];
    sections.extend(info.instructions.clone());
    sections.push(format!("Usage: {program} [COMMAND] [OPTIONS]"));
    sections
        .push("With no command, it serves the client that started this process, on stdio.".into());
    sections.push(render(ours));
    sections.extend(server.author_options.for_help().map(render).filter(|text| !text.is_empty()));
    sections.push(format!("Variables:{}", variables.collect::<String>()));
    sections.join("\n\n")
}

fn render(command: Command) -> String {
    command.help_template("{all-args}").render_help().to_string().trim_end().to_owned()
}

/// Unless the author has replaced it, or it could do nothing.
fn flag(server: &Server, setting: &Setting) -> Option<Arg> {
    let mut help = setting.help.to_owned();
    if *setting == table::TOOLSETS {
        let names = Some(server.registry.toolsets()).filter(|names| !names.is_empty())?;
        help = format!("{help}: {}", names.join(", "));
    }
    let argument = parser::argument(setting)?.help(help);
    let argument = argument.env(setting.variable).hide_env_values(true);
    (!server.author_options.declares(setting.flag?)).then_some(argument)
}

fn commands(server: &Server) -> Vec<Command> {
    let clients = ClientApp::ALL.map(|(_, name)| name).join(", ");
    let config = format!("Print the entry that adds this server to a client:\n{clients}");
    let has_events = server.registry.all_items().iter().any(|item| item.kind() == ItemKind::Event);
    let all = [
        ("list", "Show the tools, resources and prompts"),
        ("call TOOL [KEY=VALUE]...", "Call a tool; also takes one JSON object, or - for stdin"),
        ("read URI", "Read a resource; redirect the output to keep its exact bytes"),
        ("prompt NAME [KEY=VALUE]...", "Get a prompt"),
        ("watch EVENT [KEY=VALUE]...", "Print an event's occurrences as they happen"),
        ("manifest", "Print all that the server offers, as stable JSON"),
        ("manifest --check FILE", "Fail if a change since that manifest would break a client"),
        ("config [CLIENT]", &config),
        #[cfg(feature = "package")]
        ("package markdown", "Print a reference of every item and option"),
        #[cfg(feature = "package")]
        ("package server-json NAME", "Print the entry for the MCP registry"),
        #[cfg(feature = "package")]
        ("package mcpb FILE", "Write a bundle with this program in it"),
    ];
    let offered = all.into_iter().filter(|(usage, _)| has_events || !usage.starts_with("watch"));
    offered.map(|(usage, about)| Command::new(usage).about(about.to_owned())).collect()
}
