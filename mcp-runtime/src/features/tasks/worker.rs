//! Runs a task's handler to its end, and keeps the record true meanwhile.

use std::sync::Arc;

use tokio::time::{Instant, timeout};

use super::{TaskRecord, TaskStatus, attempt::Attempt, record::running_ttl};
use crate::{
    base::spawn,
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
    let changes = attempt.tasks.watch(&attempt.id);
    let monitor = monitor(attempt.clone(), Arc::clone(lease), context.clone(), changes);
    // On its own, so that it goes on beside a handler that holds up its thread.
    let mut monitor = spawn::future(monitor);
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
///
/// Returns when the task was cancelled or is lost. While the store is away, the work goes on.
async fn monitor(attempt: Attempt, lease: Arc<Lease>, context: RequestContext, changes: Feed) {
    let Attempt { tasks, id, .. } = &attempt;
    // The client may have cancelled the task before the feed was open.
    let mut is_in_doubt = true;
    let mut written_at = Instant::now();
    let mut written = None;
    loop {
        if is_in_doubt && let Ok(record) = tasks.store.load::<TaskRecord>(id).await {
            if !record.is_some_and(|record| attempt.covers(&record)) {
                return;
            }
            is_in_doubt = false;
        }
        let message = context.exchange().outbox().status().map(String::from);
        let age = written_at.elapsed();
        // A write also puts off the record's expiry.
        let is_due =
            age > running_ttl(&tasks.limits) / 3 || message != written && age >= HEARTBEAT / 2;
        if is_due
            && !is_in_doubt
            && let Ok(changed) = attempt.change(|record| record.message.clone_from(&message)).await
        {
            if changed.is_none() {
                return;
            }
            written = message;
            written_at = Instant::now();
        }
        is_in_doubt |= timeout(HEARTBEAT, changes.next()).await.is_ok();
        is_in_doubt |= lease.take_doubt();
    }
}
