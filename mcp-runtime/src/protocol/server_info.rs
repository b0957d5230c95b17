//! How a server names and describes itself.

use std::sync::OnceLock;

use mcp_runtime_core::{uri::Uri, wire::Icon};
use serde::Serialize;

use super::json;

#[derive(Default, Serialize)]
pub(crate) struct ServerInfo {
    pub(crate) name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) title: Option<String>,
    pub(crate) version: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) description: Option<String>,
    #[serde(rename = "websiteUrl", skip_serializing_if = "Option::is_none")]
    pub(crate) website: Option<Uri>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) icons: Vec<Icon>,
    #[serde(skip)]
    pub(crate) instructions: Option<String>,
    /// For a bundle's manifest. The protocol has no place for them.
    #[serde(skip)]
    pub(crate) privacy_policies: Vec<Uri>,
    #[serde(skip)]
    json: OnceLock<String>,
}

impl ServerInfo {
    pub(crate) fn new(name: &str, version: &str) -> Self {
        Self { name: name.to_owned(), version: version.to_owned(), ..Self::default() }
    }

    /// The name that people see.
    pub(crate) fn display_name(&self) -> &str {
        self.title.as_ref().unwrap_or(&self.name)
    }

    /// The `serverInfo` that every stateless result carries. An icon can be large, so what describes
    /// the server is only in its introduction.
    pub(crate) fn json(&self) -> &str {
        let named = || Self { title: self.title.clone(), ..Self::new(&self.name, &self.version) };
        self.json.get_or_init(|| json::text(&named()))
    }
}
