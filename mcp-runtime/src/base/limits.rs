//! The bound on every queue and table.

use std::time::Duration;

use super::{Error, Result};

const MIB: usize = 1 << 20;

/// How much a server takes on. Change them with [`ServerBuilder::limits`](crate::ServerBuilder::limits).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// The size of one message from a client. Default: 16 MiB.
    pub message_bytes: usize,
    /// How deep a message's arrays and objects may nest, at most 256. Default: 128.
    pub nesting: usize,
    /// The values and keys of a call's arguments that are held in a tree at once, as they are for
    /// a `Value` or a tagged enum. Default: 500,000.
    pub buffered_values: usize,
    /// The requests that run at once on a stdio connection, or in one batch. Default: 1,024.
    pub requests_in_flight: usize,
    /// The bytes that the server holds for its clients: requests that run, listen or have become
    /// tasks, and messages that are not sent yet. Default: 256 MiB.
    pub bytes_in_flight: usize,
    /// The size of a tool's result. Longer text is cut, and a structured result that is too large
    /// is a tool error. Default: no limit.
    pub result_bytes: Option<usize>,
    /// The requests that wait for their turn on a stdio connection. They may hold
    /// [`message_bytes`](Self::message_bytes) together. Default: 1,024.
    pub queued_requests: usize,
    /// The open HTTP connections, and also the HTTP requests that run at once. Default: 10,000.
    pub connections: usize,
    /// The open notification streams. Default: 4,096.
    pub streams: usize,
    /// The resources and tasks that one session or stream follows. Default: 1,024.
    pub subscriptions: usize,
    /// The HTTP sessions that have set a log level or subscribed, and also the ended ones that are
    /// remembered. Other sessions cost nothing. Default: 100,000.
    pub sessions: usize,
    /// How long such a session's state is kept after it last changed or had a stream. Default: 24
    /// hours.
    pub session_ttl: Duration,
    /// The stored tasks, running or finished. Default: 10,000.
    pub tasks: usize,
    /// How long a finished task is kept. Default: 1 hour.
    pub task_ttl: Duration,
    /// The bytes of tasks, and of sessions' state, past which the in-process store takes no more.
    /// Default: 256 MiB.
    pub stored_bytes: usize,
    /// How long an event's log keeps an occurrence. Default: 24 hours.
    pub event_ttl: Duration,
    /// The size of each event's log, past which its oldest occurrences are dropped. Default: 16 MiB.
    pub event_bytes: usize,
    /// The webhook subscriptions. Default: 1,000.
    pub webhooks: usize,
    /// The longest that a webhook subscription lasts without a refresh. With the in-process store
    /// it is an hour at most. Default: 1 hour.
    pub webhook_ttl: Duration,
    /// How long a `requestState` can be used. Default: 10 minutes.
    pub state_ttl: Duration,
    /// How long a handshake client or a task has to answer a question. Default: 10 minutes.
    pub answer_timeout: Duration,
    /// How long an HTTP client has to send a request's headers, and again its body. Default: 30
    /// seconds.
    pub read_timeout: Duration,
    /// How long an HTTP client may take nothing of a response before it is dropped. Default: 60
    /// seconds.
    pub write_timeout: Duration,
    /// How long an HTTP connection is kept between two requests. Default: 75 seconds, which
    /// outlasts the minute for which load balancers keep one.
    pub idle_timeout: Duration,
    /// How long a server that is stopping waits for running work. Default: 30 seconds.
    pub shutdown_grace: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            message_bytes: 16 * MIB,
            nesting: 128,
            buffered_values: Self::BUFFERED_VALUES,
            requests_in_flight: 1024,
            bytes_in_flight: 256 * MIB,
            result_bytes: None,
            queued_requests: 1024,
            connections: 10_000,
            streams: 4096,
            subscriptions: 1024,
            sessions: 100_000,
            session_ttl: Duration::from_hours(24),
            tasks: 10_000,
            task_ttl: Duration::from_hours(1),
            stored_bytes: 256 * MIB,
            event_ttl: Duration::from_hours(24),
            event_bytes: 16 * MIB,
            webhooks: 1000,
            webhook_ttl: Duration::from_hours(1),
            state_ttl: Duration::from_mins(10),
            answer_timeout: Duration::from_mins(10),
            read_timeout: Duration::from_secs(30),
            write_timeout: Duration::from_mins(1),
            idle_timeout: Duration::from_secs(75),
            shutdown_grace: Duration::from_secs(30),
        }
    }
}

impl Limits {
    pub(crate) const BUFFERED_VALUES: usize = 500_000;

    /// Refuses limits that nothing could be served under, and makes "no limit" safe to count with.
    pub(crate) fn check(&mut self) -> Result<()> {
        /// Deeper values could overflow a thread's stack.
        const DEEPEST: usize = 256;
        const LONGEST: Duration = Duration::from_hours(100 * 365 * 24);

        if !(3..=DEEPEST).contains(&self.nesting) {
            return Err(Error::fault(format!("the limit `nesting` must be 3 to {DEEPEST}")));
        }
        for (name, limit) in [
            ("message_bytes", &mut self.message_bytes),
            ("requests_in_flight", &mut self.requests_in_flight),
            ("bytes_in_flight", &mut self.bytes_in_flight),
            ("queued_requests", &mut self.queued_requests),
            ("connections", &mut self.connections),
            ("streams", &mut self.streams),
            ("sessions", &mut self.sessions),
        ] {
            if *limit == 0 {
                return Err(Error::fault(format!("the limit `{name}` must be at least 1")));
            }
            *limit = tokio::sync::Semaphore::MAX_PERMITS.min(*limit);
        }
        for (name, limit) in [("event_ttl", self.event_ttl), ("webhook_ttl", self.webhook_ttl)] {
            if limit < Duration::from_secs(1) {
                return Err(Error::fault(format!("the limit `{name}` must be at least a second")));
            }
        }
        for (name, limit) in [
            ("session_ttl", self.session_ttl),
            ("task_ttl", self.task_ttl),
            ("state_ttl", self.state_ttl),
            ("answer_timeout", self.answer_timeout),
            ("read_timeout", self.read_timeout),
            ("write_timeout", self.write_timeout),
        ] {
            if limit.is_zero() {
                let problem = "must not be zero: for no limit, write `Duration::MAX`";
                return Err(Error::fault(format!("the limit `{name}` {problem}")));
            }
        }
        for limit in [
            &mut self.session_ttl,
            &mut self.task_ttl,
            &mut self.event_ttl,
            &mut self.webhook_ttl,
            &mut self.state_ttl,
            &mut self.answer_timeout,
            &mut self.read_timeout,
            &mut self.write_timeout,
            &mut self.idle_timeout,
            &mut self.shutdown_grace,
        ] {
            *limit = LONGEST.min(*limit);
        }
        Ok(())
    }
}
