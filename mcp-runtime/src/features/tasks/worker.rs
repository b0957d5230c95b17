//! Runs a task's handler to its end, and keeps the record true meanwhile.

use std::sync::Arc;

use tokio::time::{Instant, timeout};

use super::{TaskRecord, TaskStatus, attempt::Attempt, record::running_ttl};
use crate::{
    base::Result,
    protocol::RpcReply,
    request::{Feed, Remainder, RequestContext},
    store::{HEARTBEAT, Lease},
};

/// Drives a detached handler. The task has its own cancellation: the handler is dropped when the
/// record says that the task is over, or has passed to another replica.
pub(super) async fn work(
    attempt: &Attempt,
    lease: &Arc<Lease>,
    context: &RequestContext,
    remainder: Remainder,
) {
    let monitor = Monitor {
        attempt: attempt.clone(),
        lease: Arc::clone(lease),
        context: context.clone(),
        changes: attempt.tasks.watch(&attempt.id),
        // The client may have cancelled the task before the feed was open.
        is_in_doubt: true,
        written: Instant::now(),
        message: None,
    };
    // On its own, so that it goes on beside a handler that holds up its thread.
    let mut monitor = tokio::spawn(monitor.run());
    tokio::select! {
        reply = attempt.tasks.workers.drive(remainder) => if let Some(reply) = reply {
            finish(attempt, reply).await;
        },
        _ = &mut monitor => {}
    }
    monitor.abort();
}

/// Stores the outcome.
pub(super) async fn finish(attempt: &Attempt, reply: RpcReply) {
    let (status, message) = match &reply.outcome {
        Ok(_) => (TaskStatus::Completed, None),
        Err(error) => (TaskStatus::Failed, Some(error.message().to_owned())),
    };
    let mut outcome = Vec::new();
    reply.write_outcome(&attempt.tasks.info, &mut outcome);
    let outcome = str::from_utf8(&outcome).ok();
    let finish = |record: &mut TaskRecord| record.finish(status, message.clone(), outcome);
    if let Err(error) = attempt.retrying(|| attempt.change(finish)).await {
        tracing::error!(%error, "a task's result could not be stored");
    }
}

/// Notices when the task is no longer this attempt's, and keeps its status message up to date. It
/// reads the record only when there is reason to think that it has changed.
struct Monitor {
    attempt: Attempt,
    lease: Arc<Lease>,
    context: RequestContext,
    changes: Feed,
    is_in_doubt: bool,
    written: Instant,
    message: Option<String>,
}

impl Monitor {
    /// Returns when the task was cancelled or is lost. While the store is away, the work goes on.
    async fn run(mut self) {
        while self.check().await.unwrap_or(true) {
            self.is_in_doubt |= timeout(HEARTBEAT, self.changes.next()).await.is_ok();
            self.is_in_doubt |= self.lease.take_doubt();
        }
    }

    /// Returns whether the task is still this attempt's to run.
    async fn check(&mut self) -> Result<bool> {
        let Attempt { tasks, id, .. } = &self.attempt;
        if self.is_in_doubt {
            let record = tasks.store.load::<TaskRecord>(id).await?;
            if !record.is_some_and(|record| self.attempt.covers(&record)) {
                return Ok(false);
            }
            self.is_in_doubt = false;
        }
        let message = self.context.exchange().outbox().status().map(String::from);
        let age = self.written.elapsed();
        // A write also puts off the record's expiry.
        if age > running_ttl(&tasks.limits) / 3 || message != self.message && age >= HEARTBEAT / 2 {
            let written = self.attempt.change(|record| record.message.clone_from(&message)).await?;
            self.message = message;
            self.written = Instant::now();
            return Ok(written.is_some());
        }
        Ok(true)
    }
}
