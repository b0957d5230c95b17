//! The variables of a URI as arguments.

use mcp_runtime_core::template::{Captured, Target, UriTemplate};
use serde_json::Value;

use crate::schema::Mismatch;

/// The text of a variable, or its items. `as_list` splits it where the URI has commas.
pub(super) fn value(
    captured: &Captured,
    wants_list: bool,
    as_list: impl FnOnce() -> Option<Vec<String>>,
) -> Value {
    let items = match captured {
        Captured::One(text) if !wants_list || text.starts_with('[') => return text.as_str().into(),
        Captured::One(text) => std::slice::from_ref(text),
        Captured::Many(items) => items,
    };
    // Once an item is decoded, an escaped comma looks like one between items.
    let may_split =
        wants_list && items.iter().any(|item| item.contains(',') && !item.starts_with(['[', '{']));
    may_split.then(as_list).flatten().map_or_else(|| items.into(), Value::from)
}

/// The items of the variable at `position`, in a URI that matches `template`.
pub(super) fn as_list(template: &UriTemplate, uri: &str, position: usize) -> Option<Vec<String>> {
    let target = Target::new(uri);
    let captures = template.matches_as_lists(&target);
    let captures = captures.or_else(|| template.matches_as_lists(&target.without_root_slash()?))?;
    match captures.values.into_iter().nth(position)?? {
        Captured::Many(items) => Some(items),
        Captured::One(_) => None,
    }
}

/// Whether a string in `value` could be JSON with strings of its own.
pub(super) fn may_hold_json(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(may_hold_json),
        other => other.as_str().is_some_and(|text| text.contains('"')),
    }
}

/// Refuses a value with any text in it that could lead outside a directory.
pub(super) fn screen(value: &Value) -> Result<(), Mismatch> {
    match value {
        // To a file system it is one slash, and a rule on the URI would not know that.
        Value::String(text) if text.contains("//") && !text.contains("://") => {
            Mismatch::check_path(text)?;
            Err(Mismatch::new("has an empty segment: write one `/`"))
        }
        Value::String(text) => Mismatch::check_path(text),
        Value::Array(items) => items.iter().try_for_each(screen),
        Value::Object(members) => members
            .iter()
            .try_for_each(|(key, member)| Mismatch::check_path(key).and_then(|()| screen(member))),
        Value::Null | Value::Bool(_) | Value::Number(_) => Ok(()),
    }
}
