//! Webhooks: occurrences that are posted to a subscriber's URL.
//!
//! The `record` in the store is the truth. `methods` make, refresh and remove it, once
//! `verification` has the consent of the endpoint. One replica's `worker` holds its lease, and has a
//! `window` of messages on their way. The `sender` posts each, with a `signature`. `termination`
//! ends what is no longer allowed.

mod methods;
mod record;
mod sender;
mod signature;
mod termination;
mod verification;
mod window;
mod worker;

use std::sync::{Arc, OnceLock, Weak};

use record::WebhookRecord;
use sender::Sender;
use tokio::sync::Semaphore;
use verification::Challenges;
use worker::Worker;

use super::Events;
use crate::{
    base::{Error, Lock, Result, crypto},
    engine::{Engine, Era, MethodTable},
    features::ExtensionInputs,
    protocol::StateKeys,
    store::{Lease, Leases, Records},
};

pub(super) use sender::Failure;

/// How many trips to the store the workers make at once. One occurrence can wake a thousand of
/// them, and a request must not queue behind all those.
const TRIPS: usize = 16;

pub(super) struct Webhooks {
    events: Arc<Events>,
    store: Arc<Records>,
    leases: Arc<Leases>,
    trips: Semaphore,
    keys: StateKeys,
    sender: Sender,
    challenges: Lock<Challenges>,
    engine: OnceLock<Weak<Engine>>,
}

impl Webhooks {
    pub(super) fn new(events: &Arc<Events>, inputs: &ExtensionInputs<'_>) -> Self {
        Self {
            events: Arc::clone(events),
            store: Arc::clone(inputs.store),
            leases: Leases::new(inputs.backend, "webhook-leases"),
            trips: Semaphore::new(TRIPS),
            keys: inputs.keys.clone(),
            sender: Sender::new(inputs.callback_hosts.clone()),
            challenges: Lock::default(),
            engine: OnceLock::new(),
        }
    }

    pub(super) fn add_methods(self: &Arc<Self>, methods: &mut MethodTable) {
        let era = Era::Stateless;
        methods.add("events/subscribe", era, self, Self::subscribe).with_subject("name");
        methods.add("events/unsubscribe", era, self, Self::unsubscribe).with_subject("name");
    }

    pub(super) fn start(self: &Arc<Self>, engine: Weak<Engine>) {
        self.engine.get_or_init(|| engine);
        let this = Arc::clone(self);
        tokio::spawn(async move {
            let take_over = |lease| drop(tokio::spawn(Arc::clone(&this).take_over(lease)));
            tokio::select! {
                () = this.events.lifecycle.stopping() => {}
                () = this.leases.sweep(|| this.engine().is_ok(), take_over) => {}
            }
        });
    }

    /// Fails once the server has been dropped.
    fn engine(&self) -> Result<Arc<Engine>> {
        let engine = self.engine.get().and_then(Weak::upgrade);
        engine.ok_or_else(|| Error::unavailable("the server is not serving"))
    }

    /// Goes on with the subscription of a replica that has stopped renewing its lease.
    async fn take_over(self: Arc<Self>, lease: Arc<Lease>) {
        let id = lease.id.clone();
        match self.claim(&id).await {
            Ok(Some(record)) => Worker::new(&self, id, &record).run(lease, false).await,
            Ok(None) => {}
            Err(error) => tracing::warn!(%error, id, "a webhook could not be taken over"),
        }
    }

    /// Names a new worker in the record, if there still is one.
    async fn claim(&self, id: &str) -> Result<Option<WebhookRecord>> {
        // An event's function may take the author's late state.
        self.engine()?.states().make().await?;
        let claim = |record: Option<WebhookRecord>| {
            Ok(record.map(|record| WebhookRecord { worker: crypto::random_id(), ..record }))
        };
        let _trip = self.trips.acquire().await;
        let claimed = self.store.update(id, claim).await?;
        if claimed.is_none() {
            self.leases.release(id).await?;
        }
        Ok(claimed)
    }
}
