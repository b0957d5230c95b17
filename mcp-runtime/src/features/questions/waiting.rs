//! Handlers that wait for a stateless client's next round.
//!
//! Each has a tokio task, which goes on polling it, so that its timers and its other work run as
//! they do while a handshake client is asked. The next round takes it from there.

use std::{
    collections::HashMap,
    future::{pending, ready},
    pin::pin,
    sync::Arc,
};

use tokio::{sync::oneshot, time::sleep};

use super::{
    Conversation, Questions,
    forwarding::{self, ForwardedRound},
    rounds::Answers,
};
use crate::{
    base::{Error, Limits, Lock, Permit, Quota, Result},
    protocol::{Payload, RpcReply},
    request::{ClientWait, Exchange, Mailslot, Remainder, RequestContext},
};

/// What a waiting call is taken to hold beside its request's text: its futures, its task, and the
/// buffer that its HTTP headers lie in.
const OVERHEAD: usize = 16 * 1024;

/// A suspended handler, inside its middleware.
pub(super) struct Handler {
    pub(super) context: RequestContext,
    pub(super) remainder: Remainder,
}

impl Handler {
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

type Taker = oneshot::Sender<Handler>;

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
    pub(super) async fn take(&self, id: &str) -> Option<Handler> {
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
    pub(super) fn keep(self: Arc<Self>, id: String, handler: Handler, room: Room, can_rerun: bool) {
        handler.context.exchange().resume_in(None);
        // Both are open before the client can know the id.
        let (sender, taken) = oneshot::channel();
        self.waiting.handlers.lock().insert(id.clone(), sender);
        let has_replicas = self.lifecycle.has_successors;
        let mailslot = has_replicas.then(|| self.hub.open_mailslot(id.clone()));
        // Another replica may yet bring the answer to a call that would otherwise be lost.
        let lingers = has_replicas && !can_rerun && !handler.context.exchange().origin.is_local;
        let busy = lingers.then(|| self.lifecycle.busy_until_stopped());
        tokio::spawn(async move {
            let Handler { context, mut remainder } = handler;
            let arrival = tokio::select! {
                biased;
                arrival = self.arrival(taken, mailslot) => arrival,
                () = sleep(self.limits.state_ttl) => None,
                () = self.last_chance(lingers) => None,
                () = self.drive(context.exchange(), &mut remainder) => None,
            };
            self.waiting.handlers.lock().remove(&id);
            drop(room);
            let handler = Handler { context, remainder };
            match arrival {
                Some(Arrival::Here(taker)) => drop(taker.send(handler)),
                Some(Arrival::Forwarded(round)) => {
                    Box::pin(forwarding::serve(&self, handler, round)).await;
                }
                None => {}
            }
            drop(busy);
        });
    }

    async fn arrival(
        &self,
        taken: oneshot::Receiver<Taker>,
        mailslot: Option<Mailslot>,
    ) -> Option<Arrival> {
        let forwarded = pin!(async {
            match mailslot {
                Some(mailslot) => Box::pin(forwarding::next_round(self, mailslot)).await,
                None => pending().await,
            }
        });
        tokio::select! {
            biased;
            round = forwarded => Some(Arrival::Forwarded(round)),
            taker = taken => taker.ok().map(Arrival::Here),
        }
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
        let _no_timeout = ClientWait::begin(exchange);
        let reply = self.workers.drive(&mut *remainder).await;
        *remainder = Box::pin(ready(reply));
        pending::<()>().await;
    }
}
