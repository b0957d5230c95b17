//! The author's state: the values that were given, and those that are made when first needed.

use std::{
    any::{Any, TypeId},
    sync::{Arc, OnceLock},
};

use tokio::sync::watch;

use super::{BoxFuture, Error, Lock, Result, TypeMap, spawn, workers};

pub(crate) type AnyState = Arc<dyn Any + Send + Sync>;

pub(crate) type Maker = Box<dyn Fn() -> BoxFuture<'static, Result<AnyState>> + Send + Sync>;

#[derive(Default)]
pub(crate) struct States {
    given: TypeMap,
    late: Vec<LateState>,
    making: Lock<Making>,
}

struct LateState {
    id: TypeId,
    make: Maker,
    value: OnceLock<AnyState>,
}

#[derive(Default)]
struct Making {
    /// The command only describes the server.
    is_withheld: bool,
    /// The latest attempt. Its outcome is `None` while it runs.
    attempt: Option<watch::Receiver<Option<Result<()>>>>,
}

impl States {
    pub(crate) fn insert<T: Send + Sync + 'static>(&mut self, value: Arc<T>) {
        self.given.insert_shared(value);
    }

    pub(crate) fn insert_late(&mut self, id: TypeId, make: Maker) {
        self.late.push(LateState { id, make, value: OnceLock::new() });
    }

    pub(crate) fn has(&self, id: TypeId) -> bool {
        self.given.has(id) || self.late.iter().any(|late| late.id == id)
    }

    /// `None` also for a state that has yet to be made.
    pub(crate) fn get<T: Send + Sync + 'static>(&self) -> Option<Arc<T>> {
        self.given.get().or_else(|| {
            let late = self.late.iter().find(|late| late.id == TypeId::of::<T>())?;
            Arc::clone(late.value.get()?).downcast().ok()
        })
    }

    pub(crate) fn are_made(&self) -> bool {
        // They are made in order.
        self.late.last().is_none_or(|last| last.value.get().is_some())
    }

    /// Whether a late state is made, or is being made.
    pub(crate) fn has_begun(&self) -> bool {
        self.making.lock().attempt.as_ref().is_some_and(is_running)
            || self.late.iter().any(|late| late.value.get().is_some())
    }

    /// Says whether the late states are kept from being made.
    pub(crate) fn withhold(&self, is_withheld: bool) {
        self.making.lock().is_withheld = is_withheld;
    }

    /// Makes the late states that are still missing. Those who wait at the same time share one
    /// attempt, which runs on if they give up.
    pub(crate) async fn make(self: &Arc<Self>) -> Result<()> {
        if self.are_made() {
            return Ok(());
        }
        let mut attempt = self.attempt()?;
        let outcome = attempt.wait_for(Option::is_some).await.ok().and_then(|seen| seen.clone());
        outcome.unwrap_or_else(|| Err(Error::fault("the function of `state_with` panicked")))
    }

    fn attempt(self: &Arc<Self>) -> Result<watch::Receiver<Option<Result<()>>>> {
        let mut making = self.making.lock();
        if making.is_withheld {
            return Err(Error::fault("no state is made for a command that starts no server"));
        }
        if let Some(running) = making.attempt.clone().filter(is_running) {
            return Ok(running);
        }
        let (sender, receiver) = watch::channel(None);
        let states = Arc::clone(self);
        spawn::future_on(&workers::runtime()?, async move {
            sender.send_replace(Some(states.make_missing().await));
        });
        Ok(making.attempt.insert(receiver).clone())
    }

    async fn make_missing(&self) -> Result<()> {
        for late in self.late.iter().filter(|late| late.value.get().is_none()) {
            let value = (late.make)().await?;
            late.value.get_or_init(|| value);
        }
        Ok(())
    }
}

/// An attempt that has panicked has no outcome, and no sender either.
fn is_running(attempt: &watch::Receiver<Option<Result<()>>>) -> bool {
    attempt.borrow().is_none() && attempt.has_changed().is_ok()
}
