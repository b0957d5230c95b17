//! The bytes of a file that a client gives in base64, with a name and a type for them.

use mcp_runtime_core::mime_type::MimeType;

use super::{style::refusal, value};
use crate::base::{Result, excerpt, file};

const ANY_BYTES: &str = "application/octet-stream";

pub(super) fn decode(json: &str) -> Result<Vec<u8>> {
    file::decode(&value::text(json))
        .map_err(|cause| refusal(format!("expected the bytes in padded base64: {cause}")))
}

/// The type that the signature or the `name` shows, if it is among the `taken` types and ranges.
/// Otherwise the first of those.
pub(super) fn media_type(bytes: &[u8], name: &str, taken: &[&str]) -> String {
    let by_name = MimeType::of_bytes(&[], name);
    let by_signature = MimeType::of_bytes(bytes, "");
    // An SVG begins as any XML does, and a spreadsheet as any ZIP.
    let known = [by_name.as_str(), by_signature.as_str()].into_iter().filter(|it| *it != ANY_BYTES);
    for found in known {
        let is_same = |it: &&&str| it.split(';').next().is_some_and(|it| it.trim() == found);
        let has_it = |range: &&str| range.split_once('*').is_some_and(|it| found.starts_with(it.0));
        if let Some(written) = taken.iter().find(is_same) {
            return (*written).to_owned();
        }
        if taken.is_empty() || taken.iter().any(has_it) {
            return found.to_owned();
        }
    }
    (*taken.iter().find(|it| !it.contains('*')).unwrap_or(&ANY_BYTES)).to_owned()
}

/// A name for a file that the client has not named. Many APIs go by the extension.
pub(super) fn default_name(stem: &str, bytes: &[u8], media_type: &str) -> String {
    let subtype = media_type.split(';').next().and_then(|it| it.split_once('/'));
    let subtype = subtype.unwrap_or_default().1.trim().trim_start_matches("x-");
    let signature = infer::get(bytes);
    let extension = match (signature, subtype.split('+').next().unwrap_or_default()) {
        (Some(kind), _) if kind.mime_type() == media_type => Some(kind.extension()),
        (_, "plain") => Some("txt"),
        (_, "markdown") => Some("md"),
        (_, "tab-separated-values") => Some("tsv"),
        (_, word) if word.len() <= 6 && word.chars().all(char::is_alphanumeric) => Some(word),
        _ => signature.map(|kind| kind.extension()),
    };
    extension.map_or_else(|| stem.to_owned(), |extension| format!("{stem}.{extension}"))
}

/// An API may store a file under the name that it is given.
pub(super) fn check_name(name: &str) -> Result<()> {
    if matches!(name.trim(), "" | "." | "..") || name.contains(['/', '\\']) {
        return Err(refusal(format!(
            "{:?} is not the name of a file, without a folder",
            excerpt(name)
        )));
    }
    Ok(())
}
