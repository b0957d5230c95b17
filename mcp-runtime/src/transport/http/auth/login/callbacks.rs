//! Bounds on the provider's callbacks, which anyone can cause: each is taken once, and few at a time.

use std::{sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::timeout,
};

use crate::{
    base::{Error, Limits, Result, crypto},
    store::{Records, Stored, Table, WhenFull},
};

/// How long a user may stay at the provider.
pub(super) const FLOW_LIFETIME: Duration = Duration::from_mins(10);
const MOST_AT_ONCE: usize = 32;
const LONGEST_WAIT: Duration = Duration::from_secs(10);

/// A `state` that has come back. Its id is the digest of that.
#[derive(Default, Serialize, Deserialize)]
struct UsedState {}

impl Stored for UsedState {
    const TABLE: Table = Table { name: "states", noun: "callbacks", when_full: WhenFull::Evict };

    fn ttl(&self, _: &Limits) -> Duration {
        FLOW_LIFETIME
    }
}

pub(super) struct Callbacks {
    store: Arc<Records>,
    turns: Arc<Semaphore>,
}

impl Callbacks {
    pub(super) fn new(store: Arc<Records>) -> Self {
        Self { store, turns: Arc::new(Semaphore::new(MOST_AT_ONCE)) }
    }

    /// A turn at asking the provider, unless `state` has had one.
    pub(super) async fn admit(&self, state: &str) -> Result<Option<OwnedSemaphorePermit>> {
        let turn = timeout(LONGEST_WAIT, Arc::clone(&self.turns).acquire_owned()).await;
        let turn = turn.ok().and_then(Result::ok);
        let turn = turn.ok_or_else(|| Error::fault("too many sign-ins wait for it"))?;
        Ok(self.store.claim::<UsedState>(&crypto::sha256(state)).await?.then_some(turn))
    }
}

#[cfg(test)]
mod tests {
    use super::UsedState;
    use crate::store::{envelope, open_envelope};

    #[test]
    fn a_used_state_of_format_1_is_read_and_written_alike() {
        let sample = include_str!("samples/state-1.json").trim_end();
        assert_eq!(envelope(&open_envelope::<UsedState>(sample).unwrap()), sample);
    }
}
