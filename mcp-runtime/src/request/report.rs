//! Progress and log messages from a handler.

use mcp_runtime_core::wire::LogLevel;
use serde::Serialize;

use super::{ProgressReport, RequestContext, outbox::log_message};
use crate::protocol::{RequestId, json, meta_key};

impl RequestContext {
    /// Tells the client how far the work has come, if it asked to know.
    ///
    /// A value that is not above the last one is ignored. A flood is thinned to 20 reports a
    /// second, and the last one is always sent.
    pub fn progress(&self, done: f64, total: impl Into<Option<f64>>) {
        self.report(done, total.into(), None);
    }

    /// Like [`progress`](Self::progress), with words for the user. In a task they become its
    /// `statusMessage`.
    pub fn progress_with_message(
        &self,
        done: f64,
        total: impl Into<Option<f64>>,
        message: impl Into<String>,
    ) {
        self.report(done, total.into(), Some(message.into()));
    }

    fn report(&self, progress: f64, total: Option<f64>, message: Option<String>) {
        // A task's status is kept with its own request.
        if let Some(round) = self.0.round().filter(|_| !self.0.is_detached()) {
            return round.report(progress, total, message);
        }
        let token = self.0.request.meta_json(meta_key::PROGRESS_TOKEN).and_then(RequestId::parse);
        if token.is_none() && message.is_none() || !progress.is_finite() || self.0.has_ended() {
            return;
        }
        let total = total.filter(|total| total.is_finite());
        self.0.outbox().report(ProgressReport { progress_token: token, progress, total, message });
    }

    /// Sends the client a log message: text, or any value that can be serialized.
    ///
    /// A stateless client gets it if the request names a log level that is low enough. A handshake
    /// client gets `Info` and above until it sets a level. For the server's own log, use `tracing`.
    pub fn log(&self, level: LogLevel, data: impl Serialize) {
        self.send_log(None, level, &data);
    }

    /// Like [`log`](Self::log), with the name of the part of the server that speaks.
    pub fn log_as(&self, logger: &str, level: LogLevel, data: impl Serialize) {
        self.send_log(Some(logger), level, &data);
    }

    fn send_log(&self, logger: Option<&str>, level: LogLevel, data: &impl Serialize) {
        if let Some(round) = self.0.round() {
            return round.send_log(logger, level, data);
        }
        if !self.0.is_settled() && self.log_level().is_some_and(|lowest| level >= lowest) {
            // The author's `Serialize` runs before the lock is taken.
            let message = log_message(logger, level, data);
            self.0.outbox().log(message);
        }
    }

    pub(crate) fn log_level(&self) -> Option<LogLevel> {
        match self.0.session() {
            Some(session) => Some(session.log_level()),
            None => json::parse(self.0.request.meta_json(meta_key::LOG_LEVEL)?).ok(),
        }
    }
}
