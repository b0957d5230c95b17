//! Test a server in its own process, as a client would use it.
//!
//! A [`Client`] writes JSON-RPC, and the server decodes, dispatches and encodes it just as it does
//! over stdio. Only the pipe is left out.
//!
//! ```
//! use mcp_runtime::{prelude::*, serde_json::json, testing::Client};
//!
//! /// Split a text into words.
//! #[tool(read_only)]
//! fn words(text: &str) -> Vec<String> {
//!     text.split_whitespace().map(String::from).collect()
//! }
//!
//! // In a test, this is `#[mcp_runtime::test]`.
//! #[mcp_runtime::main]
//! async fn main() -> mcp_runtime::Result<()> {
//!     let client = Client::new(server![words].build()?);
//!     let reply = client.call("words", json!({ "text": "to be" })).await?;
//!     assert_eq!(reply.output::<Vec<String>>()?, ["to", "be"]);
//!     Ok(())
//! }
//! ```

mod changes;
mod client;
#[cfg(feature = "events")]
mod events;
mod reply;
mod request;
mod script;
#[cfg(feature = "skills")]
mod skills;

pub use changes::{Change, Changes};
pub use client::Client;
#[cfg(feature = "events")]
pub use events::{Occurrence, Subscription};
pub use reply::{Listed, Reply};
pub use request::Request;
#[cfg(feature = "skills")]
pub use skills::Skill;

pub use super::manifest::ManifestCheck;
pub use crate::client::{Log, Progress, Question};
