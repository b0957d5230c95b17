//! What can change, and the other events that must find a request or a stream on any replica.

use std::collections::BTreeMap;

use mcp_runtime_core::uri::equivalence_key;
use serde::{Deserialize, Serialize};

use crate::{
    base::Gather,
    protocol::{ClientAnswer, List},
};

/// Something that can change.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Topic {
    Tools,
    Prompts,
    Resources,
    /// A resource, by the equivalence key of its URI.
    Resource(String),
    #[serde(untagged)]
    Extension(ExtensionTopic),
}

/// Something of a protocol extension's that can change. Its JSON is `{kind: id}`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "BTreeMap<String, String>", try_from = "BTreeMap<String, String>")]
pub(crate) struct ExtensionTopic {
    pub(crate) kind: String,
    pub(crate) id: String,
}

impl From<ExtensionTopic> for BTreeMap<String, String> {
    fn from(topic: ExtensionTopic) -> Self {
        std::iter::once((topic.kind, topic.id)).gather()
    }
}

impl TryFrom<BTreeMap<String, String>> for ExtensionTopic {
    type Error = &'static str;

    fn try_from(mut members: BTreeMap<String, String>) -> Result<Self, &'static str> {
        members.pop_first().map(|(kind, id)| Self { kind, id }).ok_or("a topic has one member")
    }
}

impl Topic {
    pub(crate) fn extension(kind: &str, id: &str) -> Self {
        Self::Extension(ExtensionTopic { kind: kind.to_owned(), id: id.to_owned() })
    }

    pub(crate) fn resource(uri: &str) -> Self {
        Self::Resource(equivalence_key(uri))
    }
}

impl From<List> for Topic {
    #[allow(clippy::match_wildcard_for_single_variants, reason = "any extension's list")]
    fn from(list: List) -> Self {
        match list {
            List::Tools => Self::Tools,
            List::Prompts => Self::Prompts,
            List::Resources | List::Templates => Self::Resources,
            other => Self::extension(other.member(), ""),
        }
    }
}

/// What replicas tell each other. A session is named by its key.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Event {
    Changed(Topic),
    /// A change that only one tenant's listeners hear of.
    ChangedFor {
        tenant: String,
        topic: Topic,
    },
    /// A change that only one [party](super::party) hears of.
    ChangedForParty {
        party: String,
        topic: Topic,
    },
    Subscribed {
        session: String,
        uri: String,
        is_on: bool,
        /// Whether the subscriber could read the resource as it subscribed.
        #[serde(default)]
        is_readable: Option<bool>,
    },
    /// `request` is the JSON of the request's id.
    Cancelled {
        session: String,
        request: String,
    },
    Answered {
        session: String,
        answer: ClientAnswer,
    },
    /// A message for one [`Mailslot`](super::Mailslot).
    Addressed {
        to: String,
        message: String,
    },
    /// A session has one stream for notifications, so any older one ends.
    StreamOpened {
        session: String,
    },
    Ended {
        session: String,
    },
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::json;

    #[test]
    fn the_topics_of_released_replicas_are_read_and_written_alike() {
        for (text, topic) in [
            (r#"{"changed":"tools"}"#, Topic::Tools),
            (r#"{"changed":{"resource":"a://b"}}"#, Topic::resource("a://b")),
            (r#"{"changed":{"task":"7"}}"#, Topic::extension("task", "7")),
        ] {
            assert!(matches!(json::parse(text), Ok(Event::Changed(read)) if read == topic));
            assert_eq!(json::text(&Event::Changed(topic)), text);
        }
    }
}
