//! Search, for a catalogue that is too large to list: `search_tools`, and the two tools that `relay`
//! a call to what it has found.

mod ranking;
mod relay;

use std::sync::Arc;

use mcp_runtime_core::{revision::Revision, wire::Object};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::task::spawn_blocking;

use self::{ranking::Ranking, relay::Relay};
use crate::{
    base::{Error, Lock, Result},
    catalog::{DynamicTool, Item, NewItem, Registry},
    engine::{Items, ProtocolExtension, Setup},
    protocol::{ItemKind, List, ToolResult},
    request::RequestContext,
};

const SEARCH: &str = "search_tools";

#[derive(Deserialize, JsonSchema)]
struct Query {
    /// What you want to do, in a few English keywords, or the name of a tool.
    #[schemars(length(max = 4096))]
    query: String,
    /// How many tools to return at most.
    #[serde(default = "default_limit")]
    #[schemars(range(min = 1, max = 50))]
    limit: u8,
}

fn default_limit() -> u8 {
    5
}

#[derive(Deserialize, JsonSchema)]
#[expect(dead_code, reason = "only the schema is used")]
struct RelayArguments {
    /// The tool's name, as `search_tools` gave it.
    name: String,
    /// The tool's arguments, as its `inputSchema` describes them.
    arguments: Option<Object>,
}

pub(super) struct SearchExtension;

impl ProtocolExtension for SearchExtension {
    fn id(&self) -> &'static str {
        "mcp-runtime/search"
    }

    /// To a client it is only tools.
    fn capabilities(&self, _: Revision) -> Option<Object> {
        None
    }

    fn define(&self, item: &mut NewItem<'_>) -> Result<()> {
        if item.kind() == ItemKind::Tool && !item.0.tool.is_pinned {
            item.unlist();
        }
        Ok(())
    }

    fn install(self: Arc<Self>, setup: &mut Setup) -> Result<()> {
        setup.hooks.push(self);
        add_tools(setup)
    }
}

/// Adds the three tools, after the author's.
fn add_tools(setup: &mut Setup) -> Result<()> {
    let search = Arc::new(Search { items: setup.items(), current: Lock::default() });
    let find = move |query, context| Arc::clone(&search).find(query, context);
    // A call that names a tool never gets here.
    let relay = |relay: Relay| {
        DynamicTool::new(relay.name(), |_: RelayArguments, _| async {
            ToolResult::error("`name` must be a string, and `arguments` an object")
        })
    };
    let tools = [
        DynamicTool::new(SEARCH, find).read_only(true).open_world(false).description(
            "Find tools. This server has more than it lists, so search before you conclude that it \
             cannot do something. It matches words, so try synonyms if nothing fits. Gives \
             definitions, best first. Call one whose `readOnlyHint` is true with \
             `call_read_only_tool`, and any other with `call_tool`.",
        ),
        relay(Relay::ReadOnly).read_only(true).description(
            "Call a tool that `search_tools` has found, if its `readOnlyHint` is true.",
        ),
        relay(Relay::Any).description(
            "Call a tool that `search_tools` has found and that may change something. For one whose \
             `readOnlyHint` is true, use `call_read_only_tool`.",
        ),
    ];
    for tool in tools {
        let name = &tool.0.name;
        if let Some(taken) = setup.pipeline.registry.listed_name(List::Tools, name) {
            return Err(Error::fault(format!(
                "tool `{taken}` answers to `{name}`, which `.tool_search()` needs for itself: rename it"
            )));
        }
        setup.tool(tool.pinned(true))?;
    }
    Ok(())
}

/// Of the list of tools.
type Version = (Option<u64>, usize);

struct Search {
    items: Items,
    /// Made by the first search after the server's own tools have changed.
    current: Lock<Option<(Version, Arc<SearchIndex>)>>,
}

struct SearchIndex {
    tools: Vec<Arc<Item>>,
    ranking: Ranking,
}

impl SearchIndex {
    fn of(mut tools: Vec<Arc<Item>>) -> Arc<Self> {
        tools.retain(|item| {
            item.as_tool().is_some() && Relay::reaches(item) && item.name() != SEARCH
        });
        let documents: Vec<_> = tools.iter().map(|tool| ranking::document(tool)).collect();
        Arc::new(Self { ranking: Ranking::new(&documents), tools })
    }
}

impl Search {
    async fn find(self: Arc<Self>, query: Query, context: RequestContext) -> Result<ToolResult> {
        let registry = Arc::clone(&self.items.pipeline()?.registry);
        let index = if registry.is_sourced(ItemKind::Tool) {
            let tools = self.items.list(ItemKind::Tool, &context).await?;
            spawn_blocking(|| SearchIndex::of(tools.into_iter().map(|tool| tool.0).collect()))
        } else {
            let registry = Arc::clone(&registry);
            spawn_blocking(move || self.shared_index(&registry))
        };
        let SearchIndex { tools, ranking } = &*index.await.map_err(Error::internal)?;

        // Two names may differ only in their case or their marks.
        let named = tools.iter().position(|tool| tool.name() == query.query.trim());
        let others = ranking.best_first(&query.query).filter(|at| Some(*at) != named);
        let view = registry.view(&context);
        let found = named.into_iter().chain(others).map(|at| &tools[at]);
        let found = found.filter(|tool| view.listed(List::Tools, tool.name()).is_some());
        let definitions = found.take(query.limit.into()).map(|tool| tool.listing());
        Ok(ToolResult::from_json(List::Tools.result(definitions).to_string(), false))
    }

    /// Those who come while it is made wait for it, and it is kept even if they all leave.
    fn shared_index(&self, registry: &Registry) -> Arc<SearchIndex> {
        let mut current = self.current.lock();
        let version = registry.version(List::Tools);
        current.take_if(|(made_for, _)| *made_for != version);
        let make = || (version, SearchIndex::of(registry.all_items()));
        Arc::clone(&current.get_or_insert_with(make).1)
    }
}
