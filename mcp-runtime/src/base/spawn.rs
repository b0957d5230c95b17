//! Starts tasks and threads. The code that runs one is compiled again for each type of work, so the work
//! is boxed first.

use std::{
    io,
    thread::{Builder, Thread},
};

use tokio::{runtime::Handle, task::JoinHandle};

use super::BoxFuture;

/// `tokio::spawn`.
pub(crate) fn future(work: impl Future<Output = ()> + Send + 'static) -> JoinHandle<()> {
    future_on(&Handle::current(), work)
}

pub(crate) fn future_on(
    runtime: &Handle,
    work: impl Future<Output = ()> + Send + 'static,
) -> JoinHandle<()> {
    runtime.spawn::<BoxFuture<'static, ()>>(Box::pin(work))
}

pub(crate) fn blocking_on(runtime: &Handle, work: impl FnOnce() + Send + 'static) {
    runtime.spawn_blocking::<Box<dyn FnOnce() + Send>, ()>(Box::new(work));
}

pub(crate) fn thread(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<Thread> {
    thread_by(Builder::new().name(name.into()), work)
}

pub(crate) fn thread_by(
    builder: Builder,
    work: impl FnOnce() + Send + 'static,
) -> io::Result<Thread> {
    let handle = builder.spawn::<Box<dyn FnOnce() + Send>, ()>(Box::new(work))?;
    Ok(handle.thread().clone())
}
