//! A task's questions, which are kept in its record, and its `once` steps, which are kept beside it.

use std::{collections::BTreeMap, sync::Arc};

use serde_json::value::RawValue;
use tokio::{runtime::Handle, task::yield_now, time::timeout};

use super::{TaskRecord, TaskStatus, attempt::Attempt, record::Attachment};
use crate::{
    base::{BoxFuture, Error, Lock, Result},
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

/// A question in the record. Unless it was answered, it is taken down when this is dropped: it
/// timed out, or the handler stopped waiting.
struct PosedQuestion<'a> {
    mailbox: &'a TaskMailbox,
    key: &'a str,
    is_answered: bool,
}

impl Drop for PosedQuestion<'_> {
    fn drop(&mut self) {
        self.mailbox.awaited.lock().remove(self.key);
        if let (false, Ok(runtime)) = (self.is_answered, Handle::try_current()) {
            let attempt = self.mailbox.attempt.clone();
            let key = self.key.to_owned();
            runtime.spawn(async move {
                let withdraw = |record: &mut TaskRecord| drop(record.withdraw(&key));
                if let Err(error) = attempt.retrying(|| attempt.change(withdraw)).await {
                    tracing::warn!(%error, "a task's question could not be withdrawn");
                }
            });
        }
    }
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
        let mut posed = PosedQuestion { mailbox: self, key, is_answered: false };
        // Questions that the handler asks together go into one write, so no client sees only some.
        yield_now().await;
        let pose = || attempt.change(|record| self.add_awaited(record));
        attempt.retrying(pose).await?.ok_or_else(over)?;
        loop {
            let load = || attempt.tasks.store.load::<TaskRecord>(&attempt.id);
            let record = attempt.retrying(load).await?.ok_or_else(over)?;
            if let Some(answer) = record.transcript.answer(key, digest) {
                posed.is_answered = true;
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
