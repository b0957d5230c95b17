//! One replica's run of a task, and its right to write the record.

use std::sync::Arc;

use tokio::time::{Instant, sleep};

use super::{
    TaskRecord, Tasks,
    record::{Attachment, running_ttl},
};
use crate::{base::Result, store::HEARTBEAT};

/// It loses its right when the task ends, or another replica begins a later attempt.
#[derive(Clone)]
pub(super) struct Attempt {
    pub(super) tasks: Arc<Tasks>,
    pub(super) id: String,
    pub(super) number: u32,
}

impl Attempt {
    /// The latest attempt at a task.
    pub(super) fn at(tasks: Arc<Tasks>, record: &TaskRecord) -> Self {
        Self { tasks, id: record.id.clone(), number: record.attempt }
    }

    pub(super) fn covers(&self, record: &TaskRecord) -> bool {
        record.attempt == self.number && record.is_running()
    }

    /// Changes the record, unless the right is lost.
    pub(super) async fn change(
        &self,
        change: impl Fn(&mut TaskRecord),
    ) -> Result<Option<TaskRecord>> {
        self.tasks.change(&self.id, |record| self.covers(record), change).await
    }

    /// Adds to what a later attempt is given, unless the right is lost.
    pub(super) async fn attach(&self, attachment: &Attachment<'_>) -> Result<()> {
        if !self.tasks.lifecycle.has_successors {
            return Ok(());
        }
        let is_covered = |record: &TaskRecord| self.covers(record);
        self.tasks
            .store
            .attach(&self.id, &attachment.name(), attachment, is_covered)
            .await
            .map(drop)
    }

    /// Tries `write` again while the store is away, for as long as the store keeps the record.
    pub(super) async fn retrying<T, F>(&self, write: impl Fn() -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let deadline = Instant::now() + running_ttl(&self.tasks.limits);
        let mut is_first = true;
        loop {
            match write().await {
                Err(error) if error.is_unavailable() && Instant::now() < deadline => {
                    if std::mem::take(&mut is_first) {
                        tracing::warn!(%error, "a task waits for the store");
                    }
                    sleep(HEARTBEAT).await;
                }
                outcome => return outcome,
            }
        }
    }
}
