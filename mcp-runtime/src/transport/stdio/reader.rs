//! The thread that reads requests and gives each its first poll, and the watchdog that replaces it
//! when a handler or a write holds it up.

use std::{
    future::poll_fn,
    io,
    ops::ControlFlow::{self, Break, Continue},
    pin::Pin,
    sync::{Arc, MutexGuard, Weak},
    task::{Context, Poll, Waker},
    thread,
};

use super::{
    connection::StdioConnection,
    jobs::{Admitted, Jobs, Unfinished},
    lines::{CHUNK, Line},
    turn::{Errand, Seen},
    wakeup::Wakeup,
};
use crate::{
    base::{spawn, workers::STACK},
    engine::{Job, Routed},
    protocol::{Incoming, RpcResponse, decode, trace::Direction},
    request::{Origin, Principal, RequestContext},
};

/// After a stall, this many requests run their plain functions on other threads.
const CAUTIOUS_REQUESTS: u32 = 1024;
/// Replies are written once this many bytes are pending, even if there is more to read.
const FLUSH_AT: usize = 256 * 1024;

pub(super) fn spawn(connection: &Arc<StdioConnection>) -> io::Result<()> {
    let reader = Reader(Arc::clone(connection));
    let builder = thread::Builder::new().name("mcp-reader".into()).stack_size(STACK);
    spawn::thread_by(builder, move || reader.run()).map(drop)
}

/// Its methods give `Break` when this thread is to read no more.
struct Reader(Arc<StdioConnection>);

impl Reader {
    /// Each line is a poll of its own, so that its handler has a fresh budget of tokio's. Without
    /// one, a handler whose awaits are always ready could not be timed out or cancelled.
    fn run(&self) {
        self.0.runtime.block_on(poll_fn(|cx| {
            if self.serve_line().is_break() {
                return Poll::Ready(());
            }
            cx.waker().wake_by_ref();
            Poll::Pending
        }));
        self.0.flush();
    }

    fn serve_line(&self) -> ControlFlow<()> {
        let line = self.next_line()?;
        let server = &self.0.server;
        server.trace.record(Direction::In, line.start());
        self.receive(match line {
            Line::Whole(bytes) => decode::message(bytes, server.limits.nesting),
            Line::Oversized { head, tail } => {
                decode::oversized(&head, &tail, server.limits.message_bytes)
            }
        })?;
        if self.0.output.unsent() >= FLUSH_AT { self.flush() } else { Continue(()) }
    }

    fn next_line(&self) -> ControlFlow<(), Line> {
        let connection = &self.0;
        loop {
            let jobs = connection.jobs.lock();
            if jobs.is_closed {
                return Break(());
            }
            let must_pause = connection.must_pause(&jobs);
            drop(jobs);
            if !must_pause && let Some(line) = connection.input.lock().next() {
                return Continue(line);
            }
            self.flush()?;
            if must_pause {
                connection.pause();
            } else if let ended @ (Ok(false) | Err(_)) = connection.input.lock().fill() {
                *connection.read_failure.lock() = ended.err();
                connection.stop_reading();
            }
            connection.jobs.lock().turn.note_input();
        }
    }

    /// Lets the watchdog replace this reader, until it picks up its turn with the ticket.
    fn put_down_turn(
        &self,
        mut jobs: MutexGuard<'_, Jobs>,
        request: Option<RequestContext>,
    ) -> u64 {
        let ticket = jobs.new_ticket();
        jobs.turn.put_down(Errand { ticket, request });
        drop(jobs);
        self.0.watchdog.wake(|| watchdog(Arc::downgrade(&self.0)));
        ticket
    }

    fn flush(&self) -> ControlFlow<()> {
        if self.0.output.unsent() == 0 {
            return Continue(());
        }
        let ticket = self.put_down_turn(self.0.jobs.lock(), None);
        self.0.flush();
        if self.0.jobs.lock().turn.pick_up(ticket) { Continue(()) } else { Break(()) }
    }

    fn receive(&self, message: Incoming) -> ControlFlow<()> {
        let connection = &self.0;
        let origin = Origin::new(Principal::Local, Some(Arc::clone(&connection.session)));
        match connection.server.engine.route(message, origin) {
            Ok(Routed { job: Some(job), .. }) if !job.is_batch() => return self.start(job),
            Ok(Routed { job, events }) => {
                if let Some(batch) = job {
                    connection.enqueue(batch);
                }
                connection.deliver(&events);
            }
            Err(refusal) => connection.respond(RpcResponse::One(refusal.into())),
        }
        Continue(())
    }

    fn start(&self, mut job: Job) -> ControlFlow<()> {
        let connection = &self.0;
        let mut jobs = connection.jobs.lock();
        if !connection.may_start(&jobs, &job) {
            drop(jobs);
            connection.enqueue(job);
            return Continue(());
        }
        match jobs.cautious_requests.checked_sub(1) {
            Some(left) => jobs.cautious_requests = left,
            None => job.contexts().for_each(|context| context.exchange().allow_blocking()),
        }
        let ticket = self.put_down_turn(jobs, job.contexts().next().cloned());

        let wakeup = Wakeup::new(connection, ticket);
        let waker = Waker::from(Arc::clone(&wakeup));
        let poll = Pin::new(&mut job).poll(&mut Context::from_waker(&waker));
        connection.push_messages(&job);
        let is_done = poll.is_ready();
        if let Poll::Ready(Some(response)) = poll {
            connection.respond(response);
        }

        let mut jobs = connection.jobs.lock();
        // If not, the watchdog has entered the job under its ticket.
        let has_turn = jobs.turn.pick_up(ticket);
        if has_turn && !is_done {
            jobs.enter(ticket, connection.admit(&job));
        }
        drop(jobs);
        match (is_done, has_turn) {
            (false, _) => self.put_to_sleep(job.into(), &wakeup, &waker),
            (true, false) => connection.leave(ticket),
            (true, true) => self.recycle(job),
        }
        if has_turn { Continue(()) } else { Break(()) }
    }

    /// Leaves a job to `wakeup`, whose waker this is, unless it has more to do already.
    fn put_to_sleep(&self, mut job: Unfinished, wakeup: &Wakeup, waker: &Waker) {
        let connection = &self.0;
        let message = job.messages.poll_next(&mut Context::from_waker(waker));
        if let Poll::Ready(message) = &message {
            connection.output.push_message(message);
        }
        // The task of a later wake looks for the job under this lock.
        let mut jobs = connection.jobs.lock();
        if message.is_ready() || wakeup.is_woken() || jobs.is_closed {
            drop(jobs);
            connection.spawn(wakeup.ticket, job);
        } else {
            jobs.sleeping.insert(wakeup.ticket, job);
        }
    }

    /// Keeps the buffer of a long request that is done.
    fn recycle(&self, job: Job) {
        let long =
            job.contexts().find(|context| context.exchange().request.text().len() > CHUNK).cloned();
        drop(job);
        if let Some(exchange) = long.and_then(RequestContext::into_exchange) {
            self.0.input.lock().recycle(exchange.request.into_buffer());
        }
    }
}

/// The check that runs every few milliseconds. It returns whether there is anything to watch.
fn watchdog(connection: Weak<StdioConnection>) -> impl FnMut() -> bool + use<> {
    let mut seen = 0;
    move || {
        let Some(connection) = connection.upgrade() else { return false };
        let mut jobs = connection.jobs.lock();
        if jobs.is_closed {
            return false;
        }
        // The new thread reads nothing before it has the lock that is held here.
        match jobs.turn.look(&mut seen, || spawn(&connection).is_ok()) {
            Seen::Idle => return false,
            Seen::Busy | Seen::Replaced(Errand { request: None, .. }) => {}
            Seen::Replaced(Errand { ticket, request: Some(request) }) => {
                jobs.cautious_requests = CAUTIOUS_REQUESTS;
                jobs.enter(ticket, Admitted::new(&connection.server.hub, [&request].into_iter()));
            }
        }
        true
    }
}
