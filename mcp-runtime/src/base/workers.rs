//! Keeps a handler that blocks from delaying any other.

use std::{
    future::poll_fn,
    panic::{AssertUnwindSafe, catch_unwind},
    pin::{Pin, pin},
    sync::{
        Arc, LazyLock, OnceLock,
        atomic::{
            AtomicBool, AtomicUsize,
            Ordering::{Relaxed, SeqCst},
        },
    },
    task::Poll,
    thread::{self, Thread},
    time::Duration,
};

use tokio::{
    runtime::{Builder, Handle, Runtime},
    task::AbortHandle,
};

use super::{Error, Result, spawn, stderr};

/// What a main thread has. A handler must get the same on whichever of our threads it runs.
pub(crate) const STACK: usize = 8 << 20;

/// Stands in for a runtime with one worker, which one handler that blocks by mistake would stall.
static SPARE: LazyLock<std::io::Result<Runtime>> = LazyLock::new(|| {
    Builder::new_multi_thread().worker_threads(2).thread_stack_size(STACK).enable_all().build()
});

/// The runtime for a connection's handlers: the current one, if it has a worker to spare.
pub(crate) fn runtime() -> Result<Handle> {
    let current = Handle::current();
    if current.metrics().num_workers() > 1 {
        return Ok(current);
    }
    SPARE.as_ref().map(|spare| spare.handle().clone()).map_err(Error::internal)
}

#[derive(Default)]
pub(crate) struct Workers {
    polling: Arc<AtomicUsize>,
    watchdog: Ticker,
}

/// Aborts a tokio task when it is dropped.
pub(crate) struct AbortOnDrop(pub(crate) AbortHandle);

impl Drop for AbortOnDrop {
    fn drop(&mut self) {
        self.0.abort();
    }
}

impl Workers {
    /// Awaits a future that runs handlers, with each of its polls [watched](Self::watch).
    pub(crate) async fn drive<F: Future + Unpin>(&self, mut future: F) -> F::Output {
        poll_fn(|cx| self.watch(|| Pin::new(&mut future).poll(cx))).await
    }

    /// Runs a poll of a handler on a worker of the runtime.
    ///
    /// A worker that blocks may be the one that was to look at sockets and timers next, while the
    /// others sleep. So during any poll, a watchdog keeps waking another with an empty task.
    pub(crate) fn watch<T>(&self, poll: impl FnOnce() -> T) -> T {
        self.polling.fetch_add(1, Relaxed);
        self.watchdog.wake(|| {
            let polling = Arc::clone(&self.polling);
            let runtime = Handle::current();
            move || {
                let is_polling = polling.load(Relaxed) > 0;
                if is_polling {
                    spawn::future_on(&runtime, async {});
                }
                is_polling
            }
        });
        let result = poll();
        self.polling.fetch_sub(1, Relaxed);
        result
    }
}

/// What `#[mcp_runtime::main]` and `#[mcp_runtime::test]` run their function with.
///
/// # Panics
///
/// If the runtime cannot be started.
pub fn block_on<T>(main: impl Future<Output = T>) -> T {
    let mut builder = Builder::new_multi_thread();
    if std::env::var_os("TOKIO_WORKER_THREADS").is_none() {
        // With one worker, one handler that blocks by mistake would stall every other.
        builder.worker_threads(std::thread::available_parallelism().map_or(2, |n| n.get().max(2)));
    }
    let runtime = builder
        .thread_stack_size(STACK)
        .enable_all()
        .build()
        .expect("the async runtime could not be started");
    let result = runtime.block_on(main);
    // A handler that still blocks a worker must not keep the process alive.
    runtime.shutdown_timeout(std::time::Duration::from_millis(500));
    stderr::flush();
    result
}

/// `None` if `future` panics.
pub(crate) async fn unless_panicking<F: Future>(future: F) -> Option<F::Output> {
    let mut future = pin!(future);
    poll_fn(|cx| {
        let poll = AssertUnwindSafe(|| future.as_mut().poll(cx));
        catch_unwind(poll).map_or(Poll::Ready(None), |poll| poll.map(Some))
    })
    .await
}

const TICK: Duration = Duration::from_millis(5);
const IDLE_TICKS: u32 = 20;

#[derive(Default)]
struct TickerFlags {
    was_woken: AtomicBool,
    is_dropped: AtomicBool,
}

/// A thread that looks at something every few milliseconds, and sleeps while nothing goes on.
#[derive(Default)]
pub(crate) struct Ticker {
    flags: Arc<TickerFlags>,
    thread: OnceLock<Option<Thread>>,
}

impl Ticker {
    /// Keeps the ticks coming for a while. The first call starts the thread with the check that
    /// `start` makes, which returns whether it wants to go on.
    pub(crate) fn wake<F: FnMut() -> bool + Send + 'static>(&self, start: impl FnOnce() -> F) {
        if self.flags.was_woken.load(SeqCst) {
            return;
        }
        self.flags.was_woken.store(true, SeqCst);
        let launch = || {
            let flags = Arc::clone(&self.flags);
            let check = start();
            let spawned = spawn::thread("mcp-watchdog", move || tick(&flags, check));
            spawned.inspect_err(|error| tracing::warn!(%error, "no watchdog thread")).ok()
        };
        if let Some(thread) = self.thread.get_or_init(launch) {
            thread.unpark();
        }
    }
}

impl Drop for Ticker {
    fn drop(&mut self) {
        self.flags.is_dropped.store(true, SeqCst);
        if let Some(Some(thread)) = self.thread.get() {
            thread.unpark();
        }
    }
}

fn tick(flags: &TickerFlags, mut check: impl FnMut() -> bool) {
    while !flags.is_dropped.load(SeqCst) {
        flags.was_woken.store(false, SeqCst);
        let mut idle = 0;
        while idle < IDLE_TICKS {
            thread::sleep(TICK);
            idle = if check() { 0 } else { idle + 1 };
        }
        // If `wake` was called during the ticks, it has unparked this thread, and this returns at once.
        thread::park();
    }
}
