//! Which items a process or a request has asked for.

use crate::base::{Result, setting};

/// The default is every item.
#[derive(Clone, Debug, Default)]
pub(crate) struct Choice {
    pub(crate) read_only: bool,
    pub(crate) toolsets: Option<Vec<String>>,
}

impl Choice {
    pub(crate) fn is_empty(&self) -> bool {
        !self.read_only && self.toolsets.is_none()
    }

    /// Keeps only what `other` chooses too.
    pub(crate) fn narrow(&mut self, other: Self) {
        self.read_only |= other.read_only;
        match &mut self.toolsets {
            Some(names) => names.retain(|name| other.has_toolset(name)),
            None => self.toolsets = other.toolsets,
        }
    }

    /// Reads the value of the variable or header `source`. If that is repeated, one yes is enough.
    pub(crate) fn set_read_only(&mut self, source: &str, value: &str) -> Result<()> {
        self.read_only |= setting::switch(source, value)?;
        Ok(())
    }

    /// Adds names that have commas or spaces between them.
    pub(crate) fn add_toolsets(&mut self, names: &str) {
        let toolsets = self.toolsets.get_or_insert_default();
        toolsets.extend(setting::list(names).map(String::from));
        // A header that repeats a name must not make each item's check longer.
        toolsets.sort_unstable();
        toolsets.dedup();
    }

    pub(crate) fn has_toolset(&self, name: &str) -> bool {
        self.toolsets.as_ref().is_none_or(|chosen| chosen.iter().any(|each| each == name))
    }
}
