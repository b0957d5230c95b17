//! The waker of a job's first poll.
//!
//! To spawn a task from the reader wakes two of the runtime's workers, only for them to find that the job
//! still waits. So the job sleeps in its connection, and gets a task when it is woken. That is most often
//! on a worker, which then runs the task itself.

use std::{
    sync::{
        Arc, Weak,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    task::Wake,
};

use tokio::runtime::Handle;

use super::connection::StdioConnection;
use crate::base::spawn;

pub(super) struct Wakeup {
    pub(super) ticket: u64,
    connection: Weak<StdioConnection>,
    runtime: Handle,
    is_woken: AtomicBool,
}

impl Wakeup {
    pub(super) fn new(connection: &Arc<StdioConnection>, ticket: u64) -> Arc<Self> {
        Arc::new(Self {
            ticket,
            connection: Arc::downgrade(connection),
            runtime: connection.runtime.clone(),
            is_woken: AtomicBool::new(false),
        })
    }

    pub(super) fn is_woken(&self) -> bool {
        self.is_woken.load(SeqCst)
    }
}

impl Wake for Wakeup {
    /// The caller may hold any lock, so only the new task touches the connection.
    fn wake(self: Arc<Self>) {
        if self.is_woken.swap(true, SeqCst) {
            return;
        }
        let (ticket, connection) = (self.ticket, Weak::clone(&self.connection));
        spawn::future_on(&self.runtime, async move {
            let Some(connection) = connection.upgrade() else { return };
            let sleeping = connection.jobs.lock().sleeping.remove(&ticket);
            if let Some(job) = sleeping {
                connection.drive(ticket, job).await;
            }
        });
    }
}
