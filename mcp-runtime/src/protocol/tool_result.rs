//! The whole result of a tool call, and structured output with content of its own.

use std::collections::BTreeMap;

use mcp_runtime_core::wire::{Content, Object, internal};
use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{self, DeserializeOwned},
    ser::{self, SerializeMap},
};
use serde_json::{Value, json, value::RawValue};

use super::{json, meta_key, writer};
use crate::base::{Error, Result};

/// What a tool call gives the client.
///
/// Most tools return text, content or a `#[data]` type, and never name this. Return it to mix
/// blocks as you like, or as the error of a `Result` to fail with more than a message.
///
/// ```
/// use mcp_runtime::prelude::*;
///
/// /// Check the site.
/// #[tool]
/// fn check() -> ToolResult {
///     ToolResult::error("the home page is broken").with_content(Content::text("see the log"))
/// }
/// ```
///
/// With `serde_json` it reads and writes the protocol's `CallToolResult`. It keeps `_meta`, and the
/// fields and blocks that this crate does not know, so a result from elsewhere can be passed on whole.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ToolResult {
    pub(crate) content: Vec<Content>,
    /// JSON on one line.
    pub(crate) structured: Option<String>,
    pub(crate) is_error: bool,
    /// The other members of a result that was deserialized.
    pub(crate) others: Option<Box<Object>>,
}

impl ToolResult {
    /// A success with these blocks.
    pub fn new(content: impl IntoIterator<Item = Content>) -> Self {
        Self { content: content.into_iter().collect(), ..Self::default() }
    }

    /// A failure that the model can read.
    pub fn error(message: impl Into<String>) -> Self {
        Self { is_error: true, ..Self::new([Content::text(message)]) }
    }

    /// A success with `structuredContent`, and the same JSON as text. A value that is not an
    /// object is wrapped as `{"result": …}`. Fails for a number that is not finite.
    pub fn structured(value: &impl Serialize) -> Result<Self> {
        let json = writer::to_json(value)?;
        let is_wrapped = !json.starts_with('{');
        Ok(Self::from_json(json, is_wrapped))
    }

    pub(crate) fn from_json(json: String, is_wrapped: bool) -> Self {
        let json = if is_wrapped { format!(r#"{{"result":{json}}}"#) } else { json };
        Self {
            content: vec![Content::text(json.clone())],
            structured: Some(json),
            ..Self::default()
        }
    }

    /// Adds a block.
    #[must_use]
    pub fn with_content(mut self, content: impl Into<Content>) -> Self {
        self.content.push(content.into());
        self
    }

    /// The blocks.
    pub fn content(&self) -> &[Content] {
        &self.content
    }

    /// The text blocks, each on a line of its own.
    pub fn text(&self) -> String {
        self.content.iter().filter_map(Content::as_text).collect::<Vec<_>>().join("\n")
    }

    /// The `structuredContent` as a `T`. Fails if there is none, or it is not a `T`.
    pub fn structured_content<T: DeserializeOwned>(&self) -> Result<T> {
        let missing = || Error::internal("the result has no structured content");
        Ok(serde_json::from_str(self.structured.as_deref().ok_or_else(missing)?)?)
    }

    /// Whether the tool failed.
    pub fn is_error(&self) -> bool {
        self.is_error
    }

    /// The result with at most `limit` bytes of text, and a note if it had more.
    pub(crate) fn within(mut self, limit: usize) -> Self {
        // JSON that is cut is no JSON, and would break the tool's `outputSchema`.
        if let Some(size) = self.structured.as_ref().map(String::len).filter(|size| *size > limit) {
            return Self::error(format!(
                "the tool ran, but its result is {size} bytes, and the limit is {limit}: ask for less"
            ));
        }
        let size: usize = self.content.iter().filter_map(Content::as_text).map(str::len).sum();
        if size <= limit {
            return self;
        }
        let mut kept = 0;
        let mut is_cut = false;
        self.content.retain_mut(|block| {
            let Some(text) = internal::text_mut(block) else { return true };
            let end = if is_cut { 0 } else { text.floor_char_boundary(limit - kept) };
            is_cut |= end < text.len();
            kept += end;
            text.truncate(end);
            end > 0
        });
        self.with_content(format!("[cut: these are the first {kept} of {size} bytes]"))
    }
}

impl Serialize for ToolResult {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let mut map = to.serialize_map(None)?;
        map.serialize_entry("content", &self.content)?;
        if let Some(structured) = &self.structured {
            let raw: &RawValue = json::parse(structured).map_err(ser::Error::custom)?;
            map.serialize_entry("structuredContent", raw)?;
        }
        if self.is_error {
            map.serialize_entry("isError", &true)?;
        }
        for (key, value) in self.others.iter().flat_map(|others| &**others) {
            map.serialize_entry(key, value)?;
        }
        map.end()
    }
}

impl<'de> Deserialize<'de> for ToolResult {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        fn parse<T: DeserializeOwned, E: de::Error>(key: &str, raw: &RawValue) -> Result<T, E> {
            json::parse(raw.get())
                .map_err(|why| E::custom(format!("`{key}`: {}", json::reason(&why))))
        }

        let mut members = BTreeMap::<String, Box<RawValue>>::deserialize(from)?;
        let content =
            members.remove("content").ok_or_else(|| de::Error::missing_field("content"))?;
        let mut result = Self { content: parse("content", &content)?, ..Self::default() };
        let mut others = Object::new();
        for (key, raw) in members {
            match key.as_str() {
                "structuredContent" | "isError" | "_meta" if raw.get() == "null" => {}
                "structuredContent" => {
                    result.structured = Some(raw.get().replace(['\n', '\r'], " "));
                }
                "isError" => result.is_error = parse(&key, &raw)?,
                // This, and the server's name in `_meta`, are stamped by whoever sends the result.
                "resultType" => {}
                "_meta" => {
                    let mut meta: Object = parse(&key, &raw)?;
                    meta.remove(meta_key::SERVER);
                    others.extend((!meta.is_empty()).then(|| (key, meta.into())));
                }
                _ => {
                    let value = parse(&key, &raw)?;
                    others.insert(key, value);
                }
            }
        }
        result.others = (!others.is_empty()).then(|| Box::new(others));
        Ok(result)
    }
}

impl internal::ToolOutcome for ToolResult {
    fn to_json(&self) -> Value {
        let mut object = json!({ "content": self.content });
        if let Ok(structured) = self.structured_content() {
            object["structuredContent"] = structured;
        }
        if self.is_error {
            object["isError"] = true.into();
        }
        object
    }
}

/// A tool's structured output, with words for the model in place of the same JSON as text. The
/// tool has the `outputSchema` of `T`.
///
/// ```
/// use mcp_runtime::{Structured, prelude::*};
///
/// #[data(output)]
/// struct Issue {
///     number: u64,
///     is_open: bool,
/// }
///
/// /// Close an issue.
/// #[tool]
/// fn close(number: u64) -> Structured<Issue> {
///     Structured::new(Issue { number, is_open: false }).with_text(format!("Closed #{number}"))
/// }
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Structured<T> {
    pub(crate) value: T,
    pub(crate) content: Vec<Content>,
}

impl<T> Structured<T> {
    /// Until it is given content, this is sent as `value` alone would be.
    pub fn new(value: T) -> Self {
        Self { value, content: Vec::new() }
    }

    /// Adds a block of text.
    #[must_use]
    pub fn with_text(self, text: impl Into<String>) -> Self {
        self.with_content(Content::text(text))
    }

    /// Adds a block.
    #[must_use]
    pub fn with_content(mut self, content: impl Into<Content>) -> Self {
        self.content.push(content.into());
        self
    }

    /// The structured output.
    pub fn value(&self) -> &T {
        &self.value
    }

    /// The blocks that were added.
    pub fn content(&self) -> &[Content] {
        &self.content
    }
}
