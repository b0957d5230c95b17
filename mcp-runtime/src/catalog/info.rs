//! An item as an author's rule sees it.

use std::{fmt, sync::Arc};

use mcp_runtime_core::wire::Object;
use serde_json::Value;

use super::{Definition, Item, item::ToolDetails};
use crate::{
    protocol::{ItemKind, json},
    request::RequestContext,
};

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

    pub(crate) fn as_tool(&self) -> Option<&ToolDetails> {
        self.0.as_tool()
    }

    /// The `_meta` in its list.
    pub fn meta(&self) -> &Object {
        &self.0.descriptor.meta
    }

    /// Its whole entry in its list.
    pub fn descriptor(&self) -> Object {
        json::parse(self.0.listing()).unwrap_or_default()
    }

    /// What an extension has [put on it](NewItem::insert).
    pub fn slot<T: Send + Sync + 'static>(&self) -> Option<Arc<T>> {
        self.0.slots.get()
    }
}

/// An item that is about to be added, as an [extension](crate::extend::ProtocolExtension::define) sees it.
pub struct NewItem<'a>(pub(crate) &'a mut Definition);

impl NewItem<'_> {
    /// Whether it is a tool, a resource, a prompt or an event.
    pub fn kind(&self) -> ItemKind {
        self.0.kind
    }

    /// The name in its list.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// Takes an entry out of its `_meta`, so that clients do not see it.
    pub fn take_meta(&mut self, key: &str) -> Option<Value> {
        self.0.meta.extract_if(.., |(name, _)| name == key).last().map(|(_, value)| value)
    }

    /// Keeps a value with the item, for [`ItemInfo::slot`]. There is one slot for each type.
    pub fn insert<T: Send + Sync + 'static>(&mut self, value: T) {
        self.0.slots.insert(value);
    }

    /// Leaves the item out of its list. It can still be used by name.
    pub fn unlist(&mut self) {
        self.0.is_listed = false;
    }
}

impl fmt::Debug for NewItem<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("NewItem").field(&self.name()).finish()
    }
}

impl fmt::Debug for ItemInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("ItemInfo");
        fields.field("kind", &self.kind()).field("name", &self.name()).finish_non_exhaustive()
    }
}
