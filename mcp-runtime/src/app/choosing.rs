//! The settings that choose among a server's items.

use std::sync::Arc;

use super::ServerBuilder;
use crate::{catalog::ItemInfo, request::RequestContext};

/// # Choosing items
///
/// An item that is not chosen is unknown to a request in every method. Each way of choosing can only
/// narrow what the others leave, and the manifest is always of the whole server.
impl<Items, States> ServerBuilder<Items, States> {
    /// Offers only the tools that are `read_only`. Resources and prompts stay. `MCP_READ_ONLY` and
    /// `--read-only` do the same, and no setting undoes another.
    pub fn read_only(self, is_on: bool) -> Self {
        self.set(|settings| settings.choice.read_only = is_on)
    }

    /// Offers only these toolsets, and the items that have none. A name that no item has fails the
    /// build. `MCP_TOOLSETS` and `--toolsets` can choose among them.
    pub fn toolsets(self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        let names = names.into_iter().map(Into::into);
        self.set(|settings| settings.choice.toolsets.get_or_insert_default().extend(names))
    }

    /// Lists only the tools that have the key `pinned`, and three more: `search_tools`, which finds
    /// the others by their words, and `call_read_only_tool` and `call_tool`, which call them.
    ///
    /// A tool that is not listed can still be called by its name. One that has any of those three
    /// names fails the build.
    ///
    /// ```
    /// use mcp_runtime::{prelude::*, testing::Client};
    ///
    /// /// Mark a ticket as done.
    /// #[tool]
    /// fn close_issue(number: u64) {}
    ///
    /// # #[mcp_runtime::main] async fn main() -> mcp_runtime::Result<()> {
    /// let client = Client::new(server![close_issue].tool_search().build()?);
    /// assert_eq!(client.tools().await?[0].name(), "search_tools");
    /// # Ok(()) }
    /// ```
    #[cfg(feature = "search")]
    pub fn tool_search(self) -> Self {
        self.set(|settings| settings.has_search = true)
    }

    /// Offers a request only the items for which `rule` holds. Of several rules, all must hold.
    ///
    /// It runs for each item of a list, while the catalog is locked. So it must be quick, and must
    /// not change the [`Catalog`](crate::Catalog). Middleware has not run yet.
    ///
    /// ```
    /// use mcp_runtime::prelude::*;
    ///
    /// let server = server![].visible(|item, ctx| {
    ///     item.toolset() != Some("admin") || ctx.caller().is_some_and(|who| who.subject() == "root")
    /// });
    /// # server.build().unwrap();
    /// ```
    pub fn visible(
        self,
        rule: impl Fn(&ItemInfo, &RequestContext) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.set(|settings| settings.catalog.rules.push(Arc::new(rule)))
    }
}
