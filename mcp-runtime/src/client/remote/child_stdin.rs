//! The lines on their way to a child.

use std::{
    collections::VecDeque,
    future::poll_fn,
    pin::Pin,
    task::{Context, Poll, Waker},
};

use tokio::{io::AsyncWrite, process::ChildStdin};

use crate::base::{Lock, OnDrop, Permit, wake};

/// A line, counted against what the child may leave unread and against the budget.
pub(super) type CountedLine = (String, [Permit; 2]);

/// Whoever adds a line writes as much as the pipe takes at once, since that costs less than to wake a
/// task. The rest is left to [`Self::write_to`].
#[derive(Default)]
pub(super) struct StdinQueue(Lock<Queue>);

#[derive(Default)]
struct Queue {
    lines: VecDeque<CountedLine>,
    /// How much of the first line is written.
    written: usize,
    stdin: Option<ChildStdin>,
    writer: Option<Waker>,
    is_closed: bool,
}

impl StdinQueue {
    /// Gives `false` if the child's input has ended.
    pub(super) fn push(&self, line: CountedLine) -> bool {
        let mut queue = self.0.lock();
        if queue.is_closed {
            return false;
        }
        queue.lines.push_back(line);
        match queue.writer.clone() {
            // Elsewhere a write needs the runtime, and the caller may be a destructor outside it.
            Some(writer) if cfg!(unix) => queue.write(&mut Context::from_waker(&writer)),
            _ => wake(&mut queue.writer),
        }
        true
    }

    /// Ends the child's input after the lines that are queued.
    pub(super) fn close(&self) {
        let mut queue = self.0.lock();
        queue.is_closed = true;
        wake(&mut queue.writer);
    }

    /// Writes until the queue is closed and empty. To drop the future ends the input at once.
    pub(super) async fn write_to(&self, stdin: ChildStdin) {
        self.0.lock().stdin = Some(stdin);
        let _ended = OnDrop::new(|| *self.0.lock() = Queue { is_closed: true, ..Queue::default() });
        poll_fn(|cx| {
            let mut queue = self.0.lock();
            queue.writer = Some(cx.waker().clone());
            queue.write(cx);
            if queue.is_closed && queue.lines.is_empty() { Poll::Ready(()) } else { Poll::Pending }
        })
        .await;
    }
}

impl Queue {
    fn write(&mut self, cx: &mut Context<'_>) {
        while let (Some(stdin), Some((line, _))) = (&mut self.stdin, self.lines.front()) {
            let rest = &line.as_bytes()[self.written..];
            match Pin::new(stdin).poll_write(cx, rest) {
                Poll::Pending => return,
                Poll::Ready(Ok(length @ 1..)) if length < rest.len() => self.written += length,
                // If it has failed, the child's end fails its requests, and says more.
                Poll::Ready(_) => {
                    self.lines.pop_front();
                    self.written = 0;
                }
            }
        }
    }
}
