//! How a call becomes a task.

use std::sync::Arc;

use tokio::sync::oneshot;

use super::{
    TaskRecord, Tasks,
    attempt::Attempt,
    questions::TaskMailbox,
    record::{Attachment, Restart},
    worker,
};
use crate::{
    base::{BoxFuture, Result, spawn},
    catalog::TaskMode,
    engine::{Call, CallHook},
    features::questions::Conversation,
    protocol::Payload,
    request::{Exchange, Interrupt, RequestContext},
    store::Lease,
};

/// Whether this request may become a task, or is becoming one. It is this feature's slot.
#[derive(Default)]
enum TaskState {
    #[default]
    NotAllowed,
    Allowed {
        tasks: Arc<Tasks>,
        is_idempotent: bool,
    },
    Started,
}

pub(super) struct StartHook(pub(super) Arc<Tasks>);

impl CallHook for StartHook {
    fn check(&self, call: &Call) -> Result<()> {
        if call.item().as_tool().is_some_and(|tool| tool.task == Some(TaskMode::Required)) {
            super::require_capability(call.context().exchange())?;
        }
        Ok(())
    }

    fn before<'a>(&'a self, call: &'a Call) -> Option<BoxFuture<'a, Result<()>>> {
        let tool = call.item().as_tool()?;
        let mode = tool.task?;
        let context = call.context();
        let exchange = context.exchange();
        // A task that is run again is detached from the start.
        if exchange.capabilities.tasks() && !exchange.is_detached() {
            let tasks = Arc::clone(&self.0);
            let is_idempotent = tool.hints.idempotent == Some(true);
            *exchange.slot::<TaskState>().lock() = TaskState::Allowed { tasks, is_idempotent };
        }
        Some(Box::pin(async move {
            match mode {
                TaskMode::Optional | TaskMode::Required => context.start_task().await,
                TaskMode::Deferred => {}
            }
            Ok(())
        }))
    }
}

impl RequestContext {
    /// In a `#[tool(task(deferred))]`, answers the client with a task, and goes on as that task.
    ///
    /// Questions before this are rounds of the call, and later ones are questions of the task. It
    /// does nothing if the client has not declared the Tasks extension, if the call is a task
    /// already, or if the tool has no `task` key.
    pub async fn start_task(&self) {
        let exchange = self.exchange();
        // A question that is asked beside this becomes the task's, and must not end the request.
        let _hold = exchange.hold();
        let state = exchange.slot::<TaskState>();
        {
            let mut state = state.lock();
            match &*state {
                TaskState::NotAllowed => return,
                TaskState::Allowed { tasks, is_idempotent } => {
                    // Spawned, so that a cancellation cannot drop the write of the record halfway.
                    spawn::future(become_task(Arc::clone(tasks), self.clone(), *is_idempotent));
                    *state = TaskState::Started;
                }
                TaskState::Started => {}
            }
        }
        exchange.settled().await;
    }
}

/// Makes the record, takes the handler over from its request, and runs it to its end. If the
/// request ends first, the client never learns of the task, so that is cancelled.
async fn become_task(tasks: Arc<Tasks>, context: RequestContext, is_idempotent: bool) {
    let exchange = context.exchange();
    let _hold = exchange.hold();
    let _busy = tasks.lifecycle.busy();
    let transcript = exchange.slot::<Conversation>().lock().transcript.clone();
    let record = TaskRecord::new(exchange, transcript, &tasks.limits);
    let attempt = Attempt::at(tasks, &record);
    let lease = match create(&attempt, &record, exchange, is_idempotent).await {
        Ok(lease) => lease,
        Err(error) => {
            // Held, so that nobody takes over a record that was written after all.
            let _lease = attempt.tasks.leases.hold(&attempt.id);
            exchange.interrupt(Interrupt::Refuse(error));
            exchange.ended().await;
            return withdraw(&attempt).await;
        }
    };
    let (worker, remainder) = oneshot::channel();
    let reply = Payload::Extension { result_type: "task", object: record.wire() };
    exchange.interrupt(Interrupt::Detach { reply, worker });
    tokio::select! {
        biased;
        Ok(remainder) = remainder => worker::work(&attempt, &lease, &context, remainder).await,
        () = exchange.ended() => withdraw(&attempt).await,
    }
}

async fn create(
    attempt: &Attempt,
    record: &TaskRecord,
    exchange: &Exchange,
    is_idempotent: bool,
) -> Result<Arc<Lease>> {
    exchange.claim_room()?;
    let lease = attempt.tasks.leases.acquire(&attempt.id).await?;
    attempt.tasks.store.update(&attempt.id, |_| Ok(Some(record.clone()))).await?;
    if is_idempotent && !exchange.has_ended() {
        attempt.attach(&Attachment::Restart(Restart::of(exchange, &attempt.tasks.keys)?)).await?;
    }
    // Steps from now on go to the mailbox. Those that ended during the writes are in neither.
    let missed: Vec<_> = {
        let slot = exchange.slot::<Conversation>();
        let mut conversation = slot.lock();
        conversation.mailbox = Some(TaskMailbox::of(attempt));
        let steps = conversation.transcript.steps.iter();
        let missed = steps.filter(|(key, _)| !record.transcript.steps.contains_key(*key));
        missed.map(|(key, json)| (key.clone(), json.clone())).collect()
    };
    for (key, json) in missed {
        attempt.attach(&Attachment::Step { key: key.into(), json: json.into() }).await?;
    }
    Ok(lease)
}

/// Cancels the record of a task that no client knows of, if it was written at all.
async fn withdraw(attempt: &Attempt) {
    match attempt.retrying(|| attempt.change(TaskRecord::cancel)).await {
        Ok(Some(_)) => {}
        Ok(None) => attempt.tasks.conclude(&attempt.id).await,
        Err(error) => tracing::error!(%error, "a task that never began could not be cancelled"),
    }
}
