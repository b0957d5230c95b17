//! What the tests share: a client that speaks raw JSON-RPC, and the specification's schemas.

#![expect(clippy::missing_panics_doc, reason = "a panic is how a test fails")]

pub mod library;
pub mod rebuilt;
pub mod spec;
pub mod valkey;
pub mod wire;

use mcp_runtime::Revision;
use serde_json::{Value, json};

/// The newest stateless revision.
pub const STATELESS: Revision = Revision::V2026_07_28;
/// The newest revision with a handshake.
pub const HANDSHAKE: Revision = Revision::V2025_11_25;
/// One revision of each era.
pub const ERAS: [Revision; 2] = [STATELESS, HANDSHAKE];

/// A request as a client of `revision` writes it. A stateless one declares `capabilities`.
pub fn request(
    revision: Revision,
    capabilities: &Value,
    id: impl Into<Value>,
    method: &str,
    mut params: Value,
) -> Value {
    if revision.is_stateless() {
        params["_meta"]["io.modelcontextprotocol/protocolVersion"] = revision.as_str().into();
        params["_meta"]["io.modelcontextprotocol/clientCapabilities"] = capabilities.clone();
    }
    json!({ "jsonrpc": "2.0", "id": id.into(), "method": method, "params": params })
}

/// The parameters of `initialize`.
pub fn hello(revision: Revision, capabilities: &Value) -> Value {
    let client = json!({ "name": "tests", "version": "1" });
    json!({ "protocolVersion": revision.as_str(), "capabilities": capabilities, "clientInfo": client })
}

/// What a client reads in place of an error that is masked, [without its id](without_id).
pub const MASKED: &str = "internal error: see ID in the server's log";

/// A message with `ID` in place of the id under which its error was logged.
pub fn without_id(message: &(impl ToString + ?Sized)) -> String {
    let message = message.to_string();
    let is_id = |word: &str| word.len() == 8 && word.bytes().all(|byte| byte.is_ascii_hexdigit());
    let words = message.trim_matches('"').split(' ');
    words.map(|word| if is_id(word) { "ID" } else { word }).collect::<Vec<_>>().join(" ")
}

#[cfg(doctest)]
mod manual {
    include!(concat!(env!("OUT_DIR"), "/manual.rs"));
}
