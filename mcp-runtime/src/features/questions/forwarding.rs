//! A round that reaches one replica, for a handler that waits in another.
//!
//! The round goes over the bus to the handler's id, and what the handler sends comes back to an
//! address of the round's own. A replica that does not answer may be dead, or only slow. So before
//! either of the two acts on the round it takes a claim in the store, which only one can get.

use std::time::Duration;

use mcp_runtime_core::wire::internal;
use serde::{Deserialize, Serialize};
use tokio::time::timeout;

use super::{Questions, rerun::claim, rounds::Answers, waiting::Handler};
use crate::{
    base::{Error, OnDrop, Result, SentError, crypto},
    protocol::{Payload, RpcReply, RpcRequest, json},
    request::{Exchange, Mailslot, OutboxReader, RequestContext},
};

/// How long the handler's replica has to say that it is there.
const FIRST_WORD: Duration = Duration::from_secs(2);
const HEARTBEAT: Duration = Duration::from_secs(2);
const LONGEST_SILENCE: Duration = Duration::from_secs(15);

#[derive(Serialize, Deserialize)]
pub(super) struct ForwardedRound {
    reply_to: String,
    /// The JSON of the round's `_meta`.
    meta: String,
    capabilities: u32,
    answers: Answers,
}

/// What the handler's replica says.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Report {
    Working,
    /// A notification for the client.
    Message(String),
    /// The JSON of the whole result.
    Result(String),
    Error(SentError),
}

/// The round's client has left.
#[derive(Serialize, Deserialize)]
struct Cancel {}

fn cancel_address(round: &str) -> String {
    format!("{round}/cancel")
}

/// Has the replica that keeps the handler `id` serve this round. `None` if no replica does.
pub(super) async fn forward(
    questions: &Questions,
    id: &str,
    exchange: &Exchange,
    answers: &Answers,
) -> Result<Option<Payload>> {
    if !questions.lifecycle.has_successors {
        return Ok(None);
    }
    let address = crypto::random_id();
    let mut mailslot = questions.hub.open_mailslot(address.clone());
    let round = ForwardedRound {
        reply_to: address.clone(),
        meta: json::object(exchange.request.meta()),
        capabilities: internal::bits(exchange.capabilities),
        answers: answers.clone(),
    };
    let cancel = OnDrop::new(|| questions.hub.send_soon(&cancel_address(&address), &Cancel {}));
    questions.hub.send(id, &round).await?;
    let mut next = timeout(FIRST_WORD, mailslot.next()).await.ok();
    if next.is_none() && claim(questions, &address).await? {
        cancel.disarm();
        return Ok(None);
    }
    let outcome = loop {
        match next {
            Some(Report::Result(json)) => break Ok(Some(Payload::Written(json))),
            Some(Report::Error(error)) => break Err(error.into()),
            Some(Report::Message(message)) => exchange.outbox().log(message.into_bytes()),
            Some(Report::Working) | None => {}
        }
        let lost =
            "the server that ran this call stopped answering, and part of it may have been done";
        next =
            Some(timeout(LONGEST_SILENCE, mailslot.next()).await.map_err(|_| Error::fault(lost))?);
    };
    cancel.disarm();
    outcome
}

/// The next round from another replica on which this one may act.
pub(super) async fn next_round(questions: &Questions, mut mailslot: Mailslot) -> ForwardedRound {
    loop {
        let round: ForwardedRound = mailslot.next().await;
        match claim(questions, &round.reply_to).await {
            Ok(true) => return round,
            Ok(false) => {}
            Err(error) => tracing::warn!(%error, "a round from another replica could not be taken"),
        }
    }
}

/// Runs the handler for a round that another replica has with its client.
pub(super) async fn serve(questions: &Questions, handler: Handler, round: ForwardedRound) {
    let ForwardedRound { reply_to, meta, capabilities, answers } = round;
    let _busy = questions.lifecycle.busy();
    let mut cancellation = questions.hub.open_mailslot(cancel_address(&reply_to));
    let first = handler.context.exchange();
    let params = json::object([("_meta", meta.as_str())]);
    let Ok(request) = RpcRequest::new(first.request.method_name(), &params) else { return };
    let mut exchange = first.beside(request);
    exchange.capabilities = internal::from_bits(capabilities, first.revision);
    let round = RequestContext::new(exchange);
    let mut messages = OutboxReader::new(vec![round.clone()]);

    let report = async |report: Report| {
        if let Err(error) = questions.hub.send(&reply_to, &report).await {
            tracing::warn!(%error, "a round's message did not reach the replica that has its client");
        }
    };
    let as_report = |message: Vec<u8>| Report::Message(String::from_utf8_lossy(&message).into());
    let (ended, mut outcome) = tokio::sync::oneshot::channel();
    let run = async {
        drop(ended.send(questions.workers.drive(Box::pin(handler.resume(&round, answers))).await));
    };
    let relay = async {
        report(Report::Working).await;
        let outcome = loop {
            tokio::select! {
                biased;
                outcome = &mut outcome => break outcome,
                message = timeout(HEARTBEAT, messages.next()) => {
                    report(message.map_or(Report::Working, as_report)).await;
                }
            }
        };
        round.exchange().outbox().conclude();
        while let Some(message) = messages.take() {
            report(as_report(message)).await;
        }
        if let Ok(outcome) = outcome {
            report(last_report(questions, round.exchange(), outcome)).await;
        }
    };
    tokio::select! {
        _ = async { tokio::join!(run, relay) } => {}
        Cancel {} = cancellation.next() => {}
    }
}

fn last_report(questions: &Questions, round: &Exchange, outcome: Result<Payload>) -> Report {
    if let Err(error) = &outcome {
        return Report::Error(error.into());
    }
    let mut json = Vec::new();
    let reply =
        RpcReply { id: None, revision: round.revision, outcome, meta: round.take_result_meta() };
    reply.write_outcome(&questions.info, &mut json);
    Report::Result(String::from_utf8_lossy(&json).into())
}
