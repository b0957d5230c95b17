//! A task's questions, which are kept in its record, and its `once` steps, which are kept beside it.

use std::{collections::BTreeMap, sync::Arc};

use serde_json::value::RawValue;
use tokio::{runtime::Handle, task::yield_now, time::timeout};

use super::{TaskRecord, TaskStatus, attempt::Attempt, record::Attachment};
use crate::{
    base::{BoxFuture, Error, Lock, OnDrop, Result, spawn},
    features::questions::{Conversation, Mailbox, ServerRequest},
    request::Exchange,
    store::LEASE,
};

fn over() -> Error {
    Error::fault("the task is over")
}

pub(super) struct TaskMailbox {
    attempt: Attempt,
    /// The questions whose answers the handler waits for, by their keys.
    awaited: Lock<BTreeMap<String, ServerRequest>>,
}

impl Mailbox for TaskMailbox {
    fn ask<'a>(
        &'a self,
        exchange: &'a Exchange,
        key: &'a str,
        question: &'a ServerRequest,
    ) -> BoxFuture<'a, Result<Box<RawValue>>> {
        let digest = question.digest();
        let slot = exchange.slot::<Conversation>();
        let transcript = &slot.lock().transcript;
        // A key names one question for the whole life of a task, and a second attempt may differ.
        let is_taken = transcript.answers.contains_key(key)
            || transcript.asked.get(key).is_some_and(|earlier| *earlier != digest);
        let key = if is_taken { format!("{key}@{}", self.attempt.number) } else { key.to_owned() };
        Box::pin(async move { self.pose(&key, question, &digest).await })
    }

    fn keep_step<'a>(&'a self, key: &'a str, json: &'a str) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let step = Attachment::Step { key: key.into(), json: json.into() };
            self.attempt.retrying(|| self.attempt.attach(&step)).await
        })
    }
}

impl TaskMailbox {
    pub(super) fn of(attempt: &Attempt) -> Arc<Self> {
        Arc::new(Self { attempt: attempt.clone(), awaited: Lock::default() })
    }

    /// Puts a question into the record, and waits for `tasks/update` to answer it.
    async fn pose(
        &self,
        key: &str,
        question: &ServerRequest,
        digest: &str,
    ) -> Result<Box<RawValue>> {
        let attempt = &self.attempt;
        let changes = attempt.tasks.watch(&attempt.id);
        self.awaited.lock().insert(key.to_owned(), question.clone());
        // The question is taken down if it times out, or the handler stops waiting.
        let withdrawal = OnDrop::new(|| withdraw_soon(attempt.clone(), key.to_owned()));
        let _awaited = OnDrop::new(|| drop(self.awaited.lock().remove(key)));
        // Questions that the handler asks together go into one write, so no client sees only some.
        yield_now().await;
        let pose = || attempt.change(|record| self.add_awaited(record));
        attempt.retrying(pose).await?.ok_or_else(over)?;
        loop {
            let load = || attempt.tasks.store.load::<TaskRecord>(&attempt.id);
            let record = attempt.retrying(load).await?.ok_or_else(over)?;
            if let Some(answer) = record.transcript.answer(key, digest) {
                withdrawal.disarm();
                return Ok(answer.to_owned());
            }
            // The replica that takes the answer may die before it tells of it.
            let _ = timeout(LEASE, changes.next()).await;
        }
    }

    fn add_awaited(&self, record: &mut TaskRecord) {
        for (key, question) in self.awaited.lock().iter() {
            let digest = question.digest();
            if record.transcript.answer(key, &digest).is_none() {
                record.transcript.asked.insert(key.clone(), digest);
                record.questions.insert(key.clone(), question.clone());
                record.status = TaskStatus::InputRequired;
            }
        }
    }
}

fn withdraw_soon(attempt: Attempt, key: String) {
    let Ok(runtime) = Handle::try_current() else { return };
    spawn::future_on(&runtime, async move {
        let withdraw = |record: &mut TaskRecord| drop(record.withdraw(&key));
        if let Err(error) = attempt.retrying(|| attempt.change(withdraw)).await {
            tracing::warn!(%error, "a task's question could not be withdrawn");
        }
    });
}
