//! A task's questions, which are kept in its record, and its `once` steps, which are kept beside it.

use serde_json::value::RawValue;
use tokio::{runtime::Handle, time::timeout};

use super::{TaskRecord, TaskStatus, attempt::Attempt, record::Attachment};
use crate::{
    base::{BoxFuture, Error, Result},
    features::questions::{Conversation, Mailbox, ServerRequest},
    request::Exchange,
    store::LEASE,
};

fn over() -> Error {
    Error::fault("the task is over")
}

/// A question in the record. Unless it was answered, it is taken down when this is dropped: it
/// timed out, or the handler stopped waiting.
struct PosedQuestion<'a> {
    attempt: &'a Attempt,
    key: &'a str,
    is_answered: bool,
}

impl Drop for PosedQuestion<'_> {
    fn drop(&mut self) {
        if let (false, Ok(runtime)) = (self.is_answered, Handle::try_current()) {
            let attempt = self.attempt.clone();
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

impl Mailbox for Attempt {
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
        let key = if is_taken { format!("{key}@{}", self.number) } else { key.to_owned() };
        Box::pin(async move { self.pose(&key, question, &digest).await })
    }

    fn keep_step<'a>(&'a self, key: &'a str, json: &'a str) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let step = Attachment::Step { key: key.into(), json: json.into() };
            self.retrying(|| self.attach(&step)).await
        })
    }
}

impl Attempt {
    /// Puts a question into the record, and waits for `tasks/update` to answer it.
    async fn pose(
        &self,
        key: &str,
        question: &ServerRequest,
        digest: &str,
    ) -> Result<Box<RawValue>> {
        let changes = self.tasks.watch(&self.id);
        let pose = |record: &mut TaskRecord| {
            if record.transcript.answer(key, digest).is_none() {
                record.transcript.asked.insert(key.to_owned(), digest.to_owned());
                record.questions.insert(key.to_owned(), question.clone());
                record.status = TaskStatus::InputRequired;
            }
        };
        let mut posed = PosedQuestion { attempt: self, key, is_answered: false };
        self.retrying(|| self.change(pose)).await?.ok_or_else(over)?;
        loop {
            let record = self.retrying(|| self.tasks.store.load::<TaskRecord>(&self.id)).await?;
            if let Some(answer) = record.ok_or_else(over)?.transcript.answer(key, digest) {
                posed.is_answered = true;
                return Ok(answer.to_owned());
            }
            // The replica that takes the answer may die before it tells of it.
            let _ = timeout(LEASE, changes.next()).await;
        }
    }
}
