//! The author's options as `config` writes them into a client's entry.

use std::{ffi::OsStr, path};

use clap::{Arg, ArgAction, ArgMatches, error::ErrorKind, parser::ValueSource};

use super::{AuthorOptions, explained, flag, is_free_text, is_path};
use crate::{
    app::cli::config::Launch,
    base::{Error, Result},
};

impl AuthorOptions {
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
