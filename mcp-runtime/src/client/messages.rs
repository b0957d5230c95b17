//! What a server says to a client, read back from its JSON: its results, and what comes beside them.

use std::collections::BTreeMap;

use mcp_runtime_core::wire::{Content, LogLevel, Message, ResourceContents, Sampling};
use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use super::ServerMessage;
use crate::{
    base::{Error, Gather, Result},
    protocol::{ToolResult, json},
};

/// A report of how far a request has come.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[non_exhaustive]
pub struct Progress {
    /// How much is done.
    #[serde(rename = "progress")]
    pub done: f64,
    /// How much there is to do, if that is known.
    pub total: Option<f64>,
    /// Words for the user.
    pub message: Option<String>,
}

/// A log message that was sent to the client.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[non_exhaustive]
pub struct Log {
    /// How severe it is.
    pub level: LogLevel,
    /// Text, or any other JSON.
    pub data: Value,
    /// The part of the server that sent it, if it says.
    pub logger: Option<String>,
}

/// Something that the server asked the client.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Question {
    /// A form with nothing but a box called `confirm`, which is how `confirm = "…"` asks.
    #[non_exhaustive]
    Confirmation {
        /// What the user is to agree to.
        message: String,
    },
    /// A form to fill in.
    #[non_exhaustive]
    Form {
        /// Why the form is shown.
        message: String,
        /// The JSON Schema of its fields.
        schema: Value,
    },
    /// A page to open.
    #[non_exhaustive]
    Url {
        /// Why it is to be opened.
        message: String,
        /// Its address.
        url: String,
    },
    /// A conversation for the client's model to continue.
    Sampling(Sampling),
    /// A request for the client's roots.
    Roots,
}

impl Question {
    /// The message for the user, or the text of the messages for the model, each on its own line.
    pub fn text(&self) -> String {
        match self {
            Self::Confirmation { message }
            | Self::Form { message, .. }
            | Self::Url { message, .. } => message.clone(),
            Self::Sampling(request) => {
                text_lines(request.messages().iter().map(|message| &message.content))
            }
            Self::Roots => String::new(),
        }
    }

    pub(crate) fn parse(question: &ServerMessage) -> Result<Self> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Elicitation {
            message: String,
            url: Option<String>,
            #[serde(default)]
            requested_schema: Value,
        }

        let params = question.params.get();
        Ok(match question.method.as_str() {
            "elicitation/create" => {
                let Elicitation { message, url, requested_schema: schema } = json::parse(params)?;
                let fields = &schema["properties"];
                let has_one = fields.as_object().is_some_and(|fields| fields.len() == 1);
                match url {
                    Some(url) => Self::Url { message, url },
                    None if has_one && fields["confirm"]["type"] == "boolean" => {
                        Self::Confirmation { message }
                    }
                    None => Self::Form { message, schema },
                }
            }
            "sampling/createMessage" => Self::Sampling(json::parse(params)?),
            "roots/list" => Self::Roots,
            other => return Err(Error::fault(format!("the server asked for `{other}`"))),
        })
    }
}

/// The text blocks, each on a line of its own.
pub(crate) fn text_lines<'a>(blocks: impl Iterator<Item = &'a Content>) -> String {
    blocks.filter_map(Content::as_text).collect::<Vec<_>>().join("\n")
}

pub(crate) fn read_tool_result(result: &str) -> Result<ToolResult> {
    Ok(json::parse(result)?)
}

pub(crate) fn read_contents(result: &str) -> Result<Vec<ResourceContents>> {
    read_member(result, "contents")
}

pub(crate) fn read_messages(result: &str) -> Result<Vec<Message>> {
    read_member(result, "messages")
}

pub(crate) fn read_completions(result: &str) -> Result<Vec<String>> {
    read_member(read_member::<&RawValue>(result, "completion")?.get(), "values")
}

pub(crate) fn read_member<'a, T: Deserialize<'a>>(object: &'a str, key: &str) -> Result<T> {
    let members: BTreeMap<String, &RawValue> = json::parse(object)?;
    Ok(json::parse(members.get(key).map_or("null", |raw| raw.get()))?)
}

/// The members of a JSON object as a prompt takes them: as strings, and without those that are null.
pub(crate) fn as_strings(object: &str) -> Result<BTreeMap<String, String>> {
    let members: BTreeMap<String, Option<&RawValue>> = json::parse(object)?;
    let string = |raw: &RawValue| json::string(raw.get()).map_or(raw.get().into(), String::from);
    Ok(members.into_iter().filter_map(|(key, raw)| Some((key, string(raw?)))).gather())
}
