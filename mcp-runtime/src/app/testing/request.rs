//! A request that a test is putting together, with the answers that it has ready.

use std::{
    fmt,
    future::{IntoFuture, ready},
    pin::Pin,
    sync::Arc,
};

use mcp_runtime_core::wire::Content;
use serde::Serialize;
use serde_json::{Value, json};

use super::{Client, Log, Progress, Question, Reply};
use crate::{
    base::{Lock, Result},
    client::{ClientHandler, ClientRequest, ServerMessage},
    protocol::json,
};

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
    pub(super) is_wrapped: bool,
    read: fn(&str) -> Result<T>,
}

impl<T> Request<T> {
    pub(super) fn new(
        client: &Client,
        message: ClientRequest,
        read: fn(&str) -> Result<T>,
    ) -> Self {
        let script = Script { lines: Vec::new(), recording: client.recording.clone() };
        Self {
            client: client.clone(),
            message,
            script,
            context: json!({}),
            is_wrapped: false,
            read,
        }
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
            let text = conclusion.result.as_str();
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

#[derive(Debug, Default)]
pub(super) struct Recording {
    pub(super) progress: Vec<Progress>,
    pub(super) logs: Vec<Log>,
    pub(super) questions: Vec<Question>,
}

/// Which questions an answer is for.
#[derive(Clone, Copy, Debug)]
enum Audience {
    /// Those that can be answered with a bare yes.
    Consent,
    /// Any that is put to the user.
    User,
    Model,
    Roots,
}

#[derive(Debug)]
struct ScriptedAnswer {
    audience: Audience,
    /// What the question's text must contain.
    cue: String,
    result: Value,
}

impl ScriptedAnswer {
    fn fits(&self, question: &Question) -> bool {
        use Question::{Confirmation, Form, Roots, Sampling, Url};
        let is_of_kind = match self.audience {
            Audience::Consent => matches!(question, Confirmation { .. } | Url { .. }),
            Audience::User => matches!(question, Confirmation { .. } | Url { .. } | Form { .. }),
            Audience::Model => matches!(question, Sampling(_)),
            Audience::Roots => matches!(question, Roots),
        };
        is_of_kind && question.text().contains(&self.cue)
    }
}

#[derive(Debug)]
struct Script {
    lines: Vec<ScriptedAnswer>,
    recording: Arc<Lock<Recording>>,
}

impl Script {
    /// A mistake in the script is a panic, because a test that expects an `Err` would pass on one.
    fn say(&mut self, question: Question) -> Value {
        let Some(at) = self.lines.iter().position(|line| line.fits(&question)) else {
            let method = match question {
                Question::Confirmation { .. } | Question::Url { .. } => {
                    "`.confirm()` or `.decline()`"
                }
                Question::Form { .. } => "`.accept(…)` or `.decline()`",
                Question::Sampling(_) => "`.sample(…)`",
                Question::Roots => "`.roots(…)`",
            };
            panic!("the test has no answer to {question:?}: add {method} to the request");
        };
        let ScriptedAnswer { audience, mut result, .. } = self.lines.remove(at);
        if let (Audience::Consent, Question::Confirmation { .. }) = (audience, &question) {
            result["content"]["confirm"] = true.into();
        }
        self.recording.lock().questions.push(question);
        result
    }

    fn assert_spent(&self) {
        let unused: Vec<_> = self.lines.iter().map(|line| line.result.to_string()).collect();
        assert!(unused.is_empty(), "the server never asked for {}", unused.join(", "));
    }
}

impl ClientHandler for Script {
    fn progress(&mut self, progress: Progress) {
        self.recording.lock().progress.push(progress);
    }

    fn log(&mut self, log: Log) {
        self.recording.lock().logs.push(log);
    }

    fn answer(&mut self, question: &ServerMessage) -> impl Future<Output = Result<Value>> + Send {
        ready(Question::parse(question).map(|question| self.say(question)))
    }
}
