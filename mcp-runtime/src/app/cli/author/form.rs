//! Options that a client has filled in from the form of a bundle. A manifest cannot leave an option
//! out, so one whose field is blank arrives empty or as its placeholder, and a switch with a value.

use std::ffi::{OsStr, OsString};

use clap::{ArgAction, Command, builder::Resettable};

use super::{AuthorOptions, has_flag};
use crate::app::{
    cli::package::{BUNDLE_VARIABLE, LIST_END, LIST_START},
    settings::table::variable,
};

fn is_bundle() -> bool {
    variable(BUNDLE_VARIABLE).is_some()
}

fn is_blank(value: &OsStr) -> bool {
    value.to_str().is_some_and(|text| text.is_empty() || text.starts_with("${user_config."))
}

impl AuthorOptions {
    /// Drops each `--flag=VALUE` that stands for nothing, and the `=true` of a switch.
    pub(crate) fn without_blank_fields(&self, arguments: Vec<OsString>) -> Vec<OsString> {
        let filled = |word: OsString| {
            let (flag, value) =
                word.to_str().and_then(|text| text.split_once('=')).unwrap_or_default();
            let option = self.options().find(|option| has_flag(option, flag));
            match (option.map(|option| option.get_action().takes_values()), value) {
                (Some(_), _) if is_blank(value.as_ref()) => None,
                (Some(false), "false") => None,
                (Some(false), "true") => Some(flag.into()),
                _ => Some(word),
            }
        };
        if !is_bundle() {
            return arguments;
        }
        self.with_lists_spelled_out(arguments).into_iter().filter_map(filled).collect()
    }

    /// Turns `--flag=[ a b ]` into `--flag=a --flag=b`.
    fn with_lists_spelled_out(&self, arguments: Vec<OsString>) -> Vec<OsString> {
        let is_repeated = |flag: &&str| {
            let option = self.options().find(|option| has_flag(option, flag));
            option.is_some_and(|option| matches!(option.get_action(), ArgAction::Append))
        };
        let mut spelled = Vec::new();
        let mut words = arguments.into_iter();
        while let Some(word) = words.next() {
            let flag = word.to_str().and_then(|it| it.strip_suffix(LIST_START)?.strip_suffix('='));
            let Some(flag) = flag.filter(is_repeated) else {
                spelled.push(word);
                continue;
            };
            for value in words.by_ref().take_while(|value| value != LIST_END) {
                let mut word = OsString::from(format!("{flag}="));
                word.push(value);
                spelled.push(word);
            }
        }
        spelled
    }
}

/// `command` without the variables that stand for nothing.
pub(super) fn without_blank_variables(command: Command) -> Command {
    if !is_bundle() {
        return command;
    }
    command.mut_args(|option| match option.get_env().and_then(std::env::var_os) {
        Some(value) if is_blank(&value) => option.env(Resettable::Reset),
        _ => option,
    })
}
