//! The requests of one connection: those that run, and those that wait for their turn.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
};

use super::turn::Turn;
use crate::{
    engine::Job,
    request::{Exchange, Hub, OutboxReader, RequestContext, Tracked},
};

/// The requests of a job that did not end in its first poll. The client can cancel them.
pub(super) struct Admitted {
    requests: Vec<Tracked>,
    pub(super) load: Load,
}

/// A job that has yet to end, and the way to its messages.
pub(super) struct Unfinished {
    pub(super) job: Job,
    pub(super) messages: OutboxReader,
}

impl From<Job> for Unfinished {
    fn from(job: Job) -> Self {
        Self { messages: job.messages(), job }
    }
}

/// What counts against a connection's limits.
#[derive(Clone, Copy, Default)]
pub(super) struct Load {
    pub(super) requests: usize,
    pub(super) bytes: usize,
}

/// A subscription never ends by itself, and has a limit of its own.
fn is_counted(exchange: &Exchange) -> bool {
    !exchange.request.is_stream
}

impl Admitted {
    pub(super) fn new<'a>(
        hub: &Arc<Hub>,
        requests: impl Iterator<Item = &'a RequestContext>,
    ) -> Self {
        let requests: Vec<_> = requests.map(|context| hub.track(context)).collect();
        let load =
            requests.iter().map(Tracked::exchange).fold(Load::default(), |sum, exchange| Load {
                requests: sum.requests + usize::from(is_counted(exchange)),
                bytes: sum.bytes + exchange.request.text().len(),
            });
        Self { requests, load }
    }

    pub(super) fn requests(&self) -> impl Iterator<Item = &Exchange> {
        self.requests.iter().map(Tracked::exchange)
    }
}

#[derive(Default)]
#[expect(clippy::struct_excessive_bools, reason = "each can hold without the others")]
pub(super) struct Jobs {
    running: HashMap<u64, Admitted>,
    /// Those of them that have not been woken since their first poll, and so have no task.
    pub(super) sleeping: HashMap<u64, Unfinished>,
    next_ticket: u64,
    /// The requests that run, but for subscriptions.
    pub(super) counted: usize,
    /// How many jobs have ended.
    pub(super) ended: u64,
    pub(super) queue: VecDeque<(Job, Admitted)>,
    pub(super) queued_bytes: usize,
    /// No job has ended for a while, although the queue is full.
    pub(super) is_stuck: bool,
    /// A timer will start the queued jobs for which memory has been freed.
    pub(super) will_look_again: bool,
    /// The request that the reader polls is here, and is only entered if that takes long.
    pub(super) turn: Turn<RequestContext>,
    /// How many more requests must run their plain functions on other threads.
    pub(super) cautious_requests: u32,
    /// The reader waits for room.
    pub(super) is_paused: bool,
    pub(super) is_closed: bool,
}

impl Jobs {
    pub(super) fn new_ticket(&mut self) -> u64 {
        self.next_ticket += 1;
        self.next_ticket
    }

    /// Counts a job as running, until its ticket [leaves](Self::leave).
    pub(super) fn enter(&mut self, ticket: u64, job: Admitted) {
        self.counted += job.load.requests;
        job.requests().for_each(Exchange::count_text);
        self.running.insert(ticket, job);
    }

    pub(super) fn leave(&mut self, ticket: u64) {
        if let Some(Admitted { load, .. }) = self.running.remove(&ticket) {
            self.counted -= load.requests;
            self.ended += 1;
            self.is_stuck = false;
        }
    }

    /// Takes the jobs that were cancelled out of the queue.
    pub(super) fn drop_cancelled(&mut self) {
        let is_wanted = |(job, admitted): &(Job, Admitted)| {
            job.is_batch() || !admitted.requests().all(Exchange::is_cancelled)
        };
        self.queue.retain(is_wanted);
        self.queued_bytes = self.queue.iter().map(|(_, admitted)| admitted.load.bytes).sum();
    }

    /// The jobs that run, subscriptions included.
    pub(super) fn count(&self) -> usize {
        self.running.len()
    }

    pub(super) fn requests(&self) -> impl Iterator<Item = &Exchange> {
        self.running.values().flat_map(Admitted::requests)
    }

    /// Those, and the one that the reader polls.
    pub(super) fn started(&self) -> impl Iterator<Item = &Exchange> {
        self.requests().chain(self.turn.request().map(RequestContext::exchange))
    }

    /// Whether nothing can end until the client has said more.
    pub(super) fn waits_on_client(&self) -> bool {
        let mut counted = self.requests().filter(|exchange| is_counted(exchange));
        if self.is_stuck {
            // The others may be waiting for one that is, as for a lock that it holds.
            counted.any(Exchange::waits_on_client)
        } else {
            self.counted > 0 && counted.all(Exchange::waits_on_client)
        }
    }
}
