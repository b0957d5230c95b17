//! Rewrites schemars' output into the subset of JSON Schema that clients accept. The result never
//! refuses a value that the original admits, apart from `null` where that is asked for.

use mcp_runtime_core::wire::Object;
use schemars::{
    Schema,
    transform::{Transform, transform_subschemas},
};
use serde_json::{Value, json};

use crate::schema::{
    definition, format,
    notes::{self, Notes, NullMeaning},
};

/// The formats that JSON Schema defines and model APIs know.
const FORMATS: &[&str] =
    &["date", "date-time", "duration", "email", "hostname", "ipv4", "ipv6", "time", "uri", "uuid"];

/// Types that all refer to one another would otherwise be inlined along every path between them.
const MOST_INLINED: usize = 500;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum SchemaUse {
    /// `null` stays only where it means something other than leaving a value out.
    Input,
    /// `null` stays wherever the type admits it.
    NullableInput,
    Output,
}

pub(super) fn rewrite(original: &Value, definitions: &Object, purpose: SchemaUse) -> Object {
    let mut schema = Schema::try_from(original.clone()).unwrap_or_default();
    PortableRewriter { definitions, purpose, enclosing: Vec::new(), inlined: 0 }
        .transform(&mut schema);
    std::mem::take(schema.ensure_object())
}

struct PortableRewriter<'a> {
    definitions: &'a Object,
    purpose: SchemaUse,
    enclosing: Vec<&'a str>,
    inlined: usize,
}

impl Transform for PortableRewriter<'_> {
    fn transform(&mut self, schema: &mut Schema) {
        let depth = self.enclosing.len();
        let object = schema.ensure_object();
        while let Some(reference) = object.remove("$ref") {
            self.inline(&reference, object);
        }
        object.remove("$schema");
        for key in ["additionalProperties", "unevaluatedProperties"] {
            if object.get(key).is_some_and(Value::is_boolean) {
                object.remove(key);
            }
        }
        let is_bytes = self.purpose != SchemaUse::Output && format::is_bytes(schema.as_value());
        transform_subschemas(self, schema);
        self.enclosing.truncate(depth);

        let object = schema.ensure_object();
        if object.get("format").and_then(Value::as_str).is_some_and(|f| !FORMATS.contains(&f)) {
            object.remove("format");
        }
        if let Some(only) = object.remove("const") {
            object.insert("enum".into(), json!([only]));
        }
        if self.purpose == SchemaUse::Input {
            drop_null(object);
        }
        simplify_union(object, self.purpose);
        give_items(object);
        if is_bytes {
            offer_base64(object);
        }
        if object.keys().all(|keyword| keyword == notes::KEYWORD) {
            object.insert("description".into(), ANY_VALUE.into());
        }
        let null = Notes::read(object.get(notes::KEYWORD)).null;
        if self.purpose == SchemaUse::Input && null != NullMeaning::Absent {
            add_branch(object, json!({ "type": "null" }));
        }
    }
}

/// Makes `schema` admit `null`, unless it does.
pub(crate) fn admit_null(schema: &mut Value) {
    let has_null = |part: &Value| {
        part["type"] == "null"
            || part["type"].as_array().is_some_and(|all| all.contains(&"null".into()))
    };
    let is_admitted =
        has_null(schema) || schema["anyOf"].as_array().is_some_and(|all| all.iter().any(has_null));
    if let Some(schema) = schema.as_object_mut().filter(|_| !is_admitted) {
        add_branch(schema, json!({ "type": "null" }));
    }
}

/// Makes a schema that has been rewritten refuse `null`.
pub(super) fn remove_null(schema: &mut Object) {
    drop_null(schema);
    simplify_union(schema, SchemaUse::Input);
}

/// Lets a list of bytes be a string too. That comes first, because a model takes the first that fits.
fn offer_base64(schema: &mut Object) {
    add_branch(schema, json!({ "type": "string", "description": IN_BASE64 }));
    if let Some(Value::Array(branches)) = schema.get_mut("anyOf") {
        branches.rotate_right(1);
    }
}

pub(super) const IN_BASE64: &str = "The bytes in base64.";

/// Makes `schema` admit the values of `branch` too. What it says in words stays outside the union.
fn add_branch(schema: &mut Object, branch: Value) {
    const WORDS: [&str; 8] = [
        "title",
        "description",
        "default",
        "examples",
        "deprecated",
        "readOnly",
        "writeOnly",
        notes::KEYWORD,
    ];
    let (words, mut rules): (Object, Object) =
        std::mem::take(schema).into_iter().partition(|(keyword, _)| WORDS.contains(&&**keyword));
    *schema = words;
    let is_only_union = rules.keys().all(|keyword| keyword == "anyOf" || keyword == "type");
    if rules.is_empty() {
        return;
    }
    let mut branches = match rules.get_mut("anyOf") {
        Some(Value::Array(branches)) if is_only_union => std::mem::take(branches),
        _ => vec![rules.into()],
    };
    branches.push(branch);
    schema.insert("anyOf".into(), branches.into());
}

pub(in crate::schema) const ANY_VALUE: &str = "Any JSON value.";

impl PortableRewriter<'_> {
    fn inline(&mut self, reference: &Value, into: &mut Object) {
        let Some((name, target)) = definition(reference, self.definitions) else { return };
        if self.enclosing.contains(&name.as_str()) || self.inlined == MOST_INLINED {
            into.extend(target.get("type").map(|kind| ("type".to_owned(), kind.clone())));
            add_description(into, &format!("A nested {name}, in the same form."));
            return;
        }
        self.enclosing.push(name);
        self.inlined += 1;
        merge(into, target.as_object().cloned().unwrap_or_default());
    }
}

/// Adds `other` to a schema whose own keywords, such as a field's description, come first.
pub(super) fn merge(into: &mut Object, other: Object) {
    for (key, value) in other {
        if key == notes::KEYWORD && into.contains_key(&key) {
            notes::gather_choice_aliases(into, &[json!({ notes::KEYWORD: value })]);
            continue;
        }

        match (into.get_mut(&key), value) {
            (Some(Value::Object(known)), Value::Object(more)) if key == "properties" => {
                known.extend(more);
            }
            (Some(Value::Array(known)), Value::Array(more)) if key == "required" => {
                known.extend(more);
            }
            (Some(Value::String(known)), Value::String(more)) if key == "description" => {
                keep_choices(known, &more);
            }
            (Some(_), _) => {}
            (None, value) => drop(into.insert(key, value)),
        }
    }
}

/// Opens the list of documented choices in a description.
const CHOICE: &str = "- `";

/// Adds the documented choices in a type's description to the description that replaces it.
pub(crate) fn keep_choices(description: &mut String, replaced: &str) {
    for line in replaced.lines().filter(|line| line.starts_with(CHOICE)) {
        description.extend(["\n", line]);
    }
}

/// One line in a list of documented choices.
pub(crate) fn choice_line(choice: &str, text: &str) -> String {
    format!("{CHOICE}{choice}`: {}", text.replace('\n', " "))
}

pub(crate) fn add_description(schema: &mut Object, addition: &str) {
    let known = schema.get("description").and_then(Value::as_str);
    let text = known.map_or_else(|| addition.to_owned(), |known| format!("{known}\n{addition}"));
    schema.insert("description".into(), text.into());
}

fn drop_null(schema: &mut Object) {
    if schema.get("default").is_some_and(Value::is_null) {
        schema.remove("default");
    }
    if let Some(Value::Array(choices)) = schema.get_mut("enum")
        && choices.len() > 1
    {
        choices.retain(|choice| !choice.is_null());
    }
    if let Some(Value::Array(types)) = schema.get_mut("type") {
        types.retain(|kind| kind != "null");
        let types = std::mem::take(types);
        schema.remove("type");
        let branches = types.into_iter().map(|kind| json!({ "type": kind }));
        match <[Value; 1]>::try_from(branches.collect::<Vec<_>>()) {
            Ok([Value::Object(only)]) => schema.extend(only),
            Err(several) if !several.is_empty() && !schema.contains_key("anyOf") => {
                schema.insert("anyOf".into(), several.into());
            }
            _ => {}
        }
    }
}

fn simplify_union(schema: &mut Object, purpose: SchemaUse) {
    // With branches loosened, a value may fit more than one, which `oneOf` would refuse.
    let unions = ["oneOf", "anyOf"].map(|key| schema.remove(key));
    let Some(Value::Array(mut branches)) = unions.into_iter().flatten().next() else { return };
    let is_a = |branch: &Value, kind: &str| branch.get("type").is_some_and(|named| named == kind);
    if purpose == SchemaUse::Input && branches.len() > 1 {
        branches.retain(|branch| !is_a(branch, "null"));
    }
    if let [Value::Object(only)] = &mut branches[..] {
        return merge(schema, std::mem::take(only));
    }
    if branches.iter().all(|branch| is_a(branch, "string") && branch["enum"].is_array()) {
        let mut choices = Vec::new();
        for branch in &branches {
            let listed = branch["enum"].as_array().into_iter().flatten().filter_map(Value::as_str);
            let text = branch["description"].as_str().or(branch["title"].as_str());
            for choice in listed {
                if let Some(text) = text {
                    add_description(schema, &choice_line(choice, text));
                }
                choices.push(choice);
            }
        }
        schema.insert("type".into(), "string".into());
        schema.insert("enum".into(), choices.into());
        notes::gather_choice_aliases(schema, &branches);
        return;
    }
    if branches.iter().all(|branch| is_a(branch, "object")) {
        schema.insert("type".into(), "object".into());
    }
    schema.insert("anyOf".into(), branches.into());
}

/// Gives every array an `items` that is a schema object.
fn give_items(schema: &mut Object) {
    let kind = schema.get("type").unwrap_or(&Value::Null);
    let is_array = kind == "array" || kind.as_array().is_some_and(|k| k.contains(&"array".into()));
    if !is_array || schema.contains_key("items") {
        return;
    }
    let mut distinct = Vec::new();
    for item in schema.get("prefixItems").and_then(Value::as_array).into_iter().flatten() {
        if !distinct.contains(item) {
            distinct.push(item.clone());
        }
    }
    let items = match &distinct[..] {
        [] => json!({ "description": ANY_VALUE }),
        [only] => {
            schema.remove("prefixItems");
            only.clone()
        }
        _ => json!({ "anyOf": distinct }),
    };
    schema.insert("items".into(), items);
}
