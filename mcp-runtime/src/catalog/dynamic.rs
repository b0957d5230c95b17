//! Items that are not known at compile time.
//!
//! A handler is an async closure of its arguments and the context. The arguments are a
//! `#[data]` struct, a map, or `()` for none.

use std::{any::TypeId, fmt, sync::Arc, time::Duration};

use mcp_runtime_core::{
    name::{MetaKey, Name},
    wire::{Annotations, Icon, Object},
};
use schemars::JsonSchema;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use super::{
    Definition, Hint, TaskMode, Work,
    descriptor::Hints,
    parameter::{AsArgument, AsExtractor, slot},
    returns::{AsItIs, PromptKind, ResourceKind, Returned, Suits, ToolKind},
};
use crate::{protocol::ItemKind, request::RequestContext};

/// Stands for all of the handler's arguments until one is declared by name.
const WHOLE: &str = "arguments";

fn define<A, F, Fut>(kind: ItemKind, name: &str, handler: F) -> Definition
where
    A: DeserializeOwned + JsonSchema + Send + 'static,
    F: Fn(A, RequestContext) -> Fut + Send + Sync + 'static,
    Fut: Future<Output: Returned> + Send + 'static,
{
    let mut definition = Definition::new(kind, name, Fut::Output::CLASS);
    definition.parameter(slot::<RequestContext, AsExtractor>().declare(""));
    if TypeId::of::<A>() != TypeId::of::<()>() {
        definition.parameter(slot::<A, AsArgument>().declare(WHOLE).flatten());
    }
    let handler = Arc::new(handler);
    definition.shim(move |arguments| {
        let context = arguments.context().clone();
        let arguments = arguments.whole::<A>()?;
        let handler = Arc::clone(&handler);
        Ok(Work::future(async move { handler(arguments, context).await.output() }))
    });
    definition
}

pub(crate) fn describe(definition: &mut Definition, descriptor: Object) {
    let text = |key| descriptor.get(key).and_then(Value::as_str).map(String::from);
    definition.title = text("title");
    definition.description = text("description");
    let hints = descriptor.get("annotations").and_then(|hints| Hints::deserialize(hints).ok());
    definition.tool.hints = hints.unwrap_or_default();
    // The protocol gives it no meaning then, and some servers set it by default.
    definition.tool.hints.destructive.take_if(|_| definition.tool.hints.read_only == Some(true));
    let meta = descriptor.get("_meta").and_then(Value::as_object).into_iter().flatten();
    let valid = meta.filter(|(key, _)| MetaKey::new(key).is_ok());
    definition.meta.extend(valid.map(|(key, value)| (key.clone(), value.clone())));
    definition.descriptor = Some(descriptor);
}

/// The constructor, and the keys that every kind of item has.
macro_rules! common {
    ($name:ident) => {
        impl $name {
            fn with(mut self, change: impl FnOnce(&mut Definition)) -> Self {
                change(&mut self.0);
                self
            }

            /// Sets the name that people see.
            pub fn title(self, title: &str) -> Self {
                self.with(|definition| definition.title(title))
            }

            /// Says what the item is for.
            pub fn description(self, description: &str) -> Self {
                self.with(|definition| definition.description(description))
            }

            /// Sets the icon, an `https:` or `data:` URL.
            pub fn icon(self, url: &str) -> Self {
                self.with(|definition| definition.icon(url))
            }

            /// Adds icons with sizes and themes.
            pub fn icons(self, icons: impl IntoIterator<Item = Icon>) -> Self {
                self.with(|definition| definition.icons(icons.into_iter().map(Ok)))
            }

            /// Adds an entry to the item's `_meta`.
            pub fn meta(self, key: &str, value: impl Into<Value>) -> Self {
                self.with(|definition| definition.meta([(key, value.into())]))
            }

            /// Sets how long the handler may take.
            pub fn timeout(self, timeout: Duration) -> Self {
                self.with(|definition| definition.timeout(timeout))
            }

            /// Puts the item in a toolset, by which it can be chosen.
            pub fn toolset(self, name: &str) -> Self {
                self.with(|definition| definition.toolset(name))
            }

            /// Adds scopes that a caller must hold.
            pub fn scopes(self, scopes: impl IntoIterator<Item: AsRef<str>>) -> Self {
                self.with(|definition| {
                    scopes.into_iter().for_each(|scope| definition.scopes(&[scope.as_ref()]))
                })
            }

            /// Lets a client use the item without a token, on a server that has a login.
            pub fn anonymous(self, holds: bool) -> Self {
                self.with(|definition| definition.anonymous(holds))
            }

            /// Lists the item as `descriptor` says, with every member of it, such as one from another
            /// server. Only the name and the URI stay the item's own. A tool takes its hints from there.
            /// Arguments are not held against its schema.
            pub fn described_by(self, descriptor: Object) -> Self {
                self.with(|definition| describe(definition, descriptor))
            }

            /// Declares an argument whose name is only known at run time, with the schema of `T`.
            /// An `Option` may be left out. The declared arguments replace the schema of the
            /// handler's own type, which is then usually a `serde_json::Map`.
            pub fn argument<T>(self, name: &str, description: &str) -> Self
            where
                T: DeserializeOwned + JsonSchema + 'static,
            {
                self.with(|definition| {
                    definition.parameters.retain(|parameter| !parameter.is_flattened);
                    let declared = slot::<T, AsArgument>().declare(name);
                    definition.parameter(declared.description(description));
                })
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_tuple(stringify!($name)).field(&self.0.name).finish()
            }
        }
    };
}

/// A tool that is made at run time, under the rules of `#[tool]`. They are checked when it is added.
///
/// ```
/// use mcp_runtime::{DynamicTool, prelude::*};
///
/// #[data(input)]
/// struct Lookup {
///     id: u64,
/// }
///
/// let mut server = server![];
/// for table in ["users", "orders"] {
///     let get = move |Lookup { id }, _ctx| async move { format!("row {id} of {table}") };
///     let tool = DynamicTool::new(&format!("get_{table}"), get).description("Fetch one row.");
///     server = server.tool(tool.read_only(true));
/// }
/// server.build()?;
/// # Ok::<(), mcp_runtime::Error>(())
/// ```
#[must_use]
pub struct DynamicTool(pub(crate) Definition);

common!(DynamicTool);

impl DynamicTool {
    /// `handler` takes the arguments (a `#[data]` struct, a map, or `()` for none) and the context.
    /// It returns text, bytes, content, a [`Structured`](crate::Structured) or a
    /// [`ToolResult`](crate::ToolResult), or a `Result` of one.
    pub fn new<A, F, Fut>(name: &str, handler: F) -> Self
    where
        A: DeserializeOwned + JsonSchema + Send + 'static,
        F: Fn(A, RequestContext) -> Fut + Send + Sync + 'static,
        Fut: Future<Output: Returned<Inner: Suits<ToolKind, AsItIs>>> + Send + 'static,
    {
        if let Some(hazard) = Name::new(name).ok().and_then(|name| name.hazard()) {
            tracing::warn!("tool `{name}`: {hazard}");
        }
        Self(define(ItemKind::Tool, name, handler))
    }

    /// Adds a name that is accepted and not listed.
    pub fn alias(self, name: &str) -> Self {
        self.with(|definition| definition.alias(&[name]))
    }

    /// Says whether the tool changes nothing.
    pub fn read_only(self, holds: bool) -> Self {
        self.with(|definition| definition.hint(Hint::ReadOnly, holds))
    }

    /// Says whether the tool may delete or overwrite.
    pub fn destructive(self, holds: bool) -> Self {
        self.with(|definition| definition.hint(Hint::Destructive, holds))
    }

    /// Says whether a second call with the same arguments changes nothing more.
    pub fn idempotent(self, holds: bool) -> Self {
        self.with(|definition| definition.hint(Hint::Idempotent, holds))
    }

    /// Says whether the tool reaches outside the server's own domain.
    pub fn open_world(self, holds: bool) -> Self {
        self.with(|definition| definition.hint(Hint::OpenWorld, holds))
    }

    /// Says whether the tool stays in the list of a server that has `.tool_search()`.
    pub fn pinned(self, holds: bool) -> Self {
        self.with(|definition| definition.pinned(holds))
    }

    /// Says that the tool asks before it acts, or uses [`once`](RequestContext::once), so that it can
    /// be run again if its handler is gone when an answer comes.
    pub fn rerunnable(self, holds: bool) -> Self {
        self.with(|definition| definition.rerunnable(holds))
    }

    /// Asks the user before the handler starts. `{name}` shows an argument.
    pub fn confirm(self, question: &str) -> Self {
        self.with(|definition| definition.confirm(question))
    }

    /// Runs as a task for clients that declare the Tasks extension.
    pub fn task(self) -> Self {
        self.with(|definition| definition.task(TaskMode::Optional))
    }

    /// Runs as a task, and refuses clients that do not declare the Tasks extension.
    pub fn task_required(self) -> Self {
        self.with(|definition| definition.task(TaskMode::Required))
    }

    /// Runs as a normal call until the handler calls `start_task`.
    pub fn task_deferred(self) -> Self {
        self.with(|definition| definition.task(TaskMode::Deferred))
    }

    /// Links the tool to the MCP Apps view at this `ui://` URI.
    pub fn ui(self, uri: &str) -> Self {
        self.with(|definition| definition.tool.view = Some(uri.to_owned()))
    }

    /// Says who may call the tool: `"model"`, `"app"` or both.
    pub fn visibility<'a>(self, callers: impl IntoIterator<Item = &'a str>) -> Self {
        self.with(|definition| definition.visibility(&callers.into_iter().collect::<Vec<_>>()))
    }

    /// Sets the JSON Schema of the structured result, which is sent untouched, and enforced. Where a
    /// type describes the result, return a [`Structured`](crate::Structured) instead.
    #[cfg(feature = "raw-schema")]
    pub fn output_schema(self, schema: Value) -> Self {
        self.with(|definition| definition.tool.output_schema = Some(schema))
    }

    /// Sets a JSON Schema that is sent untouched, and enforced.
    #[cfg(feature = "raw-schema")]
    pub fn input_schema(self, schema: Value) -> Self {
        self.with(|definition| definition.input_schema(schema))
    }
}

/// A resource or a template that is made at run time, under the rules of `#[resource]`. They are
/// checked when it is added.
#[must_use]
pub struct DynamicResource(pub(crate) Definition);

common!(DynamicResource);

impl DynamicResource {
    /// `handler` takes the URI's variables (a `#[data]` struct, a map, or `()` for none) and the
    /// context. It returns text, bytes or content, or an `Option` or a `Result` of one.
    pub fn new<A, F, Fut>(uri: &str, name: &str, handler: F) -> Self
    where
        A: DeserializeOwned + JsonSchema + Send + 'static,
        F: Fn(A, RequestContext) -> Fut + Send + Sync + 'static,
        Fut: Future<Output: Returned<Inner: Suits<ResourceKind, AsItIs>>> + Send + 'static,
    {
        Self(define(ItemKind::Resource, name, handler)).with(|definition| definition.uri(uri))
    }

    /// Sets the MIME type.
    pub fn mime_type(self, mime_type: &str) -> Self {
        self.with(|definition| definition.mime_type(mime_type))
    }

    /// Sets the size in bytes.
    pub fn size(self, bytes: u64) -> Self {
        self.with(|definition| definition.size(bytes))
    }

    /// Sets the audience, the priority and the time of the last change.
    #[expect(clippy::needless_pass_by_value, reason = "as on the other builders")]
    pub fn annotations(mut self, annotations: Annotations) -> Self {
        let keys = &mut self.0.resource;
        keys.audience = Some(annotations.audience().to_vec()).filter(|roles| !roles.is_empty());
        keys.priority = annotations.priority();
        if let Some(time) = annotations.last_modified() {
            self.0.last_modified(time.as_str());
        }
        self
    }

    /// Sets how long a client may keep a read.
    pub fn ttl(self, ttl: Duration) -> Self {
        self.with(|definition| definition.ttl(ttl))
    }

    /// Lets shared caches give one caller's read to another.
    pub fn cache_publicly(self) -> Self {
        self.with(Definition::cache_publicly)
    }
}

/// A prompt that is made at run time, under the rules of `#[prompt]`. They are checked when it is
/// added.
#[must_use]
pub struct DynamicPrompt(pub(crate) Definition);

common!(DynamicPrompt);

impl DynamicPrompt {
    /// `handler` takes the arguments (a `#[data]` struct, a map, or `()` for none) and the context.
    /// It returns text, content or messages, or a `Result` of one.
    pub fn new<A, F, Fut>(name: &str, handler: F) -> Self
    where
        A: DeserializeOwned + JsonSchema + Send + 'static,
        F: Fn(A, RequestContext) -> Fut + Send + Sync + 'static,
        Fut: Future<Output: Returned<Inner: Suits<PromptKind, AsItIs>>> + Send + 'static,
    {
        Self(define(ItemKind::Prompt, name, handler))
    }
}
