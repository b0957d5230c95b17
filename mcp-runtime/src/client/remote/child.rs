//! A server that is a child process, on its stdin and stdout.

use std::{
    ffi::OsString, future::ready, path::PathBuf, pin::pin, process::Stdio, sync::Arc,
    time::Duration,
};

use tokio::{
    io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, BufReader},
    process::{Child, ChildStderr, ChildStdout, Command},
    time::timeout,
};

use super::{
    super::{ResponseMessages, Transport, WrittenRequest},
    Peer,
    child_stdin::StdinQueue,
    router::{Router, cancellation, reply_id},
};
use crate::base::{AbortOnDrop, BoxFuture, Error, Holder, Quota, Result, Signal};

/// What a program needs to find its way. Any other variable may be a secret of ours.
const INHERITED: [&str; 22] = [
    "HOME",
    "LANG",
    "LC_ALL",
    "LOGNAME",
    "PATH",
    "SHELL",
    "TERM",
    "TMPDIR",
    "TZ",
    "USER",
    // On Windows:
    "APPDATA",
    "COMSPEC",
    "HOMEDRIVE",
    "HOMEPATH",
    "LOCALAPPDATA",
    "PATHEXT",
    "PROGRAMFILES",
    "SYSTEMDRIVE",
    "SYSTEMROOT",
    "TEMP",
    "USERNAME",
    "USERPROFILE",
];
/// How long a child has to end after its input has, and again after SIGTERM.
const GRACE: Duration = Duration::from_secs(2);

#[derive(Clone, Default)]
pub(crate) struct Program {
    pub(crate) path: OsString,
    pub(crate) arguments: Vec<OsString>,
    pub(crate) variables: Vec<(OsString, OsString)>,
    pub(crate) directory: Option<PathBuf>,
}

impl Program {
    pub(super) fn start(&self, peer: &Peer) -> Result<Box<dyn Transport>> {
        let inherited = INHERITED.iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
        let mut command = Command::new(&self.path);
        command.args(&self.arguments).env_clear().envs(inherited).envs(self.variables.clone());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        if let Some(directory) = &self.directory {
            command.current_dir(directory);
        }
        // A launcher such as `npx` has children of its own.
        #[cfg(unix)]
        command.process_group(0);
        let child = command.kill_on_drop(true).spawn().map_err(|error| {
            let cause = format!("`{}`: {error}", self.path.display());
            peer.failure("cannot be started").with_source(cause)
        })?;
        let pipes = Arc::new(Pipes {
            router: Router::new(peer),
            stdin: StdinQueue::default(),
            unread: Quota::new(peer.limits.message_bytes.saturating_mul(4)),
            told_to_end: Signal::default(),
        });
        let running = tokio::spawn(Arc::clone(&pipes).run(ProcessGroup::of(child)));
        Ok(Box::new(ChildTransport { pipes, _running: AbortOnDrop(running.abort_handle()) }))
    }
}

/// A child, and whatever it has started. To drop it kills them.
struct ProcessGroup {
    child: Child,
    #[cfg(unix)]
    id: Option<rustix::process::Pid>,
}

impl ProcessGroup {
    fn of(child: Child) -> Self {
        Self {
            #[cfg(unix)]
            id: child.id().and_then(|id| rustix::process::Pid::from_raw(id.try_into().ok()?)),
            child,
        }
    }

    #[cfg(unix)]
    fn signal(&self, signal: rustix::process::Signal) {
        // This fails if all of them have ended.
        let _ = self.id.map(|id| rustix::process::kill_process_group(id, signal));
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        #[cfg(unix)]
        self.signal(rustix::process::Signal::KILL);
    }
}

struct Pipes {
    router: Arc<Router>,
    stdin: StdinQueue,
    unread: Arc<Quota>,
    told_to_end: Signal,
}

impl Pipes {
    fn write(&self, mut line: String) -> Result<()> {
        let peer = &self.router.peer;
        line.push('\n');
        let unread = self.unread.take(line.len(), &Holder::NOBODY);
        let unread = unread.ok_or_else(|| peer.failure("does not read its input"))?;
        let permits = [unread, peer.memory.charge(line.len(), &Holder::NOBODY)];
        if self.stdin.push((line, permits)) { Ok(()) } else { Err(peer.failure("has ended")) }
    }

    async fn run(self: Arc<Self>, mut group: ProcessGroup) {
        let child = &mut group.child;
        let peer = &self.router.peer;
        let (Some(stdin), Some(stdout), Some(stderr)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return self.router.close(peer.failure("has no pipes"));
        };
        let this = Arc::clone(&self);
        let writing = tokio::spawn(async move { this.stdin.write_to(stdin).await });
        let _writing = AbortOnDrop(writing.abort_handle());
        let logging = tokio::spawn(log_lines(stderr, Arc::clone(&peer.label)));
        let _logging = AbortOnDrop(logging.abort_handle());
        let mut reading = pin!(self.read_lines(stdout));
        let has_read_all = tokio::select! {
            () = &mut reading => true,
            _ = child.wait() => false,
            () = self.told_to_end.raised() => false,
        };
        let rest = async {
            if !has_read_all {
                reading.await;
            }
            group.child.wait().await
        };
        let status = timeout(GRACE, rest).await;
        #[cfg(unix)]
        let status = if status.is_err() {
            group.signal(rustix::process::Signal::TERM);
            timeout(GRACE, group.child.wait()).await
        } else {
            status
        };
        drop(group);
        let why = match status {
            Ok(Ok(status)) => peer.failure(format_args!("has ended ({status})")),
            _ => peer.failure("has ended"),
        };
        self.router.close(match timeout(GRACE, logging).await {
            Ok(Ok(Some(last_words))) => why.with_source(last_words),
            _ => why,
        });
    }

    async fn read_lines(&self, stdout: ChildStdout) {
        let router = &self.router;
        let limit = router.peer.limits.message_bytes;
        let mut stdout = BufReader::with_capacity(64 * 1024, stdout);
        while let Some(line) = next_line(&mut stdout, limit).await {
            if let Some(end) = line.end_of_longer {
                let id = reply_id(&line.start, &end);
                id.into_iter().for_each(|id| router.finish(id, Err(router.peer.oversized())));
            } else if !line.start.trim_ascii().is_empty()
                && let Some(reply) = router.deliver(line.start, None)
            {
                // One that does not read its input does not wait for this.
                let _ = self.write(reply);
            }
            tokio::task::coop::consume_budget().await;
        }
    }
}

/// Gives the last line.
async fn log_lines(stderr: ChildStderr, label: Arc<str>) -> Option<String> {
    const LONGEST: usize = 4096;
    let mut stderr = BufReader::new(stderr);
    let mut last = None;
    while let Some(line) = next_line(&mut stderr, LONGEST).await {
        let text = String::from_utf8_lossy(&line.start).trim_end().replace(char::is_control, " ");
        tracing::info!("{label}: {text}");
        last = Some(text).filter(|text| !text.is_empty()).or(last);
        tokio::task::coop::consume_budget().await;
    }
    last
}

struct Line {
    start: Vec<u8>,
    /// The last bytes, if the line was longer than its limit.
    end_of_longer: Option<Vec<u8>>,
}

async fn next_line(from: &mut (impl AsyncBufRead + Unpin), limit: usize) -> Option<Line> {
    const END: usize = 256;
    let mut read = async |into: &mut Vec<u8>, most: usize| {
        let most = u64::try_from(most).unwrap_or(u64::MAX);
        (&mut *from).take(most).read_until(b'\n', into).await.is_ok_and(|length| length > 0)
    };
    let mut start = Vec::new();
    read(&mut start, limit.saturating_add(1)).await.then_some(())?;
    if start.len() <= limit || start.ends_with(b"\n") {
        return Some(Line { start, end_of_longer: None });
    }
    let mut end = start[start.len().saturating_sub(END)..].to_vec();
    while !end.ends_with(b"\n") && read(&mut end, 64 * 1024).await {
        end.drain(..end.len().saturating_sub(END));
    }
    Some(Line { start, end_of_longer: Some(end) })
}

struct ChildTransport {
    pipes: Arc<Pipes>,
    _running: AbortOnDrop,
}

impl Transport for ChildTransport {
    fn request(&self, request: WrittenRequest<'_>) -> Result<Box<dyn ResponseMessages>> {
        let pipes = Arc::clone(&self.pipes);
        let cancellation = cancellation(&request);
        let messages = self.pipes.router.open(&request, move |was_open| {
            if let Some(cancellation) = was_open.then(cancellation).flatten() {
                let _ = pipes.write(cancellation);
            }
        })?;
        self.pipes.write(request.message)?;
        Ok(messages)
    }

    fn send(&self, message: String) -> BoxFuture<'_, Result<()>> {
        Box::pin(ready(self.pipes.write(message)))
    }

    fn receive(&self) -> BoxFuture<'_, Option<Vec<u8>>> {
        Box::pin(self.pipes.router.next_notification())
    }

    fn closed(&self) -> BoxFuture<'_, Error> {
        Box::pin(self.pipes.router.closed())
    }

    fn close(&self) -> BoxFuture<'_, ()> {
        self.pipes.stdin.close();
        self.pipes.told_to_end.raise();
        Box::pin(async { drop(self.closed().await) })
    }
}
