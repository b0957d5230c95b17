//! A trace that goes to a pipe or a terminal, whose reader can stall.

use std::{
    fs::File,
    io::{self, Write},
    sync::{Arc, mpsc},
    thread,
    time::Duration,
};

use crate::base::{Holder, Permit, Quota};

/// How far the reader may fall behind.
const CAPACITY: usize = 32 << 20;

/// Writes on a thread of its own, so that no request waits for the reader.
pub(super) struct QueuedPipe {
    lines: mpsc::Sender<(Vec<u8>, Permit)>,
    unwritten: Arc<Quota>,
}

impl QueuedPipe {
    pub(super) fn new(
        mut pipe: File,
        report: impl FnOnce(&io::Error) + Send + 'static,
    ) -> io::Result<Self> {
        let (lines, queue) = mpsc::channel::<(Vec<u8>, Permit)>();
        thread::Builder::new().name("mcp-trace".into()).spawn(move || {
            if let Err(error) = queue.iter().try_for_each(|(line, _permit)| pipe.write_all(&line)) {
                report(&error);
            }
        })?;
        Ok(Self { lines, unwritten: Quota::new(CAPACITY) })
    }
}

impl Write for QueuedPipe {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        if self.unwritten.used() > CAPACITY {
            return Err(io::Error::other("its reader is too far behind"));
        }
        // If the thread has ended, it has reported why.
        let _ =
            self.lines.send((line.to_vec(), self.unwritten.charge(line.len(), &Holder::NOBODY)));
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        for _ in (0..100).take_while(|_| self.unwritten.used() > 0) {
            thread::sleep(Duration::from_millis(5));
        }
        Ok(())
    }
}
