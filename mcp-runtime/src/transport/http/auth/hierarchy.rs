//! Scopes that stand for others.

use crate::request::Caller;

/// Pairs of a scope and one that it implies.
#[derive(Clone, Default)]
pub(crate) struct Hierarchy(Vec<(String, String)>);

impl Hierarchy {
    pub(crate) fn add(&mut self, broad: String, narrow: String) {
        self.0.push((broad, narrow));
    }

    /// Grants what the caller's scopes imply, through any number of steps.
    pub(crate) fn widen(&self, mut caller: Caller) -> Caller {
        while let Some((_, narrow)) = self
            .0
            .iter()
            .find(|(broad, narrow)| caller.has_scope(broad) && !caller.has_scope(narrow))
        {
            caller = caller.with_scopes([narrow]);
        }
        caller
    }
}
