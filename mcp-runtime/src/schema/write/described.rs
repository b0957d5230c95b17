//! The schema of an argument that has no Rust type, because a document describes it.

use std::sync::Arc;

use mcp_runtime_core::wire::Object;
use serde_json::Value;

use super::{
    SchemaStyle, SchemaUse, Schemas, ShownSchema, TypeSchema, admit_null,
    advertise::{admit_null_in_optional_fields, everywhere},
    portable,
};
use crate::{
    base::Result,
    protocol::json,
    schema::{
        Shape,
        notes::{Notes, NullMeaning},
    },
};

impl Schemas {
    /// `text` is a schema without references. Wherever it admits `null`, that is a value.
    pub(crate) fn described(
        &mut self,
        text: &'static str,
        is_optional: bool,
    ) -> Result<Arc<TypeSchema>> {
        let fills_all = self.style == SchemaStyle::Nullable;
        let key = (text, is_optional && fills_all);
        if let Some(known) = self.described.get(&key) {
            return Ok(Arc::clone(known));
        }
        let mut original: Value = json::parse(text)?;
        if text.contains(r#""null""#) {
            original = everywhere(original, |schema| {
                let list =
                    |keyword| schema.get(keyword).and_then(Value::as_array).into_iter().flatten();
                if list("type").chain(list("anyOf").map(|it| &it["type"])).any(|it| it == "null") {
                    Notes::edit_object(schema, |notes| notes.null = NullMeaning::Clears);
                }
            });
        }
        if original.get("type").or(original.get("anyOf")).is_none() {
            Notes::edit(&mut original, |notes| notes.null = NullMeaning::Clears);
        }
        let none = Object::new();
        let shape = Arc::new(Shape::compile(&original, &none)?);
        let mut shown = match self.style {
            SchemaStyle::Untouched => original.clone(),
            _ => portable::rewrite(&original, &none, SchemaUse::Input).into(),
        };
        if fills_all {
            shown = everywhere(shown, admit_null_in_optional_fields);
        }
        if key.1 {
            admit_null(&mut shown);
        }
        let schema = TypeSchema::new(original, ShownSchema::new(shown), shape);
        self.described.insert(key, Arc::clone(&schema));
        Ok(schema)
    }
}
