//! The keywords of a schema that hold no other schema to read.

use mcp_runtime_core::pattern::Pattern;

use super::{Detail, HOLDS, Json, Schema, Types};
use crate::openapi::{
    audit::{Fate, Object},
    media,
};

/// The formats that the runtime knows. Any other is said in words.
const FORMATS: &[&str] =
    &["date", "date-time", "duration", "email", "hostname", "ipv4", "ipv6", "time", "uri", "uuid"];
/// The type says all that a model needs of these.
const IDLE_FORMATS: &[&str] = &[
    "binary", "byte", "double", "float", "int16", "int32", "int64", "int8", "password", "string",
    "uint32", "uint64",
];
const LENGTHS: [&str; 6] =
    ["minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"];
/// Where generators put a name or a meaning for each value of an `enum`.
const ENUM_WORDS: [&str; 5] =
    ["x-enum-varnames", "x-enumNames", "x-enum-names", "x-enum-descriptions", "x-enumDescriptions"];

/// The type of this name, also as generators misspell it.
pub(super) fn named_type(name: &Json) -> Option<Types> {
    // YAML reads the `null` in `[string, null]` as a value.
    let name =
        if *name == Json::Null { "null".into() } else { name.as_str()?.to_ascii_lowercase() };
    let name = match &*name {
        "file" | "str" => "string",
        "int" | "long" => "integer",
        "float" | "double" => "number",
        "bool" => "boolean",
        other => other,
    };
    Types::NAMES.iter().find(|(known, _)| *known == name).map(|(_, types)| *types)
}

/// The types that `json` names, or else those that its author surely meant.
pub(super) fn types(json: &Json) -> Types {
    let named = |name| named_type(name).unwrap_or(Types::ANY);
    let has_variants = json.find("oneOf").or(json.find("anyOf")).is_some();
    match json.find("type") {
        Some(Json::List(names)) if !names.is_empty() => {
            names.iter().map(named).fold(Types::NONE, |a, b| a | b)
        }
        Some(name) => named(name),
        None if has_variants => Types::ANY,
        None if json.find("properties").is_some() => Types::OBJECT,
        None if json.find("items").is_some() => Types::ARRAY,
        None => Types::ANY,
    }
}

/// Adds them all to `schema`.
pub(super) fn add(schema: &mut Schema, json: &Json, detail: Detail) {
    schema.types = types(json);
    add_content(schema, json);
    add_choices(schema, json);
    add_names_of_choices(schema, json, detail);
    add_bounds(schema, json);
    match json.get("format").as_str() {
        Some(format) if FORMATS.contains(&format) => {
            schema.keywords.push(("format", format.into()));
        }
        Some(format)
            if !format.is_empty() && !IDLE_FORMATS.contains(&format) && !schema.is_encoded =>
        {
            schema.note(&format!("Format: {format}."));
        }
        _ => {}
    }
    match json.get("pattern").as_str() {
        Some(pattern) if is_enforceable(pattern) => {
            schema.keywords.push(("pattern", pattern.into()));
        }
        Some(pattern) if pattern.len() <= detail.text => {
            schema.note(&format!("Must match `{pattern}`."));
        }
        _ => {}
    }
    add_unenforced(schema, json, detail);
}

/// What a text holds, and how that is encoded.
fn add_content(schema: &mut Schema, json: &Json) {
    let format = json.get("format").as_str().unwrap_or_default();
    let encoding = json.get("contentEncoding").as_str().or(match format {
        "byte" | "base64" if schema.types.has(Types::STRING) => Some("base64"),
        "binary" | "base64url" => Some(format),
        _ => None,
    });
    schema.media_type = json.get("contentMediaType").as_str().map(String::from);
    let essence = schema.media_type.as_deref().map(media::essence);
    if let Some(encoding) = encoding.filter(|encoding| *encoding != "binary") {
        schema.is_encoded = true;
        schema.note(&format!("In {encoding}."));
    } else {
        schema.is_binary = encoding.is_some()
            || json.get("type").as_str() == Some("file")
            || essence.as_deref().is_some_and(|it| !media::is_textual(it) && !media::is_json(it));
    }
    // FastAPI says that of every file, so it is no reason to hide a file's true type.
    schema.media_type.take_if(|it| it == "application/octet-stream");
    if let Some(essence) = essence.filter(|_| schema.media_type.is_some()) {
        schema.note(&format!("{HOLDS} {essence}."));
    }
}

/// Tells the model of the rules that only the API checks.
fn add_unenforced(schema: &mut Schema, json: &Json, detail: Detail) {
    let is_unenforced = |(keyword, value): &&(String, Json)| match &**keyword {
        // A fraction such as 0.01 has no exact multiples in floating point.
        "multipleOf" => value.as_number().is_some_and(|it| it.as_u64().is_none()),
        // A tuple, or the rest of one.
        "items" => !value.items().is_empty() || json.find("prefixItems").is_some(),
        _ => Object::Schema.fate(keyword, false) == Some(Fate::Described),
    };
    let rules: Vec<_> = json.members().iter().filter(is_unenforced).cloned().collect();
    if rules.is_empty() || detail.text == 0 {
        return;
    }
    let names: Vec<_> = rules.iter().map(|(keyword, _)| keyword.clone()).collect();
    let whole = Json::Object(rules).to_string();
    let said = if whole.len() <= detail.text / 4 { whole } else { names.join("`, `") };
    schema.note(&format!("The API also checks `{said}`."));
}

/// `choice` as a value of `schema`.
fn as_value(choice: &Json, schema: &Schema) -> Json {
    let is_number = schema.is(Types::INTEGER) || schema.is(Types::NUMBER);
    match choice.text() {
        // YAML leaves `2024` and `true` unquoted, whatever the type.
        Some(text) if schema.is(Types::STRING) => Json::from(&*text),
        // And generators quote everything.
        _ if is_number => choice.as_number().unwrap_or_else(|| choice.clone()),
        _ if schema.is(Types::BOOLEAN) => choice.flag().map_or_else(|| choice.clone(), Json::Bool),
        _ => choice.by_value(),
    }
}

fn add_choices(schema: &mut Schema, json: &Json) {
    if let Some(default) = json.find("default").filter(|it| !it.is_decimal()) {
        let default = as_value(default, schema);
        schema.keywords.retain(|(keyword, _)| *keyword != "default");
        schema.keywords.push(("default", default));
    }
    let listed = json.find("const").map_or(json.get("enum").items(), std::slice::from_ref);
    // An unquoted `1.10` has been read as 1.1, so the right text might be refused.
    if schema.is(Types::STRING) && listed.iter().any(Json::is_decimal) {
        let texts: Vec<_> = listed.iter().filter_map(Json::text).collect();
        let texts = texts.join(", ");
        return schema.note(&format!("Must match one of {texts}, but for trailing zeros."));
    }
    // That is how NSwag writes a `[Flags]` enum.
    if json.get("x-enumFlags").is_true() && schema.is(Types::INTEGER) {
        return schema.note(&format!("A sum of any of {}.", Json::List(listed.to_vec())));
    }
    let mut choices = Vec::new();
    for choice in listed.iter().map(|choice| as_value(choice, schema)) {
        if !choices.contains(&choice) {
            choices.push(choice);
        }
    }
    if choices.iter().any(|choice| schema.types.has(Types::of(choice))) {
        // Authors who list `null` among the types seldom repeat it among the values.
        let names_null =
            json.get("type").items().iter().any(|it| named_type(it) == Some(Types::NULL));
        if !names_null && !choices.contains(&Json::Null) {
            schema.types = schema.types.but_null();
        }
        choices.retain(|choice| *choice != Json::Null);
        schema.choices = Some(choices);
        schema.fit_types_to_choices();
    } else if !choices.is_empty() {
        // That nothing of the type fits is a slip, as with an `enum` that belongs under `items`.
        schema
            .note(&format!("Values: {}.", super::shortened(&Json::List(choices).to_string(), 300)));
    }
}

fn add_names_of_choices(schema: &mut Schema, json: &Json, detail: Detail) {
    let listed = json.get("enum").items();
    if listed.len() > detail.choices {
        return;
    }
    let letters = |text: &str| text.replace(|it: char| !it.is_alphanumeric(), "").to_lowercase();
    for (at, choice) in listed.iter().enumerate() {
        let Some(value) = choice.text() else { continue };
        let lists = ENUM_WORDS.iter().map(|keyword| json.get(keyword));
        let words = lists.filter_map(|list| list.find(&value).or(list.items().get(at))?.text());
        let words = words.filter(|words| !words.is_empty() && letters(words) != letters(&value));
        let words = super::shortened(&words.collect::<Vec<_>>().join(". "), detail.text);
        if !words.is_empty() {
            schema.note(&format!("- `{value}`: {}", words.replace('\n', " ")));
        }
    }
}

fn add_bounds(schema: &mut Schema, json: &Json) {
    for (closed, open) in [("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")] {
        // In 3.0 the exclusive keyword is a flag on the other.
        let meant = if json.get(open).is_true() { open } else { closed };
        for (keyword, bound) in [(meant, json.get(closed)), (open, json.get(open))] {
            schema.keywords.extend(bound.as_number().map(|bound| (keyword, bound)));
        }
    }
    for keyword in LENGTHS.into_iter().chain(["multipleOf"]) {
        let is_limit =
            |count: &Json| count.as_u64().is_some_and(|it| it > 0 || keyword.starts_with("max"));
        schema
            .keywords
            .extend(json.get(keyword).as_number().filter(is_limit).map(|it| (keyword, it)));
    }
    if json.get("uniqueItems").is_true() {
        schema.keywords.push(("uniqueItems", Json::Bool(true)));
    }
}

/// Whether our matcher takes `pattern`, and takes no less with it than the API's may. In Python and
/// .NET, `\w` is a letter of any script.
fn is_enforceable(pattern: &str) -> bool {
    const READ_OTHERWISE: [&str; 9] = [r"\w", r"\s", r"\<", r"\>", "[:", "[]", "[^]", "&&", "~~"];
    let is_literal_with_slashes = pattern.starts_with("/^");
    !is_literal_with_slashes
        && !READ_OTHERWISE.iter().any(|piece| pattern.contains(piece))
        && Pattern::new(pattern).is_ok()
}
