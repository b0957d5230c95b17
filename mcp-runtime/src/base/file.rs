//! The bytes of a file, as people and models write them.

use base64::{DecodeError, Engine, prelude::BASE64_STANDARD};
use mcp_runtime_core::uri;

/// Padded base64, whose lines may be wrapped, or a data URI. A space is not passed over, because then
/// ordinary words could be taken for base64. The error says what is wrong.
pub(crate) fn decode(text: &str) -> Result<Vec<u8>, String> {
    let text = text.trim();
    let Some((head, data)) = split_data_uri(text) else { return from_base64(text) };
    let data = uri::decode(data).ok_or("its escapes are not UTF-8")?;
    match head.rsplit_once(';') {
        Some((_, last)) if last.trim().eq_ignore_ascii_case("base64") => from_base64(data.trim()),
        _ => Ok(data.into_bytes()),
    }
}

fn split_data_uri(text: &str) -> Option<(&str, &str)> {
    let (_, rest) = text.split_at_checked(5).filter(|it| it.0.eq_ignore_ascii_case("data:"))?;
    rest.split_once(',').filter(|(head, _)| head.is_empty() || head.contains(['/', ';']))
}

fn from_base64(text: &str) -> Result<Vec<u8>, String> {
    let decoded = if memchr::memchr(b'\n', text.as_bytes()).is_some() {
        BASE64_STANDARD.decode(text.lines().map(str::trim).collect::<String>())
    } else {
        BASE64_STANDARD.decode(text)
    };
    decoded.map_err(|error| match error {
        DecodeError::InvalidByte(at, byte) => {
            format!("`{}` cannot stand at offset {at}", byte.escape_ascii())
        }
        _ => "it is cut short, or its padding is wrong".to_owned(),
    })
}
