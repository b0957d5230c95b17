//! The flat schema of an elicitation form.

use mcp_runtime_core::{
    revision::{Feature, Revision},
    wire::Object,
};
use schemars::{JsonSchema, generate::SchemaSettings};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{
    base::{Error, Result},
    protocol::json::InOrder,
    schema::{Shape, field_names, notes::with_notes},
};

const KEPT: &[&str] = &[
    "title",
    "description",
    "default",
    "minimum",
    "maximum",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
    "enumNames",
];
const FORMATS: &[&str] = &["email", "uri", "date", "date-time"];

/// What a client is shown, with the fields in the order of the Rust type.
#[derive(Serialize)]
pub(crate) struct FormSchema {
    r#type: &'static str,
    properties: InOrder,
    #[serde(skip_serializing_if = "Value::is_null")]
    required: Value,
}

/// The form for `T`, and the shape that an answer must have.
pub(crate) fn of<T: JsonSchema + DeserializeOwned>(rev: Revision) -> Result<(FormSchema, Shape)> {
    let settings =
        SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true);
    let schema = with_notes(true, || settings.into_generator().subschema_for::<T>()).to_value();
    Ok((form(&schema, field_names::<T>(), rev)?, Shape::compile(&schema, &Object::new())?))
}

fn form(schema: &Value, order: &[&str], revision: Revision) -> Result<FormSchema> {
    let mut fields = Vec::new();
    for (name, original) in schema["properties"].as_object().into_iter().flatten() {
        let shown = field(original, revision).ok_or_else(|| {
            Error::fault(format!("a form of revision {revision} cannot show the field `{name}`"))
        })?;
        fields.push((name.clone(), shown));
    }
    fields.sort_by_cached_key(|(name, _)| order.iter().position(|field| field == name));
    Ok(FormSchema {
        r#type: "object",
        properties: InOrder(fields),
        required: schema["required"].clone(),
    })
}

fn field(original: &Value, revision: Revision) -> Option<Value> {
    let is_rich = Feature::RichChoices.is_in(revision);
    let inner = original["anyOf"].get(0).unwrap_or(original);
    let mut shown = Object::new();
    for source in [inner, original] {
        let kept = KEPT.iter().filter(|key| !source[**key].is_null());
        shown.extend(kept.map(|key| ((*key).to_owned(), source[*key].clone())));
    }
    let mut shown = Value::Object(shown);
    let kind = inner["type"].get(0).unwrap_or(&inner["type"]).as_str();
    match (choices(inner), kind) {
        (Some(choices), _) => {
            shown["type"] = "string".into();
            if has_titles(&choices) && is_rich {
                shown["oneOf"] = titled(&choices);
            } else {
                shown["enum"] = choices.iter().map(|(value, _)| *value).collect();
                if has_titles(&choices) {
                    shown["enumNames"] = choices.iter().map(|(_, title)| *title).collect();
                }
            }
        }
        (None, Some("array")) if is_rich => {
            let choices = choices(&inner["items"])?;
            shown["type"] = "array".into();
            shown["items"] = if has_titles(&choices) {
                json!({ "anyOf": titled(&choices) })
            } else {
                json!({ "type": "string", "enum": choices.iter().map(|c| c.0).collect::<Value>() })
            };
        }
        (None, Some(kind @ ("string" | "number" | "integer" | "boolean"))) => {
            shown["type"] = kind.into();
            match inner["format"].as_str() {
                Some(format) if FORMATS.contains(&format) => shown["format"] = format.into(),
                // A form has no field for a time of day, so the user is told what to type.
                Some(format) if crate::schema::format::find(format).is_some() => {
                    let hint = format!("Enter {}.", crate::schema::format::phrase(format));
                    super::add_description(shown.as_object_mut()?, &hint);
                }
                _ => {}
            }
        }
        _ => return None,
    }
    Some(shown)
}

/// The values and labels of a unit enum. A variant's doc comment is its label.
fn choices(schema: &Value) -> Option<Vec<(&str, &str)>> {
    if let Some(branches) = schema["oneOf"].as_array() {
        return Some(branches.iter().map(choices).collect::<Option<Vec<_>>>()?.concat());
    }
    if let Some(value) = schema["const"].as_str() {
        let label = schema["title"].as_str().or(schema["description"].as_str());
        return Some(vec![(value, label.unwrap_or(value))]);
    }
    let values = schema["enum"].as_array()?.iter().filter_map(Value::as_str);
    Some(values.map(|value| (value, value)).collect())
}

fn has_titles(choices: &[(&str, &str)]) -> bool {
    choices.iter().any(|(value, title)| value != title)
}

fn titled(choices: &[(&str, &str)]) -> Value {
    choices.iter().map(|(value, title)| json!({ "const": value, "title": title })).collect()
}
