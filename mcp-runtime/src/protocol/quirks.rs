//! The bugs of particular clients that the runtime works around. Other clients see no change.

use mcp_runtime_core::{
    revision::{Feature, Revision},
    wire::{Content, internal},
};
use serde::de::IgnoredAny;
use serde_json::Value;

use super::{ToolResult, json};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Quirk<'a> {
    /// It needs `structuredContent` beside any text that is JSON but not an object.
    ParsesTextAsStructuredContent,
    /// It keeps text blocks from its model if there is `structuredContent` beside them.
    HidesTextBesideStructuredContent,
    /// It keeps a result's links from its model.
    HidesLinks,
    /// It sends an argument of this name, which the tool did not ask for.
    AddsArgument(&'a str),
}

/// By the `name` of `clientInfo`. A workaround applies to every version, so it must be harmless to
/// one that has been fixed.
const QUIRKS: &[(&str, Quirk<'static>)] = &[
    // Seen in 2.1.358. It takes the text for a copy of the JSON, and passes on only the other blocks.
    ("claude-code", Quirk::HidesTextBesideStructuredContent),
    // Seen in 1.0.102 and in 1.19.5.
    ("copilot-cli", Quirk::HidesLinks),
    ("opencode", Quirk::HidesLinks),
    // Seen in 0.72.0. It parses a result's text, takes that as `structuredContent` if there is
    // none, and then fails the call, which has already run, unless it is an object.
    ("gemini-cli-mcp-client", Quirk::ParsesTextAsStructuredContent),
    // Seen in 0.72.0. It adds this to every tool's schema to order its own calls, and passes it on.
    ("gemini-cli-mcp-client", Quirk::AddsArgument("wait_for_previous")),
];

impl Quirk<'_> {
    /// Those for which a result may have to be changed.
    pub(crate) const OF_RESULTS: [Quirk<'static>; 3] = [
        Quirk::ParsesTextAsStructuredContent,
        Quirk::HidesTextBesideStructuredContent,
        Quirk::HidesLinks,
    ];

    /// The names of the clients that have it.
    pub(crate) fn clients(self) -> impl Iterator<Item = &'static str> {
        QUIRKS.iter().filter(move |(_, quirk)| *quirk == self).map(|(name, _)| *name)
    }
}

impl ToolResult {
    /// Works round the quirks that the client `has`.
    pub(crate) fn work_round(&mut self, revision: Revision, has: impl Fn(Quirk<'_>) -> bool) {
        if self.structured.is_some() && has(Quirk::HidesTextBesideStructuredContent) {
            self.embed_own_words();
        }
        if self.structured.is_none() && has(Quirk::ParsesTextAsStructuredContent) {
            self.wrap_json_text();
        }
        let links = self.content.iter().filter_map(Content::as_link);
        // A revision without links gets each as text in any case.
        let sends_links = Feature::Links.is_in(revision) && links.clone().next().is_some();
        if sends_links && has(Quirk::HidesLinks) {
            let spelt_out: Vec<_> = links.map(internal::link_as_text).collect();
            self.content.extend(spelt_out);
        }
    }

    fn embed_own_words(&mut self) {
        let Some(structured) = self.structured.as_deref().filter(|_| !self.is_error) else {
            return;
        };
        let is_copy = |text: &str| {
            let tree = |text: &str| serde_json::from_str::<Value>(text).ok();
            text == structured || text.starts_with('{') && tree(text) == tree(structured)
        };
        let words =
            self.content.iter_mut().filter(|it| it.as_text().is_some_and(|it| !is_copy(it)));
        words.for_each(internal::embed_text);
    }

    fn wrap_json_text(&mut self) {
        if let Some(text) = self.content.first().and_then(|first| first.as_text())
            && !text.trim_start().starts_with('{')
            && serde_json::from_str::<IgnoredAny>(text).is_ok()
        {
            self.structured = Some(format!(r#"{{"result":{}}}"#, json::text(text)));
        }
    }
}
