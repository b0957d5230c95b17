//! JSON in the order and with the digits that the server wrote, neither of which a `Value` keeps.

use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

use crate::protocol::json;

/// The keys of the object that `path` leads to. There are none if it leads to anything else.
pub(super) fn keys_at(json: &RawValue, path: &[&str]) -> Vec<String> {
    let members = |object| json::members(object).into_iter().flatten();
    let step = |object, key: &&str| Some(members(object).find(|(name, _)| name == key)?.1);
    let object = path.iter().try_fold(json.get(), step).unwrap_or_default();
    members(object).map(|(key, _)| key.into_owned()).collect()
}

/// `json` on several lines, if it is JSON.
pub(super) fn indented(json: &str) -> Option<String> {
    serde_json::to_string_pretty(&OrderedJson(serde_json::from_str(json).ok()?)).ok()
}

struct OrderedJson<'a>(&'a RawValue);

impl Serialize for OrderedJson<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        if self.0.get().starts_with('{') {
            let members = json::members(self.0.get()).unwrap_or_default();
            let nested = |(key, value)| Some((key, OrderedJson(serde_json::from_str(value).ok()?)));
            return to.collect_map(members.into_iter().filter_map(nested));
        }
        match serde_json::from_str::<Vec<&RawValue>>(self.0.get()) {
            Ok(items) => to.collect_seq(items.into_iter().map(OrderedJson)),
            Err(_) => self.0.serialize(to),
        }
    }
}
