//! Enforces an `input_schema` or an `output_schema` that is sent untouched.

use std::{collections::HashMap, ptr};

use boon::{Compiler, ErrorKind, SchemaIndex, Schemas, SchemeUrlLoader, ValidationError};
use schemars::{
    Schema,
    transform::{RecursiveTransform, Transform},
};
use serde_json::{Map, Value, json};

use super::{Mismatch, Reading, read::ReadBudget};
use crate::base::excerpt;

pub(crate) struct RawSchema {
    schemas: Schemas,
    root: SchemaIndex,
    /// What the validator was given.
    guarded: Value,
}

impl RawSchema {
    /// `key` is what an error calls the schema.
    pub(crate) fn compile(schema: &Value, key: &str) -> Result<Self, String> {
        if schema["type"] != "object" {
            return Err(format!(r#"`{key}` must have `"type": "object"` at its root"#));
        }
        // An error must be about the schema as its author wrote it.
        Self::compile_as_it_is(schema, key)?;
        let guarded = with_guards(schema);
        let (schemas, root) = Self::compile_as_it_is(&guarded, key)?;
        Ok(Self { schemas, root, guarded })
    }

    fn compile_as_it_is(schema: &Value, key: &str) -> Result<(Schemas, SchemaIndex), String> {
        const LOCATION: &str = "urn:input-schema";
        let mut compiler = Compiler::new();
        let mut schemas = Schemas::new();
        // A loader that knows no scheme reads neither the network nor files.
        compiler.use_loader(Box::new(SchemeUrlLoader::new()));
        let unusable = |error| format!("`{key}` is not a usable schema: {error:#}");
        compiler.add_resource(LOCATION, schema.clone()).map_err(unusable)?;
        let root = compiler.compile(LOCATION, &mut schemas).map_err(unusable)?;
        Ok((schemas, root))
    }

    /// The validator cannot be stopped once it runs, so what it will cost is paid first.
    pub(crate) fn check(&self, json: &str, reading: &mut Reading) -> Result<(), Mismatch> {
        let arguments = reading.rounded_tree(json)?;
        pay(&self.guarded, &arguments, &mut reading.budget)?;
        self.schemas.validate(&arguments, self.root).map_err(|error| explain(&error))
    }
}

/// The first cause of `error`, or for a union what each of its branches would need.
fn explain(error: &ValidationError<'_, '_>) -> Mismatch {
    let path = excerpt(&error.instance_location.to_string().replace('/', "."));
    let problem = match (&error.kind, &error.causes[..]) {
        (kind, []) => excerpt(&kind.to_string()),
        (ErrorKind::AnyOf | ErrorKind::OneOf(None), branches) => {
            let option = |branch: Mismatch| match branch.path().strip_prefix(&path) {
                Some("") | None => branch.problem().to_owned(),
                Some(inner) => format!("`{}`: {}", inner.trim_start_matches('.'), branch.problem()),
            };
            // The errors form a tree that may be vast, so only those that will be shown are worded.
            let mut options = String::new();
            for branch in branches {
                options.extend([
                    if options.is_empty() { "" } else { ", or " },
                    &option(explain(branch)),
                ]);
                if excerpt(&options) != options {
                    break;
                }
            }
            excerpt(&options)
        }
        (_, [first, ..]) => return explain(first),
    };
    Mismatch::new(problem).within(&path)
}

/// Counts what the validator will do, by going every way that it may go, until the budget ends.
fn pay(schema: &Value, value: &Value, budget: &mut ReadBudget) -> Result<(), Mismatch> {
    let mut estimate =
        Estimate { root: schema, budget, targets: HashMap::new(), applying: Vec::new() };
    estimate.apply(schema, value, 0)
}

struct Estimate<'a> {
    root: &'a Value,
    budget: &'a mut ReadBudget,
    /// Each schema that a reference may stand for.
    targets: HashMap<&'a str, Vec<&'a Value>>,
    /// The references that are being followed, each with its value. The validator stops at a loop.
    applying: Vec<(*const Value, *const Value)>,
}

impl<'a> Estimate<'a> {
    fn apply(&mut self, schema: &'a Value, value: &Value, depth: u64) -> Result<(), Mismatch> {
        // Any step may keep an error that holds the value's whole path, so this bounds memory too.
        self.budget.spend(40 + 4 * depth)?;
        let Some(keywords) = schema.as_object().filter(|_| !is_of_other_type(schema, value)) else {
            return Ok(());
        };
        for (keyword, inner) in keywords {
            let mut listed = inner.as_array().into_iter().flatten();
            let mut named = inner.as_object().into_iter().flat_map(|all| all.values());
            match keyword.as_str() {
                "$ref" | "$dynamicRef" | "$recursiveRef" => self.follow(inner, value, depth)?,
                "allOf" | "anyOf" | "oneOf" => {
                    listed.try_for_each(|it| self.apply(it, value, depth))?;
                }
                "dependentSchemas" | "dependencies" => {
                    named.try_for_each(|it| self.apply(it, value, depth))?;
                }
                "not" | "if" => self.apply(inner, value, depth)?,
                "then" | "else" if passes(&schema["if"], value) != Some(keyword == "else") => {
                    self.apply(inner, value, depth)?;
                }
                "enum" | "required" | "dependentRequired" => self.budget.spend(size(inner))?,
                "uniqueItems" => self.budget.spend(size(value).saturating_mul(20))?,
                "pattern" => self.budget.spend(size(value).saturating_mul(PATTERN))?,
                "format" | "minLength" | "maxLength" if value.is_string() => {
                    self.budget.spend(size(value))?;
                }
                _ => self.descend(schema, keyword, inner, value, depth + 1)?,
            }
        }
        self.budget.spend(value.as_object().map_or(0, |members| members.len() as u64 * 5))
    }

    /// Applies a keyword that is about the parts of a value.
    fn descend(
        &mut self,
        schema: &Value,
        keyword: &str,
        inner: &'a Value,
        value: &Value,
        depth: u64,
    ) -> Result<(), Mismatch> {
        let mut items = value.as_array().into_iter().flatten();
        let mut members = value.as_object().into_iter().flatten();
        match (keyword, inner) {
            ("prefixItems" | "items", Value::Array(each)) => {
                each.iter().zip(items).try_for_each(|(it, item)| self.apply(it, item, depth))
            }
            ("items" | "additionalItems" | "unevaluatedItems" | "contains", _) => {
                items.try_for_each(|item| self.apply(inner, item, depth))
            }
            ("properties", _) => members.try_for_each(|(key, member)| match inner.get(key) {
                Some(field) => self.apply(field, member, depth),
                None => Ok(()),
            }),
            ("patternProperties", Value::Object(each)) => members.try_for_each(|(key, member)| {
                self.budget.spend((each.len() * (key.len() / 16 + 1)) as u64 * PATTERN)?;
                each.values().try_for_each(|it| self.apply(it, member, depth))
            }),
            ("additionalProperties" | "unevaluatedProperties", _) => members
                .filter(|(key, _)| schema["properties"].get(key).is_none())
                .try_for_each(|(_, member)| self.apply(inner, member, depth)),
            ("propertyNames", _) => {
                members.try_for_each(|(key, _)| self.apply(inner, &key.as_str().into(), depth))
            }
            _ => Ok(()),
        }
    }

    fn follow(&mut self, reference: &'a Value, value: &Value, depth: u64) -> Result<(), Mismatch> {
        let Some(to) = reference.as_str() else { return Ok(()) };
        let pair = (ptr::from_ref(reference), ptr::from_ref(value));
        if self.applying.iter().rev().take_while(|(_, it)| *it == pair.1).any(|it| *it == pair) {
            return Ok(());
        }
        let targets = self.targets.entry(to).or_insert_with(|| targets(self.root, to)).clone();
        // The only schemas outside this one that the validator knows are the meta-schemas.
        if targets.is_empty() {
            return self.budget.spend(size(value).saturating_mul(1000));
        }
        self.applying.push(pair);
        targets.into_iter().try_for_each(|target| self.apply(target, value, depth))?;
        self.applying.pop();
        Ok(())
    }
}

/// The steps that a pattern takes for 16 bytes.
const PATTERN: u64 = 32;

/// A step for each value, and for every 16 bytes of text.
fn size(value: &Value) -> u64 {
    1 + match value {
        Value::String(text) => text.len() as u64 / 16,
        Value::Array(items) => items.iter().map(size).sum(),
        Value::Object(members) => {
            members.iter().map(|(key, it)| key.len() as u64 / 16 + size(it)).sum()
        }
        _ => 0,
    }
}

/// Whether the validator stops at once, because an array or an object is not of the schema's `type`.
fn is_of_other_type(schema: &Value, value: &Value) -> bool {
    let name = match value {
        Value::Array(_) => "array",
        Value::Object(_) => "object",
        _ => return false,
    };
    match &schema["type"] {
        Value::String(only) => only != name,
        Value::Array(several) => several.iter().all(|it| it != name),
        _ => false,
    }
}

/// Every schema that `reference` could mean. That depends on the `$id`s around it, which are not
/// followed here: a cost that is too high is safe.
fn targets<'a>(root: &'a Value, reference: &str) -> Vec<&'a Value> {
    let (base, fragment) = reference.split_once('#').unwrap_or((reference, ""));
    let fragment = mcp_runtime_core::uri::decode(fragment).unwrap_or_default();
    let name = base.rsplit('/').next().unwrap_or_default();
    let mut found = Vec::new();
    let mut unvisited = vec![root];
    while let Some(schema) = unvisited.pop() {
        let id = schema["$id"].as_str().or(schema["id"].as_str());
        let is_base = id.is_some_and(|id| id.trim_end_matches('#').ends_with(name))
            || ptr::eq(schema, root) && name.is_empty();
        let is_anchor = ["$anchor", "$dynamicAnchor"]
            .iter()
            .any(|keyword| schema[keyword] == *fragment)
            || !fragment.is_empty() && id.and_then(|id| id.strip_prefix('#')) == Some(&fragment);
        found.extend(if is_anchor {
            Some(schema)
        } else {
            schema.pointer(&fragment).filter(|_| is_base)
        });
        match schema {
            Value::Object(keywords) => unvisited.extend(keywords.values()),
            Value::Array(items) => unvisited.extend(items),
            _ => {}
        }
    }
    found
}

/// A schema that admits the same values, with each tagged branch behind an `if` on its tag.
///
/// The validator checks every branch of a union in full, even one with the wrong tag, which for a
/// recursive union multiplies the work at each level.
fn with_guards(root: &Value) -> Value {
    let Some(mut guarded) =
        Schema::try_from(root.clone()).ok().filter(|_| can_move_branches(root, true))
    else {
        return root.clone();
    };
    let guard_unions = |schema: &mut Schema| {
        for keyword in ["oneOf", "anyOf"] {
            for branch in
                schema.get_mut(keyword).and_then(Value::as_array_mut).into_iter().flatten()
            {
                if let Some(guard) = guard(branch, root) {
                    *branch = json!({ "if": guard, "then": branch.take(), "else": guard });
                }
            }
        }
    };
    RecursiveTransform(guard_unions).transform(&mut guarded);
    guarded.to_value()
}

/// Not if a pointer leads into a union, or a part is of another dialect or has another base.
fn can_move_branches(schema: &Value, is_root: bool) -> bool {
    let allows = |(keyword, value): (&String, &Value)| match (keyword.as_str(), value) {
        ("$schema", Value::String(dialect)) => dialect.contains("/draft/2020-12/schema"),
        ("$id", Value::String(_)) => is_root,
        ("$ref" | "$dynamicRef", Value::String(to)) => !to.contains("Of/") && !to.contains('%'),
        _ => can_move_branches(value, false),
    };
    match schema {
        Value::Object(keywords) => keywords.iter().all(allows),
        Value::Array(items) => items.iter().all(|item| can_move_branches(item, false)),
        _ => true,
    }
}

/// The part of `branch` that says which strings its tags may be, if it has any.
fn guard(branch: &Value, root: &Value) -> Option<Value> {
    let pointer = branch["$ref"].as_str().and_then(|to| to.strip_prefix('#'));
    let parts = [Some(branch), pointer.and_then(|pointer| root.pointer(pointer))];
    let fields = parts.into_iter().flatten().filter_map(|part| part["properties"].as_object());
    let tag = |(name, field): (&String, &Value)| {
        let keyword = if field.get("const").is_some() { "const" } else { "enum" };
        strings(field).map(|_| (name.clone(), json!({ keyword: field[keyword] })))
    };
    let tags: Map<_, _> = fields.flatten().filter_map(tag).collect();
    (!tags.is_empty()).then(|| json!({ "properties": tags }))
}

/// The values of a `const` or an `enum`, if all are strings.
fn strings(field: &Value) -> Option<&[Value]> {
    let listed = field
        .get("const")
        .map(std::slice::from_ref)
        .or(field["enum"].as_array().map(Vec::as_slice));
    listed.filter(|listed| listed.iter().all(Value::is_string))
}

/// Whether `value` passes `condition`, if that is no more than a guard.
fn passes(condition: &Value, value: &Value) -> Option<bool> {
    let has_one_keyword = |schema: &Value| schema.as_object().is_some_and(|all| all.len() == 1);
    let tags = condition["properties"].as_object().filter(|_| has_one_keyword(condition))?;
    let mut is_passed = true;
    for (name, tag) in tags {
        let listed = strings(tag).filter(|_| has_one_keyword(tag))?;
        is_passed &= value.get(name).is_none_or(|given| listed.contains(given));
    }
    Some(is_passed)
}
