//! A worker, as the process that started it sees it, and lines to and from another process, each
//! way on a thread of its own.

use std::{
    fs::File,
    io::{self, Write},
    os::{fd::OwnedFd, unix::process::CommandExt},
    process::{Child, Command, ExitStatus, Stdio},
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use tokio::sync::{
    mpsc::{Sender, UnboundedSender, unbounded_channel},
    watch,
};

use super::{
    pool::WorkerId,
    program::{Build, Runnable},
    worker::{self, Inheritance},
};
use crate::{
    base::{Holder, Permit, Quota, spawn, stderr},
    transport::stdio::lines::{Line, LineReader, retry},
};

/// What a worker's stdout gives.
pub(super) enum WorkerOutput {
    /// With the port of a worker that serves HTTP.
    Ready(Option<u16>),
    Line(String),
    End,
}

/// What the workers of one pool share.
pub(super) struct Launcher {
    pub(super) inheritance: Inheritance,
    pub(super) outputs: Sender<(WorkerId, WorkerOutput)>,
    /// What waits to be written to workers.
    pub(super) inbound: Arc<Quota>,
    /// What waits to be written to the client.
    pub(super) outbound: Arc<Quota>,
}

/// The process is killed when this is dropped.
pub(super) struct Process {
    pub(super) build: Arc<Build>,
    /// `None` once the worker has been told to finish its work and end.
    pub(super) input: Option<LineSink>,
    /// `None` once the worker is ready, and so needs its file no more.
    pub(super) starting_from: Option<Runnable>,
    pub(super) has_output: bool,
    child: Child,
    /// When it was started. `None` once it has been found late.
    started: Option<Instant>,
    /// When its output or the process was first seen to have ended.
    ending_since: Option<Instant>,
}

impl Launcher {
    /// Starts `build` with the command line of this process.
    pub(super) fn spawn(
        &self,
        id: WorkerId,
        build: Arc<Build>,
        from: Runnable,
    ) -> io::Result<Process> {
        let mut arguments = std::env::args_os();
        let child = Command::new(&from.path)
            .arg0(arguments.next().unwrap_or_default())
            .args(arguments)
            .env(worker::VARIABLE, self.inheritance.to_string())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            // Otherwise Ctrl-C would reach it too, and its end would look like a crash.
            .process_group(0)
            .spawn()?;
        let mut process = Process {
            build,
            input: None,
            starting_from: Some(from),
            has_output: true,
            child,
            started: Some(Instant::now()),
            ending_since: None,
        };
        let pipes = process.child.stdin.take().zip(process.child.stdout.take());
        let (stdin, stdout) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
        process.input = Some(LineSink::new(OwnedFd::from(stdin).into(), &self.inbound)?.0);

        let outputs = self.outputs.clone();
        let mut is_ready = false;
        let take = move |line| {
            let output = match line {
                Some(Line::Whole(line)) if is_ready => match String::from_utf8(line) {
                    Ok(line) => WorkerOutput::Line(line),
                    // It was cut short by the worker's end.
                    Err(_) => return true,
                },
                Some(Line::Whole(line)) if line.starts_with(worker::READY.as_bytes()) => {
                    is_ready = true;
                    WorkerOutput::Ready(
                        String::from_utf8_lossy(&line[worker::READY.len()..]).parse().ok(),
                    )
                }
                // The author's `main` has printed it.
                Some(line) => {
                    stderr::write_soon(&[line.start(), b"\n"].concat());
                    return true;
                }
                None => WorkerOutput::End,
            };
            outputs.blocking_send((id, output)).is_ok()
        };
        read_lines(OwnedFd::from(stdout).into(), usize::MAX, &self.outbound, Box::new(take))?;
        Ok(process)
    }
}

impl Process {
    pub(super) fn is_ready(&self) -> bool {
        self.starting_from.is_none()
    }

    /// Whether it is still not ready after `wait`. It says so once.
    pub(super) fn has_become_late(&mut self, wait: Duration) -> bool {
        !self.is_ready() && self.started.take_if(|started| started.elapsed() > wait).is_some()
    }

    pub(super) fn kill(&mut self) {
        let _ = self.child.kill();
    }

    /// How the process has ended, once all of its output has been taken too.
    pub(super) fn status(&mut self) -> Option<ExitStatus> {
        /// How long one of the two may outlast the other. A child of the worker's may hold its stdout
        /// open, and its `main` may do more when it has served.
        const PATIENCE: Duration = Duration::from_secs(5);

        let status = self.child.try_wait().ok().flatten();
        if status.is_none() && self.has_output {
            return None;
        }
        let is_late = self.ending_since.get_or_insert_with(Instant::now).elapsed() > PATIENCE;
        if is_late {
            self.kill();
        }
        status.filter(|_| is_late || !self.has_output)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        let _ = self.child.wait();
    }
}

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
        spawn::thread("mcp-reload-writer", write)?;
        Ok((Self { lines, backlog: Arc::clone(backlog) }, writes))
    }

    pub(super) fn send(&self, line: &[u8]) {
        let permit = self.backlog.charge(line.len(), &Holder::NOBODY);
        let _ = self.lines.send(([line, b"\n"].concat(), permit));
    }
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
    spawn::thread("mcp-reload-reader", read).map(drop)
}
