//! JSON in the order and with the digits that the server wrote, neither of which a `Value` keeps.

use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

/// The members of an object. There are none if `json` is anything else.
pub(super) fn members(json: &RawValue) -> Vec<(String, &RawValue)> {
    let members = crate::protocol::json::members(json.get()).unwrap_or_default().into_iter();
    members
        .filter_map(|(key, value)| Some((key.into(), serde_json::from_str(value).ok()?)))
        .collect()
}

/// The members of the object that the keys of `path` lead to.
pub(super) fn members_at<'a>(json: &'a RawValue, path: &[&str]) -> Vec<(String, &'a RawValue)> {
    path.iter().fold(members(json), |all, key| {
        all.into_iter()
            .find(|(name, _)| name == key)
            .map_or_else(Vec::new, |(_, value)| members(value))
    })
}

/// `json` on several lines, if it is JSON.
pub(super) fn indented(json: &str) -> Option<String> {
    serde_json::to_string_pretty(&OrderedJson(serde_json::from_str(json).ok()?)).ok()
}

struct OrderedJson<'a>(&'a RawValue);

impl Serialize for OrderedJson<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        if self.0.get().starts_with('{') {
            return to.collect_map(
                members(self.0).into_iter().map(|(key, value)| (key, OrderedJson(value))),
            );
        }
        match serde_json::from_str::<Vec<&RawValue>>(self.0.get()) {
            Ok(items) => to.collect_seq(items.into_iter().map(OrderedJson)),
            Err(_) => self.0.serialize(to),
        }
    }
}
