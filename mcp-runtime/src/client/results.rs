//! Results, read back from their JSON into the types that handlers return.

use std::collections::BTreeMap;

use mcp_runtime_core::wire::{Message, ResourceContents};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::{
    base::Result,
    protocol::{ToolResult, json},
};

pub(crate) fn tool_result(result: &str) -> Result<ToolResult> {
    Ok(json::parse(result)?)
}

pub(crate) fn contents(result: &str) -> Result<Vec<ResourceContents>> {
    member(result, "contents")
}

pub(crate) fn messages(result: &str) -> Result<Vec<Message>> {
    member(result, "messages")
}

pub(crate) fn completions(result: &str) -> Result<Vec<String>> {
    member(member::<&RawValue>(result, "completion")?.get(), "values")
}

pub(crate) fn member<'a, T: Deserialize<'a>>(object: &'a str, key: &str) -> Result<T> {
    let members: BTreeMap<String, &RawValue> = json::parse(object)?;
    Ok(json::parse(members.get(key).map_or("null", |raw| raw.get()))?)
}

/// The members of a JSON object as a prompt takes them: as strings, and without those that are null.
pub(crate) fn as_strings(object: &str) -> Result<BTreeMap<String, String>> {
    let members: BTreeMap<String, Option<&RawValue>> = json::parse(object)?;
    let string = |raw: &RawValue| json::string(raw.get()).map_or(raw.get().into(), String::from);
    Ok(members.into_iter().filter_map(|(key, raw)| Some((key, string(raw?)))).collect())
}
