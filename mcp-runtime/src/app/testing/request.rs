//! A request that a test is putting together.

use std::{fmt, future::IntoFuture, pin::Pin};

use mcp_runtime_core::wire::Content;
use serde::Serialize;
use serde_json::{Value, json};

use super::{
    Client, Reply,
    script::{Audience, Script, ScriptedAnswer},
};
use crate::{base::Result, client::ClientRequest, protocol::json};

/// A request that is sent when it is awaited. Dropping its future cancels it.
///
/// It carries the answers to whatever the server will ask. Each question takes the first unused
/// answer of its kind, whether it comes as a request, in an `input_required` round or from a task.
///
/// ```
/// use mcp_runtime::{prelude::*, serde_json::json, testing::Client};
///
/// /// Empty a table.
/// #[tool(destructive, confirm = "Empty {table}?")]
/// fn empty(table: &str) -> String {
///     format!("{table} is empty.")
/// }
///
/// # #[mcp_runtime::main] async fn main() -> mcp_runtime::Result<()> {
/// let client = Client::new(server![empty].build()?);
/// let users = json!({ "table": "users" });
/// assert!(client.call("empty", &users).decline().await?.is_error());
/// assert_eq!(client.call("empty", &users).confirm().await?.text(), "users is empty.");
/// # Ok(()) }
/// ```
///
/// # Panics
///
/// When it is awaited, if a question finds no answer, or if it succeeds with an answer left over.
#[must_use = "a request is only sent when it is awaited"]
pub struct Request<T> {
    client: Client,
    message: ClientRequest,
    script: Script,
    /// The other arguments, for a completion.
    context: Value,
    /// Whether the tool's output schema puts its value under `result`.
    is_wrapped: bool,
    read: fn(&str) -> Result<T>,
}

impl<T> Request<T> {
    pub(super) fn new(
        client: &Client,
        message: ClientRequest,
        read: fn(&str) -> Result<T>,
    ) -> Self {
        let script = Script { lines: Vec::new(), heard: client.heard.clone() };
        Self {
            client: client.clone(),
            message,
            script,
            context: json!({}),
            is_wrapped: false,
            read,
        }
    }

    pub(super) fn wrapped(self, is_wrapped: bool) -> Self {
        Self { is_wrapped, ..self }
    }

    /// Sets a key of the request's `_meta`.
    pub fn meta(mut self, key: impl Into<String>, value: impl Into<Value>) -> Self {
        self.message.meta.insert(key.into(), value.into());
        self
    }

    /// Says yes to a confirmation, or agrees to open a URL.
    pub fn confirm(self) -> Self {
        self.answer(Audience::Consent, json!({ "action": "accept" }))
    }

    /// Fills in a form.
    ///
    /// # Panics
    ///
    /// If `content` has no JSON form.
    pub fn accept(self, content: impl Serialize) -> Self {
        self.answer(Audience::User, json!({ "action": "accept", "content": content }))
    }

    /// Says no to a confirmation, a form or a URL.
    pub fn decline(self) -> Self {
        self.answer(Audience::User, json!({ "action": "decline" }))
    }

    /// Closes a confirmation, a form or a URL without choosing: the handler gets
    /// [`Answer::Cancelled`](crate::Answer::Cancelled).
    pub fn dismiss(self) -> Self {
        self.answer(Audience::User, json!({ "action": "cancel" }))
    }

    /// Replies as the client's model.
    pub fn sample(self, reply: impl Into<Content>) -> Self {
        let content = reply.into();
        let result = json!({ "role": "assistant", "content": content, "model": "test", "stopReason": "endTurn" });
        self.answer(Audience::Model, result)
    }

    /// Lists these `file://` URIs as the client's roots.
    pub fn roots(self, uris: impl IntoIterator<Item: AsRef<str>>) -> Self {
        let roots: Value = uris.into_iter().map(|uri| json!({ "uri": uri.as_ref() })).collect();
        self.answer(Audience::Roots, json!({ "roots": roots }))
    }

    /// Keeps the answer just given for a question whose [text](super::Question::text) contains
    /// `words`. Questions that are asked together come in no fixed order, so tell them apart:
    /// `.sample("Paris").when("France").sample("Rome").when("Italy")`.
    ///
    /// # Panics
    ///
    /// If no answer comes before it.
    #[track_caller]
    pub fn when(mut self, words: impl Into<String>) -> Self {
        self.script.lines.last_mut().expect("`when` must follow an answer").cue = words.into();
        self
    }

    fn answer(mut self, audience: Audience, result: Value) -> Self {
        self.script.lines.push(ScriptedAnswer { audience, cue: String::new(), result });
        self
    }
}

impl Request<Vec<String>> {
    /// Tells a completion of another argument that is filled in already.
    pub fn given(mut self, argument: &str, value: impl Into<String>) -> Self {
        self.context["arguments"][argument] = value.into().into();
        self.message = self.message.with("context", &self.context);
        self
    }
}

impl<T: Send + 'static> IntoFuture for Request<T> {
    type Output = Result<Reply<T>>;
    type IntoFuture = Pin<Box<dyn Future<Output = Self::Output> + Send>>;

    fn into_future(mut self) -> Self::IntoFuture {
        Box::pin(async move {
            let connection = self.client.connection().await?;
            let conclusion = connection.converse(self.message, &mut self.script).await?;
            let text = conclusion.result.get();
            let value = (self.read)(text)?;
            let json = json::parse::<Value>(text)?;
            if json["isError"] != true {
                self.script.assert_spent();
            }
            Ok(Reply { value, json, is_wrapped: self.is_wrapped, was_task: conclusion.was_task })
        })
    }
}

impl<T> fmt::Debug for Request<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Request").field(&self.message).finish()
    }
}
