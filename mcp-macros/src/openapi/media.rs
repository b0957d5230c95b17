//! Media types as documents write them, and the examples that stand beside a schema.

use encoding_rs::{Encoding, UTF_8};
use mcp_runtime_core::mime_type::MimeType;

use super::{
    audit::Audit,
    document::{Node, Resolver},
    json::Json,
};

/// `type/subtype`, without parameters.
pub(super) fn essence(media_type: &str) -> String {
    media_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
}

pub(super) fn is_json(essence: &str) -> bool {
    essence.ends_with("/json") || essence.ends_with("+json")
}

pub(super) fn is_textual(essence: &str) -> bool {
    let endings = ["xml", "yaml", "/csv", "ndjson", "jsonl", "/sql", "/graphql"];
    essence.starts_with("text/") || endings.iter().any(|ending| essence.ends_with(ending))
}

/// Whether it can be sent in a header, which a range such as `image/*` cannot.
pub(super) fn is_concrete(media_type: &str) -> bool {
    media_type.is_ascii() && !media_type.contains('*') && MimeType::new(media_type).is_ok()
}

/// The type under which a text is sent. That is UTF-8, which another `charset` would garble.
pub(super) fn in_utf8(media_type: &str, audit: &mut Audit) -> String {
    let is_other_charset = |parameter: &str| {
        let (name, value) = parameter.split_once('=').unwrap_or_default();
        let encoding = Encoding::for_label(value.trim().trim_matches('"').as_bytes());
        name.trim().eq_ignore_ascii_case("charset") && encoding != Some(UTF_8)
    };
    let parts = media_type.split(';');
    let parts = parts.map(|part| if is_other_charset(part) { " charset=utf-8" } else { part });
    let sent = parts.collect::<Vec<_>>().join(";");
    if sent != media_type {
        audit.remark(format!("`{media_type}` is sent as `{sent}`"));
    }
    sent
}

/// The first example of a parameter or a media type.
pub(super) fn example<'a>(node: Node<'a>, resolver: &Resolver<'a>) -> Option<&'a Json> {
    let named = node.get("examples").members().filter_map(|(_, it)| resolver.follow(it).ok());
    let mut values = named.filter_map(|it| it.json.find("dataValue").or(it.json.find("value")));
    let single = node.json.find("example").or(node.json.find("x-example"));
    single.or_else(|| values.next()).or(node.json.get("examples").items().first())
}
