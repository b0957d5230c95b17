//! One connection: when its jobs start, when its reader pauses, and how it ends.

use std::{
    io::Read,
    sync::{Arc, Condvar, OnceLock, PoisonError},
    thread::{self, Thread},
    time::{Duration, Instant},
};

use tokio::{
    runtime::Handle,
    sync::Notify,
    time::{sleep, timeout},
};

use super::{
    jobs::{Admitted, Jobs, Unfinished},
    lines::LineReader,
    output::{LineWriter, Outlet},
};
use crate::{
    base::{Error, Holder, Lock, Ticker, spawn},
    engine::Job,
    protocol::{RequestId, RpcReply, RpcResponse},
    request::{Event, Feed, Session},
    transport::TransportContext,
};

/// Past this many unsent bytes, the messages of handlers stay in their outboxes.
const BACKLOG: usize = 1 << 20;
/// Nothing signals that a handler has begun to wait on the client, or that memory was freed elsewhere.
const LOOK_AGAIN: Duration = Duration::from_millis(20);

pub(super) struct StdioConnection {
    pub(super) server: Arc<TransportContext>,
    pub(super) session: Arc<Session>,
    pub(super) runtime: Handle,
    pub(super) input: Lock<LineReader>,
    pub(super) output: LineWriter,
    pub(super) watchdog: Ticker,
    pub(super) jobs: Lock<Jobs>,
    pub(super) read_failure: Lock<Option<std::io::Error>>,
    changes: Feed,
    /// Held while changes move from the feed to the output, so that no reply overtakes them.
    relaying: Lock<()>,
    /// Writes for the runtime's workers, which must not block.
    writer: OnceLock<Option<Thread>>,
    /// Wakes a reader that has paused.
    room: Condvar,
    /// Wakes tasks when a job has ended or lines were written.
    moved: Notify,
}

impl StdioConnection {
    pub(super) fn open(
        server: &Arc<TransportContext>,
        runtime: Handle,
        input: Box<dyn Read + Send>,
        output: Box<dyn Outlet>,
    ) -> Arc<Self> {
        let session = Arc::new(Session::of_connection());
        Arc::new(Self {
            server: Arc::clone(server),
            changes: Feed::open(&server.hub, Some(session.key())),
            relaying: Lock::new(()),
            session,
            runtime,
            input: Lock::new(LineReader::new(input, server.limits.message_bytes)),
            output: LineWriter::new(
                output,
                Arc::clone(&server.trace),
                server.memory.permit(&Holder::NOBODY),
            ),
            watchdog: Ticker::default(),
            jobs: Lock::default(),
            read_failure: Lock::new(None),
            writer: OnceLock::new(),
            room: Condvar::new(),
            moved: Notify::new(),
        })
    }

    fn has_room(&self, jobs: &Jobs) -> bool {
        let limits = &self.server.limits;
        // Listens and tasks do not end by themselves, so a request never waits for them alone.
        let is_idle = jobs.counted == 0 && self.output.unsent() == 0;
        jobs.counted < limits.requests_in_flight
            && (is_idle || self.server.memory.used() < limits.bytes_in_flight)
    }

    /// Whether a new job may start at once. An urgent one does not wait for memory, which it may free.
    pub(super) fn may_start(&self, jobs: &Jobs, job: &Job) -> bool {
        jobs.queue.is_empty() && self.has_room(jobs)
            || jobs.counted < self.server.limits.requests_in_flight
                && job.is_urgent(&self.server.engine)
    }

    pub(super) fn admit(&self, job: &Job) -> Admitted {
        Admitted::new(&self.server.hub, job.contexts())
    }

    pub(super) fn enqueue(self: &Arc<Self>, job: Job) {
        let mut jobs = self.jobs.lock();
        if self.is_queue_full(&jobs) && jobs.waits_on_client() {
            drop(jobs);
            let error = Error::unavailable("overloaded: answer the server's open questions first");
            return self.respond(job.refuse(&error));
        }
        let admitted = self.admit(&job);
        jobs.queued_bytes += admitted.load.bytes;
        jobs.queue.push_back((job, admitted));
        self.start_queued(&mut jobs);
    }

    fn is_queue_full(&self, jobs: &Jobs) -> bool {
        let limits = &self.server.limits;
        jobs.queue.len() >= limits.queued_requests || jobs.queued_bytes >= limits.message_bytes
    }

    /// Whether the reader must stop reading. It must not if the answers that would make room are
    /// among what it has yet to read.
    pub(super) fn must_pause(&self, jobs: &Jobs) -> bool {
        let is_clogged = self.output.unsent() >= self.server.limits.bytes_in_flight;
        !jobs.is_closed && (is_clogged || self.is_queue_full(jobs) && !jobs.waits_on_client())
    }

    pub(super) fn pause(&self) {
        const STUCK_AFTER: Duration = Duration::from_secs(1);
        let mut jobs = self.jobs.lock();
        let since = Instant::now();
        while self.must_pause(&jobs) {
            jobs.is_stuck |= since.elapsed() >= STUCK_AFTER;
            jobs.is_paused = true;
            jobs =
                self.room.wait_timeout(jobs, LOOK_AGAIN).unwrap_or_else(PoisonError::into_inner).0;
        }
        jobs.is_paused = false;
    }

    fn start_queued(self: &Arc<Self>, jobs: &mut Jobs) {
        while self.has_room(jobs)
            && let Some((job, admitted)) = jobs.queue.pop_front()
        {
            jobs.queued_bytes -= admitted.load.bytes;
            let ticket = jobs.new_ticket();
            jobs.enter(ticket, admitted);
            self.spawn(ticket, job.into());
        }
        let waits_for_memory =
            !jobs.queue.is_empty() && jobs.counted < self.server.limits.requests_in_flight;
        if waits_for_memory && !std::mem::replace(&mut jobs.will_look_again, true) {
            let this = Arc::clone(self);
            spawn::future_on(&self.runtime, async move {
                sleep(LOOK_AGAIN).await;
                let mut jobs = this.jobs.lock();
                jobs.will_look_again = false;
                this.start_queued(&mut jobs);
            });
        }
        if jobs.is_paused {
            self.room.notify_one();
        }
    }

    pub(super) fn spawn(self: &Arc<Self>, ticket: u64, job: Unfinished) {
        spawn::future_on(&self.runtime, Arc::clone(self).drive(ticket, job));
    }

    /// Runs the rest of a job, and sends its messages and its reply.
    pub(super) async fn drive(self: Arc<Self>, ticket: u64, job: Unfinished) {
        let Unfinished { mut job, mut messages } = job;
        let forward = async {
            loop {
                self.output.push_message(&messages.next().await);
                self.flush_and_wait_for_room().await;
            }
        };
        let response = tokio::select! {
            biased;
            response = self.server.workers.drive(&mut job) => response,
            never = forward => never,
        };
        self.push_messages(&job);
        if let Some(response) = response {
            self.respond(response);
        }
        // To wake the writer costs more than a write, unless it has several replies to write.
        let is_alone = self.jobs.lock().counted <= 1;
        if !(is_alone && self.output.try_flush(|| self.made_room(&mut self.jobs.lock()))) {
            self.flush_soon();
        }
        drop((job, messages));
        self.leave(ticket);
    }

    /// Takes the messages that wait in a job's outboxes, however much is unsent.
    pub(super) fn push_messages(&self, job: &Job) {
        while let Some(message) = job.take_message() {
            self.output.push_message(&message);
        }
    }

    pub(super) fn leave(self: &Arc<Self>, ticket: u64) {
        let mut jobs = self.jobs.lock();
        jobs.leave(ticket);
        self.made_room(&mut jobs);
    }

    fn made_room(self: &Arc<Self>, jobs: &mut Jobs) {
        self.start_queued(jobs);
        self.moved.notify_waiters();
    }

    /// Takes cancellations and answers to the requests of this connection.
    pub(super) fn deliver(&self, events: &[Event]) {
        for event in events {
            if self.server.hub.deliver(event) && matches!(event, Event::Cancelled { .. }) {
                self.jobs.lock().drop_cancelled();
            }
        }
    }

    /// The changes that a call has made go before its reply. LangChain closes its connection at the
    /// reply, and the Python SDK under it raises an error for a message that comes later.
    pub(super) fn respond(&self, response: RpcResponse) {
        if self.changes.has_heard() && self.output.unsent() < BACKLOG {
            self.push_changes();
        }
        self.output.push_reply(|out| response.write(&self.server.info, out));
    }

    fn push_changes(&self) {
        let _relaying = self.relaying.lock();
        for notification in self.changes.take_notifications() {
            self.output.push_message(&notification);
        }
    }

    async fn flush_and_wait_for_room(self: &Arc<Self>) {
        self.flush_soon();
        self.until(|| self.output.unsent() < BACKLOG || self.output.broken.is_raised()).await;
    }

    /// Writes what is pending on this thread, which may block.
    pub(super) fn flush(self: &Arc<Self>) {
        self.output.flush(|| self.made_room(&mut self.jobs.lock()));
    }

    pub(super) fn flush_soon(self: &Arc<Self>) {
        let start = || {
            let this = Arc::clone(self);
            let write = move || {
                while !this.output.broken.is_raised() {
                    this.flush();
                    thread::park();
                }
            };
            spawn::thread("mcp-writer", write).ok()
        };
        match self.writer.get_or_init(start) {
            Some(writer) => writer.unpark(),
            None => self.flush(),
        }
    }

    async fn until(&self, holds: impl Fn() -> bool) {
        loop {
            let moved = self.moved.notified();
            if holds() {
                return;
            }
            moved.await;
        }
    }

    /// Sends a handshake client its notifications, for as long as the connection lasts.
    pub(super) async fn relay_changes(self: &Arc<Self>) {
        while self.changes.has_changed().await {
            self.push_changes();
            self.flush_and_wait_for_room().await;
        }
    }

    pub(super) fn stop_reading(self: &Arc<Self>) {
        let mut jobs = self.jobs.lock();
        jobs.is_closed = true;
        let sleeping = std::mem::take(&mut jobs.sleeping);
        drop(jobs);
        // A runtime that ends drops its tasks, and so runs the destructors of their handlers.
        for (ticket, job) in sleeping {
            self.spawn(ticket, job);
        }
        self.session.hung_up.raise();
    }

    /// Waits for every reply to be written. What is left when nothing has moved for `patience` is
    /// answered with an error.
    pub(super) async fn drain(self: &Arc<Self>, patience: Duration) {
        const LAST_WRITE: Duration = Duration::from_millis(250);
        /// A large reply takes a while to encode on a busy machine, and that is not the client's doing.
        const LONGEST_ENCODING: Duration = Duration::from_secs(10);
        let is_done = |counts: fn(&Jobs) -> usize| {
            let jobs = self.jobs.lock();
            counts(&jobs) == 0
                && jobs.queue.is_empty()
                && jobs.turn.request().is_none()
                && self.output.unsent() == 0
        };
        self.while_moving(patience, || is_done(|jobs| jobs.counted)).await;
        self.session.closed.raise();
        if timeout(LAST_WRITE, self.until(|| is_done(Jobs::count))).await.is_err() {
            let error = Error::unavailable("the server stopped before this request was done");
            for id in self.cancel_all() {
                self.respond(RpcResponse::One(RpcReply::refusal(Some(id), error.clone())));
            }
            self.flush_soon();
            let _ = timeout(LAST_WRITE, self.until(|| is_done(Jobs::count))).await;
            let _ = timeout(LONGEST_ENCODING, self.until(|| !self.is_encoding())).await;
            self.while_moving(patience, || !self.output.has_unsent_replies()).await;
        }
    }

    /// Whether a handler has returned whose reply is not in the output yet.
    fn is_encoding(&self) -> bool {
        self.jobs.lock().started().any(|exchange| exchange.is_settled() && !exchange.is_cancelled())
    }

    /// Waits until `holds`, or until no job has ended and no reply has moved for `patience`.
    async fn while_moving(&self, patience: Duration, holds: impl Fn() -> bool) {
        let progress = || (self.jobs.lock().ended, self.output.progress());
        loop {
            let before = progress();
            if timeout(patience, self.until(&holds)).await.is_ok() || progress() == before {
                return;
            }
        }
    }

    /// Gives the ids of the requests that were still owed a reply.
    fn cancel_all(&self) -> Vec<RequestId> {
        let mut jobs = self.jobs.lock();
        let queue = std::mem::take(&mut jobs.queue);
        let queued = queue.iter().flat_map(|(_, admitted)| admitted.requests());
        // One that is settled has its reply, which its job sends.
        let owed = jobs.started().chain(queued).filter(|exchange| !exchange.is_settled());
        owed.inspect(|exchange| exchange.cancel())
            .map(|exchange| exchange.request.id.clone())
            .collect()
    }

    pub(super) fn abandon(self: &Arc<Self>) {
        self.stop_reading();
        self.cancel_all();
        self.output.close();
        self.moved.notify_waiters();
        if let Some(Some(writer)) = self.writer.get() {
            writer.unpark();
        }
    }

    pub(super) fn failure(&self) -> Option<String> {
        let read = self.read_failure.lock().take().map(|error| format!("cannot read: {error}"));
        read.or_else(|| {
            self.output.failure.lock().take().map(|error| format!("cannot write: {error}"))
        })
    }

    /// Whether a client that is still there was left without some of its replies.
    pub(super) fn has_given_up_replies(&self) -> bool {
        (self.is_encoding() || self.output.has_unsent_replies()) && !self.output.broken.is_raised()
    }
}
