//! The macros of `mcp-runtime`, which re-exports them. Each parses, then checks, then expands.
//!
//! A mistake is reported on its own token, and the item is still emitted, so that one mistake gives
//! one error and those in the function's body still show.

mod data;
mod entry_point;
mod errors;
mod handlers;
#[cfg(any(feature = "openapi", feature = "skills"))]
mod head;
mod item;
mod keys;
mod list;
mod listed;
mod number;
#[cfg(feature = "openapi")]
mod openapi;
#[cfg(feature = "skills")]
mod skills;
#[cfg(test)]
mod tests;

use item::Kind;
use proc_macro::TokenStream;

/// Makes a function a tool, which a model can call.
#[proc_macro_attribute]
pub fn tool(keys: TokenStream, function: TokenStream) -> TokenStream {
    item::expand(Kind::Tool, keys.into(), &function.into()).into()
}

/// Makes a function a resource, or a template of resources, which a client can read.
#[proc_macro_attribute]
pub fn resource(keys: TokenStream, function: TokenStream) -> TokenStream {
    item::expand(Kind::Resource, keys.into(), &function.into()).into()
}

/// Makes a function a prompt, which a user can choose.
#[proc_macro_attribute]
pub fn prompt(keys: TokenStream, function: TokenStream) -> TokenStream {
    item::expand(Kind::Prompt, keys.into(), &function.into()).into()
}

/// Makes a function an event, which a client can subscribe to.
#[cfg(feature = "events")]
#[proc_macro_attribute]
pub fn event(keys: TokenStream, function: TokenStream) -> TokenStream {
    item::expand(Kind::Event, keys.into(), &function.into()).into()
}

/// Makes a set of the tools, resources and prompts among the methods of an `impl` block.
#[proc_macro_attribute]
pub fn handlers(keys: TokenStream, block: TokenStream) -> TokenStream {
    handlers::expand(keys.into(), &block.into()).into()
}

/// Lets a struct or an enum be an argument or a result.
#[proc_macro_attribute]
pub fn data(keys: TokenStream, item: TokenStream) -> TokenStream {
    data::expand(keys.into(), &item.into()).into()
}

/// Lists the items of a server, and gives a builder for it.
#[proc_macro]
pub fn server(items: TokenStream) -> TokenStream {
    list::server(items.into()).into()
}

/// Names a set of items.
#[proc_macro]
pub fn registry(set: TokenStream) -> TokenStream {
    list::registry(set.into()).into()
}

/// Makes a set of the skills in a folder: `skills!(pub Guides = "skills")`.
///
/// | Keys | |
/// |---|---|
/// | `only = […]`, `except = […]` | These skills, or all but these |
/// | `scopes = […]`, `scopes = { "name": […] }` | What a reader needs, in place of the scopes of the tools that a skill links to |
#[cfg(feature = "skills")]
#[proc_macro]
pub fn skills(folder: TokenStream) -> TokenStream {
    skills::expand(folder.into()).into()
}

/// Makes a set of the operations in an OpenAPI document, which is read while compiling.
#[cfg(feature = "openapi")]
#[proc_macro]
pub fn openapi(set: TokenStream) -> TokenStream {
    openapi::expand(set.into()).into()
}

/// Runs an `async fn main` on a tokio runtime with at least two workers.
#[proc_macro_attribute]
pub fn main(keys: TokenStream, function: TokenStream) -> TokenStream {
    entry_point::expand(keys.into(), &function.into(), false).into()
}

/// Runs an `async fn` as a test, on a runtime like that of `#[mcp_runtime::main]`.
#[proc_macro_attribute]
pub fn test(keys: TokenStream, function: TokenStream) -> TokenStream {
    entry_point::expand(keys.into(), &function.into(), true).into()
}
