//! JSON-RPC and MCP on the wire: bytes to messages and back, and the result types.

mod completion;
pub(crate) mod decode;
pub(crate) mod encode;
pub(crate) mod json;
mod kind;
mod pager;
mod quirks;
mod request;
pub(crate) mod scanner;
mod server_info;
mod state_keys;
mod strings;
mod tool_result;
pub(crate) mod trace;
pub(crate) mod writer;

pub use completion::Completion;
pub(crate) use decode::{Batch, ClientAnswer, Incoming};
pub(crate) use encode::{Caching, Payload, RpcReply, RpcResponse};
pub use kind::ItemKind;
pub(crate) use kind::List;
pub use pager::Page;
pub(crate) use pager::{PageStart, Pager};
pub(crate) use quirks::Quirk;
pub(crate) use request::{Method, RequestId, RpcRequest};
pub(crate) use server_info::ServerInfo;
pub(crate) use state_keys::StateKeys;
pub use tool_result::Structured;
pub use tool_result::ToolResult;

/// The keys of `_meta` that the protocol reserves.
pub(crate) mod meta_key {
    pub(crate) const VERSION: &str = "io.modelcontextprotocol/protocolVersion";
    pub(crate) const CLIENT: &str = "io.modelcontextprotocol/clientInfo";
    pub(crate) const CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";
    pub(crate) const LOG_LEVEL: &str = "io.modelcontextprotocol/logLevel";
    pub(crate) const SUBSCRIPTION: &str = "io.modelcontextprotocol/subscriptionId";
    pub(crate) const SERVER: &str = "io.modelcontextprotocol/serverInfo";
    pub(crate) const PROGRESS_TOKEN: &str = "progressToken";
}
