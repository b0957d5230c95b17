//! A bound on concurrent requests for each of any number of keys.

use std::{
    collections::HashMap,
    hash::Hash,
    sync::{Arc, Weak},
};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::base::Lock;

pub(crate) struct Lanes<K> {
    width: usize,
    by_key: Lock<HashMap<K, Weak<Semaphore>>>,
}

impl<K: Eq + Hash> Lanes<K> {
    pub(crate) fn new(width: usize) -> Self {
        Self { width, by_key: Lock::default() }
    }

    /// Waits for room in the lane of `key`.
    pub(crate) async fn enter(&self, key: K) -> OwnedSemaphorePermit {
        self.lane(key).acquire_owned().await.expect("no lane is ever closed")
    }

    fn lane(&self, key: K) -> Arc<Semaphore> {
        let mut by_key = self.by_key.lock();
        by_key.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
            by_key.retain(|_, lane| lane.strong_count() > 0);
            let lane = Arc::new(Semaphore::new(self.width));
            by_key.insert(key, Arc::downgrade(&lane));
            lane
        })
    }
}
