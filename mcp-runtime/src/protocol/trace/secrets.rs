//! What a trace must not show.

use serde_json::value::RawValue;

use crate::protocol::json;

/// The members that are blanked, by the keys that lead to them.
const SECRETS: [&[&str]; 3] =
    [&["params", "requestState"], &["result", "requestState"], &["params", "delivery", "secret"]];

/// A message or a batch with `""` for each secret, and every other byte as it was.
pub(super) fn blanked(text: &str) -> serde_json::Result<String> {
    let messages: Vec<&RawValue> =
        if text.starts_with('[') { json::parse(text)? } else { vec![json::parse(text)?] };
    let mut found = Vec::new();
    for message in messages {
        find(message.get(), &SECRETS, &mut found)?;
    }
    let mut blanked = String::with_capacity(text.len());
    let mut copied = 0;
    for secret in found {
        let start = secret.as_ptr().addr() - text.as_ptr().addr();
        blanked.extend([&text[copied..start], "\"\""]);
        copied = start + secret.len();
    }
    Ok(blanked + &text[copied..])
}

/// Adds the values at `paths`, in the order of the text.
fn find<'a>(value: &'a str, paths: &[&[&str]], found: &mut Vec<&'a str>) -> serde_json::Result<()> {
    if paths.iter().any(|path| path.is_empty()) {
        found.push(value);
    } else if !paths.is_empty() && value.starts_with('{') {
        let unreadable = || serde::de::Error::custom("a key has half a character");
        for (key, member) in json::members(value).ok_or_else::<serde_json::Error, _>(unreadable)? {
            let onward = paths.iter().filter(|path| path[0] == key).map(|path| &path[1..]);
            find(member, &onward.collect::<Vec<_>>(), found)?;
        }
    }
    Ok(())
}

/// Nothing says where a secret ends in text that is not JSON, so all from its key on is left out.
pub(super) fn before_any(text: &str) -> &str {
    let keys = SECRETS.iter().filter_map(|path| text.find(path.last()?));
    &text[..keys.min().unwrap_or(text.len())]
}
