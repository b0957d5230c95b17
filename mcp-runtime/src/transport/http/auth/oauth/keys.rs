//! The issuer's public keys: cached, and fetched again at a rate that no caller can raise.

use std::{sync::Arc, time::Duration};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use jsonwebtoken::{
    Algorithm, AlgorithmFamily, DecodingKey,
    jwk::{Jwk, KeyAlgorithm, KeyOperations, PublicKeyUse},
};
use serde_json::Value;
use tokio::{
    sync::{Mutex, OwnedMutexGuard},
    time::Instant,
};

use super::{
    issuer::{Issuer, Metadata},
    jwt::{ED25519, SignedToken},
};
use crate::base::{Error, Result, SharedLock};

#[derive(Clone, Copy)]
pub(super) struct KeyTimes {
    pub(super) lifetime: Duration,
    pub(super) interval: Duration,
}

impl Default for KeyTimes {
    fn default() -> Self {
        Self { lifetime: Duration::from_hours(1), interval: Duration::from_secs(10) }
    }
}

pub(super) struct PublicKey {
    id: Option<String>,
    algorithm: Option<KeyAlgorithm>,
    pub(super) public: DecodingKey,
    /// Whom the key may sign for, where an issuer of many tenants says so.
    pub(super) issuer: Option<String>,
}

impl PublicKey {
    /// `None` unless it is a public key for signatures. Anyone could sign with a published secret.
    fn parse(mut entry: Value) -> Option<Self> {
        for name in ["n", "e"] {
            if let Some(number) = entry[name].as_str().and_then(shortest_form) {
                entry[name] = number.into();
            }
        }
        let is_ed25519 = entry["alg"] == ED25519;
        let issuer = entry["issuer"].as_str().map(String::from);
        let jwk: Jwk = serde_json::from_value(entry).ok()?;
        let public = DecodingKey::from_jwk(&jwk).ok()?;
        let about = jwk.common;
        let is_for_signatures =
            about.public_key_use.is_none_or(|usage| usage == PublicKeyUse::Signature)
                && about
                    .key_operations
                    .is_none_or(|operations| operations.contains(&KeyOperations::Verify));
        let is_usable = is_for_signatures && public.family() != AlgorithmFamily::Hmac;
        let algorithm = if is_ed25519 { Some(KeyAlgorithm::EdDSA) } else { about.key_algorithm };
        is_usable.then_some(Self { id: about.key_id, algorithm, public, issuer })
    }

    fn is_for(&self, algorithm: Algorithm) -> bool {
        self.public.family() == algorithm.family()
            && self.algorithm.is_none_or(|labelled| labelled == algorithm.into())
    }
}

/// A number of an RSA key, in the only form that the library reads. RFC 7518 notes that some
/// issuers put a zero byte first, as Java's `BigInteger` does. Others pad the base64.
fn shortest_form(number: &str) -> Option<String> {
    let bytes = URL_SAFE_NO_PAD.decode(number.trim_end_matches('=')).ok()?;
    let start = bytes.iter().position(|byte| *byte != 0)?;
    Some(URL_SAFE_NO_PAD.encode(&bytes[start..]))
}

pub(super) struct KeySet {
    pub(super) metadata: Metadata,
    keys: Vec<PublicKey>,
    fetched: Instant,
}

impl KeySet {
    /// The keys that could have signed a token. A key or a URL in its header is never used.
    pub(super) fn candidates(&self, token: &SignedToken<'_>) -> impl Iterator<Item = &PublicKey> {
        let is_named =
            |key: &PublicKey| token.key_id.is_none() || key.id.is_none() || key.id == token.key_id;
        self.keys.iter().filter(move |key| is_named(key) && key.is_for(token.algorithm))
    }
}

pub(super) struct KeyCache {
    issuer: Issuer,
    times: KeyTimes,
    cached: SharedLock<Option<Arc<KeySet>>>,
    /// Whoever holds this may fetch.
    turn: Arc<Mutex<LastFetch>>,
}

#[derive(Default)]
struct LastFetch {
    /// When it ended, if the next has to wait.
    ended: Option<Instant>,
    failure: Option<Error>,
}

type Turn = OwnedMutexGuard<LastFetch>;

impl KeyCache {
    pub(super) fn new(issuer: Issuer, times: KeyTimes) -> Result<Arc<Self>> {
        if times.interval.is_zero() || times.lifetime <= times.interval {
            let message = "`fetch_interval` must be above zero, and below `key_lifetime`";
            return Err(Error::fault(message));
        }
        Ok(Arc::new(Self { issuer, times, cached: SharedLock::default(), turn: Arc::default() }))
    }

    /// The keys that are trusted now. It waits for the issuer only if there are none.
    pub(super) async fn current(self: &Arc<Self>) -> Result<Arc<KeySet>> {
        let Some(set) = self.trusted() else { return self.newer_than(None).await };
        if set.fetched.elapsed() > self.times.lifetime / 10
            && let Ok(turn) = Arc::clone(&self.turn).try_lock_owned()
            && self.is_due(&turn)
        {
            tokio::spawn(Arc::clone(self).fetch(turn));
        }
        Ok(set)
    }

    /// Newer keys than `tried`, or the same ones if it is too soon to ask again.
    pub(super) async fn newer_than(
        self: &Arc<Self>,
        tried: Option<&Arc<KeySet>>,
    ) -> Result<Arc<KeySet>> {
        let mut turn = Arc::clone(&self.turn).lock_owned().await;
        let is_new = |set: &Arc<KeySet>| tried.is_none_or(|tried| !Arc::ptr_eq(tried, set));
        if let Some(set) = self.trusted().filter(is_new) {
            return Ok(set);
        }
        if self.is_due(&turn) {
            // In a task, so that a client cannot spend the turn and then hang up on the fetch.
            turn = tokio::spawn(Arc::clone(self).fetch(turn)).await.map_err(Error::internal)?;
        }
        turn.failure.clone().map_or(Ok(()), Err)?;
        self.trusted().ok_or_else(|| Error::fault("the issuer's keys have expired"))
    }

    fn trusted(&self) -> Option<Arc<KeySet>> {
        self.cached.read().clone().filter(|set| set.fetched.elapsed() < self.times.lifetime)
    }

    fn is_due(&self, last: &LastFetch) -> bool {
        last.ended.is_none_or(|ended| ended.elapsed() >= self.times.interval)
    }

    async fn fetch(self: Arc<Self>, mut turn: Turn) -> Turn {
        *turn = match self.issuer.keys().await {
            Ok((metadata, entries)) => {
                let keys: Vec<_> = entries.into_iter().filter_map(PublicKey::parse).collect();
                if keys.is_empty() {
                    tracing::warn!("the issuer publishes no public key for signatures");
                }
                let fetched = Instant::now();
                let before =
                    self.cached.write().replace(Arc::new(KeySet { metadata, keys, fetched }));
                // The very first fetch does not hold up the first rotation.
                LastFetch { ended: before.map(|_| fetched), failure: None }
            }
            Err(problem) => {
                tracing::warn!(problem, "the issuer's keys could not be fetched");
                let failure = Error::fault("the issuer's keys could not be fetched");
                LastFetch { ended: Some(Instant::now()), failure: Some(failure) }
            }
        };
        turn
    }
}
