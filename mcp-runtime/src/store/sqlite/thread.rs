//! A thread that owns a connection, and runs statements on it in turn.

use std::{
    path::PathBuf,
    sync::{
        Arc,
        mpsc::{self, RecvTimeoutError},
    },
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use rusqlite::{Connection, ErrorCode, Transaction, TransactionBehavior};
use tokio::sync::{Semaphore, oneshot};

use super::file::{self, LOCK_TIMEOUT};
use crate::base::{Error, Result};

/// How long upkeep leaves a closed connection closed, so that the process can end meanwhile.
const REST: Duration = Duration::from_secs(1);
/// How many calls may have copied their arguments and wait for the thread.
const WAITING: usize = 16;

type Job = Box<dyn FnOnce(&mut Database) + Send>;

pub(super) struct Database {
    path: PathBuf,
    /// `None` until it is needed, and after it was closed.
    connection: Option<Connection>,
}

impl Database {
    pub(super) fn new(path: PathBuf, connection: Option<Connection>) -> Self {
        Self { path, connection }
    }

    /// The connection, which waits for another process's lock for at most `patience`.
    pub(super) fn connect(&mut self, patience: Duration) -> rusqlite::Result<&mut Connection> {
        let connection = self.connection.take().map_or_else(|| file::connect(&self.path), Ok)?;
        let connection = self.connection.insert(connection);
        connection.busy_timeout(patience)?;
        Ok(connection)
    }
}

/// Runs statements in a transaction that holds the file's write lock from its start.
pub(super) fn write<T>(
    connection: &mut Connection,
    statements: impl Fn(&Transaction<'_>) -> rusqlite::Result<T>,
) -> rusqlite::Result<T> {
    let attempt = |connection: &mut Connection| {
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let outcome = statements(&transaction)?;
        transaction.commit().map(|()| outcome)
    };
    attempt(connection).or_else(|error| match error.sqlite_error_code() {
        // The journal may be what fills the disk, and by itself it is emptied only after a commit.
        Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure) => {
            connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")?;
            attempt(connection)
        }
        _ => Err(error),
    })
}

pub(super) struct Thread {
    /// `None` tells the thread to end.
    jobs: mpsc::Sender<Option<Job>>,
    turns: Arc<Semaphore>,
    handle: Option<JoinHandle<()>>,
}

impl Thread {
    /// Between calls, the thread runs `upkeep` once in each `period`.
    pub(super) fn spawn(
        mut database: Database,
        period: Duration,
        mut upkeep: impl FnMut(&mut Database) -> rusqlite::Result<()> + Send + 'static,
    ) -> Result<Self> {
        let (jobs, queue) = mpsc::channel::<Option<Job>>();
        let serve = move || {
            let mut due = Instant::now() + period;
            let mut was_failing = false;
            loop {
                match queue.recv_timeout(due.saturating_duration_since(Instant::now())) {
                    Ok(Some(job)) => {
                        job(&mut database);
                        if database.connection.is_none() {
                            due = due.max(Instant::now() + REST);
                        }
                    }
                    Err(RecvTimeoutError::Timeout) => {}
                    Ok(None) | Err(RecvTimeoutError::Disconnected) => return,
                }
                if Instant::now() >= due {
                    let outcome = upkeep(&mut database);
                    if let (Err(error), false) = (&outcome, was_failing) {
                        tracing::warn!(reason = file::explain(error), "the store's upkeep failed");
                    }
                    was_failing = outcome.is_err();
                    due = Instant::now() + period;
                }
            }
        };
        let handle = thread::Builder::new().name("mcp-store".into()).spawn(serve)?;
        Ok(Self { jobs, turns: Arc::new(Semaphore::new(WAITING)), handle: Some(handle) })
    }

    /// Runs statements. The time for which they wait for a lock counts from now, so the calls that
    /// queue behind one do not each wait anew.
    pub(super) async fn run<T: Send + 'static>(
        &self,
        statements: impl FnOnce(&mut Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        let deadline = Instant::now() + LOCK_TIMEOUT;
        let patience = move || deadline.saturating_duration_since(Instant::now());
        let outcome = self.call(move |database| statements(database.connect(patience())?)).await?;
        outcome.map_err(|error| unusable(&file::explain(&error)))
    }

    /// Closes the connection until it is next needed. When a file's last connection closes, the
    /// journal is moved into the file, and removed.
    pub(super) async fn close(&self) -> Result<()> {
        self.call(|database| database.connection = None).await
    }

    async fn call<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Database) -> T + Send + 'static,
    ) -> Result<T> {
        let turn = Arc::clone(&self.turns).acquire_owned().await;
        let (reply, outcome) = oneshot::channel();
        let job = move |database: &mut Database| {
            drop(reply.send(job(database)));
            drop(turn);
        };
        // If the thread is gone, `reply` is dropped with the job.
        drop(self.jobs.send(Some(Box::new(job))));
        outcome.await.map_err(|_| unusable("its thread has ended"))
    }
}

/// Waits until the connection is closed.
impl Drop for Thread {
    fn drop(&mut self) {
        drop(self.jobs.send(None));
        // A thread that delivers a message can be the last to hold the server.
        let is_another = |handle: &JoinHandle<()>| handle.thread().id() != thread::current().id();
        if let Some(handle) = self.handle.take().filter(is_another) {
            drop(handle.join());
        }
    }
}

fn unusable(reason: &str) -> Error {
    tracing::error!(reason, "the store cannot be used");
    Error::unavailable(format!("the store cannot be used: {reason}"))
}
