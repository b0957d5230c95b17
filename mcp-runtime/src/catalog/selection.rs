//! What the whole process has chosen of its items.

use std::collections::BTreeMap;

use mcp_runtime_core::invalid::{quoted_list, suggestion};

use super::Item;
use crate::{
    base::{Error, Result, excerpt},
    request::Choice,
};

#[derive(Default)]
pub(super) struct Selection {
    /// From the builder, the variables and the flags.
    pub(super) choice: Choice,
    /// Each toolset that an item has had, and whether it is switched on.
    pub(super) toolsets: BTreeMap<String, bool>,
}

impl Selection {
    pub(super) fn note(&mut self, item: &Item) {
        if let Some(name) = item.toolset.as_ref().filter(|name| !self.toolsets.contains_key(*name))
        {
            self.toolsets.insert(name.clone(), true);
        }
    }

    pub(super) fn is_switched_on(&self, item: &Item) -> bool {
        item.toolset.as_ref().is_none_or(|name| self.toolsets.get(name) != Some(&false))
    }

    /// Checks that each name is a toolset's. The error names only those that `may_name` allows.
    pub(super) fn check(&self, names: &[String], may_name: impl Fn(&str) -> bool) -> Result<()> {
        let Some(unknown) = names.iter().find(|name| !self.toolsets.contains_key(*name)) else {
            return Ok(());
        };
        let known = || self.toolsets.keys().map(String::as_str).filter(|name| may_name(name));
        let advice = match known().next() {
            Some(_) => {
                format!(
                    ": the toolsets are {}{}",
                    quoted_list(known()),
                    suggestion(unknown, known())
                )
            }
            None if self.toolsets.is_empty() => ": this server has no toolsets".to_owned(),
            None => String::new(),
        };
        Err(Error::invalid_params(format!("unknown toolset `{}`{advice}", excerpt(unknown))))
    }
}

pub(super) fn is_chosen(item: &Item, choice: &Choice) -> bool {
    (!choice.read_only || item.is_read_only())
        && item.toolset.as_ref().is_none_or(|name| choice.has_toolset(name))
}
