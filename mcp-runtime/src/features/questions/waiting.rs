//! Handlers that wait for a stateless client's next round, on whichever replica that arrives.
//!
//! Each has a tokio task, which goes on polling it, so that its timers and its other work run as
//! they do while a handshake client is asked. The next round takes it from there.
//!
//! A round that reaches another replica goes over the bus to the handler's id, and what the handler
//! sends comes back to an address of the round's own. A replica that does not answer may be dead, or
//! only slow. So before either of the two acts on the round it takes a claim in the store, which only
//! one can get.

use std::{
    collections::HashMap,
    future::{pending, ready},
    sync::Arc,
    time::Duration,
};

use mcp_runtime_core::wire::internal;
use serde::{Deserialize, Serialize};
use tokio::{
    sync::oneshot,
    time::{sleep, timeout},
};

use super::{Conversation, Questions, rerun::claim, rounds::Answers};
use crate::{
    base::{Error, Limits, Lock, OnDrop, Permit, Quota, Result, SentError, crypto, spawn},
    protocol::{Payload, RpcReply, RpcRequest, json},
    request::{Exchange, Mailslot, OutboxReader, Remainder, RequestContext},
};

/// What a waiting call is taken to hold beside its request's text: its futures, its task, and the
/// buffer that its HTTP headers lie in.
const OVERHEAD: usize = 16 * 1024;

/// A suspended handler, inside its middleware.
pub(super) struct SuspendedHandler {
    pub(super) context: RequestContext,
    pub(super) remainder: Remainder,
}

impl SuspendedHandler {
    /// Runs the handler as a part of `round`, until it asks again or ends.
    pub(super) async fn resume(self, round: &RequestContext, answers: Answers) -> Result<Payload> {
        let exchange = self.context.exchange();
        exchange.resume_in(Some(round.clone()));
        exchange.slot::<Conversation>().lock().deliver(exchange, answers);
        let cancelled = || Error::fault("the call was cancelled");
        let RpcReply { outcome, meta, .. } = self.remainder.await.ok_or_else(cancelled)?;
        for (key, value) in meta {
            round.exchange().add_result_meta(key, value);
        }
        outcome
    }
}

type Taker = oneshot::Sender<SuspendedHandler>;

pub(crate) struct Waiting {
    handlers: Lock<HashMap<String, oneshot::Sender<Taker>>>,
    /// A part of the server's memory, so that the rounds which free it can still get in.
    share: Arc<Quota>,
}

/// What a waiting call counts as: in the share of all such calls, and in the server's memory.
pub(super) struct Room {
    _share: Permit,
    _memory: Permit,
}

impl Waiting {
    pub(crate) fn new(limits: &Limits) -> Self {
        Self { handlers: Lock::default(), share: Quota::new(limits.bytes_in_flight / 4 * 3) }
    }

    pub(super) fn make_room(&self, exchange: &Exchange) -> Option<Room> {
        let holder = exchange.holder();
        let share = self.share.take(OVERHEAD + exchange.request.text().len(), holder)?;
        exchange.count_text();
        Some(Room { _share: share, _memory: exchange.memory().charge(OVERHEAD, holder) })
    }

    /// The handler with this id, if it waits in this process.
    pub(super) async fn take(&self, id: &str) -> Option<SuspendedHandler> {
        let (taker, handler) = oneshot::channel();
        self.handlers.lock().remove(id)?.send(taker).ok()?;
        handler.await.ok()
    }
}

/// What comes for a waiting handler.
enum Arrival {
    Here(Taker),
    Forwarded(ForwardedRound),
}

impl Questions {
    /// Keeps a handler until a round takes it, its state expires, or the server stops.
    pub(super) fn keep(
        self: Arc<Self>,
        id: String,
        handler: SuspendedHandler,
        room: Room,
        can_rerun: bool,
    ) {
        handler.context.exchange().resume_in(None);
        // Both are open before the client can know the id.
        let (sender, taken) = oneshot::channel();
        self.waiting.handlers.lock().insert(id.clone(), sender);
        let has_replicas = self.lifecycle.has_successors;
        let mailslot = has_replicas.then(|| self.hub.open_mailslot(id.clone()));
        // Another replica may yet bring the answer to a call that would otherwise be lost.
        let lingers = has_replicas && !can_rerun && !handler.context.exchange().origin.is_local;
        let busy = lingers.then(|| self.lifecycle.busy_until_stopped());
        spawn::future(async move {
            let SuspendedHandler { context, mut remainder } = handler;
            let forwarded = async {
                match mailslot {
                    Some(mailslot) => Box::pin(next_round(&self, mailslot)).await,
                    None => pending().await,
                }
            };
            let arrival = tokio::select! {
                biased;
                round = forwarded => Some(Arrival::Forwarded(round)),
                taker = taken => taker.ok().map(Arrival::Here),
                () = sleep(self.limits.state_ttl) => None,
                () = self.last_chance(lingers) => {
                    // The replica that gets the answer runs the call again, and reports it.
                    if has_replicas && can_rerun {
                        context.exchange().omit_report(true);
                    }
                    None
                }
                () = self.drive(context.exchange(), &mut remainder) => None,
            };
            self.waiting.handlers.lock().remove(&id);
            drop(room);
            let handler = SuspendedHandler { context, remainder };
            match arrival {
                Some(Arrival::Here(taker)) => drop(taker.send(handler)),
                Some(Arrival::Forwarded(round)) => {
                    Box::pin(serve(&self, handler, round)).await;
                }
                None => {}
            }
            drop(busy);
        });
    }

    async fn last_chance(&self, lingers: bool) {
        self.lifecycle.stopping().await;
        if lingers {
            sleep(self.limits.shutdown_grace / 2).await;
        }
    }

    /// Polls a handler that has no request. If it ends meanwhile, its reply waits in its place.
    async fn drive(&self, exchange: &Exchange, remainder: &mut Remainder) {
        let _not_suspended_again = exchange.hold();
        let _no_timeout = exchange.wait_on_client();
        let reply = self.workers.drive(&mut *remainder).await;
        *remainder = Box::pin(ready(reply));
        pending::<()>().await;
    }
}

/// How long the handler's replica has to say that it is there.
const FIRST_WORD: Duration = Duration::from_secs(2);
const HEARTBEAT: Duration = Duration::from_secs(2);
const LONGEST_SILENCE: Duration = Duration::from_secs(15);

#[derive(Serialize, Deserialize)]
struct ForwardedRound {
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
async fn next_round(questions: &Questions, mut mailslot: Mailslot) -> ForwardedRound {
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
async fn serve(questions: &Questions, handler: SuspendedHandler, round: ForwardedRound) {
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
