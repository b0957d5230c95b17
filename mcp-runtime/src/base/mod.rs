//! What every other layer builds on: the error type, limits, locks, the clock, cryptography and
//! threads.

pub(crate) mod clock;
pub(crate) mod crypto;
mod error;
pub(crate) mod file;
mod lifecycle;
mod limits;
mod lock;
mod masking;
mod or_error;
pub(crate) mod pool;
mod quota;
pub(crate) mod setting;
pub(crate) mod spawn;
mod states;
pub(crate) mod stderr;
mod type_map;
pub(crate) mod workers;

pub(crate) use clock::milliseconds;
pub(crate) use error::{Cause, SentError, excerpt};
pub use error::{Error, Result};
pub(crate) use lifecycle::{Lifecycle, Signal};
pub use limits::Limits;
pub(crate) use lock::{Lock, SharedLock};
pub(crate) use masking::Masking;
pub use or_error::OrError;
pub(crate) use quota::{Holder, Permit, Quota, SMALL_MESSAGE, SoftLimit, Usage};
pub(crate) use states::{AnyState, Maker, States};
pub(crate) use type_map::TypeMap;
pub(crate) use workers::Ticker;
pub(crate) use workers::{AbortOnDrop, Workers};

pub(crate) type BoxFuture<'a, T> = std::pin::Pin<Box<dyn Future<Output = T> + Send + 'a>>;

/// Wakes whoever waits, if anyone does.
pub(crate) fn wake(waker: &mut Option<std::task::Waker>) {
    if let Some(waker) = waker.take() {
        waker.wake();
    }
}

pub(crate) trait Gather: Iterator + Sized {
    /// `collect`, for a B-tree or a JSON object. Theirs compiles a sort for each type of iterator,
    /// and each makes every program larger.
    fn gather<C: Default + Extend<Self::Item>>(self) -> C {
        let mut all = C::default();
        all.extend(self);
        all
    }
}

impl<I: Iterator> Gather for I {}

/// Runs a function when it is dropped, as when its future is, unless it has been disarmed.
pub(crate) struct OnDrop<F: FnOnce()>(Option<F>);

impl<F: FnOnce()> OnDrop<F> {
    pub(crate) fn new(run: F) -> Self {
        Self(Some(run))
    }

    pub(crate) fn disarm(mut self) {
        self.0 = None;
    }
}

impl<F: FnOnce()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        if let Some(run) = self.0.take() {
            run();
        }
    }
}

/// Gives a public type a `Debug` form that shows only the parts that are named, each as
/// `label: field.of.field`.
macro_rules! opaque_debug {
    ($type:ident $(<$($generic:ident),*>)? $(, $label:ident: $($field:tt).+)*) => {
        impl $(<$($generic),*>)? std::fmt::Debug for $type $(<$($generic),*>)? {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_struct(stringify!($type))
                    $(.field(stringify!($label), &self.$($field).+))*
                    .finish_non_exhaustive()
            }
        }
    };
}

pub(crate) use opaque_debug;
