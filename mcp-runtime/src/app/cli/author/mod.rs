//! The options that an author declares with clap. Each set of them reads the whole command line, and
//! passes over what is not its own.

#[cfg(feature = "package")]
mod described;
#[cfg(feature = "package")]
mod form;

use std::{any::TypeId, ffi::OsStr, path, sync::Arc};

use clap::{
    Arg, ArgAction, ArgMatches, Args, Command, ValueHint,
    error::{ContextKind, ContextValue, ErrorKind},
    parser::ValueSource,
};
use mcp_runtime_core::invalid::quoted_list;

use super::{
    config::Launch,
    parser::{self, CommandLine, flags},
};
use crate::{
    app::settings::table::{
        CHECK, HELP, HTTP, JSON, META, READ_ONLY, Setting, TOOLSETS, VERSION, YES,
    },
    base::{Error, Lock, Result},
};

/// An author's flag may replace any other of ours, so that a new one breaks no server.
const RESERVED: [Setting; 9] = [HTTP, JSON, META, YES, CHECK, HELP, VERSION, READ_ONLY, TOOLSETS];

/// The options of one `state_with`.
pub(crate) struct OptionSet {
    declared: Command,
    /// The same, with what clap fills in.
    built: Command,
    /// Empty until `run` has read it.
    line: Lock<CommandLine>,
}

impl OptionSet {
    pub(crate) fn of<Options: Args>() -> Arc<Self> {
        let declared = Options::augment_args(parser::blank());
        let mut built = declared.clone();
        built.build();
        Arc::new(Self { declared, built, line: Lock::default() })
    }

    /// Reads the options from the command line and their variables.
    pub(crate) fn parse<Options: Args>(&self) -> Result<Options> {
        let options =
            self.read(|command| command).and_then(|found| Options::from_arg_matches(&found));
        options.map_err(|error| explained(&self.built, &error))
    }

    fn read(&self, change: fn(Command) -> Command) -> Result<ArgMatches, clap::Error> {
        let command = change(self.declared.clone());
        #[cfg(feature = "package")]
        let command = form::without_blank_variables(command);
        let line = self.line.lock();
        line.around(command).try_get_matches_from(&line.arguments)
    }
}

/// A flag that several sets declare goes to each.
#[derive(Clone, Default)]
pub(crate) struct AuthorOptions(Vec<Arc<OptionSet>>);

impl AuthorOptions {
    pub(crate) fn add(&mut self, set: Arc<OptionSet>) -> Result<()> {
        let command = &set.declared;
        let reserved: Vec<_> = RESERVED.iter().filter_map(parser::argument).collect();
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
            if let Some(flag) =
                flags(option).find(|flag| reserved.iter().any(|ours| has_flag(ours, flag)))
            {
                return Err(Error::fault(format!(
                    "the option `{id}` has the flag `{flag}`, which every server has already: \
                     give it another"
                )));
            }
        }
        self.0.push(set);
        Ok(())
    }

    pub(super) fn give(&self, line: &CommandLine) {
        for set in &self.0 {
            set.line.lock().clone_from(line);
        }
    }

    pub(super) fn options(&self) -> impl Iterator<Item = &Arg> {
        self.0.iter().flat_map(|set| set.built.get_arguments())
    }

    pub(super) fn declares(&self, flag: &str) -> bool {
        self.options().any(|option| has_flag(option, flag))
    }

    /// Each set as `--help` shows it: with no variable's value, and no secret's default.
    pub(super) fn for_help(&self) -> impl Iterator<Item = Command> {
        let mut shown = Vec::new();
        self.0.iter().map(move |set| {
            set.built.clone().mut_args(|mut option| {
                if option.get_help_heading().is_none() {
                    option = option.help_heading("Server options");
                }
                if option.is_hide_env_values_set() && option.get_action().takes_values() {
                    option = option.hide_default_value(true);
                }
                if shown.contains(&flag(&option)) {
                    option = option.hide(true);
                }
                shown.push(flag(&option));
                option.hide_env_values(true)
            })
        })
    }

    /// Adds the options that have a value from a flag or a variable. A client starts the server in
    /// any folder, so paths are made absolute, and a path's default is written too.
    pub(crate) fn add_to(&self, launch: &mut Launch) -> Result<()> {
        let mut written = Vec::new();
        for set in &self.0 {
            let found = set.read(|command| command).or_else(|error| match error.kind() {
                ErrorKind::MissingRequiredArgument => {
                    set.read(|command| command.ignore_errors(true))
                }
                _ => Err(error),
            });
            let found = found.map_err(|error| explained(&set.built, &error))?;
            for option in set.built.get_arguments() {
                if !written.contains(&flag(option)) {
                    written.push(flag(option));
                    add_option(launch, option, &found)?;
                }
            }
        }
        Ok(())
    }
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
            let variables = options.iter().filter_map(|option| option.get_env()?.to_str());
            match quoted_list(variables) {
                variables if variables.is_empty() => parser::reason(error),
                variables => format!("{} (also read from {variables})", parser::reason(error)),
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

fn flag(option: &Arg) -> String {
    flags(option).next().unwrap_or_default()
}

fn has_flag(option: &Arg, wanted: &str) -> bool {
    flags(option).any(|flag| flag == wanted)
}

fn add_option(launch: &mut Launch, option: &Arg, found: &ArgMatches) -> Result<()> {
    let id = option.get_id().as_str();
    let flag = flag(option);
    let source = found.value_source(id);
    let is_given = source.is_some_and(|source| source != ValueSource::DefaultValue);
    // A client's settings are often committed, and a variable is where credentials are kept.
    let may_be_secret = source == Some(ValueSource::EnvVariable) && is_free_text(option);
    if option.is_hide_env_values_set() || may_be_secret {
        match option.get_env() {
            Some(name) if is_given || option.is_required_set() => {
                launch.secrets.push(text(name, &flag)?);
            }
            None if is_given => {
                return Err(Error::fault(format!(
                    "`{flag}` is a secret without a variable, so no entry can pass it on"
                )));
            }
            _ => {}
        }
        return Ok(());
    }
    if !option.get_action().takes_values() {
        let is = |value| found.try_get_one::<bool>(id).ok().flatten() == Some(&value);
        let times = match option.get_action() {
            ArgAction::SetTrue => usize::from(is(true)),
            ArgAction::SetFalse => usize::from(is(false)),
            ArgAction::Count => found.get_count(id).into(),
            _ => 0,
        };
        launch.arguments.extend(std::iter::repeat_n(flag, times));
        return Ok(());
    }
    if is_given || is_path(option) {
        for values in found.get_raw_occurrences(id).into_iter().flatten() {
            let values = values.map(|value| written_value(option, value));
            launch.arguments.extend(occurrence(option, values.collect::<Result<_>>()?));
        }
    }
    Ok(())
}

/// The words that give an option these values.
fn occurrence(option: &Arg, mut values: Vec<String>) -> Vec<String> {
    let count = option.get_num_args().unwrap_or_default();
    if let Some(delimiter) = option.get_value_delimiter().filter(|_| !values.is_empty()) {
        values = vec![values.join(&delimiter.to_string())];
    }
    let needs_equals = option.is_require_equals_set() || count.min_values() == 0;
    match &values[..] {
        [value] if needs_equals || value.starts_with('-') => {
            vec![format!("{}={value}", flag(option))]
        }
        _ => [vec![flag(option)], values].concat(),
    }
}

fn written_value(option: &Arg, value: &OsStr) -> Result<String> {
    // By custom `-` is a stream, and no file.
    if is_path(option) && !value.is_empty() && value != "-" {
        return text(path::absolute(value)?.as_os_str(), &flag(option));
    }
    text(value, &flag(option))
}

fn text(value: &OsStr, flag: &str) -> Result<String> {
    let refuse =
        || Error::fault(format!("no client's settings can hold `{flag}`: it is not UTF-8"));
    value.to_str().map(String::from).ok_or_else(refuse)
}
