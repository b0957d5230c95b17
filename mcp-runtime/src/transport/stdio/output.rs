//! Collects outgoing lines from any thread, and writes them in as few calls as it can.

use std::{
    collections::VecDeque,
    io::{self, ErrorKind, Write},
    sync::{
        Arc,
        atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed},
    },
};

use super::lines::retry;
use crate::{
    base::{Lock, Permit, SMALL_MESSAGE, Signal},
    protocol::trace::{Direction, Trace},
};

/// A buffer that has grown past this is not kept for the next write.
const KEPT_CAPACITY: usize = 8 << 20;

/// After this much, the next line begins another buffer, so that a long reply can keep its own.
const FULL: usize = 2 << 20;

/// The most that one call writes, so that a slow reader's progress shows.
const LARGEST_WRITE: usize = 64 * 1024;

/// `PIPE_BUF`: a pipe that has room at all takes this much without blocking.
const SHORT_WRITE: usize = if cfg!(target_os = "linux") { 4096 } else { 512 };

/// Where the lines go.
pub(crate) trait Outlet: Write + Send {
    /// Whether a short write is sure not to block.
    fn has_room(&self) -> bool {
        false
    }
}

impl Outlet for Box<dyn Write + Send> {}

pub(super) struct LineWriter {
    pending: Lock<PendingLines>,
    /// The bytes that are pending or being written.
    unsent: AtomicUsize,
    /// The bytes that were ever written.
    written: AtomicU64,
    /// What `written` will be once the latest reply is out.
    replies_end: AtomicU64,
    pub(super) broken: Signal,
    pub(super) failure: Lock<Option<io::Error>>,
    trace: Arc<Trace>,
}

struct PendingLines {
    /// They come before `lines`, which is empty only if this is.
    full: VecDeque<Vec<u8>>,
    lines: Vec<u8>,
    /// The bytes that were ever added.
    pushed: u64,
    /// Whoever takes this writes until nothing is pending.
    sink: Option<Sink>,
    permit: Permit,
}

impl PendingLines {
    /// Counts the unsent bytes against the server's memory, unless they are few.
    fn count(&mut self, unsent: usize) {
        self.permit.resize(if unsent > SMALL_MESSAGE { unsent } else { 0 });
    }
}

struct Sink {
    stream: Box<dyn Outlet>,
    lines: Vec<u8>,
}

impl LineWriter {
    pub(super) fn new(stream: Box<dyn Outlet>, trace: Arc<Trace>, permit: Permit) -> Self {
        let sink = Some(Sink { stream, lines: Vec::new() });
        Self {
            pending: Lock::new(PendingLines {
                full: VecDeque::new(),
                lines: Vec::new(),
                pushed: 0,
                sink,
                permit,
            }),
            unsent: AtomicUsize::new(0),
            written: AtomicU64::new(0),
            replies_end: AtomicU64::new(0),
            broken: Signal::default(),
            failure: Lock::new(None),
            trace,
        }
    }

    pub(super) fn unsent(&self) -> usize {
        self.unsent.load(Relaxed)
    }

    /// How many bytes of replies, and of what came before them, the client has taken. The
    /// notifications of a handler that never ends are no progress.
    pub(super) fn progress(&self) -> u64 {
        self.written.load(Relaxed).min(self.replies_end.load(Relaxed))
    }

    pub(super) fn has_unsent_replies(&self) -> bool {
        self.written.load(Relaxed) < self.replies_end.load(Relaxed)
    }

    /// Adds a notification or a question.
    pub(super) fn push_message(&self, message: &[u8]) {
        self.push(&mut self.pending.lock(), |lines| lines.extend_from_slice(message));
    }

    /// Adds the reply that `write` appends.
    pub(super) fn push_reply(&self, write: impl FnOnce(&mut Vec<u8>)) {
        let mut pending = self.pending.lock();
        self.push(&mut pending, write);
        self.replies_end.store(pending.pushed, Relaxed);
    }

    fn push(&self, pending: &mut PendingLines, write: impl FnOnce(&mut Vec<u8>)) {
        if pending.lines.len() >= FULL {
            pending.full.push_back(std::mem::take(&mut pending.lines));
        }
        let before = pending.lines.len();
        write(&mut pending.lines);
        self.trace.record(Direction::Out, &pending.lines[before..]);
        pending.lines.push(b'\n');
        let length = pending.lines.len() - before;
        pending.pushed += length as u64;
        pending.count(self.unsent.fetch_add(length, Relaxed) + length);
    }

    /// Writes what is pending, unless another thread is doing so. It may block. `written` is called
    /// after each write.
    pub(super) fn flush(&self, written: impl Fn()) {
        self.flush_while(|_| true, written);
    }

    /// Like [`Self::flush`], as far as that cannot block. Gives whether all is written.
    pub(super) fn try_flush(&self, written: impl Fn()) -> bool {
        self.flush_while(|sink| self.unsent() <= SHORT_WRITE && sink.stream.has_room(), written);
        self.unsent() == 0
    }

    fn flush_while(&self, may_write: impl Fn(&Sink) -> bool, written: impl Fn()) {
        let mut pending = self.pending.lock();
        let Some(mut sink) = pending.sink.take() else { return };
        while !pending.lines.is_empty() && may_write(&sink) {
            match pending.full.pop_front() {
                Some(full) => sink.lines = full,
                None => std::mem::swap(&mut pending.lines, &mut sink.lines),
            }
            drop(pending);
            if !self.broken.is_raised()
                && let Err(error) = sink.write(&self.written)
            {
                let has_left =
                    matches!(error.kind(), ErrorKind::BrokenPipe | ErrorKind::ConnectionReset);
                *self.failure.lock() = Some(error).filter(|_| !has_left);
                self.broken.raise();
            }
            if self.unsent.fetch_sub(sink.lines.len(), Relaxed) > SMALL_MESSAGE {
                self.pending.lock().count(self.unsent());
            }
            sink.lines.clear();
            sink.lines.shrink_to(KEPT_CAPACITY);
            written();
            pending = self.pending.lock();
        }
        if !self.broken.is_raised() {
            pending.sink = Some(sink);
        }
    }

    /// Closes the stream, so that the client sees its end.
    pub(super) fn close(&self) {
        self.broken.raise();
        drop(self.pending.lock().sink.take());
    }
}

impl Sink {
    fn write(&mut self, written: &AtomicU64) -> io::Result<()> {
        let mut rest = &self.lines[..];
        while !rest.is_empty() {
            match self.stream.write(&rest[..rest.len().min(LARGEST_WRITE)]) {
                Ok(0) => return Err(ErrorKind::WriteZero.into()),
                Ok(length) => {
                    rest = &rest[length..];
                    written.fetch_add(length as u64, Relaxed);
                }
                Err(error) => retry(error)?,
            }
        }
        self.stream.flush()
    }
}
