//! A limit that callers share, with a reserve so that one of them cannot lock out the others.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use super::Lock;

/// A message this small is bounded by the limits that count requests and connections, so it is not
/// refused for its size.
pub(crate) const SMALL_MESSAGE: usize = 16 * 1024;

/// Whose share something counts against. Callers who are not verified have none, and no reserve.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Holder(Option<Arc<str>>);

impl Holder {
    pub(crate) const NOBODY: Self = Self(None);

    /// The holder with this fingerprint, which is empty for a caller who is not verified.
    pub(crate) fn new(fingerprint: &str) -> Self {
        Self((!fingerprint.is_empty()).then(|| fingerprint.into()))
    }

    pub(crate) fn name(&self) -> Option<&str> {
        self.0.as_deref()
    }
}

/// A limit, and the reserve above it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SoftLimit {
    pub(crate) limit: usize,
}

impl SoftLimit {
    pub(crate) fn reserve(self) -> usize {
        self.limit.div_ceil(8)
    }

    /// The most that a caller may hold and still draw on the reserve.
    pub(crate) fn little(self) -> usize {
        self.reserve().div_ceil(8)
    }
}

/// How much is held, in all and by each verified caller.
#[derive(Default)]
pub(crate) struct Usage {
    total: usize,
    by_holder: HashMap<Arc<str>, usize>,
}

impl Usage {
    pub(crate) fn held_by(&self, holder: &Holder) -> Option<usize> {
        holder.name().map(|name| self.by_holder.get(name).copied().unwrap_or_default())
    }

    pub(crate) fn admits(&self, amount: usize, holder: &Holder, limit: usize) -> bool {
        let total = self.total.saturating_add(amount);
        let Some(held) = self.held_by(holder).filter(|_| total > limit) else {
            return total <= limit;
        };
        // What a caller was let have past the limit, such as a large result, is not the reserve.
        let overdraft = self.by_holder.values().map(|held| held.saturating_sub(limit)).max();
        let drawn = (total - overdraft.unwrap_or_default()).saturating_sub(limit).max(1);
        let soft = SoftLimit { limit };
        held.saturating_add(amount) <= soft.little() && drawn <= soft.reserve()
    }

    /// Replaces `before` of what `holder` has with `after`.
    pub(crate) fn change(&mut self, holder: &Holder, before: usize, after: usize) {
        self.total = self.total - before + after;
        let Some(name) = &holder.0 else { return };
        let held = self.by_holder.entry(Arc::clone(name)).or_default();
        *held = *held - before + after;
        if *held == 0 {
            self.by_holder.remove(name);
        }
    }
}

pub(crate) struct Quota {
    pub(crate) limit: usize,
    usage: Lock<Usage>,
    /// The total of `usage`, to be read without its lock.
    used: AtomicUsize,
}

impl Quota {
    pub(crate) fn new(limit: usize) -> Arc<Self> {
        Arc::new(Self { limit, usage: Lock::default(), used: AtomicUsize::new(0) })
    }

    pub(crate) fn used(&self) -> usize {
        self.used.load(Relaxed)
    }

    /// Whether so much is held that `holder` may start nothing new.
    pub(crate) fn is_overdrawn(&self, holder: &Holder) -> bool {
        self.used() > self.limit && !self.usage.lock().admits(0, holder, self.limit)
    }

    /// A permit for nothing yet.
    pub(crate) fn permit(self: &Arc<Self>, holder: &Holder) -> Permit {
        Permit { quota: Arc::clone(self), holder: holder.clone(), amount: 0 }
    }

    /// `None` if there is no room.
    pub(crate) fn take(self: &Arc<Self>, amount: usize, holder: &Holder) -> Option<Permit> {
        let mut permit = self.permit(holder);
        permit.try_grow_to(amount).then_some(permit)
    }

    /// Counts what is held already, whether or not there is room.
    pub(crate) fn charge(self: &Arc<Self>, amount: usize, holder: &Holder) -> Permit {
        let mut permit = self.permit(holder);
        permit.resize(amount);
        permit
    }
}

/// A part of a quota, which is given back when this is dropped.
pub(crate) struct Permit {
    quota: Arc<Quota>,
    holder: Holder,
    amount: usize,
}

impl Permit {
    /// Returns whether there was room. If not, the permit stays as it is.
    pub(crate) fn try_grow_to(&mut self, amount: usize) -> bool {
        let more = amount.saturating_sub(self.amount);
        self.set_if(amount, |usage, holder, limit| usage.admits(more, holder, limit))
    }

    /// Changes the amount, whether or not there is room.
    pub(crate) fn resize(&mut self, amount: usize) {
        if amount != self.amount {
            self.set_if(amount, |_, _, _| true);
        }
    }

    pub(crate) fn amount(&self) -> usize {
        self.amount
    }

    fn set_if(
        &mut self,
        amount: usize,
        allows: impl FnOnce(&Usage, &Holder, usize) -> bool,
    ) -> bool {
        let mut usage = self.quota.usage.lock();
        let is_allowed = allows(&usage, &self.holder, self.quota.limit);
        if is_allowed {
            usage.change(&self.holder, std::mem::replace(&mut self.amount, amount), amount);
            self.quota.used.store(usage.total, Relaxed);
        }
        is_allowed
    }

    /// Whether the holder is verified and, this permit included, holds little.
    pub(crate) fn may_use_reserve(&self) -> bool {
        let little = SoftLimit { limit: self.quota.limit }.little();
        self.quota.usage.lock().held_by(&self.holder).is_some_and(|held| held <= little)
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.resize(0);
    }
}
