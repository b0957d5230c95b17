//! Asking the client, in one way for every revision.
//!
//! A handshake client is sent a request ([`ask_by_request`]). A stateless one is answered with
//! `input_required` (`rounds`), and the handler is `waiting` until a later request brings the
//! answer, if need be from another replica. A handler that has outlived its request
//! asks through a [`Mailbox`].

mod ask;
mod confirm;
mod conversation;
#[doc(hidden)]
pub(crate) mod form;
#[cfg(feature = "mount")]
mod relayed;
mod rerun;
mod rounds;
mod waiting;

use std::{future::pending, sync::Arc};

use mcp_runtime_core::{
    duration,
    wire::{Capability, internal},
};
use serde_json::{json, value::RawValue};
use tokio::time::{sleep, timeout};

use crate::{
    base::{BoxFuture, Error, Lifecycle, Limits, OnDrop, Result, Workers, crypto, excerpt},
    catalog::{Fallback, Registry},
    engine::{Call, CallHook},
    protocol::{Method, Payload, ServerInfo, StateKeys, encode},
    request::{Exchange, Hub, RequestContext},
    store::Records,
};

pub use ask::{Answer, Form};
pub(crate) use conversation::{Conversation, Mailbox, RecordedAnswer, ServerRequest, Transcript};
pub(crate) use waiting::Waiting;

pub(crate) struct Questions {
    pub(crate) info: Arc<ServerInfo>,
    pub(crate) keys: StateKeys,
    pub(crate) limits: Arc<Limits>,
    pub(crate) hub: Arc<Hub>,
    pub(crate) lifecycle: Arc<Lifecycle>,
    pub(crate) registry: Arc<Registry>,
    pub(crate) store: Arc<Records>,
    pub(crate) workers: Arc<Workers>,
    pub(crate) waiting: Waiting,
    pub(crate) confirm_fallback: Fallback,
}

impl CallHook for Questions {
    fn admit<'a>(&'a self, call: &'a Call) -> Option<BoxFuture<'a, Result<Option<Payload>>>> {
        let exchange = call.context().exchange();
        // A detached handler that is run again has been given its transcript.
        if exchange.is_detached() {
            self.restore_defaults(exchange);
            return None;
        }
        let is_round = exchange.request.has_input && exchange.revision.is_stateless();
        is_round.then(|| Box::pin(rounds::resume(self, call)) as _)
    }

    fn check(&self, call: &Call) -> Result<()> {
        self.keep_defaults(call.context().exchange())
    }

    fn before<'a>(&'a self, call: &'a Call) -> Option<BoxFuture<'a, Result<()>>> {
        let exchange = call.context().exchange();
        let confirmation = self.confirmation(call);
        if confirmation.is_none() && !exchange.was_suspended() && !exchange.request.has_input {
            return None;
        }
        Some(Box::pin(async move {
            if let Some(confirmation) = confirmation {
                confirmation.await?;
            }
            if call.item().0.is_rerunnable() { Ok(()) } else { self.claim_body(exchange).await }
        }))
    }
}

impl Questions {
    fn confirmation<'a>(&self, call: &'a Call) -> Option<BoxFuture<'a, Result<()>>> {
        let template = call.item().as_tool()?.confirm.as_ref()?;
        let context = call.context();
        if internal::supports(context.client_capabilities(), Capability::Forms) {
            return Some(Box::pin(confirm::confirm(call, template)));
        }
        match self.confirm_fallback {
            // Of a redirected call, the client has approved only the relay.
            Fallback::Proceed if !context.exchange().request.is_redirected() => None,
            _ => Some(Box::pin(confirm::cannot_confirm(context))),
        }
    }

    /// Whether the item that a request invokes may be run again once it has begun.
    fn is_rerunnable(&self, context: &RequestContext) -> bool {
        let request = &context.exchange().request;
        let (Method::Invoke(kind), Ok(subject)) = (request.method, request.subject()) else {
            return false;
        };
        self.registry.view(context).find(kind, subject).is_ok_and(|(item, _)| item.is_rerunnable())
    }

    /// Waits for the client. The wait is bounded, and does not count against a handler's timeout.
    async fn wait<T>(
        &self,
        exchange: &Exchange,
        answer: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let _wait = exchange.wait_on_client();
        let limit = self.limits.answer_timeout;
        let late = || format!("the client did not answer within {}", duration::display(limit));
        tokio::select! {
            biased;
            answer = timeout(limit, answer) => answer.unwrap_or_else(|_| Err(Error::fault(late()))),
            () = exchange.ended() => Err(unanswered()),
            () = self.too_late(exchange) => Err(Error::unavailable("the server stopped before the client answered")),
        }
    }

    /// Completes when the server is stopping, and a question must be given up so that its handler
    /// can still end. A server that stops takes no more requests, so only a replica can bring the
    /// answer.
    async fn too_late(&self, exchange: &Exchange) {
        self.lifecycle.stopping().await;
        match (self.lifecycle.has_successors, exchange.is_detached()) {
            (false, _) => {}
            (true, false) => sleep(self.limits.shutdown_grace / 2).await,
            // Whoever takes the handler over asks again.
            (true, true) => pending().await,
        }
    }
}

fn unanswered() -> Error {
    Error::fault("the request ended before the client answered")
}

async fn ask_by_request(
    questions: &Questions,
    exchange: &Exchange,
    question: &ServerRequest,
) -> Result<Box<RawValue>> {
    let session = exchange.session().ok_or_else(|| Error::fault("there is no client to ask"))?;
    // Random, because the answer may reach any replica.
    let id = crypto::random_id();
    let expected = questions.hub.expect_answer(session.key(), &id);
    // Tells the client, unless the question was answered, that it can take the question down.
    let withdrawal = OnDrop::new(|| {
        let params = json!({ "requestId": id });
        exchange.outbox().notify("notifications/cancelled", &params);
    });
    // This does not wait for room, so a withdrawal never comes before its question.
    exchange.outbox().push(encode::message(Some(&id), &question.method, &question.params));
    let answer = questions.wait(exchange, async {
        tokio::select! {
            biased;
            answer = expected => Ok(answer),
            () = session.hung_up.raised() => Err(Error::fault("the client left before it answered")),
        }
    });
    let answer = answer.await?;
    withdrawal.disarm();
    answer.map_err(|why| Error::fault(format!("the client could not answer: {}", excerpt(&why))))
}
