//! The threads on which plain functions run, where they may block.
//!
//! Waking a thread costs more than most functions do. So those that have been quick of late queue
//! for one thread, which runs them in turn. If one of them blocks after all, or many are a little
//! slow, a watchdog gives each that waits a thread of its own.

use std::{
    collections::VecDeque,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    sync::{
        Arc, LazyLock, Weak,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use tokio::{
    runtime::{Builder, Handle, Runtime},
    sync::{Semaphore, oneshot},
};

use super::{Error, Holder, Lock, Permit, Quota, Result, SoftLimit, Ticker, spawn, workers::STACK};

const THREADS: SoftLimit = SoftLimit { limit: 1024 };
/// A longer run is worth a thread of its own, which may have a core of its own.
const QUICK: Duration = Duration::from_micros(20);
/// A longer queue shows that one thread is not enough.
const LONGEST_QUEUE: usize = 64;

/// It is never dropped, so that a function that will not return cannot keep the process from
/// ending, as it would on the author's runtime.
static POOL: LazyLock<std::io::Result<Runtime>> = LazyLock::new(|| {
    Builder::new_current_thread()
        .max_blocking_threads(THREADS.limit + THREADS.reserve() + 1)
        .thread_stack_size(STACK)
        .thread_name("mcp-handler")
        .build()
});

/// Work waits here, and not in the pool's queue, so that the reserve stays free.
static PERMITS: Semaphore = Semaphore::const_new(THREADS.limit);
static RESERVE: LazyLock<Semaphore> = LazyLock::new(|| Semaphore::new(THREADS.reserve()));
/// How many threads each verified caller has, or waits for.
static SHARES: LazyLock<Arc<Quota>> = LazyLock::new(|| Quota::new(THREADS.limit));
static QUEUE: LazyLock<Lock<Queue>> = LazyLock::new(Lock::default);
static WATCHDOG: LazyLock<Ticker> = LazyLock::new(Ticker::default);

/// How a function's latest runs went.
pub(crate) struct RunHistory {
    /// How many quick runs it must make before it may share a thread.
    probation: AtomicU32,
}

impl Default for RunHistory {
    fn default() -> Self {
        Self { probation: AtomicU32::new(16) }
    }
}

impl RunHistory {
    const LONGEST_PROBATION: u32 = 1024;

    fn note(&self, took: Duration) {
        if took <= QUICK {
            let _ = self.probation.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1));
        } else {
            let runs = u32::try_from(took.as_micros() / 10).unwrap_or(u32::MAX);
            self.probation.fetch_max(runs.min(Self::LONGEST_PROBATION), Relaxed);
        }
    }
}

/// Its request owns it, so one that is cancelled before it starts is freed, and never runs.
struct Run {
    body: Lock<Option<Box<dyn FnOnce() + Send>>>,
    history: Arc<RunHistory>,
}

/// Runs a plain function on another thread. Its panic is resumed here.
pub(crate) async fn offload<T: Send + 'static>(
    holder: &Holder,
    history: Arc<RunHistory>,
    body: Box<dyn FnOnce() -> Result<T> + Send>,
) -> Result<T> {
    let pool = POOL.as_ref().map_err(Error::internal)?;
    let held = take_thread(holder).await;
    let runtime = Handle::current();
    let span = tracing::Span::current();
    let (sender, outcome) = oneshot::channel();
    let noted = Arc::clone(&history);
    let body = move || {
        let entered = (runtime.enter(), span.enter());
        let start = Instant::now();
        let outcome = catch_unwind(AssertUnwindSafe(body));
        noted.note(start.elapsed());
        drop((entered, held));
        drop(sender.send(outcome));
    };
    let run = Arc::new(Run { body: Lock::new(Some(Box::new(body))), history });
    submit(pool, &run);
    outcome.await.map_err(Error::internal)?.unwrap_or_else(|panic| resume_unwind(panic))
}

async fn take_thread(holder: &Holder) -> impl Send + use<> {
    let share = holder.name().map(|_| SHARES.charge(1, holder));
    let permit = tokio::select! {
        biased;
        permit = PERMITS.acquire() => permit,
        permit = RESERVE.acquire(), if share.as_ref().is_some_and(Permit::may_use_reserve) => permit,
    };
    (permit, share)
}

fn submit(pool: &'static Runtime, run: &Arc<Run>) {
    let mut queue = QUEUE.lock();
    if run.history.probation.load(Relaxed) > 0 || queue.waiting.len() >= LONGEST_QUEUE {
        drop(queue);
        return start_alone(pool, Arc::downgrade(run));
    }
    queue.waiting.push_back(Arc::downgrade(run));
    let was_served = std::mem::replace(&mut queue.is_served, true);
    let generation = queue.generation;
    drop(queue);
    WATCHDOG.wake(|| watchdog(pool));
    if !was_served {
        spawn::blocking_on(pool.handle(), move || serve_queue(generation));
    }
}

fn start_alone(pool: &Runtime, run: Weak<Run>) {
    spawn::blocking_on(pool.handle(), move || execute(&run));
}

fn execute(run: &Weak<Run>) {
    if let Some(body) = run.upgrade().and_then(|run| run.body.lock().take()) {
        body();
    }
}

#[derive(Default)]
struct Queue {
    waiting: VecDeque<Weak<Run>>,
    /// Whether a thread is running them, or is about to.
    is_served: bool,
    /// Grows when that thread is given up.
    generation: u64,
    /// How many runs were ever taken, and the history of the latest.
    taken: u64,
    latest: Option<Arc<RunHistory>>,
}

fn serve_queue(generation: u64) {
    loop {
        let mut queue = QUEUE.lock();
        if queue.generation != generation {
            return;
        }
        let Some(run) = queue.waiting.pop_front() else {
            queue.is_served = false;
            queue.latest = None;
            return;
        };
        queue.taken += 1;
        // The last owner of a run drops the author's values, which must not happen under the lock.
        let owned = run.upgrade();
        queue.latest = owned.as_ref().map(|run| Arc::clone(&run.history));
        drop(queue);
        drop(owned);
        execute(&run);
    }
}

/// Where a queue that is served stood at the watchdog's last look.
#[derive(Clone, Copy)]
struct QueuePosition {
    taken: u64,
    /// What `taken` is once all that waited have started.
    cleared_at: u64,
}

impl Queue {
    /// Gives up the thread if it has not moved since the last look, or has yet to start a run that
    /// waited then. Gives the runs that now need threads of their own.
    fn look(&mut self, seen: &mut Option<QueuePosition>) -> VecDeque<Weak<Run>> {
        let now =
            QueuePosition { taken: self.taken, cleared_at: self.taken + self.waiting.len() as u64 };
        let before = std::mem::replace(seen, self.is_served.then_some(now));
        let Some(before) = before.filter(|_| self.is_served) else { return VecDeque::new() };
        if self.taken == before.taken {
            self.latest.as_ref().inspect(|history| history.note(Duration::MAX));
        } else if self.taken >= before.cleared_at {
            return VecDeque::new();
        }
        self.is_served = false;
        self.latest = None;
        *seen = None;
        self.generation += 1;
        std::mem::take(&mut self.waiting)
    }
}

/// The check that runs every few milliseconds. It returns whether there is anything to watch.
fn watchdog(pool: &'static Runtime) -> impl FnMut() -> bool {
    let mut seen = None;
    move || {
        let delayed = QUEUE.lock().look(&mut seen);
        // A pool that can start no thread panics, and the watchdog must outlive that.
        for run in delayed {
            drop(catch_unwind(AssertUnwindSafe(|| start_alone(pool, run))));
        }
        seen.is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A queue of five, at which the watchdog looks before and after `started` of them start and
    /// two more arrive. Gives how many get threads of their own, and the latest one's probation.
    fn look_after(started: usize) -> (usize, u32) {
        let history = Arc::new(RunHistory { probation: AtomicU32::new(0) });
        let mut seen = None;
        let mut queue =
            Queue { is_served: true, latest: Some(Arc::clone(&history)), ..Queue::default() };
        queue.waiting.resize(5, Weak::new());
        assert!(queue.look(&mut seen).is_empty());
        queue.waiting.resize(5 - started + 2, Weak::new());
        queue.taken += started as u64;
        let delayed = queue.look(&mut seen);
        assert_eq!(
            (queue.is_served, queue.generation == 0),
            (delayed.is_empty(), delayed.is_empty())
        );
        (delayed.len(), history.probation.load(Relaxed))
    }

    #[test]
    fn no_run_waits_through_two_looks() {
        assert_eq!(look_after(0), (7, RunHistory::LONGEST_PROBATION));
        assert_eq!([look_after(1), look_after(4)], [(6, 0), (3, 0)]);
        assert_eq!(look_after(5), (0, 0));
    }
}
