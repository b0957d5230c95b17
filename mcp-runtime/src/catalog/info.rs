//! An item as an author's rule sees it.

use std::{fmt, sync::Arc};

use mcp_runtime_core::{name::Scope, wire::Object};

use super::{Item, item::ToolDetails};
use crate::{protocol::ItemKind, request::RequestContext};

/// What [`ServerBuilder::visible`](crate::ServerBuilder::visible) takes.
pub(crate) type Rule = Arc<dyn Fn(&ItemInfo, &RequestContext) -> bool + Send + Sync>;

/// A tool, a resource, a prompt or an event, as [`visible`](crate::ServerBuilder::visible) and
/// [middleware](crate::Call::item) see it.
pub struct ItemInfo(pub(crate) Arc<Item>);

impl ItemInfo {
    /// Whether it is a tool, a resource, a prompt or an event.
    pub fn kind(&self) -> ItemKind {
        self.0.kind()
    }

    /// The name in its list: with its prefix, and never an alias.
    pub fn name(&self) -> &str {
        self.0.name()
    }

    /// Its `toolset`.
    pub fn toolset(&self) -> Option<&str> {
        self.0.toolset.as_deref()
    }

    /// Whether a read-only server offers it: true of a `read_only` tool, and of every item that
    /// is no tool.
    pub fn is_read_only(&self) -> bool {
        self.0.is_read_only()
    }

    /// Whether it is a tool that says that it is `destructive`.
    pub fn is_destructive(&self) -> bool {
        self.as_tool().is_some_and(|tool| tool.hints.destructive == Some(true))
    }

    /// The scopes that a caller needs for it.
    pub fn scopes(&self) -> impl Iterator<Item = &str> {
        self.0.scopes.iter().map(Scope::as_str)
    }

    pub(crate) fn as_tool(&self) -> Option<&ToolDetails> {
        self.0.as_tool()
    }

    /// The `_meta` in its list.
    pub fn meta(&self) -> &Object {
        &self.0.descriptor.meta
    }
}

impl fmt::Debug for ItemInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("ItemInfo");
        fields.field("kind", &self.kind()).field("name", &self.name()).finish_non_exhaustive()
    }
}
