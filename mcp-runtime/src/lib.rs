//! Model Context Protocol servers from plain Rust functions, checked at compile time.
//!
//! ```no_run
//! use mcp_runtime::prelude::*;
//!
//! /// Add two numbers.
//! #[tool(read_only)]
//! fn add(a: i32, b: i32) -> i64 {
//!     i64::from(a) + i64::from(b)
//! }
//!
//! #[mcp_runtime::main]
//! async fn main() -> mcp_runtime::Result<()> {
//!     server![add].run().await
//! }
//! ```
//!
//! That program serves stdio, serves HTTP with `--http 8080`, and can be used from a shell:
//! `call add a=1 b=2`. It speaks every revision from 2024-11-05 to 2026-07-28.
//!
//! # State, resources and questions
//!
//! A parameter is an argument, unless it is an extractor such as [`State`]. A mistake in an
//! attribute, or state that the server was never given, does not compile.
//!
//! ```
//! use std::sync::Mutex;
//!
//! use mcp_runtime::{prelude::*, testing::Client};
//!
//! type List = State<Mutex<Vec<String>>>;
//!
//! /// One entry of the shopping list.
//! #[resource(uri = "shopping://entry/{position}", audience = [user])]
//! fn entry(position: usize, list: List) -> Option<String> {
//!     list.lock().unwrap().get(position).cloned()
//! }
//!
//! /// Empty the shopping list.
//! #[tool(destructive, confirm = "Empty the list?")]
//! fn clear(list: List) {
//!     list.lock().unwrap().clear();
//! }
//!
//! # #[mcp_runtime::main] async fn main() -> mcp_runtime::Result<()> {
//! let server = server![entry, clear].state(Mutex::new(vec!["milk".to_owned()])).build()?;
//!
//! let client = Client::new(server);
//! assert_eq!(client.read("shopping://entry/0").await?.text(), "milk");
//! client.call("clear", ()).confirm().await?;
//! assert!(client.read("shopping://entry/0").await.is_err());
//! # Ok(()) }
//! ```
//!
//! # Where to look
//!
//! | To | See |
//! |---|---|
//! | Declare items | [`tool`], [`resource`], [`prompt`], [`handlers`], [`data`]; at run time, [`DynamicTool`] and [`Catalog`] |
//! | Set up and run a server | [`server!`], [`ServerBuilder`], [`Server`], [`Limits`] |
//! | Read `_meta`, report progress, ask the user | [`Meta`], [`RequestContext`] |
//! | Tell clients of changes | [`Notifier`] |
//! | Run code around every request | [`Middleware`] |
//! | Keep an audit log | [`Finished`] |
//! | Test | [`testing`] |
//!
//! The features `http` and `cli` are on by default. `clap`, `login`, `mount`, `oauth`, `redis`, `otel`,
//! `rate-limit`, `search`, `skills`, `openapi`, `events`, `webhooks`, `package`, `sqlite`, `raw-schema` and
//! `aws-lc` are opt-in.

#![cfg_attr(docsrs, feature(doc_cfg))]
// The lower layers are the same with and without HTTP and the command line, so without either, some
// of what they offer goes unused.
#![cfg_attr(not(all(feature = "http", feature = "cli")), allow(dead_code, unused_imports))]

// A layer imports only from those above it in this list.
mod base;

mod protocol;

mod schema;

mod store;

#[cfg(any(feature = "mount", feature = "oauth", feature = "openapi", feature = "webhooks"))]
#[cfg_attr(not(all(feature = "login", feature = "webhooks")), allow(dead_code, unused_imports))]
mod outbound;

mod request;

mod catalog;

#[cfg_attr(not(feature = "mount"), allow(dead_code, reason = "some of it is for other processes"))]
mod client;
mod engine;

mod features;

mod transport;

mod app;

pub use bytes::Bytes;
pub use mcp_runtime_core::{
    Invalid,
    annotation::{Role, Timestamp},
    revision::Revision,
    wire::{
        Annotations, ClientCapabilities, Content, Icon, IconTheme, Implementation, IncludedContext,
        LogLevel, Message, Resource, ResourceContents, Root, Sampled, Sampling, ToolChoice,
        ToolUse,
    },
};
pub use {schemars, serde, serde_json, tokio};

#[cfg(feature = "rate-limit")]
pub use self::features::RateLimit;
#[cfg(feature = "mount")]
pub use self::features::mount::Remote;
#[cfg(feature = "oauth")]
pub use self::transport::http::auth::oauth::OAuth;
#[cfg(feature = "http")]
pub use self::transport::http::{HttpBody, HttpService, ListenAddress, auth::Verifier};
#[cfg(feature = "events")]
pub use self::{app::macros::event, features::events::Emitter};
#[cfg(feature = "openapi")]
pub use self::{app::macros::openapi, features::openapi::Upstream};
pub use self::{
    app::{
        MakeState, Server, ServerBuilder,
        macros::{data, handlers, main, prompt, registry, resource, server, test, tool},
        testing,
    },
    base::{Error, Limits, OrError, Result},
    catalog::{Catalog, DynamicPrompt, DynamicResource, DynamicTool, Fallback, ItemInfo},
    engine::{Action, Call, Ending, Finished, Middleware, Next, Outcome},
    features::{
        questions::{Answer, Form},
        subscriptions::Notifier,
    },
    protocol::{Completion, ItemKind, Page, Structured, ToolResult},
    request::{Caller, Extension, FromContext, Meta, RequestContext, State},
    schema::SchemaStyle,
};
#[cfg(feature = "skills")]
pub use mcp_runtime_macros::skills;

/// Sign-in through GitHub, Google, Entra ID or any OIDC provider: see [`Login`](login::Login).
#[cfg(feature = "login")]
pub mod login {
    pub use crate::{
        request::user_token::{Entra, GitHub, Google, Oidc, Provider, Token},
        transport::http::auth::login::{Login, Profile},
    };
}

/// The seams at which a server is extended.
///
/// | To add | Implement | Give it to |
/// |---|---|---|
/// | A database for tasks, sessions and events | [`Store`](extend::Store) | [`ServerBuilder::store`] |
/// | Methods and a capability | [`ProtocolExtension`](extend::ProtocolExtension) | [`ServerBuilder::extension`] |
/// | Items that differ by request | [`ItemSource`](extend::ItemSource) | [`ServerBuilder::source`] |
/// | A type that tools return | [`IntoToolResult`](extend::IntoToolResult) | |
pub mod extend {
    pub use crate::catalog::returns::IntoToolResult;
    pub use crate::store::{
        Attach, Inbox, Store, Swap, Swapped, check_store,
        log::{Log, LogEntry, LogPage, LogRange, Position},
    };
    pub use crate::{
        catalog::{ItemSource, NewItem, SourcedItem},
        engine::{Items, ProtocolExtension, Setup},
    };
}

/// What most servers need: `use mcp_runtime::prelude::*;`.
pub mod prelude {
    pub use crate::{
        Annotations, Content, Message, Meta, OrError as _, RequestContext, Resource,
        ResourceContents, Role, Server, State, ToolResult, data, handlers, prompt, registry,
        resource, server, tool,
    };
}

/// What generated code calls. It is not API, and changes with the macros.
#[doc(hidden)]
pub mod __private {
    pub use crate::app::codegen::*;
}
