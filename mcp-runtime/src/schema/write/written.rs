//! The last steps before a client sees a schema.

use std::{
    borrow::Cow,
    ops::Deref,
    sync::{Arc, OnceLock},
};

use serde::{Serialize, Serializer, ser::SerializeMap};
use serde_json::{Map, Value};

use super::{Nulls, SchemaStyle, advertised_input};
use crate::schema::notes::{KEYWORD, Notes, is_true};

/// Serializes a schema without the runtime's notes, and with each object's fields in the order in
/// which they are declared. A model writes them in the order that it reads, and a `Map` sorts them.
pub(crate) struct Written<'a>(pub(crate) &'a Value);

impl Serialize for Written<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        Described(self.0, "").serialize(to)
    }
}

/// A schema that is [`Written`], with words before its description.
pub(crate) struct Described<'a>(pub(crate) &'a Value, pub(crate) &'a str);

impl Serialize for Described<'_> {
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
                Value::String(rest) if keyword == "description" => {
                    map.serialize_entry(keyword, &format_args!("{}{rest}", self.1))?;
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

/// An argument's schema. Parameters share it that differ only in their doc comments.
#[derive(Clone)]
pub(crate) struct ShownSchema {
    forms: Arc<Forms>,
    /// The parameter's own words. The schema's description is what follows them.
    pub(crate) words: String,
}

#[derive(Clone)]
struct Forms {
    schema: Value,
    /// One for each of [`Nulls`].
    listed: [OnceLock<Box<Value>>; 3],
}

impl ShownSchema {
    pub(crate) fn new(schema: Value) -> Self {
        Self { forms: Arc::new(Forms { schema, listed: Default::default() }), words: String::new() }
    }

    /// The schema with the parameter's own words.
    pub(crate) fn whole(&self) -> Value {
        let mut schema = self.forms.schema.clone();
        if let Some(Value::String(description)) = schema.get_mut("description") {
            description.insert_str(0, &self.words);
        }
        schema
    }

    /// The schema of this parameter alone.
    pub(crate) fn edit(&mut self) -> &mut Value {
        let forms = Arc::make_mut(&mut self.forms);
        forms.listed = Default::default();
        &mut forms.schema
    }

    /// The schema as it is listed. That is kept only if it is shared, since an item is listed once.
    /// A server has one `style`.
    pub(crate) fn listed(&self, style: SchemaStyle, nulls: Nulls) -> Cow<'_, Value> {
        let fit = || advertised_input(&self.forms.schema, style, nulls);
        match Arc::strong_count(&self.forms) {
            1 => Cow::Owned(fit()),
            _ => Cow::Borrowed(self.forms.listed[nulls as usize].get_or_init(|| Box::new(fit()))),
        }
    }
}

impl Deref for ShownSchema {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.forms.schema
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_edit_after_a_listing_shows_in_its_own_parameter_alone() {
        let first = ShownSchema::new(json!({ "type": "string" }));
        let mut second = first.clone();
        assert_eq!(
            *second.listed(SchemaStyle::Portable, Nulls::Nowhere),
            json!({ "type": "string" })
        );

        second.edit()["title"] = "Name".into();
        let third = second.clone();
        assert_eq!(third.listed(SchemaStyle::Portable, Nulls::Nowhere)["title"], "Name");
        assert_eq!(
            *first.listed(SchemaStyle::Portable, Nulls::Nowhere),
            json!({ "type": "string" })
        );
    }
}
