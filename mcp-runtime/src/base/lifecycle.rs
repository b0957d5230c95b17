//! A server's shutdown, and the work that a shutdown waits for.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use tokio::sync::{Notify, watch};

#[derive(Default)]
pub(crate) struct Lifecycle {
    /// Whether clients can still reach this process's work once it has stopped taking requests,
    /// through a store that others share or that it opens again.
    pub(crate) has_successors: bool,
    stopping: Signal,
    /// Each [`Busy`] is one of its receivers.
    work: watch::Sender<()>,
    /// The same, for work that never ends by itself.
    standing: watch::Sender<()>,
}

/// Held by work that a shutdown waits for.
pub(crate) type Busy = watch::Receiver<()>;

impl Lifecycle {
    pub(crate) fn new(has_successors: bool) -> Self {
        Self { has_successors, ..Self::default() }
    }

    pub(crate) fn stop(&self) {
        self.stopping.raise();
    }

    pub(crate) fn is_stopping(&self) -> bool {
        self.stopping.is_raised()
    }

    /// Completes once the server has been told to stop.
    pub(crate) async fn stopping(&self) {
        self.stopping.raised().await;
    }

    pub(crate) fn busy(&self) -> Busy {
        self.work.subscribe()
    }

    /// For work that goes on until the server is told to stop, and is waited for only then.
    pub(crate) fn busy_until_stopped(&self) -> Busy {
        self.standing.subscribe()
    }

    /// Completes once nothing holds a [`Busy`].
    pub(crate) async fn idle(&self) {
        self.work.closed().await;
        if self.stopping.is_raised() {
            self.standing.closed().await;
        }
    }
}

/// A flag that is raised once, and can be waited for. tokio-util's `CancellationToken` would do, but
/// its three crates would take a stdio server past 60.
#[derive(Default)]
pub(crate) struct Signal {
    is_raised: AtomicBool,
    waiters: Notify,
}

impl Signal {
    pub(crate) fn raise(&self) {
        self.is_raised.store(true, SeqCst);
        self.waiters.notify_waiters();
    }

    pub(crate) fn is_raised(&self) -> bool {
        self.is_raised.load(SeqCst)
    }

    pub(crate) async fn raised(&self) {
        let raised = self.waiters.notified();
        if !self.is_raised() {
            raised.await;
        }
    }
}
