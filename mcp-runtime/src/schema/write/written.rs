//! The last step before a client sees a schema.

use serde::{Serialize, Serializer, ser::SerializeMap};
use serde_json::{Map, Value};

use crate::schema::notes::{KEYWORD, Notes, is_true};

/// Serializes a schema without the runtime's notes, and with each object's fields in the order in
/// which they are declared. A model writes them in the order that it reads, and a `Map` sorts them.
pub(crate) struct Written<'a>(pub(crate) &'a Value);

impl Serialize for Written<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let schema = match self.0 {
            Value::Array(items) => return to.collect_seq(items.iter().map(Written)),
            schema if is_true(schema) => return to.serialize_bool(true),
            Value::Object(schema) => schema,
            other => return other.serialize(to),
        };
        let mut map = to.serialize_map(None)?;
        for (keyword, value) in schema.iter().filter(|(keyword, _)| *keyword != KEYWORD) {
            match value {
                Value::Object(fields) if keyword == "properties" => {
                    let required = self.0["required"].as_array().map_or(&[][..], Vec::as_slice);
                    let fields =
                        in_declared_order(fields, |name| required.iter().position(|it| it == name));
                    map.serialize_entry(keyword, &WrittenFields(fields))?;
                }
                _ => map.serialize_entry(keyword, &Written(value))?,
            }
        }
        map.end()
    }
}

/// An object of schemas, in this order.
pub(crate) struct WrittenFields<'a>(pub(crate) Vec<(&'a String, &'a Value)>);

impl Serialize for WrittenFields<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_map(self.0.iter().map(|(name, schema)| (name, Written(schema))))
    }
}

/// A tag comes first. Of a type without `#[data]`, only the order of the required fields is known.
pub(crate) fn in_declared_order(
    fields: &Map<String, Value>,
    place_in_required: impl Fn(&str) -> Option<usize>,
) -> Vec<(&String, &Value)> {
    // With serde_json's feature `preserve_order` a `Map` has the declared order already.
    let is_sorted = fields.keys().is_sorted();
    let mut fields: Vec<_> = fields.iter().collect();
    if is_sorted {
        fields.sort_by_cached_key(|(name, schema)| {
            (Notes::of(schema).position, place_in_required(name).unwrap_or(usize::MAX))
        });
    }
    fields
}
