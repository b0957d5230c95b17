//! Which skills are served, and which have scopes of their own.

use std::collections::BTreeMap;

use mcp_runtime_core::invalid::{quoted_list, suggestion};
use syn::LitStr;

use super::{
    folder::{Folder, is_within, last},
    syntax::Keys,
};
use crate::errors::Errors;

/// The scopes that the author has given.
#[derive(Default)]
pub(super) struct Scopes {
    of_all: Option<Vec<String>>,
    by_skill: BTreeMap<String, Vec<String>>,
}

impl Scopes {
    pub(super) fn of(&self, skill: &str) -> Option<&Vec<String>> {
        self.by_skill.get(skill).or(self.of_all.as_ref())
    }
}

/// Takes out of `folder` what `only` and `except` leave out. A skill inside another goes with that.
pub(super) fn apply(keys: &Keys, folder: &mut Folder, errors: &mut Errors) -> Scopes {
    let mut scopes = Scopes::default();
    for own in &keys.scopes {
        let names = own.scopes.iter().map(LitStr::value).collect();
        let Some(written) = &own.skill else {
            scopes.of_all = Some(names);
            continue;
        };
        let skill = find(written, folder, errors);
        if skill.is_some_and(|skill| scopes.by_skill.insert(skill, names).is_some()) {
            errors.add(written, format!("`{}` is given twice: remove one", written.value()));
        }
    }
    let only: Vec<_> = keys.only.iter().filter_map(|name| find(name, folder, errors)).collect();
    let mut except = Vec::new();
    for written in &keys.except {
        match find(written, folder, errors) {
            Some(skill) if only.iter().any(|chosen| is_within(chosen, &skill)) => {
                errors.add(written, format!("`{skill}` is both chosen and left out: remove one"));
            }
            skill => except.extend(skill),
        }
    }
    let is_among = |skills: &[String], path: &str| skills.iter().any(|it| is_within(path, it));
    folder
        .retain(|path| (keys.only.is_empty() || is_among(&only, path)) && !is_among(&except, path));
    scopes
}

/// The path of the skill that has this path, or else this name.
fn find(written: &LitStr, folder: &Folder, errors: &mut Errors) -> Option<String> {
    let name = written.value();
    let mut found: Vec<_> = folder.skills().filter(|skill| *skill == name).collect();
    if found.is_empty() {
        found.extend(folder.skills().filter(|skill| last(skill) == name));
    }
    let message = match found[..] {
        [only] => return Some(only.to_owned()),
        [] => format!("there is no skill `{name}`{}", suggestion(&name, folder.skills().map(last))),
        _ => format!("several skills have the name `{name}`: write one of {}", quoted_list(found)),
    };
    errors.add(written, message);
    None
}
