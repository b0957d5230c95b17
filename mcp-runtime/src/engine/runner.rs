//! Runs a function's body: where it delays nobody, and for no longer than it may.

use std::{pin::pin, sync::Arc, time::Duration};

use mcp_runtime_core::duration;
use tokio::{
    runtime::{Handle, RuntimeFlavor},
    task::block_in_place,
    time::{Instant, timeout},
};

use crate::{
    base::{Error, Result, pool},
    catalog::{Item, Work},
    request::Exchange,
};

#[derive(Clone)]
pub(crate) struct Runner {
    /// For an item that has none of its own.
    pub(crate) timeout: Option<Duration>,
}

impl Runner {
    /// `may_block` lets a plain `fn` run on this very thread.
    pub(crate) async fn run<T: Send + 'static>(
        &self,
        work: Work<T>,
        item: &Item,
        exchange: &Exchange,
        may_block: bool,
    ) -> Result<T> {
        match (work, item.timeout.or(self.timeout)) {
            (Work::Future(body), None) => body.await,
            (Work::Blocking(body), None) if may_block => block_in_place(body),
            (work, limit) => Box::pin(self.supervise(work, limit, item, exchange)).await,
        }
    }

    async fn supervise<T: Send + 'static>(
        &self,
        work: Work<T>,
        limit: Option<Duration>,
        item: &Item,
        exchange: &Exchange,
    ) -> Result<T> {
        /// Keeps a nearly spent limit from spinning while the client is being waited for.
        const SHORTEST_WAIT: Duration = Duration::from_millis(10);

        let is_blocking = matches!(work, Work::Blocking(_));
        let mut body = pin!(async {
            match work {
                Work::Future(body) => body.await,
                Work::Blocking(body) => {
                    pool::offload(exchange.holder(), Arc::clone(&item.history), body).await
                }
            }
        });
        let Some(limit) = limit else { return body.await };
        let started = Instant::now();
        let waited_before = exchange.time_waited();
        let mut left = limit;
        while !left.is_zero() {
            let wait = if left == limit { left } else { left.max(SHORTEST_WAIT) };
            if let Ok(result) = timeout(wait, &mut body).await {
                return result;
            }
            left = limit
                .saturating_add(exchange.time_waited().saturating_sub(waited_before))
                .saturating_sub(started.elapsed());
        }
        // A handler is detached so that it can take long, so only its item's own timeout binds it.
        if item.timeout.is_none() && exchange.is_detached() {
            return body.await;
        }
        exchange.stop();
        let caveat = if is_blocking { "; the work may still complete" } else { "" };
        Err(Error::fault(format!("{item} timed out after {}{caveat}", duration::display(limit))))
    }
}

/// Whether [`unblock`] can keep the runtime's other tasks going.
pub(super) fn can_unblock() -> bool {
    Handle::try_current().is_ok_and(|it| it.runtime_flavor() == RuntimeFlavor::MultiThread)
}

/// Runs long work that must stay on its task, after handing the tasks that wait for this thread to
/// another, if possible.
pub(super) fn unblock<T>(work: impl FnOnce() -> T) -> T {
    if can_unblock() { block_in_place(work) } else { work() }
}
