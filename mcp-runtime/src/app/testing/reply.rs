//! What a test gets back for a request.

use std::{collections::BTreeMap, ops::Deref};

use mcp_runtime_core::wire::{Message, ResourceContents};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, value::RawValue};

use crate::{
    base::{Error, Result},
    client::text_lines,
    protocol::{ToolResult, json},
};

/// The result of a request. It derefs to `T`: a [`ToolResult`], the contents of a resource, the
/// messages of a prompt, or the values of a completion.
#[derive(Clone, Debug)]
pub struct Reply<T> {
    pub(super) value: T,
    pub(super) json: Value,
    pub(super) is_wrapped: bool,
    pub(super) was_task: bool,
}

impl<T> Reply<T> {
    /// The result's `_meta`, to be indexed by key. It is null if there is none.
    pub fn meta(&self) -> &Value {
        &self.json["_meta"]
    }

    /// The whole result as the client received it.
    pub fn json(&self) -> &Value {
        &self.json
    }

    /// The value, for keeps.
    pub fn into_inner(self) -> T {
        self.value
    }
}

impl<T> Deref for Reply<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl Reply<ToolResult> {
    /// What the tool returned: its structured output, out of the `{"result": …}` that a list or an
    /// `Option` travels in, or else its text, which can also be read as a number or a `bool`.
    ///
    /// Fails with the tool's own message if the tool failed, and if the output is not a `T`.
    pub fn output<T: DeserializeOwned>(&self) -> Result<T> {
        if self.is_error() {
            return Err(Error::fault(format!("the tool failed: {}", self.text())));
        }
        let output = match &self.value.structured {
            Some(whole) => {
                let members: BTreeMap<String, &RawValue> = json::parse(whole)?;
                match members.get("result").filter(|_| members.len() == 1) {
                    Some(inner) if self.is_wrapped => json::parse(inner.get()),
                    // A `ToolResult` has no schema to say whether it wrapped its value.
                    Some(inner) => json::parse(whole).or_else(|_| json::parse(inner.get())),
                    None => json::parse(whole),
                }
            }
            None => {
                serde_json::from_value(self.text().into()).or_else(|_| json::parse(&self.text()))
            }
        };
        output.map_err(|error| {
            let name = std::any::type_name::<T>();
            let reason = json::reason(&error);
            Error::fault(format!("the output `{}` is no `{name}`: {reason}", self.text()))
        })
    }

    /// Whether the server answered with a task, which the client then followed to this result.
    pub fn was_task(&self) -> bool {
        self.was_task
    }
}

impl Reply<Vec<ResourceContents>> {
    /// The contents that are text, each on a line of its own.
    pub fn text(&self) -> String {
        self.iter().filter_map(ResourceContents::as_text).collect::<Vec<_>>().join("\n")
    }

    /// The bytes of all contents, one after the other.
    pub fn bytes(&self) -> Vec<u8> {
        self.iter().flat_map(ResourceContents::as_bytes).copied().collect()
    }
}

impl Reply<Vec<Message>> {
    /// The messages that are text, each on a line of its own.
    pub fn text(&self) -> String {
        text_lines(self.iter().map(|message| &message.content))
    }
}

/// An entry in the list of tools, prompts or resource templates.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(transparent)]
pub struct Listed(Value);

impl Listed {
    /// The name.
    pub fn name(&self) -> &str {
        self.0["name"].as_str().unwrap_or_default()
    }

    /// The description.
    pub fn description(&self) -> Option<&str> {
        self.0["description"].as_str()
    }

    /// The whole entry as the client received it: `tool.json()["inputSchema"]`.
    pub fn json(&self) -> &Value {
        &self.0
    }
}
