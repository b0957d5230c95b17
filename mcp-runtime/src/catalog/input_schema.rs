//! Puts the schemas of the arguments together into the one plain object that clients accept.

use mcp_runtime_core::wire::Object;
use serde::{Serialize, Serializer, ser::SerializeMap};
use serde_json::{Value, json};

use crate::{
    base::{Error, Gather, Result},
    schema::{
        Described, Nulls, SchemaStyle, ShownSchema, Written, WrittenFields, add_description,
        admit_null, advertised_input, choice_line, enforced_input, in_declared_order, notes,
    },
};

/// Its schemas have every rule as a keyword, and the runtime's notes. It serializes as it is listed.
#[derive(Clone, Default)]
pub(super) struct InputSchema {
    style: SchemaStyle,
    /// Whether what is optional admits `null`.
    has_nulls: bool,
    pub(super) properties: Vec<(String, ShownSchema)>,
    pub(super) required: Vec<String>,
    additional_properties: Option<Value>,
    pub(super) definitions: Object,
}

impl Serialize for InputSchema {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let mut map = to.serialize_map(None)?;
        map.serialize_entry("type", "object")?;
        map.serialize_entry("properties", &ListedProperties(self))?;
        if !self.required.is_empty() {
            map.serialize_entry("required", &self.required)?;
        }
        if let Some(others) = &self.additional_properties {
            let listed = advertised_input(others, self.style, self.nulls(None));
            map.serialize_entry("additionalProperties", &Written(&listed))?;
        }
        if !self.definitions.is_empty() {
            map.serialize_entry("$defs", &WrittenFields(self.definitions.iter().collect()))?;
        }
        map.end()
    }
}

struct ListedProperties<'a>(&'a InputSchema);

impl Serialize for ListedProperties<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let mut map = to.serialize_map(None)?;
        for (name, schema) in &self.0.properties {
            let listed = schema.listed(self.0.style, self.0.nulls(Some(name)));
            map.serialize_entry(name, &Described(&listed, &schema.words))?;
        }
        map.end()
    }
}

impl InputSchema {
    /// `may_write` if it is of a tool that is not `read_only`.
    pub(super) fn new(style: SchemaStyle, may_write: bool) -> Self {
        Self { style, has_nulls: may_write && style != SchemaStyle::Untouched, ..Self::default() }
    }

    /// Where the argument `name` admits `null`. Without a name, the values of a flattened map.
    fn nulls(&self, name: Option<&String>) -> Nulls {
        match name {
            _ if !self.has_nulls => Nulls::Nowhere,
            Some(name) if !self.required.contains(name) => Nulls::Throughout,
            _ => Nulls::InOptionalFields,
        }
    }

    /// The whole schema, with every rule as a keyword.
    pub(super) fn enforced(&self) -> Value {
        let properties = self.properties.iter().map(|(name, schema)| {
            (name.clone(), enforced_input(&schema.whole(), self.style, self.nulls(Some(name))))
        });
        let mut whole = json!({ "type": "object", "properties": properties.gather::<Object>() });
        if !self.required.is_empty() {
            whole["required"] = self.required.clone().into();
        }
        if let Some(others) = &self.additional_properties {
            whole["additionalProperties"] = enforced_input(others, self.style, self.nulls(None));
        }
        if !self.definitions.is_empty() {
            whole["$defs"] = self.definitions.clone().into();
        }
        whole
    }

    pub(super) fn add(&mut self, name: &str, schema: ShownSchema, is_required: bool) -> Result<()> {
        if self.properties.iter().any(|(taken, _)| taken == name) {
            return Err(Error::fault(format!("two arguments are named `{name}`: rename one")));
        }
        self.properties.push((name.to_owned(), schema));
        self.required.extend(is_required.then(|| name.to_owned()));
        Ok(())
    }

    /// Adds the fields of the flattened parameter `name`, and gives their names.
    pub(super) fn flatten(
        &mut self,
        name: &str,
        schema: &Value,
        is_required: bool,
    ) -> Result<Vec<String>> {
        let Some(MergedFields { properties, required }) = fields(schema) else {
            return Err(Error::fault(format!(
                "`{name}` cannot be flattened, because its values are not all objects with named \
                 fields: remove `flatten`, so that it is one argument"
            )));
        };
        let others = schema.get("additionalProperties").filter(|others| others.is_object());
        if let Some(others) = others {
            self.additional_properties = Some(others.clone());
        }
        // Clients fill in a prompt's arguments by position, and a model writes a tool's in order.
        let properties =
            in_declared_order(&properties, |name| required.iter().position(|it| it == name));
        let names = properties.iter().map(|(key, _)| (*key).clone()).collect();
        for (key, property) in properties {
            let mut property = property.clone();
            let is_required = is_required && required.contains(key);
            // A client that must send every field needs a value for those of the other variants.
            if self.style == SchemaStyle::Nullable && !is_required {
                admit_null(&mut property);
            }
            self.add(key, ShownSchema::new(property), is_required)?;
        }
        Ok(names)
    }
}

#[derive(Default)]
struct MergedFields {
    properties: Object,
    required: Vec<String>,
}

/// Every field that a value may have, and those that it must. The variants of an enum are merged,
/// which loosens what is shown; the call is still checked against the variant.
fn fields(schema: &Value) -> Option<MergedFields> {
    let parts = |key: &str| schema[key].as_array().map_or(&[][..], Vec::as_slice);
    let is_null = |branch: &&Value| branch["type"] == "null";
    let variants = parts("anyOf").iter().filter(|branch| !is_null(branch));
    let variants = variants.map(variant).collect::<Option<Vec<_>>>()?;
    let types = &schema["type"];
    if !(types.is_null() || types == "object" || *types == json!(["object", "null"])) {
        return None;
    }
    let mut all = MergedFields {
        properties: schema["properties"].as_object().cloned().unwrap_or_default(),
        required: parts("required").iter().filter_map(Value::as_str).map(String::from).collect(),
    };
    for part in parts("allOf") {
        let part = fields(part)?;
        all.properties.extend(part.properties);
        all.required.extend(part.required);
    }
    let in_every = |name: &&String| variants.iter().all(|variant| variant.required.contains(name));
    all.required
        .extend(variants.iter().take(1).flat_map(|v| &v.required).filter(in_every).cloned());
    for (name, property) in variants.into_iter().flat_map(|variant| variant.properties) {
        match all.properties.get_mut(&name) {
            Some(known) => widen(known, &property),
            None => drop(all.properties.insert(name, property)),
        }
    }
    Some(all)
}

/// The fields of a variant, with its docs moved to its tag, where they outlast the merging.
fn variant(schema: &Value) -> Option<MergedFields> {
    let mut found = fields(schema)?;
    let Some(docs) = schema["description"].as_str() else { return Some(found) };
    for property in found.properties.values_mut().filter_map(Value::as_object_mut) {
        let choices = property.get("enum").and_then(Value::as_array).map(Vec::as_slice);
        if let Some([Value::String(tag)]) = choices {
            let line = choice_line(tag, docs);
            add_description(property, &line);
        }
    }
    Some(found)
}

/// Makes `known` admit the values of `other` too.
fn widen(known: &mut Value, other: &Value) {
    let without_words = |schema: &Value| {
        let mut schema = notes::removed(schema);
        schema.as_object_mut().map(|members| members.remove("description"));
        schema
    };
    if without_words(known) == without_words(other) {
        return;
    }
    let is_same_type = known["type"] == other["type"];
    if let (Some(Value::Array(choices)), Value::Array(more)) =
        (known.get_mut("enum"), &other["enum"])
        && is_same_type
    {
        let added: Vec<_> =
            more.iter().filter(|choice| !choices.contains(choice)).cloned().collect();
        choices.extend(added);
        if let Some(known) = known.as_object_mut() {
            notes::gather_choice_aliases(known, std::slice::from_ref(other));
            if let Some(more) = other["description"].as_str() {
                add_description(known, more);
            }
        }
    } else {
        *known = notes::lifted(json!({ "anyOf": [known.take(), other] }));
    }
}
