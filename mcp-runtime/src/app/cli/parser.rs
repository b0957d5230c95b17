//! The command line as clap reads it: our flags, the author's, and the words among them.
//!
//! A flag may stand before or after the command, and may be repeated on both sides. Clap's global
//! options keep only one side, so the command is a positional word here.

use std::ffi::{OsStr, OsString};

use clap::{
    Arg, ArgAction, ArgMatches, Command,
    builder::Resettable,
    error::{ContextKind, ContextValue, ErrorKind},
    parser::ValueSource,
    value_parser,
};
use mcp_runtime_core::invalid::suggestion;

use crate::{
    app::settings::table::{self, Setting},
    base::{Error, Result},
};

/// The id of the words that are no flags.
const WORDS: &str = "<words>";
/// A flag that does nothing. It keeps an option with many values from taking the command too.
const END_OF_VALUES: &str = "--end-of-values";

/// A command line, and every argument that can be on it.
#[derive(Clone, Default)]
pub(super) struct CommandLine {
    pub(super) arguments: Vec<OsString>,
    /// Each has one flag, and checks no value.
    known: Vec<Arg>,
}

impl CommandLine {
    /// An author's flag replaces one of ours.
    pub(super) fn new<'a>(
        arguments: Vec<OsString>,
        of_author: impl Iterator<Item = &'a Arg>,
        commands: &[&str],
    ) -> Self {
        let mut known = Vec::new();
        for option in of_author {
            known.extend(flags(option).map(|flag| stand_in(option, &flag)));
        }
        known.extend(table::ALL.iter().filter_map(argument));
        known.push(
            flagged(Arg::new(END_OF_VALUES), END_OF_VALUES).action(ArgAction::Count).hide(true),
        );
        known.push(Arg::new(WORDS).action(ArgAction::Append));
        let mut line = Self { arguments, known };

        let mut before_dashes = line.arguments.iter().take_while(|word| *word != "--").enumerate();
        let command = before_dashes.find(|(at, word)| {
            commands.iter().any(|command| word == command) && line.read_up_to(*at).is_ok()
        });
        if let Some((at, _)) = command {
            line.arguments.insert(at, END_OF_VALUES.into());
        }
        line
    }

    /// `command`, made to pass over every argument that is not its own.
    pub(super) fn around(&self, mut command: Command) -> Command {
        for argument in &self.known {
            let is_taken = |flag| command.get_arguments().any(|it| flags(it).any(|it| it == flag));
            if !flags(argument).any(is_taken) {
                command = command.arg(argument.clone());
            }
        }
        command.version("0")
    }

    fn read_up_to(&self, end: usize) -> Result<ArgMatches, clap::Error> {
        self.around(blank()).try_get_matches_from(&self.arguments[..end])
    }

    pub(super) fn read(&self) -> Result<Flags, clap::Error> {
        self.read_up_to(self.arguments.len()).map(Flags)
    }

    /// Clap's own message would have a usage line that is not ours, and could quote a secret.
    pub(super) fn explain(&self, error: &clap::Error) -> Error {
        let named = match error.get(ContextKind::InvalidArg) {
            Some(ContextValue::String(named)) => named.split([' ', '=']).next().unwrap_or_default(),
            _ => "",
        };
        Error::invalid_params(match error.kind() {
            ErrorKind::UnknownArgument => {
                // The word may be the value of the flag before it.
                let is_named =
                    |word: &OsString| word.as_encoded_bytes().starts_with(named.as_bytes());
                let at = self.arguments.iter().position(is_named).unwrap_or_default();
                if let Err(earlier) = self.read_up_to(at)
                    && earlier.kind() != ErrorKind::UnknownArgument
                {
                    return self.explain(&earlier);
                }
                let shown = self.known.iter().filter(|known| !known.is_hide_set());
                let known: Vec<_> =
                    shown.flat_map(flags).filter(|it| it.starts_with("--")).collect();
                format!(
                    "unknown option `{named}`{}",
                    suggestion(named, known.iter().map(String::as_str))
                )
            }
            ErrorKind::InvalidValue => {
                format!(
                    "`{named}` needs a value: write one that starts with `-` as `{named}=VALUE`"
                )
            }
            _ => reason(error),
        })
    }
}

/// The flags and the words that were given.
pub(super) struct Flags(ArgMatches);

impl Flags {
    fn given(&self) -> impl Iterator<Item = &str> {
        let ids = self.0.ids().map(clap::Id::as_str);
        ids.filter(|id| self.0.value_source(id) == Some(ValueSource::CommandLine))
    }

    pub(super) fn has(&self, setting: &Setting) -> bool {
        self.given().any(|id| Some(id) == setting.flag)
    }

    /// The first of the author's flags.
    pub(super) fn of_author(&self) -> Option<&str> {
        self.given().find_map(|id| id.strip_prefix(AUTHOR))
    }

    pub(super) fn values(&self, setting: &Setting) -> impl Iterator<Item = &OsStr> {
        self.0.try_get_raw(setting.flag.unwrap_or_default()).into_iter().flatten().flatten()
    }

    pub(super) fn texts(&self, setting: &Setting) -> impl Iterator<Item = &str> {
        self.values(setting).filter_map(OsStr::to_str)
    }

    pub(super) fn words(&self) -> Vec<&str> {
        self.0.get_many::<String>(WORDS).into_iter().flatten().map(String::as_str).collect()
    }
}

/// A command with no arguments at all, not even the program's name.
pub(super) fn blank() -> Command {
    Command::new("server").no_binary_name(true).disable_help_flag(true).disable_version_flag(true)
}

/// One of our flags. Its value is the next word, whatever that looks like.
pub(super) fn argument(setting: &Setting) -> Option<Arg> {
    let flag = setting.flag?;
    let argument = flagged(Arg::new(flag), flag).short(setting.short);
    Some(match setting.value {
        None if *setting == table::HELP => argument.action(ArgAction::Help),
        None if *setting == table::VERSION => argument.action(ArgAction::Version),
        None => argument.action(ArgAction::SetTrue).overrides_with(flag),
        Some(name) => {
            let parser =
                if name == "FILE" { value_parser!(OsString) } else { value_parser!(String) };
            argument
                .action(ArgAction::Append)
                .value_name(name)
                .value_parser(parser)
                .allow_hyphen_values(true)
        }
    })
}

/// The start of a [`stand_in`]'s id.
const AUTHOR: &str = "author ";

/// An argument that takes the same words after `flag` as an author's `option` does.
fn stand_in(option: &Arg, flag: &str) -> Arg {
    let argument = flagged(Arg::new(format!("{AUTHOR}{flag}")), flag).hide(option.is_hide_set());
    if !option.get_action().takes_values() {
        return argument.action(ArgAction::Count);
    }
    argument
        .action(ArgAction::Append)
        .value_parser(value_parser!(OsString))
        .num_args(option.get_num_args().unwrap_or_default())
        .require_equals(option.is_require_equals_set())
        .allow_hyphen_values(option.is_allow_hyphen_values_set())
        .allow_negative_numbers(option.is_allow_negative_numbers_set())
        .value_terminator(
            option.get_value_terminator().map_or(Resettable::Reset, |it| it.clone().into()),
        )
}

fn flagged(argument: Arg, flag: &str) -> Arg {
    match flag.strip_prefix("--") {
        Some(long) => argument.long(long.to_owned()),
        None => argument.short(flag.chars().nth(1)),
    }
}

/// Every spelling of an option, with the usual one first.
pub(super) fn flags(option: &Arg) -> impl Iterator<Item = String> {
    let long = option.get_long().into_iter().map(|name| format!("--{name}"));
    let short =
        option.get_short().into_iter().chain(option.get_all_short_aliases().unwrap_or_default());
    let aliases = option.get_all_aliases().unwrap_or_default().into_iter();
    long.chain(short.map(|letter| format!("-{letter}")))
        .chain(aliases.map(|name| format!("--{name}")))
}

/// The first paragraph of clap's message.
pub(super) fn reason(error: &clap::Error) -> String {
    let text = error.to_string();
    text.trim_start_matches("error: ")
        .split("\n\n")
        .next()
        .unwrap_or_default()
        .trim_end()
        .to_owned()
}
