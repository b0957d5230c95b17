//! Work that outlives its request, and that another replica takes over if this one dies.
//!
//! Whoever does such work holds a [`Lease`] on it. One heartbeat renews all that a process holds,
//! and each replica's sweep takes those that have lapsed. A lease only says that somebody is alive:
//! who may write is decided by the work's own record.

use std::{
    collections::HashMap,
    sync::{
        Arc, Weak,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::Duration,
};

use tokio::{
    task::JoinHandle,
    time::{Instant, sleep},
};

use super::Backend;
use crate::base::{Error, Lock, Result, spawn};

/// How long a lease lasts without a heartbeat.
pub(crate) const LEASE: Duration = Duration::from_secs(10);
/// The time between two renewals, and between two sweeps.
pub(crate) const HEARTBEAT: Duration = Duration::from_secs(1);
/// How long the store must have taken writes before anything is taken over. After an outage every
/// lease has lapsed, and those who are alive need this time to renew theirs.
const GRACE: Duration = Duration::from_secs(5);
/// A longer time without an answer from the store counts as an outage, even if nothing failed.
const LONGEST_SILENCE: Duration = Duration::from_secs(4);
const RENEWED_AT_ONCE: usize = 2000;
/// The id of a lease on nothing, which tests whether the store takes writes.
const PROBE: &str = "probe";

/// The leases on one kind of work.
pub(crate) struct Leases {
    store: Arc<dyn Backend>,
    /// A part of stored keys, so it never changes.
    set: &'static str,
    held: Lock<Held>,
}

#[derive(Default)]
struct Held {
    by_id: HashMap<String, Weak<Lease>>,
    /// It runs for as long as any lease is held.
    heartbeat: Option<JoinHandle<()>>,
}

/// It is renewed until it is dropped, and then lapses unless it is released.
pub(crate) struct Lease {
    pub(crate) id: String,
    is_in_doubt: AtomicBool,
}

impl Lease {
    /// Whether, since the last call, the work may have been ended or taken over by somebody else.
    pub(crate) fn take_doubt(&self) -> bool {
        self.is_in_doubt.swap(false, SeqCst)
    }
}

impl Leases {
    pub(crate) fn new(store: &Arc<dyn Backend>, set: &'static str) -> Arc<Self> {
        Arc::new(Self { store: Arc::clone(store), set, held: Lock::default() })
    }

    /// Stores a lease, and holds it. This comes before the work's record is written, so that no
    /// record is ever without a lease that can lapse.
    pub(crate) async fn acquire(self: &Arc<Self>, id: &str) -> Result<Arc<Lease>> {
        self.store.renew(self.set, &[id.to_owned()], LEASE).await?;
        Ok(self.hold(id))
    }

    /// Has the heartbeat renew a lease from now on.
    pub(crate) fn hold(self: &Arc<Self>, id: &str) -> Arc<Lease> {
        let mut held = self.held.lock();
        if held.heartbeat.as_ref().is_none_or(JoinHandle::is_finished) {
            held.heartbeat = Some(spawn::future(Arc::clone(self).beat()));
        }
        held.by_id.get(id).and_then(Weak::upgrade).unwrap_or_else(|| {
            let lease = Arc::new(Lease { id: id.to_owned(), is_in_doubt: AtomicBool::new(false) });
            held.by_id.insert(id.to_owned(), Arc::downgrade(&lease));
            lease
        })
    }

    /// Says that the work is over, whoever held its lease.
    pub(crate) async fn release(&self, id: &str) -> Result<()> {
        self.store.release(self.set, id).await
    }

    /// Lets a lease lapse now, so that another replica goes on with the work at once.
    #[allow(dead_code, reason = "only an optional feature needs it")]
    pub(crate) async fn hand_over(&self, id: &str) -> Result<()> {
        self.held.lock().by_id.remove(id);
        self.store.renew(self.set, &[id.to_owned()], Duration::ZERO).await.map(drop)
    }

    /// The ids of the leases that are still held. If there are none, the heartbeat must end.
    fn still_held(&self) -> Vec<String> {
        let mut held = self.held.lock();
        held.by_id.retain(|_, lease| lease.strong_count() > 0);
        if held.by_id.is_empty() {
            held.heartbeat = None;
        }
        held.by_id.keys().cloned().collect()
    }

    fn find(&self, id: &str) -> Option<Arc<Lease>> {
        self.held.lock().by_id.get(id)?.upgrade()
    }

    async fn beat(self: Arc<Self>) {
        let mut renewed = Instant::now();
        let mut was_failing = false;
        loop {
            sleep(HEARTBEAT).await;
            let ids = self.still_held();
            if ids.is_empty() {
                return;
            }
            let began = Instant::now();
            match self.renew(&ids).await {
                Ok(added) => {
                    // A lease that had to be added was released, by whoever ended the work.
                    let may_have_missed = was_failing || renewed.elapsed() >= LEASE / 2;
                    let in_doubt = if may_have_missed { ids } else { added };
                    for lease in in_doubt.iter().filter_map(|id| self.find(id)) {
                        lease.is_in_doubt.store(true, SeqCst);
                    }
                    renewed = began;
                    was_failing = false;
                }
                Err(_) if was_failing => {}
                Err(error) => {
                    tracing::warn!(%error, set = self.set, "leases could not be renewed");
                    was_failing = true;
                }
            }
        }
    }

    /// Gives the ids of those that had to be added.
    async fn renew(&self, ids: &[String]) -> Result<Vec<String>> {
        let mut added = Vec::new();
        for some in ids.chunks(RENEWED_AT_ONCE) {
            added.extend(self.store.renew(self.set, some, LEASE).await?);
        }
        Ok(added)
    }

    /// Gives each lease that lapses to `take_over`, for as long as `is_serving`.
    pub(crate) async fn sweep(
        self: &Arc<Self>,
        is_serving: impl Fn() -> bool,
        take_over: impl Fn(Arc<Lease>),
    ) {
        while is_serving() {
            if let Err(error) = self.sweep_until_outage(&is_serving, &take_over).await {
                // The store has logged its own loss, and this comes again each second.
                tracing::debug!(%error, set = self.set, "nothing can be taken over just now");
                sleep(HEARTBEAT).await;
            }
        }
    }

    async fn sweep_until_outage(
        self: &Arc<Self>,
        is_serving: &impl Fn() -> bool,
        take_over: &impl Fn(Arc<Lease>),
    ) -> Result<()> {
        self.probe().await?;
        let since = Instant::now();
        let mut answered = since;
        let mut lapsed = Vec::new();
        loop {
            if lapsed.is_empty() {
                sleep(HEARTBEAT).await;
            }
            if !is_serving() {
                return Ok(());
            }
            if since.elapsed() < GRACE {
                self.probe().await?;
            } else {
                lapsed = self.store.take_lapsed(self.set, LEASE).await?;
            }
            // What was taken is dropped: it lapses again, unless its holder is alive.
            if answered.elapsed() > LONGEST_SILENCE {
                return Err(Error::unavailable("the store was slow to answer"));
            }
            answered = Instant::now();
            // This process may have been held up for longer than its own leases.
            for id in lapsed.iter().filter(|id| self.find(id).is_none()) {
                take_over(self.hold(id));
            }
        }
    }

    /// A read would not do: a store can answer those while it keeps every writer waiting.
    async fn probe(&self) -> Result<()> {
        self.renew(&[PROBE.to_owned()]).await?;
        self.release(PROBE).await
    }
}
