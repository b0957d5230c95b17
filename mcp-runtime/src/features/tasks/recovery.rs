//! Takes over the tasks of a replica that has stopped renewing their leases.

use std::sync::{Arc, Weak};

use super::{
    TaskRecord, TaskStatus, Tasks, attempt::Attempt, questions::TaskMailbox, record::Attachment,
    worker,
};
use crate::{
    base::{Error, Result, spawn},
    engine::{Engine, Running},
    features::questions::Conversation,
    protocol::RpcReply,
    request::Origin,
    store::Lease,
};

/// A task that kills every replica that runs it must not kill them all.
const MOST_ATTEMPTS: u32 = 3;

/// Runs until the server stops or is dropped.
pub(super) async fn recover(tasks: Arc<Tasks>, engine: Weak<Engine>) {
    let spawn = |lease| {
        if let Some(engine) = engine.upgrade() {
            spawn::future(take_over(Arc::clone(&tasks), engine, lease));
        }
    };
    let sweeps = async {
        tasks.offered.raised().await;
        tasks.leases.sweep(|| engine.strong_count() > 0, spawn).await;
    };
    tokio::select! {
        () = tasks.lifecycle.stopping() => {}
        () = sweeps => {}
    }
}

fn begin_attempt(record: &mut TaskRecord) {
    record.attempt += 1;
    record.status = TaskStatus::Working;
    record.questions.clear();
}

async fn take_over(tasks: Arc<Tasks>, engine: Arc<Engine>, lease: Arc<Lease>) {
    let _busy = tasks.lifecycle.busy();
    let record = match tasks.change(&lease.id, TaskRecord::is_running, begin_attempt).await {
        Ok(Some(record)) => record,
        Ok(None) => return tasks.conclude(&lease.id).await,
        Err(error) => return tracing::warn!(%error, "a task could not be taken over"),
    };
    let attempt = Attempt::at(tasks, &record);
    match run_again(&attempt, &engine, record).await {
        Ok(running) => {
            let context = running.context().clone();
            worker::work(&attempt, &lease, &context, Box::pin(running)).await;
        }
        Err(error) => worker::finish(&attempt, RpcReply::refusal(None, error)).await,
    }
}

/// The task's request, ready to run from the top with all that earlier attempts have learnt.
async fn run_again(attempt: &Attempt, engine: &Engine, record: TaskRecord) -> Result<Running> {
    let stopped =
        |reason| Error::fault(format!("the server that ran this task stopped, and {reason}"));
    let TaskRecord { mut restart, mut transcript, .. } = record;
    let load = || attempt.tasks.store.attachments::<TaskRecord, Attachment<'_>>(&attempt.id);
    for attachment in attempt.retrying(load).await? {
        match attachment {
            Attachment::Restart(attached) => restart = Some(attached),
            Attachment::Step { key, json } => {
                transcript.steps.insert(key.into(), json.into());
            }
        }
    }
    let not_idempotent = "the tool is not marked `idempotent`, so it was not run again";
    let restart = restart.ok_or_else(|| stopped(not_idempotent))?;
    if attempt.number > MOST_ATTEMPTS {
        return Err(stopped("so did each server that ran it again"));
    }
    let principal = restart.unsealed(&attempt.tasks.keys);
    let other_key = "no other has the state key that its caller's secrets are sealed with";
    let origin = Origin::new(principal.ok_or_else(|| stopped(other_key))?, None);
    let running = engine.begin(restart.request.restore()?, origin);
    let exchange = running.context().exchange();
    exchange.count_text();
    exchange.detach();
    exchange.outbox().discard();
    let slot = exchange.slot::<Conversation>();
    let mut conversation = slot.lock();
    conversation.transcript = transcript;
    conversation.mailbox = Some(TaskMailbox::of(attempt));
    Ok(running)
}
