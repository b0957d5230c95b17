//! Lines to and from another process, each way on a thread of its own.

use std::{
    fs::File,
    io::{self, Write},
    sync::Arc,
    thread,
    time::Duration,
};

use tokio::sync::{
    mpsc::{UnboundedSender, unbounded_channel},
    watch,
};

use crate::{
    base::{Holder, Permit, Quota},
    transport::stdio::lines::{Line, LineReader, retry},
};

/// Writes lines without blocking. The stream is closed when this is dropped and all is written.
pub(super) struct LineSink {
    lines: UnboundedSender<(Vec<u8>, Permit)>,
    backlog: Arc<Quota>,
}

impl LineSink {
    /// What is not yet written counts against `backlog`. The receiver hears of each write, and of
    /// the stream's closing.
    pub(super) fn new(
        mut stream: File,
        backlog: &Arc<Quota>,
    ) -> io::Result<(Self, watch::Receiver<()>)> {
        let (lines, mut queue) = unbounded_channel::<(Vec<u8>, _)>();
        let (progress, writes) = watch::channel(());
        let write = move || {
            // A reader that has left is noticed by its own end.
            while let Some((line, _permit)) = queue.blocking_recv()
                && write_all(&mut stream, &line, &progress).is_ok()
            {}
        };
        spawn("mcp-reload-writer", Box::new(write))?;
        Ok((Self { lines, backlog: Arc::clone(backlog) }, writes))
    }

    pub(super) fn send(&self, line: &[u8]) {
        let permit = self.backlog.charge(line.len(), &Holder::NOBODY);
        let _ = self.lines.send(([line, b"\n"].concat(), permit));
    }
}

fn spawn(name: &str, work: Box<dyn FnOnce() + Send>) -> io::Result<()> {
    thread::Builder::new().name(name.into()).spawn(work).map(drop)
}

fn write_all(stream: &mut File, mut rest: &[u8], progress: &watch::Sender<()>) -> io::Result<()> {
    /// A write returns only when all of it is taken, so a slow reader shows only in small ones.
    const PIECE: usize = 16 * 1024;

    while !rest.is_empty() {
        match stream.write(&rest[..rest.len().min(PIECE)]) {
            Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
            Ok(length) => {
                rest = &rest[length..];
                progress.send_replace(());
            }
            Err(error) => retry(error)?,
        }
    }
    Ok(())
}

/// Gives `take` each line of `source`, and then `None`, unless it returns false first. It reads
/// nothing while `backlog` is over its limit.
pub(super) fn read_lines(
    source: File,
    longest: usize,
    backlog: &Arc<Quota>,
    mut take: Box<dyn FnMut(Option<Line>) -> bool + Send>,
) -> io::Result<()> {
    let mut reader = LineReader::new(Box::new(source), longest);
    let backlog = Arc::clone(backlog);
    let read = move || {
        while matches!(reader.fill(), Ok(true)) {
            while let Some(line) = reader.next() {
                if !take(Some(line)) {
                    return;
                }
            }
            while backlog.used() > backlog.limit {
                thread::sleep(Duration::from_millis(20));
            }
        }
        take(None);
    };
    spawn("mcp-reload-reader", Box::new(read))
}
