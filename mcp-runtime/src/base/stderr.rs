//! Writing to stderr without ever blocking a request.
//!
//! Whoever started the process may have made stderr a pipe, and never read it. So lines wait in a
//! bounded queue for a thread of their own, and past the bound they are dropped and counted.

use std::{
    backtrace::{Backtrace, BacktraceStatus},
    fmt,
    io::Write,
    sync::{Condvar, LazyLock, Once, PoisonError},
    thread,
    time::Duration,
};

use super::{Lock, spawn};

const CAPACITY: usize = 1 << 20;
/// How long an important line is waited for, so that it is out if the process ends next.
const BRIEF_WAIT: Duration = Duration::from_millis(100);

struct LineQueue {
    pending: Vec<u8>,
    dropped: u64,
    is_writing: bool,
    /// A wait has run out, so nobody waits again until the queue has been emptied.
    is_stalled: bool,
}

static QUEUE: Lock<LineQueue> =
    Lock::new(LineQueue { pending: Vec::new(), dropped: 0, is_writing: false, is_stalled: false });
static QUEUED: Condvar = Condvar::new();
static EMPTIED: Condvar = Condvar::new();

/// Queues whole lines.
pub(crate) fn write_soon(lines: &[u8]) {
    static WRITER: LazyLock<bool> =
        LazyLock::new(|| spawn::thread("mcp-log", keep_writing).is_ok());

    let has_writer = *WRITER;
    let mut queue = QUEUE.lock();
    if has_writer && queue.pending.len() < CAPACITY {
        queue.pending.extend_from_slice(lines);
        QUEUED.notify_one();
    } else {
        queue.dropped += 1;
    }
}

/// Queues a line, and waits briefly for it to be written.
pub(crate) fn write_now(line: impl fmt::Display) {
    write_soon(format!("{line}\n").as_bytes());
    flush();
}

/// Waits briefly for the queue to be written.
pub(crate) fn flush() {
    let is_busy = |queue: &mut LineQueue| {
        !queue.is_stalled && (queue.is_writing || !queue.pending.is_empty())
    };
    let waited = EMPTIED.wait_timeout_while(QUEUE.lock(), BRIEF_WAIT, is_busy);
    let (mut queue, wait) = waited.unwrap_or_else(PoisonError::into_inner);
    queue.is_stalled |= wait.timed_out();
}

fn keep_writing() {
    let mut queue = QUEUE.lock();
    loop {
        if queue.pending.is_empty() {
            queue.is_writing = false;
            queue.is_stalled = false;
            EMPTIED.notify_all();
            queue = QUEUED.wait(queue).unwrap_or_else(PoisonError::into_inner);
            continue;
        }
        let mut lines = std::mem::take(&mut queue.pending);
        let dropped = std::mem::take(&mut queue.dropped);
        queue.is_writing = true;
        drop(queue);
        if dropped > 0 {
            lines
                .extend(format!("{dropped} log lines were dropped: stderr was not read\n").bytes());
        }
        // If stderr is closed, there is nobody to tell.
        let _ = std::io::stderr().write_all(&lines);
        queue = QUEUE.lock();
    }
}

/// Keeps the report of a panic from blocking its thread, and a client's text in it from forging a
/// line of the log. The hook that is set now still makes every report that can do neither.
pub(crate) fn guard_panic_reports() {
    static GUARDED: Once = Once::new();
    GUARDED.call_once(|| {
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            let message = panic.payload_as_str().unwrap_or_default();
            if !message.contains(char::is_control) && !QUEUE.lock().is_stalled && has_room() {
                return report(panic);
            }
            let thread = thread::current();
            let trace = Backtrace::capture();
            let trace = (trace.status() == BacktraceStatus::Captured).then(|| format!("\n{trace}"));
            let name = thread.name().unwrap_or("<unnamed>");
            let place = panic.location().map(|place| format!(" at {place}")).unwrap_or_default();
            let trace = trace.unwrap_or_default();
            let line = format!("thread '{name}' panicked{place}: {message:?}{trace}");
            if has_room() {
                // Not by way of the queue, so that a test's harness captures it.
                eprintln!("{line}");
            } else {
                write_now(line);
            }
        }));
    });
}

/// Whether stderr is being read: it takes a write, and if it is a pipe, little waits in it.
#[cfg(unix)]
fn has_room() -> bool {
    use rustix::event::{PollFd, PollFlags, Timespec, poll};
    const LITTLE: u64 = 8 * 1024;

    let stderr = rustix::stdio::stderr();
    poll(&mut [PollFd::new(&stderr, PollFlags::OUT)], Some(&Timespec::default())) != Ok(0)
        && rustix::io::ioctl_fionread(stderr).unwrap_or_default() < LITTLE
}

#[cfg(not(unix))]
fn has_room() -> bool {
    true
}
