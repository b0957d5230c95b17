//! The test client's part in the Skills extension.

use mcp_runtime_core::wire::Resource;
use serde::Deserialize;
use serde_json::Value;

use super::Client;
use crate::{base::Result, client::messages};

/// The entry of a skill. [`Client::read`] reads its files.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(transparent)]
pub struct Skill(Value);

impl Skill {
    /// The URI of its `SKILL.md`.
    pub fn uri(&self) -> &str {
        self.0["uri"].as_str().unwrap_or_default()
    }

    /// The name in its frontmatter.
    pub fn name(&self) -> &str {
        self.0["frontmatter"]["name"].as_str().unwrap_or_default()
    }

    /// The description in its frontmatter.
    pub fn description(&self) -> &str {
        self.0["frontmatter"]["description"].as_str().unwrap_or_default()
    }

    /// The URI of each of its files.
    pub fn files(&self) -> Vec<&str> {
        self.0["resources"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|file| file["uri"].as_str())
            .collect()
    }

    /// The whole entry as the client received it: `skill.json()["resources"][0]["digest"]`.
    pub fn json(&self) -> &Value {
        &self.0
    }
}

/// # Skills
impl Client {
    /// The skills, from every page.
    pub async fn skills(&self) -> Result<Vec<Skill>> {
        self.connection().await?.pages(self.request("skills/list"), "skills").await
    }

    /// The skill whose `SKILL.md` is at `uri`.
    pub async fn skill(&self, uri: &str) -> Result<Skill> {
        let result =
            self.connection().await?.fetch(&self.request("skills/get").with("uri", uri)).await?;
        messages::read_member(&result, "skill")
    }

    /// The files and directories that lie directly in a skill's directory, from every page.
    pub async fn read_directory(&self, uri: &str) -> Result<Vec<Resource>> {
        let request = self.request("resources/directory/read").with("uri", uri);
        self.connection().await?.pages(request, "resources").await
    }
}
