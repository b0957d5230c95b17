//! A flag that is raised once, and can be waited for.
//!
//! tokio-util's `CancellationToken` would do, but its three crates would take a stdio server past 60.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use tokio::sync::Notify;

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
