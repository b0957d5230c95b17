//! The options that an author declares with clap. Our parser picks their words out of the command
//! line, and clap reads those.

#[cfg(feature = "package")]
mod described;
mod entry;
#[cfg(feature = "package")]
mod form;
mod words;

use std::{any::TypeId, ffi::OsString};

use clap::{
    Arg, ArgMatches, Args, Command, ValueHint,
    error::{ContextKind, ContextValue, ErrorKind},
};
use mcp_runtime_core::invalid::quoted_list;

use crate::base::{Error, GivenOption, Result};

/// An author's flag may replace any other of ours, so that a new one breaks no server.
const RESERVED: [&str; 12] = [
    "--http",
    "--json",
    "--meta",
    "--yes",
    "-y",
    "--check",
    "--help",
    "-h",
    "--version",
    "-V",
    "--read-only",
    "--toolsets",
];

/// One command for each `state_with` that takes options. A flag that several declare goes to each.
#[derive(Default)]
pub(crate) struct AuthorOptions(Vec<Command>);

impl AuthorOptions {
    pub(crate) fn add(&mut self, mut command: Command) -> Result<()> {
        if let Some(subcommand) = command.get_subcommands().next() {
            let name = subcommand.get_name();
            return Err(Error::fault(format!(
                "the options have the subcommand `{name}`, but the server has commands of its own: \
                 parse yours first, and give the rest to `run_from`"
            )));
        }
        for option in command.get_arguments() {
            let id = option.get_id();
            if option.is_positional() {
                return Err(Error::fault(format!(
                    "the option `{id}` is positional, so it could be taken for a command: give it \
                     `#[arg(long)]`"
                )));
            }
            if let Some(flag) = flags(option).find(|flag| RESERVED.contains(&flag.as_str())) {
                return Err(Error::fault(format!(
                    "the option `{id}` has the flag `{flag}`, which every server has already: \
                     give it another"
                )));
            }
        }
        command.build();
        self.0.push(command);
        Ok(())
    }

    fn options(&self) -> impl Iterator<Item = &Arg> {
        self.0.iter().flat_map(Command::get_arguments)
    }

    pub(super) fn declares(&self, flag: &str) -> bool {
        self.options().any(|option| has_flag(option, flag))
    }

    /// The flags that help shows.
    pub(super) fn flags(&self) -> Vec<String> {
        self.options().filter(|option| !option.is_hide_set()).map(flag).collect()
    }

    /// The sections of `--help`, each after an empty line.
    pub(super) fn help(&self) -> String {
        let mut sections = Vec::new();
        let mut shown = Vec::new();
        for command in &self.0 {
            let command = command.clone().help_template("{all-args}").mut_args(|option| {
                let is_repeated = shown.contains(&flag(&option));
                shown.push(flag(&option));
                let heading = option.get_help_heading().is_none().then_some("Server options");
                let option = heading.into_iter().fold(option, Arg::help_heading);
                let is_secret =
                    option.is_hide_env_values_set() && option.get_action().takes_values();
                let option = if is_secret { option.hide_default_value(true) } else { option };
                let option = option.hide_env_values(true);
                if is_repeated { option.hide(true) } else { option }
            });
            sections.push({ command }.render_help().to_string());
        }
        let sections = sections.iter().map(|text| text.trim_end()).filter(|text| !text.is_empty());
        sections.flat_map(|text| ["\n\n", text]).collect()
    }
}

const PROGRAM: &str = "server";

pub(crate) fn command<Options: Args>() -> Command {
    let command = Options::augment_args(Command::new(PROGRAM));
    command.no_binary_name(true).disable_help_flag(true).disable_version_flag(true)
}

/// Reads options from what the command line gave, and from their variables.
pub(crate) fn parse<Options: Args>(given: &[GivenOption]) -> Result<Options> {
    let mut command = command::<Options>();
    #[cfg(feature = "package")]
    {
        command = form::without_blanks(command);
    }
    let options = read(&mut command, given).and_then(|found| Options::from_arg_matches(&found));
    options.map_err(|error| explained(&command, &error))
}

fn read(command: &mut Command, given: &[GivenOption]) -> Result<ArgMatches, clap::Error> {
    let is_declared =
        |given: &&GivenOption| command.get_arguments().any(|option| has_flag(option, &given.flag));
    let words: Vec<OsString> =
        given.iter().filter(is_declared).flat_map(|given| given.words.clone()).collect();
    command.try_get_matches_from_mut(words)
}

/// Clap's message would have a usage line that is not ours, leave out the variable, and quote a
/// secret.
fn explained(command: &Command, error: &clap::Error) -> Error {
    let named = match error.get(ContextKind::InvalidArg) {
        Some(ContextValue::String(one)) => std::slice::from_ref(one),
        Some(ContextValue::Strings(several)) => several,
        _ => &[],
    };
    let options: Vec<_> =
        command.get_arguments().filter(|option| named.contains(&option.to_string())).collect();
    let sources = |option: &Arg| match option.get_env() {
        Some(variable) => format!("`{}` (or `{}`)", flag(option), variable.display()),
        None => format!("`{}`", flag(option)),
    };
    let quotes_value = matches!(
        error.get(ContextKind::InvalidValue),
        Some(ContextValue::String(value)) if !value.is_empty()
    );
    let is_set = |option: &Arg| {
        is_free_text(option) && option.get_env().and_then(std::env::var_os).is_some()
    };
    let is_missing = error.kind() == ErrorKind::MissingRequiredArgument;
    Error::invalid_params(match options[..] {
        [_, ..] if is_missing && options.len() == named.len() => {
            let missing: Vec<_> = options.into_iter().map(sources).collect();
            format!("the server needs {}", missing.join(" and "))
        }
        [option] if quotes_value && (option.is_hide_env_values_set() || is_set(option)) => {
            format!("the value of {} is not valid", sources(option))
        }
        _ => {
            let text = error.to_string();
            let reason = text.trim_start_matches("error: ").split("\n\n").next();
            let variables = options.iter().filter_map(|option| option.get_env()?.to_str());
            match (reason.unwrap_or_default().trim_end(), quoted_list(variables)) {
                (reason, variables) if variables.is_empty() => reason.to_owned(),
                (reason, variables) => format!("{reason} (also read from {variables})"),
            }
        }
    })
}

fn is_free_text(option: &Arg) -> bool {
    option.get_action().takes_values()
        && option.get_possible_values().is_empty()
        && !is_number(option)
        && !is_path(option)
}

/// Clap gives this hint to every `PathBuf`.
fn is_path(option: &Arg) -> bool {
    matches!(option.get_value_hint(), ValueHint::AnyPath | ValueHint::FilePath | ValueHint::DirPath)
}

fn is_number(option: &Arg) -> bool {
    macro_rules! ids {
        ($($type:ty),*) => { [$(TypeId::of::<$type>()),*] };
    }
    let parsed = option.get_value_parser().type_id();
    ids![u8, u16, u32, u64, usize, i8, i16, i32, i64, isize, f32, f64]
        .into_iter()
        .any(|id| parsed == id)
}

/// Every spelling of an option, with the usual one first.
fn flags(option: &Arg) -> impl Iterator<Item = String> {
    let long = option.get_long().into_iter().map(|name| format!("--{name}"));
    let short =
        option.get_short().into_iter().chain(option.get_all_short_aliases().unwrap_or_default());
    let aliases = option.get_all_aliases().unwrap_or_default().into_iter();
    long.chain(short.map(|letter| format!("-{letter}")))
        .chain(aliases.map(|name| format!("--{name}")))
}

fn flag(option: &Arg) -> String {
    flags(option).next().unwrap_or_default()
}

fn has_flag(option: &Arg, wanted: &str) -> bool {
    flags(option).any(|flag| flag == wanted)
}
