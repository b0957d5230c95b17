//! Adding and removing items while a server runs.

use std::sync::Arc;

use mcp_runtime_core::rules::Address;

use super::{
    Definition, DynamicPrompt, DynamicResource, DynamicTool, Offer, Registry, list_and_key,
};
use crate::{
    base::{Result, opaque_debug},
    protocol::List,
    request::{FromContext, Hub, RequestContext, Requirement, Topic},
};

/// Adds and removes items while the server runs, and tells clients that a list has changed.
///
/// Take it as a parameter, or get it from [`Server::catalog`](crate::Server::catalog). Items live in this process: each
/// replica adds its own.
///
/// ```
/// use mcp_runtime::{Catalog, DynamicTool, prelude::*};
///
/// /// Unlock the expert tools.
/// #[tool]
/// fn unlock(catalog: Catalog) -> mcp_runtime::Result<()> {
///     let reset = DynamicTool::new("reset", |(), _ctx| async { "All is as it was." });
///     catalog.add_tool(reset.description("Undo everything."))
/// }
/// ```
#[derive(Clone)]
pub struct Catalog {
    registry: Arc<Registry>,
    hub: Arc<Hub>,
}

impl Catalog {
    pub(crate) fn new(registry: Arc<Registry>, hub: Arc<Hub>) -> Self {
        Self { registry, hub }
    }

    /// A handle for an author. From now on the server says that its lists can change.
    pub(crate) fn hand_out(&self) -> Self {
        self.registry.offers().add(Offer::Catalog);
        self.clone()
    }

    /// Fails if the name is taken, or the tool breaks a rule that `#[tool]` would have checked.
    pub fn add_tool(&self, tool: DynamicTool) -> Result<()> {
        self.add(tool.0)
    }

    /// Fails if the URI is taken, or the resource breaks a rule that `#[resource]` would have
    /// checked.
    pub fn add_resource(&self, resource: DynamicResource) -> Result<()> {
        self.add(resource.0)
    }

    /// Fails if the name is taken, or the prompt breaks a rule that `#[prompt]` would have checked.
    pub fn add_prompt(&self, prompt: DynamicPrompt) -> Result<()> {
        self.add(prompt.0)
    }

    /// Returns whether there was such a tool. Calls that have begun run on.
    pub fn remove_tool(&self, name: &str) -> bool {
        self.remove(List::Tools, name)
    }

    /// Returns whether there was a resource with this URI or template.
    pub fn remove_resource(&self, uri: &str) -> bool {
        let found = Address::new(uri).map(|address| list_and_key(&address));
        found.is_ok_and(|(list, key)| self.remove(list, &key))
    }

    /// Returns whether there was such a prompt.
    pub fn remove_prompt(&self, name: &str) -> bool {
        self.remove(List::Prompts, name)
    }

    /// Switches a toolset off, or on again, for every request. That cannot bring back what
    /// `--toolsets` or any other choice has left out. Fails if no item has had this toolset.
    pub fn set_toolset_enabled(&self, name: &str, is_enabled: bool) -> Result<()> {
        let lists = self.registry.switch_toolset(name, is_enabled)?;
        let mut topics: Vec<_> = lists.into_iter().map(Topic::from).collect();
        topics.dedup();
        topics.into_iter().for_each(|topic| self.hub.announce(topic));
        Ok(())
    }

    fn add(&self, definition: Definition) -> Result<()> {
        let list = self.registry.add(definition, &mut self.registry.schemas())?;
        self.hub.announce(Topic::from(list));
        Ok(())
    }

    fn remove(&self, list: List, key: &str) -> bool {
        let was_there = self.registry.items.write().remove(list, key);
        if was_there {
            self.hub.announce(Topic::from(list));
        }
        was_there
    }
}

impl FromContext for Catalog {
    fn from_context(ctx: &RequestContext) -> Result<Self> {
        Ok(ctx.exchange().service::<Self>()?.hand_out())
    }

    fn requirement() -> Requirement {
        Requirement::Catalog
    }
}

opaque_debug!(Catalog);
