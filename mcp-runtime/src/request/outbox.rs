//! The messages of a request that wait for its transport.
//!
//! A handler fills the outbox and never waits for it, and the transport empties it at the client's
//! pace. So a slow reader loses log messages, and holds up nothing.

use std::{
    collections::VecDeque,
    future::poll_fn,
    pin::Pin,
    task::{Context, Poll, Waker, ready},
    time::{Duration, Instant},
};

use mcp_runtime_core::wire::LogLevel;
use serde::Serialize;
use serde_json::json;
use tokio::time::{Sleep, sleep_until};

use super::{Exchange, RequestContext};
use crate::{
    base::{Permit, SMALL_MESSAGE, wake},
    protocol::{RequestId, encode},
};

/// Past this many bytes, or when the server's memory is at its limit, log messages are counted and dropped.
const CAPACITY: usize = 1 << 20;
/// This many progress reports go out as they come, and then one in each interval.
const BURST: u32 = 16;
const INTERVAL: Duration = Duration::from_millis(50);

#[derive(Default)]
pub(crate) struct Outbox {
    messages: VecDeque<Vec<u8>>,
    bytes: usize,
    /// Counts `bytes` against the server's memory.
    pub(super) permit: Option<Permit>,
    dropped_logs: u64,
    progress: Throttle,
    /// Nobody will read any more messages.
    is_closed: bool,
    reader: Option<Waker>,
    /// Wakes a sender that waits for room.
    sender: Option<Waker>,
}

#[derive(Default)]
struct Throttle {
    latest: Option<ProgressReport>,
    is_unsent: bool,
    sent: u32,
    sent_at: Option<Instant>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ProgressReport {
    pub(super) progress_token: Option<RequestId>,
    pub(super) progress: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) total: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) message: Option<String>,
}

impl Outbox {
    /// Adds a message, however full the outbox is.
    pub(crate) fn push(&mut self, message: Vec<u8>) {
        if !self.is_closed {
            self.set_bytes(self.bytes + message.len());
            self.messages.push_back(message);
            wake(&mut self.reader);
        }
    }

    pub(crate) fn notify(&mut self, method: &str, params: &impl Serialize) {
        self.push(encode::message(None, method, params));
    }

    #[allow(dead_code, reason = "only an extension with a stream of its own asks")]
    pub(crate) fn is_empty(&self) -> bool {
        self.messages.is_empty()
    }

    fn set_bytes(&mut self, bytes: usize) {
        self.bytes = bytes;
        self.permit.iter_mut().for_each(|permit| permit.resize(bytes));
    }

    fn pop(&mut self) -> Option<Vec<u8>> {
        let message = self.messages.pop_front()?;
        self.set_bytes(self.bytes - message.len());
        wake(&mut self.sender);
        Some(message)
    }

    pub(crate) fn log(&mut self, message: Vec<u8>) {
        let bytes = self.bytes + message.len();
        let fits = |permit: &mut Permit| bytes <= SMALL_MESSAGE || permit.try_grow_to(bytes);
        if self.is_closed || self.bytes < CAPACITY && self.permit.as_mut().is_none_or(fits) {
            self.push(message);
        } else {
            self.dropped_logs += 1;
        }
    }

    pub(super) fn report(&mut self, report: ProgressReport) {
        let throttle = &mut self.progress;
        if throttle.latest.as_ref().is_some_and(|latest| latest.progress >= report.progress) {
            return;
        }
        let was_unsent =
            std::mem::replace(&mut throttle.is_unsent, report.progress_token.is_some());
        throttle.latest = Some(report);
        let is_due =
            throttle.sent < BURST || throttle.sent_at.is_none_or(|at| at.elapsed() >= INTERVAL);
        if is_due && self.bytes < CAPACITY {
            self.send_progress();
        } else if !was_unsent {
            // The reader sets a timer for the report that is held back.
            wake(&mut self.reader);
        }
    }

    /// The message of the latest progress report.
    pub(crate) fn status(&self) -> Option<&str> {
        self.progress.latest.as_ref()?.message.as_deref()
    }

    /// When the report that is held back may go.
    fn progress_due(&self) -> Option<Instant> {
        let Throttle { is_unsent, sent_at, .. } = self.progress;
        is_unsent.then(|| sent_at.map_or_else(Instant::now, |at| at + INTERVAL))
    }

    fn send_progress(&mut self) {
        let Throttle { latest, is_unsent, sent, sent_at } = &mut self.progress;
        if let Some(report) = latest.as_ref().filter(|_| std::mem::take(is_unsent)) {
            (*sent, *sent_at) = (sent.saturating_add(1), Some(Instant::now()));
            let message = encode::message(None, "notifications/progress", report);
            self.push(message);
        }
    }

    /// Adds what was held back, because the reply comes next, and takes nothing more.
    pub(crate) fn conclude(&mut self) {
        self.send_progress();
        if self.dropped_logs > 0 {
            let count = std::mem::take(&mut self.dropped_logs);
            let data = format!("{count} log messages were dropped: they came too fast");
            self.push(log_message(None, LogLevel::Warning, &data));
        }
        self.is_closed = true;
    }

    /// Drops every message, now and later, because nobody will read them.
    pub(crate) fn discard(&mut self) {
        (self.messages, self.is_closed) = (VecDeque::new(), true);
        self.set_bytes(0);
        wake(&mut self.sender);
    }
}

pub(super) fn log_message(logger: Option<&str>, level: LogLevel, data: &impl Serialize) -> Vec<u8> {
    let data = serde_json::to_value(data)
        .unwrap_or_else(|error| format!("a log message has no JSON form: {error}").into());
    let mut params = json!({ "level": level, "data": data });
    if let Some(logger) = logger {
        params["logger"] = logger.into();
    }
    encode::message(None, "notifications/message", &params)
}

impl Exchange {
    /// Sends a message that must not be dropped, once the ones before it have left.
    pub(crate) async fn send(&self, message: Vec<u8>) {
        self.drained_to(0).await;
        self.outbox().push(message);
    }

    /// Completes once no more than `bytes` wait in the outbox.
    pub(crate) async fn drained_to(&self, bytes: usize) {
        poll_fn(|cx| {
            let mut outbox = self.outbox();
            if outbox.bytes > bytes {
                outbox.sender = Some(cx.waker().clone());
                return Poll::Pending;
            }
            Poll::Ready(())
        })
        .await;
    }

    /// The next message, if one is waiting. A cancelled request has none.
    pub(crate) fn take_message(&self) -> Option<Vec<u8>> {
        self.used_outbox().filter(|_| !self.is_cancelled())?.pop()
    }
}

/// The transport's end of the outboxes of one request, or of a batch. Once it is dropped, their
/// messages are too.
pub(crate) struct OutboxReader {
    requests: Vec<RequestContext>,
    /// Runs while a progress report is held back.
    timer: Option<Pin<Box<Sleep>>>,
}

impl OutboxReader {
    pub(crate) fn new(requests: Vec<RequestContext>) -> Self {
        Self { requests, timer: None }
    }

    /// The next message, if one is waiting.
    pub(crate) fn take(&self) -> Option<Vec<u8>> {
        self.requests.iter().find_map(|context| context.exchange().take_message())
    }

    /// Waits for the next message. It never ends: whoever drives the requests knows when they do.
    pub(crate) fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Vec<u8>> {
        loop {
            let mut next_due = None;
            let exchanges = self.requests.iter().map(RequestContext::exchange);
            for exchange in exchanges.clone().filter(|exchange| !exchange.is_cancelled()) {
                let mut outbox = exchange.outbox();
                if let Some(message) = outbox.pop() {
                    return Poll::Ready(message);
                }
                outbox.reader = Some(cx.waker().clone());
                next_due = next_due.into_iter().chain(outbox.progress_due()).min();
            }
            let Some(due) = next_due else { return Poll::Pending };
            ready!(self.timer.insert(Box::pin(sleep_until(due.into()))).as_mut().poll(cx));
            exchanges.for_each(|exchange| exchange.outbox().send_progress());
        }
    }

    pub(crate) async fn next(&mut self) -> Vec<u8> {
        poll_fn(|cx| self.poll_next(cx)).await
    }
}

impl Drop for OutboxReader {
    fn drop(&mut self) {
        self.requests.iter().for_each(|context| context.exchange().outbox().discard());
    }
}
