//! Counts what the validator will do, by going every way that it may go, until the budget ends.

use std::{collections::HashMap, ptr};

use serde_json::Value;

use super::guard;
use crate::schema::{Mismatch, read::ReadBudget};

pub(super) fn pay(schema: &Value, value: &Value, budget: &mut ReadBudget) -> Result<(), Mismatch> {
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
                "then" | "else"
                    if guard::passes(&schema["if"], value) != Some(keyword == "else") =>
                {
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
        let (Some(to), root) = (reference.as_str(), self.root) else { return Ok(()) };
        let pair = (ptr::from_ref(reference), ptr::from_ref(value));
        if self.applying.iter().rev().take_while(|(_, it)| *it == pair.1).any(|it| *it == pair) {
            return Ok(());
        }
        let targets = self.targets.entry(to).or_insert_with(|| targets(root, to)).clone();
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
