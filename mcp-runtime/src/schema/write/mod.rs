//! Writes the schemas that clients are shown.

mod advertise;
#[cfg(feature = "openapi")]
mod described;
mod ecma;
pub(crate) mod form;
mod portable;
mod written;

use std::{
    any::TypeId,
    collections::{HashMap, hash_map::Entry},
    sync::Arc,
};

pub(crate) use advertise::authors_description;
use advertise::everywhere;
pub(crate) use advertise::{
    HEADER_KEYWORD, Nulls, OutputSchema, advertised_input, enforced_input, header_type,
};
use mcp_runtime_core::wire::Object;
pub(super) use portable::ANY_VALUE;
use portable::SchemaUse;
pub(crate) use portable::{add_description, admit_null, choice_line, keep_choices};
use schemars::{JsonSchema, Schema, SchemaGenerator, generate::SchemaSettings};
use serde_json::Value;
pub(crate) use written::{Described, ShownSchema, Written, WrittenFields, in_declared_order};

use super::{
    Shape, definition,
    notes::{Notes, NullMeaning, hide_computed_defaults, with_notes},
};
use crate::{
    base::{Lock, Result},
    protocol::json,
};

/// How the schemas of tools are written for clients.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum SchemaStyle {
    /// The subset of JSON Schema that every client and model API accepts: no `$ref`, no `const`,
    /// no numeric `format`. The optional arguments of a tool that is not `read_only` admit `null`.
    #[default]
    Portable,
    /// Like `Portable`, but every `Option` admits `null`, and `null` never clears a value. It is for
    /// clients that must fill in every argument.
    Nullable,
    /// As schemars writes them, with `$defs`.
    Untouched,
}

/// Produces a type's schema.
pub(crate) type Describe = fn(&mut SchemaGenerator) -> Schema;

pub(crate) fn describe<T: JsonSchema>(generator: &mut SchemaGenerator) -> Schema {
    generator.subschema_for::<T>()
}

fn input_generator() -> SchemaGenerator {
    SchemaSettings::draft2020_12().for_deserialize().into_generator()
}

/// The shape of a type, with the defaults of its fields computed just now.
pub(super) fn fresh_shape(describe: Describe) -> Option<Shape> {
    let mut generator = input_generator();
    let schema = with_notes(false, || describe(&mut generator)).to_value();
    Shape::compile(&schema, generator.definitions()).ok()
}

/// The schema of an argument's type.
pub(crate) struct TypeSchema {
    original: Value,
    /// An object.
    pub(crate) shown: ShownSchema,
    pub(crate) shape: Arc<Shape>,
    /// What parameters have made of the two, by the JSON of the keywords that they add.
    constrained: Lock<HashMap<String, Arc<Shape>>>,
    extended: Lock<HashMap<String, ShownSchema>>,
}

impl TypeSchema {
    fn new(original: Value, shown: ShownSchema, shape: Arc<Shape>) -> Arc<Self> {
        Arc::new(Self {
            original,
            shown,
            shape,
            constrained: Lock::default(),
            extended: Lock::default(),
        })
    }

    /// The shown schema with these keywords, in place of any that it has.
    pub(crate) fn shown_with(&self, keywords: Object) -> ShownSchema {
        if keywords.is_empty() {
            return self.shown.clone();
        }
        let mut extended = self.extended.lock();
        let shown = extended.entry(json::text(&keywords)).or_insert_with(|| {
            let mut shown = self.shown.clone();
            keywords.into_iter().for_each(|(keyword, value)| shown.edit()[keyword] = value);
            shown
        });
        shown.clone()
    }
}

/// Makes schemas while items are built. Each argument type is worked out once.
pub(crate) struct Schemas {
    style: SchemaStyle,
    input: SchemaGenerator,
    output: SchemaGenerator,
    known: HashMap<TypeId, Arc<TypeSchema>>,
    /// By their text, and whether they are shown with a `null` that stands for leaving out.
    #[cfg(feature = "openapi")]
    described: HashMap<(&'static str, bool), Arc<TypeSchema>>,
}

impl Schemas {
    pub(crate) fn new(style: SchemaStyle) -> Self {
        Self {
            style,
            input: input_generator(),
            output: SchemaSettings::draft2020_12().for_serialize().into_generator(),
            known: HashMap::new(),
            #[cfg(feature = "openapi")]
            described: HashMap::new(),
        }
    }

    pub(crate) fn style(&self) -> SchemaStyle {
        self.style
    }

    pub(crate) fn input(
        &mut self,
        id: TypeId,
        of: Describe,
        is_double_option: bool,
    ) -> Result<Arc<TypeSchema>> {
        if let Some(known) = self.known.get(&id) {
            return Ok(Arc::clone(known));
        }
        let mut original = with_notes(true, || of(&mut self.input)).to_value();
        if is_double_option {
            Notes::edit(&mut original, |notes| notes.null = NullMeaning::Clears);
        }
        let definitions = self.input.definitions();
        let shape = Arc::new(Shape::compile(&original, definitions)?.of_type(Some(of)));
        let shown = match self.style {
            SchemaStyle::Untouched => original.as_object().cloned().unwrap_or_default(),
            SchemaStyle::Nullable => {
                portable::rewrite(&original, definitions, SchemaUse::NullableInput)
            }
            SchemaStyle::Portable => self.portable(&original),
        };
        let shown = ShownSchema::new(everywhere(shown.into(), hide_computed_defaults));
        let schema = TypeSchema::new(original, shown, shape);
        self.known.insert(id, Arc::clone(&schema));
        Ok(schema)
    }

    fn portable(&self, original: &Value) -> Object {
        portable::rewrite(original, self.input.definitions(), SchemaUse::Input)
    }

    /// The shape of `schema` under further keywords.
    pub(crate) fn constrain(&self, schema: &TypeSchema, more: &Object) -> Result<Arc<Shape>> {
        if more.is_empty() {
            return Ok(Arc::clone(&schema.shape));
        }
        match schema.constrained.lock().entry(json::text(more)) {
            Entry::Occupied(known) => Ok(Arc::clone(known.get())),
            Entry::Vacant(place) => {
                let parts = [&more.clone().into(), &schema.original];
                let shape = Shape::compile_all(&parts, self.input.definitions())?;
                Ok(Arc::clone(place.insert(Arc::new(shape.of_type(schema.shape.describe)))))
            }
        }
    }

    /// `schema` with nothing behind a reference, so that its properties can be moved.
    pub(crate) fn inlined(&self, schema: &TypeSchema) -> ShownSchema {
        match self.style {
            SchemaStyle::Untouched => {
                let inlined = self.portable(&schema.original).into();
                ShownSchema::new(everywhere(inlined, hide_computed_defaults))
            }
            _ => schema.shown.clone(),
        }
    }

    /// The `$defs` that the shown schemas refer to.
    pub(crate) fn input_definitions<'a>(&self, shown: impl Iterator<Item = &'a Value>) -> Object {
        let mut found = Object::new();
        if self.style == SchemaStyle::Untouched {
            for schema in shown {
                reachable(schema, self.input.definitions(), &mut found);
            }
        }
        found
    }

    /// A tool's `outputSchema`, and whether values must be wrapped in `result` to fit it.
    pub(crate) fn output(&mut self, of: Describe) -> (OutputSchema, bool) {
        let original = with_notes(true, || of(&mut self.output)).to_value();
        let definitions = self.output.definitions();
        let mut schema = portable::rewrite(&original, definitions, SchemaUse::Output);
        let is_wrapped = schema.get("type").is_none_or(|kind| kind != "object");
        let mut used = Object::new();
        if self.style == SchemaStyle::Untouched {
            let root = original.get("$ref").and_then(|name| definition(name, definitions));
            let root = root.map_or(&original, |(_, root)| root);
            reachable(root, definitions, &mut used);
            schema = root.as_object().cloned().unwrap_or_default();
        } else {
            schema.remove("title");
        }
        let mut schema = everywhere(schema.into(), hide_computed_defaults);
        if is_wrapped {
            schema = serde_json::json!({
                "type": "object", "properties": { "result": schema }, "required": ["result"],
            });
        }
        if !used.is_empty() {
            schema["$defs"] = Value::Object(used);
        }
        (OutputSchema { enforced: schema, style: self.style }, is_wrapped)
    }
}

fn reachable(schema: &Value, definitions: &Object, found: &mut Object) {
    match schema {
        Value::Object(members) => {
            let target = members.get("$ref").and_then(|name| definition(name, definitions));
            if let Some((name, target)) = target
                && !found.contains_key(name)
            {
                found.insert(name.clone(), everywhere(target.clone(), hide_computed_defaults));
                reachable(target, definitions, found);
            }
            members.values().for_each(|member| reachable(member, definitions, found));
        }
        Value::Array(items) => items.iter().for_each(|item| reachable(item, definitions, found)),
        _ => {}
    }
}
