//! The author's options as `package` describes them. Only their declarations are read, so no value
//! from the command line or the environment can get into a package.

use clap::{Arg, ArgAction, ValueHint, builder::PossibleValue};

use super::{AuthorOptions, flag, is_number};
use crate::app::cli::{
    output::on_one_line,
    package::{OptionInfo, OptionKind},
};

impl AuthorOptions {
    /// Those that help shows, and any other that is required.
    pub(crate) fn described(&self) -> Vec<OptionInfo> {
        let mut all = Vec::<OptionInfo>::new();
        for option in self.options().filter(|it| !it.is_hide_set() || it.is_required_set()) {
            let info = describe(option);
            match all.iter_mut().find(|known| known.flag == info.flag) {
                Some(known) => {
                    known.is_required |= info.is_required;
                    known.is_secret |= info.is_secret;
                    known.default.take_if(|_| known.is_secret || known.is_required);
                }
                None => all.push(info),
            }
        }
        all
    }
}

fn describe(option: &Arg) -> OptionInfo {
    let kind = kind(option);
    let is_secret = option.is_hide_env_values_set();
    let shows_values = !is_secret && kind != OptionKind::Switch;
    let defaults = option.get_default_values().iter().map(|value| value.to_string_lossy());
    let default = match (&defaults.collect::<Vec<_>>()[..], option.get_value_delimiter()) {
        ([one], _) => Some(one.to_string()),
        (several @ [_, ..], Some(delimiter)) => Some(several.join(&delimiter.to_string())),
        _ => None,
    };
    let choices = option.get_possible_values();
    let choices = choices.iter().filter(|choice| shows_values && !choice.is_hide_set());
    let help = option.get_help().or(option.get_long_help());
    OptionInfo {
        flag: flag(option),
        variable: option.get_env().map(|name| name.to_string_lossy().into_owned()),
        description: help.map(|help| on_one_line(&help.to_string())),
        kind,
        default: default.filter(|_| shows_values && !option.is_hide_default_value_set()),
        choices: choices.map(PossibleValue::get_name).map(String::from).collect(),
        is_required: option.is_required_set(),
        is_secret: is_secret && kind != OptionKind::Switch,
        is_repeated: matches!(option.get_action(), ArgAction::Append),
    }
}

fn kind(option: &Arg) -> OptionKind {
    match option.get_value_hint() {
        _ if !option.get_action().takes_values() => OptionKind::Switch,
        // Several values in one text.
        _ if option.get_value_delimiter().is_some() => OptionKind::Text,
        ValueHint::FilePath | ValueHint::ExecutablePath => OptionKind::File,
        ValueHint::DirPath => OptionKind::Folder,
        ValueHint::AnyPath => OptionKind::Path,
        _ if is_number(option) => OptionKind::Number,
        _ => OptionKind::Text,
    }
}
