//! A limit on how often each caller may call.

use std::{
    fmt,
    hash::{BuildHasher, Hash, RandomState},
    num::NonZeroU32,
    time::Duration,
};

use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter, clock::Clock};

use crate::{
    base::{Error, Lock, Result},
    engine::{Action, Call, Middleware, Next, Outcome},
};

/// A [`Middleware`] that limits how often each caller may call, read, get prompts and subscribe.
///
/// A request over the limit gets the error 429, with `retryAfterMs` in its data. Requests without a
/// verified caller share one quota. Each replica counts by itself.
///
/// ```
/// use mcp_runtime::{RateLimit, prelude::*};
///
/// let server = server![].middleware(RateLimit::per_minute(120).burst(20)).build()?;
/// # Ok::<(), mcp_runtime::Error>(())
/// ```
#[must_use]
pub struct RateLimit {
    quota: Quota,
    max_callers: usize,
    /// Gives a keyed hash, so that an entry has one size and nobody can aim at another's.
    key: Box<dyn Fn(&Call) -> u64 + Send + Sync>,
    limiter: Lock<DefaultKeyedRateLimiter<u64>>,
}

#[track_caller]
fn positive(calls: u32) -> NonZeroU32 {
    NonZeroU32::new(calls).expect("a rate limit must allow at least one call")
}

impl RateLimit {
    /// Allows each caller this many requests a second.
    ///
    /// # Panics
    ///
    /// If `calls` is zero.
    #[track_caller]
    pub fn per_second(calls: u32) -> Self {
        Self::new(Quota::per_second(positive(calls)))
    }

    /// Allows each caller this many requests a minute.
    ///
    /// # Panics
    ///
    /// If `calls` is zero.
    #[track_caller]
    pub fn per_minute(calls: u32) -> Self {
        Self::new(Quota::per_minute(positive(calls)))
    }

    /// Allows each caller this many requests an hour.
    ///
    /// # Panics
    ///
    /// If `calls` is zero.
    #[track_caller]
    pub fn per_hour(calls: u32) -> Self {
        Self::new(Quota::per_hour(positive(calls)))
    }

    fn new(quota: Quota) -> Self {
        let hasher = RandomState::new();
        Self {
            quota,
            max_callers: 100_000,
            key: Box::new(move |call| {
                let caller = call.context().caller();
                hasher.hash_one(caller.map(|caller| (caller.subject(), caller.tenant())))
            }),
            limiter: Lock::new(RateLimiter::keyed(quota)),
        }
    }

    /// Sets how many requests may come at once. By default it is all of a period's.
    ///
    /// # Panics
    ///
    /// If `calls` is zero.
    #[track_caller]
    pub fn burst(self, calls: u32) -> Self {
        let quota = self.quota.allow_burst(positive(calls));
        Self { quota, limiter: Lock::new(RateLimiter::keyed(quota)), ..self }
    }

    /// Counts by what `key` gives, such as a tenant, and not by the caller's subject.
    pub fn keyed_by<K: Hash>(self, key: impl Fn(&Call) -> K + Send + Sync + 'static) -> Self {
        let hasher = RandomState::new();
        Self { key: Box::new(move |call| hasher.hash_one(key(call))), ..self }
    }

    /// Sets how many callers are remembered. Past it, the idle ones are forgotten; if that frees
    /// less than half, all are, and begin with a full quota. Default: 100,000.
    pub fn max_callers(self, callers: usize) -> Self {
        Self { max_callers: callers.max(1), ..self }
    }

    /// Takes one call from a quota, or tells how long it is until the next.
    fn take(&self, key: u64) -> Result<(), Duration> {
        let mut limiter = self.limiter.lock();
        if limiter.len() > self.max_callers {
            limiter.retain_recent();
            // Otherwise a table that stays nearly full would be swept on every call.
            if limiter.len() > self.max_callers / 2 {
                tracing::warn!("the rate limit has too many callers, and begins afresh");
                *limiter = RateLimiter::keyed(self.quota);
            }
        }
        limiter.check_key(&key).map_err(|refusal| refusal.wait_time_from(limiter.clock().now()))
    }
}

impl Middleware for RateLimit {
    async fn handle(&self, call: Call, next: Next) -> Result<Outcome> {
        let is_free = matches!(call.action(), Action::List | Action::Complete)
            || call.context().exchange().is_trial();
        if !is_free {
            self.take((self.key)(&call)).map_err(Error::rate_limited)?;
        }
        next.run(call).await
    }
}

impl fmt::Debug for RateLimit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RateLimit").field("quota", &self.quota).finish_non_exhaustive()
    }
}
