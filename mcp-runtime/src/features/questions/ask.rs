//! The questions that a handler can ask.

use std::collections::{HashMap, HashSet};

use std::pin::Pin;

use mcp_runtime_core::{
    revision::Feature,
    uri::Uri,
    wire::{Capability, Root, Sampled, Sampling, internal},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{json, value::RawValue};

use super::{
    Conversation, Questions, ServerRequest, ask_by_request, confirm::CONFIRM_KEY, form::Sealed,
    rounds,
};
use crate::{
    base::{Error, Result, crypto},
    protocol::{Method, json},
    request::RequestContext,
    schema::{Mismatch, Policy, Reading, Shape},
};

/// A struct with `#[data(form)]`, which [`RequestContext::elicit`] can ask the user to fill in.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a form",
    note = "put `#[data(form)]` on a struct whose fields are what the user is to fill in"
)]
pub trait Form: Sealed + DeserializeOwned + JsonSchema {}

/// What the user did with a question.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Answer<T> {
    /// They answered.
    Accepted(T),
    /// They said no.
    Declined,
    /// They closed the question without choosing.
    Cancelled,
}

impl<T> Answer<T> {
    /// The answer, if the user gave one.
    pub fn accepted(self) -> Option<T> {
        if let Self::Accepted(value) = self { Some(value) } else { None }
    }
}

/// The ids of a request's URL elicitations that are not complete, by their keys.
#[derive(Default)]
struct Visits(HashMap<String, String>);

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct FormParams<'a, S> {
    #[serde(skip_serializing_if = "Option::is_none")]
    mode: Option<&'a str>,
    message: &'a str,
    requested_schema: S,
}

#[derive(Deserialize)]
#[serde(expecting = "an object with an `action`")]
pub(super) struct Elicited {
    action: UserAction,
    content: Option<Box<RawValue>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum UserAction {
    Accept,
    Decline,
    Cancel,
}

impl Elicited {
    pub(super) fn read<T>(
        self,
        read: impl FnOnce(&str) -> Result<T, Mismatch>,
    ) -> Result<Answer<T>, Mismatch> {
        match self.action {
            UserAction::Accept => {
                read(self.content.as_deref().map_or("{}", RawValue::get)).map(Answer::Accepted)
            }
            UserAction::Decline => Ok(Answer::Declined),
            UserAction::Cancel => Ok(Answer::Cancelled),
        }
    }
}

/// # Asking the client
///
/// The handler waits for the answer, whatever the client's revision. For a stateless client
/// (2026-07-28) it is kept from one request to the next; if it is gone by then, as after a restart,
/// the call fails unless the tool is `read_only`, `idempotent` or `rerunnable`. Questions that are
/// awaited together, as by `join!`, go out in one round.
///
/// `key` names a question within one request. A client that has not declared the capability is
/// never asked: the request fails. To do something else instead, check
/// [`client_capabilities`](Self::client_capabilities) first. An `Err` means that the client failed,
/// or did not answer in time.
impl RequestContext {
    /// Asks the user to fill in a form. The answer is checked against `T`.
    ///
    /// Never ask for a password or a token this way: use [`elicit_url`](Self::elicit_url).
    ///
    /// ```
    /// use mcp_runtime::prelude::*;
    ///
    /// #[data(form)]
    /// struct Guest {
    ///     /// Your name.
    ///     name: String,
    /// }
    ///
    /// /// Greet the user.
    /// #[tool]
    /// async fn greet(ctx: RequestContext) -> mcp_runtime::Result<String> {
    ///     let guest = ctx.elicit::<Guest>("guest", "Who is there?").await?.accepted();
    ///     Ok(guest.map_or("Hello, stranger.".into(), |guest| format!("Hello, {}.", guest.name)))
    /// }
    /// ```
    // The future of an `async fn` would carry the bound, and the compiler would report a type that
    // is not a form three times: at the call, at its result and at the `.await`.
    pub fn elicit<T: Form>(
        &self,
        key: &str,
        message: impl AsRef<str>,
    ) -> Pin<Box<dyn Future<Output = Result<Answer<T>>> + Send + '_>> {
        let key = key.to_owned();
        let message = message.as_ref().to_owned();
        Box::pin(async move {
            self.require(Capability::Forms).await?;
            let (schema, shape) = crate::schema::form::of::<T>(self.revision())?;
            let question = self.form(&message, schema)?;
            let read = |elicited: Elicited| {
                elicited.read(|content| Reading::new(Policy::FORM).read(&shape, content))
            };
            self.ask(&key, &question, read).await
        })
    }

    /// Asks the user for one of `choices`, as [`elicit`](Self::elicit) asks for a form. Fails if
    /// there are none. A handler that is run again must offer the same ones, in the same order.
    ///
    /// ```
    /// use mcp_runtime::prelude::*;
    ///
    /// /// Switch to another branch.
    /// #[tool]
    /// async fn switch(ctx: RequestContext) -> mcp_runtime::Result<Option<String>> {
    ///     let branches = vec!["main".to_owned(), "next".to_owned()];
    ///     Ok(ctx.choose("branch", "Which branch?", branches).await?.accepted())
    /// }
    /// ```
    pub fn choose(
        &self,
        key: &str,
        message: impl AsRef<str>,
        choices: impl IntoIterator<Item: AsRef<str>>,
    ) -> impl Future<Output = Result<Answer<String>>> + Send + '_ {
        // Owned before the first await, so that the future is `Send` whatever the iterator is.
        let key = key.to_owned();
        let message = message.as_ref().to_owned();
        let mut seen = HashSet::new();
        let choices = choices.into_iter().map(|choice| choice.as_ref().to_owned());
        let choices: Vec<_> = choices.filter(|choice| seen.insert(choice.clone())).collect();
        async move {
            if choices.is_empty() {
                return Err(Error::text(format!("there is nothing to choose from for `{key}`")));
            }
            self.require(Capability::Forms).await?;
            let schema = json!({
                "type": "object",
                "properties": { "choice": { "type": "string", "title": "Choice", "enum": choices } },
                "required": ["choice"],
            });
            let read = |elicited: Elicited| {
                elicited.read(|content| {
                    let given = json::member(content, "choice").and_then(json::string);
                    let chosen = choices.iter().find(|choice| given.as_deref() == Some(choice));
                    chosen
                        .cloned()
                        .ok_or_else(|| Mismatch::new("is not one of the choices").under("choice"))
                })
            };
            self.ask(&key, &self.form(&message, schema)?, read).await
        }
    }

    /// Asks the user to open `url`, for what must not pass through the client, such as a login or
    /// a payment. `Accepted` means that they agreed to open it, not that they have finished.
    pub async fn elicit_url(
        &self,
        key: &str,
        message: impl AsRef<str>,
        url: impl AsRef<str>,
    ) -> Result<Answer<()>> {
        self.require(Capability::Urls).await?;
        let url = Uri::new(url.as_ref())?;
        let mut params = json!({ "mode": "url", "message": message.as_ref(), "url": url });
        if Feature::ElicitationIds.is_in(self.revision()) {
            let id = crypto::random_id();
            params["elicitationId"] = id.as_str().into();
            self.exchange().slot::<Visits>().lock().0.insert(key.to_owned(), id);
        }
        let question = ServerRequest::new(Capability::Urls, "elicitation/create", &params)?;
        self.ask(key, &question, |elicited: Elicited| elicited.read(|_| Ok(()))).await
    }

    /// Says that the user has finished at the URL of [`elicit_url`](Self::elicit_url) with this
    /// `key`, so that the client can take its notice down. Only revision 2025-11-25 has such a
    /// message; for others this does nothing.
    pub fn complete_url_elicitation(&self, key: &str) {
        let id = self.exchange().slot::<Visits>().lock().0.remove(key);
        if let Some(id) = id.filter(|_| !self.exchange().has_ended()) {
            let params = json!({ "elicitationId": id });
            self.exchange().outbox().notify("notifications/elicitation/complete", &params);
        }
    }

    /// Asks the client's model to continue a conversation.
    pub async fn sample(&self, key: &str, mut request: Sampling) -> Result<Sampled> {
        self.require(Capability::Sampling).await?;
        let needs = if internal::uses_tools(&request) {
            Capability::SamplingTools
        } else {
            Capability::Sampling
        };
        self.require(needs).await?;
        if Feature::SamplingTools.is_in(self.revision())
            && !internal::supports(self.client_capabilities(), Capability::SamplingContext)
        {
            internal::leave_out_context(&mut request);
        }
        for message in internal::messages_mut(&mut request) {
            internal::degrade(&mut message.content, self.revision());
            let kind = serde_json::to_value(&message.content)?["type"].take();
            if kind == "resource" || kind == "resource_link" {
                return Err(Error::text("this client can sample only from text and media"));
            }
        }
        self.ask(key, &ServerRequest::new(needs, "sampling/createMessage", &request)?, Ok).await
    }

    /// Asks for the directories that the client offers to work in.
    pub async fn roots(&self, key: &str) -> Result<Vec<Root>> {
        #[derive(Deserialize)]
        struct Roots {
            roots: Vec<Root>,
        }

        self.require(Capability::Roots).await?;
        self.ask(
            key,
            &ServerRequest::new(Capability::Roots, "roots/list", &json!({}))?,
            |all: Roots| Ok(all.roots),
        )
        .await
    }

    pub(super) async fn require(&self, capability: Capability) -> Result<()> {
        let exchange = self.exchange();
        if !matches!(exchange.request.method, Method::Invoke(_)) {
            return Err(Error::text("only a tool, a resource or a prompt can ask the client"));
        }
        if exchange.is_trial() {
            return Err(exchange.refuse(Error::fault("there is no client to ask")).await);
        }
        if internal::supports(self.client_capabilities(), capability) {
            return Ok(());
        }
        Err(exchange.refuse(Error::missing_capability(capability)).await)
    }

    pub(super) fn form(
        &self,
        message: &str,
        requested_schema: impl Serialize,
    ) -> Result<ServerRequest> {
        let mode = Feature::Urls.is_in(self.revision()).then_some("form");
        ServerRequest::new(
            Capability::Forms,
            "elicitation/create",
            &FormParams { mode, message, requested_schema },
        )
    }

    pub(super) async fn ask<A: DeserializeOwned, T>(
        &self,
        key: &str,
        question: &ServerRequest,
        read: impl Fn(A) -> Result<T, Mismatch>,
    ) -> Result<T> {
        let exchange = self.exchange();
        let questions = exchange.service::<Questions>()?;
        let conversation = exchange.slot::<Conversation>();
        let key = conversation.lock().question_keys.unique(key);
        let read = |answer: &RawValue| {
            let mismatch =
                |why: Mismatch| Error::invalid_params(why.under(&key).describe("answer"));
            Reading::new(Policy::PLAIN)
                .read(Shape::any(), answer.get())
                .and_then(&read)
                .map_err(mismatch)
        };
        if !exchange.revision.is_stateless() {
            return read(&ask_by_request(&questions, exchange, question).await?);
        }
        if let Some(answer) = rounds::ask(exchange, &key, question, key != CONFIRM_KEY, &read).await
        {
            return answer;
        }
        let mailbox = conversation.lock().mailbox.clone().filter(|_| !exchange.has_ended());
        let mailbox = mailbox.ok_or_else(super::unanswered)?;
        read(&questions.wait(exchange, mailbox.ask(exchange, &key, question)).await?)
    }
}
