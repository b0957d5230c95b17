//! Fits a tool's finished schema to what real clients and model APIs do with it.
//!
//! Nothing here changes what a call may hold. Where a rule cannot be listed as it is enforced, a
//! manifest records both forms.

use mcp_runtime_core::wire::Object;
use schemars::{
    Schema,
    transform::{RecursiveTransform, Transform},
};
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::{SchemaStyle, Written, add_description, choice_line, ecma, portable};
use crate::{base::Gather, schema::format::DECIMAL_PATTERN};

/// The keyword that makes a client repeat an argument in a header.
pub(crate) const HEADER_KEYWORD: &str = "x-mcp-header";

/// Where an argument's schema is given a `null` that stands for leaving a value out. A client that
/// must send every field then has something true to send, where it would otherwise send `""`.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Nulls {
    #[default]
    Nowhere,
    InOptionalFields,
    /// In the optional fields, and in the argument itself.
    Throughout,
}

/// The schema of an argument, fitted to clients as far as that leaves every rule a keyword.
pub(crate) fn enforced_input(schema: &Value, style: SchemaStyle, nulls: Nulls) -> Value {
    with_nulls(fitted(schema, style), nulls)
}

fn fitted(schema: &Value, style: SchemaStyle) -> Value {
    if style == SchemaStyle::Untouched {
        return schema.clone();
    }
    everywhere(schema.clone(), |schema| {
        add_rules_in_words(schema);
        move_type_into_union(schema);
        open_bare_object(schema);
    })
}

/// The schema of an argument, as it is listed.
pub(crate) fn advertised_input(schema: &Value, style: SchemaStyle, nulls: Nulls) -> Value {
    let listed = everywhere(fitted(schema, style), |schema| {
        if style != SchemaStyle::Untouched {
            move_numbers_into_description(schema);
            fit_patterns(schema);
        }
        if schema.contains_key(HEADER_KEYWORD) {
            fit_header(schema);
        }
    });
    with_nulls(listed, nulls)
}

fn with_nulls(mut schema: Value, nulls: Nulls) -> Value {
    if nulls != Nulls::Nowhere {
        schema = everywhere(schema, admit_null_in_optional_fields);
    }
    if nulls == Nulls::Throughout && !has_header(&schema) {
        portable::admit_null(&mut schema);
    }
    schema
}

pub(super) fn admit_null_in_optional_fields(schema: &mut Object) {
    let required = schema.get("required").and_then(Value::as_array).cloned().unwrap_or_default();
    let fields = schema.get_mut("properties").and_then(Value::as_object_mut);
    for (name, field) in fields.into_iter().flatten() {
        if required.iter().all(|it| it != name) && !has_header(field) {
            portable::admit_null(field);
        }
    }
}

/// A client looks for headers along `properties` alone, so no union may stand on the way to one.
fn has_header(schema: &Value) -> bool {
    let mut fields = schema["properties"].as_object().into_iter().flat_map(Object::values);
    schema.get(HEADER_KEYWORD).is_some() || fields.any(has_header)
}

/// The schema of a result. It serializes as it is listed: no model reads it, but a client compiles it.
#[derive(Clone)]
pub(crate) struct OutputSchema {
    pub(crate) enforced: Value,
    pub(super) style: SchemaStyle,
}

impl OutputSchema {
    pub(crate) fn untouched(schema: Value) -> Self {
        Self { enforced: schema, style: SchemaStyle::Untouched }
    }
}

impl Serialize for OutputSchema {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match self.style {
            SchemaStyle::Untouched => Written(&self.enforced).serialize(to),
            SchemaStyle::Portable | SchemaStyle::Nullable => {
                Written(&everywhere(self.enforced.clone(), fit_patterns)).serialize(to)
            }
        }
    }
}

/// `schema` with `change` made to it, and to every schema within it.
pub(super) fn everywhere(mut schema: Value, change: impl Fn(&mut Object)) -> Value {
    let change = |schema: &mut Schema| {
        if let Some(schema) = schema.as_object_mut() {
            change(schema);
        }
    };
    if let Ok(schema) = <&mut Schema>::try_from(&mut schema) {
        RecursiveTransform(change).transform(schema);
    }
    schema
}

/// A header's argument has one plain type, and an integer there is one that JavaScript holds exactly.
/// The official client drops a tool that breaks either rule.
fn fit_header(schema: &mut Object) {
    const LARGEST_EXACT: i64 = (1 << 53) - 1;
    portable::remove_null(schema);
    if schema.get("type").is_some_and(|kind| kind == "integer") {
        for (keyword, limit) in [("minimum", -LARGEST_EXACT), ("maximum", LARGEST_EXACT)] {
            let bound = schema.get(keyword).and_then(Value::as_i64);
            if bound.is_none_or(|bound| bound.unsigned_abs() > LARGEST_EXACT.unsigned_abs()) {
                schema.insert(keyword.into(), limit.into());
            }
        }
    }
}

/// The type of a header's argument, `null` aside.
pub(crate) fn header_type(schema: &Value) -> Option<String> {
    let mut plain = schema.as_object()?.clone();
    portable::remove_null(&mut plain);
    plain.get("type")?.as_str().map(String::from)
}

fn fit_patterns(schema: &mut Object) {
    if let Some(Value::String(pattern)) = schema.remove("pattern") {
        schema.extend(ecma::translate(&pattern).map(|pattern| ("pattern".into(), pattern.into())));
    }
    let Some(Value::Object(keyed)) = schema.remove("patternProperties") else { return };
    let mut kept = Object::new();
    for (keys, member) in keyed {
        match ecma::translate(&keys) {
            Some(keys) => drop(kept.insert(keys, member)),
            None => drop(schema.entry("additionalProperties").or_insert(member)),
        }
    }
    schema.extend((!kept.is_empty()).then(|| ("patternProperties".into(), kept.into())));
}

/// Gemini is reported to refuse an `enum` of anything but strings.
fn move_numbers_into_description(schema: &mut Object) {
    let numbers = |schema: &Object| {
        let choices = schema.get("enum")?.as_array()?.iter().filter(|choice| !choice.is_null());
        let choices: Vec<_> = choices.cloned().collect();
        choices.iter().any(|choice| !choice.is_string()).then_some(choices)
    };
    let mut listed = numbers(schema);
    let mut lines = Vec::new();
    if listed.is_some() {
        schema.remove("enum");
    } else if let Some(Value::Array(branches)) = schema.get("anyOf") {
        // An enum with documented variants has a branch for each.
        let each =
            branches.iter().map(|it| numbers(it.as_object()?).filter(|_| it["type"] == "integer"));
        let Some(each) = each.collect::<Option<Vec<_>>>() else { return };
        for (branch, choices) in branches.iter().zip(&each) {
            let text = branch["description"].as_str().or(branch["title"].as_str());
            lines.extend(
                text.zip(choices.first()).map(|(text, it)| choice_line(&it.to_string(), text)),
            );
        }
        listed = Some(each.concat());
        schema.remove("anyOf");
        schema.insert("type".into(), "integer".into());
    }
    let Some(listed) = listed else { return };
    let listed: Vec<_> = listed.iter().map(Value::to_string).collect();
    add_description(schema, &format!("One of {}.", listed.join(", ")));
    for line in &lines {
        add_description(schema, line);
    }
}

/// pydantic-ai closes an object that has `type` beside `anyOf`, and then nothing fits it.
fn move_type_into_union(schema: &mut Object) {
    const SHARED: [&str; 5] =
        ["type", "properties", "required", "patternProperties", "additionalProperties"];
    if !(schema.contains_key("type") && schema.contains_key("anyOf")) {
        return;
    }
    let shared: Object = SHARED.iter().filter_map(|keyword| schema.remove_entry(*keyword)).gather();
    let branches = schema.get_mut("anyOf").and_then(Value::as_array_mut).into_iter().flatten();
    for branch in branches.filter_map(Value::as_object_mut) {
        if branch.get("description").is_some_and(|words| words == portable::ANY_VALUE) {
            branch.remove("description");
        }
        portable::merge(branch, shared.clone());
    }
}

/// pydantic-ai also takes an object that lists no keys for one that may have none.
fn open_bare_object(schema: &mut Object) {
    const ABOUT_KEYS: [&str; 5] = [
        "properties",
        "patternProperties",
        "additionalProperties",
        "unevaluatedProperties",
        "allOf",
    ];
    let is_object = schema
        .get("type")
        .is_some_and(|kind| kind == "object" || *kind == json!(["object", "null"]));
    if is_object && !ABOUT_KEYS.iter().any(|keyword| schema.contains_key(*keyword)) {
        schema.insert("additionalProperties".into(), true.into());
    }
}

/// Says a schema's rules in its description too. Codex strips their keywords, and a model that has
/// not seen a rule learns it by failing.
fn add_rules_in_words(schema: &mut Object) {
    let words = rules(schema);
    if !words.is_empty() {
        add_description(schema, &words);
    }
}

/// The description of a listed schema, for a reader who is shown the rules in another way.
pub(crate) fn authors_description(schema: &Value) -> Option<&str> {
    let description = schema["description"].as_str()?;
    let mut keywords = schema.as_object()?.clone();
    // A `null` that was added afterwards has moved the rules into a branch.
    if let Some([Value::Object(only), null]) = schema["anyOf"].as_array().map(Vec::as_slice)
        && null["type"] == "null"
    {
        keywords.extend(only.clone());
    }
    let without = |keywords| description.strip_suffix(&rules(keywords));
    let written = without(&keywords).or(without(schema.as_object()?)).unwrap_or(description);
    Some(written.trim_end()).filter(|written| !written.is_empty())
}

fn rules(schema: &Object) -> String {
    let pattern = schema.get("pattern").and_then(Value::as_str).filter(|it| *it != DECIMAL_PATTERN);
    let sentences = [
        range(schema),
        length(schema, ["minLength", "maxLength"], ["character", "characters"]),
        match list_of_bytes(schema) {
            Some(list) => bytes_length(schema).or_else(|| bytes_length(list)),
            None => length(schema, ["minItems", "maxItems"], ["item", "items"]),
        },
        length(schema, ["minProperties", "maxProperties"], ["entry", "entries"]),
        pattern.map(|pattern| format!("Must match `{pattern}`.")),
        default(schema),
    ];
    sentences.into_iter().flatten().collect::<Vec<_>>().join(" ")
}

fn range(schema: &Object) -> Option<String> {
    /// What schemars writes for an integer type that has no range of the author's.
    const OF_TYPES: [(i64, Option<i64>); 5] =
        [(0, None), (0, Some(255)), (0, Some(65_535)), (-128, Some(127)), (-32_768, Some(32_767))];
    let [least, above, most, below] =
        ["minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum"].map(|key| schema.get(key));
    let is_integer =
        schema.get("type").is_some_and(|kind| kind == "integer" || kind[0] == "integer");
    let is_of_type = |(low, high): &(i64, Option<i64>)| {
        least.is_some_and(|least| least == low) && most.cloned() == high.map(Value::from)
    };
    let say = |words: &str, bound: Option<&Value>| bound.map(|bound| format!("{words} {bound}"));
    match (least, most, above.or(below)) {
        (.., None) if is_integer && OF_TYPES.iter().any(is_of_type) => None,
        (Some(least), Some(most), None) => Some(format!("From {least} to {most}.")),
        _ => match (
            say("More than", above).or(say("At least", least)),
            say("Less than", below).or(say("At most", most)),
        ) {
            (Some(low), Some(high)) => Some(format!("{low} and {}.", high.to_lowercase())),
            (low, high) => low.or(high).map(|only| only + "."),
        },
    }
}

fn length(schema: &Object, [min, max]: [&str; 2], [one, many]: [&str; 2]) -> Option<String> {
    let bound = |keyword: &str| schema.get(keyword).and_then(Value::as_u64);
    let count = |count: u64| format!("{count} {}", if count == 1 { one } else { many });
    Some(match (bound(min).filter(|fewest| *fewest > 0), bound(max)) {
        (None, None) => return None,
        // That is the length of a tuple, and no rule of the author's.
        (Some(fewest), Some(most)) if fewest == most && min == "minItems" => return None,
        (Some(fewest), Some(most)) if fewest == most => format!("Exactly {}.", count(most)),
        (Some(fewest), Some(most)) => format!("{fewest} to {}.", count(most)),
        (Some(fewest), None) => format!("At least {}.", count(fewest)),
        (None, Some(most)) => format!("At most {}.", count(most)),
    })
}

/// The length of bytes, which their base64 cannot say in a keyword. A parameter's own `len` stands
/// beside the union, and that of a field in its branch for lists.
fn bytes_length(schema: &Object) -> Option<String> {
    length(schema, ["minItems", "maxItems"], ["byte", "bytes"])
}

/// For bytes, the branch that takes them as a list.
fn list_of_bytes(schema: &Object) -> Option<&Object> {
    let [text, list, ..] = &schema.get("anyOf")?.as_array()?[..] else { return None };
    list.as_object().filter(|_| text["description"] == portable::IN_BASE64)
}

fn default(schema: &Object) -> Option<String> {
    /// A longer one would cost more of the model's context than it saves.
    const LONGEST: usize = 80;
    let default = schema.get("default").filter(|default| !default.is_null())?.to_string();
    (default.len() <= LONGEST).then(|| format!("Default: {default}."))
}
