//! The bytes of a file, as people and models write them.

use base64::{Engine, prelude::BASE64_STANDARD};
use mcp_runtime_core::uri;

/// Padded base64, whose lines may be wrapped, or a data URI. A space is not passed over, because then
/// ordinary words could be taken for base64.
pub(crate) fn decode(text: &str) -> Option<Vec<u8>> {
    let text = text.trim();
    let encoded = match text.strip_prefix("data:").and_then(|rest| rest.split_once(',')) {
        Some((head, data)) if head.to_ascii_lowercase().ends_with(";base64") => data,
        Some((head, data)) if head.is_empty() || head.contains(['/', ';']) => {
            return uri::decode(data).map(String::into_bytes);
        }
        _ => text,
    };
    if memchr::memchr(b'\n', encoded.as_bytes()).is_some() {
        return BASE64_STANDARD.decode(encoded.lines().map(str::trim).collect::<String>()).ok();
    }
    BASE64_STANDARD.decode(encoded).ok()
}
