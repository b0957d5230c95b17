//! The file of every message, both ways. A transport records each message as it passes, which does
//! nothing until the file is open.

use std::{
    fs::{File, OpenOptions},
    io::{self, Read, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
    sync::{Arc, OnceLock, mpsc},
    thread,
    time::Duration,
};

use serde_json::value::RawValue;

use super::json;
use crate::base::{Error, Holder, Lock, Permit, Quota, Result, clock, spawn, stderr};

#[derive(Clone, Copy)]
pub(crate) enum Direction {
    /// From the client.
    In,
    Out,
}

pub(crate) struct Trace {
    /// Where the trace is to go, until it is opened.
    wanted: Lock<Option<PathBuf>>,
    output: OnceLock<TraceFile>,
}

struct TraceFile {
    path: PathBuf,
    /// `None` once a write has failed.
    file: Lock<Option<Box<dyn Write + Send>>>,
}

impl Trace {
    pub(crate) fn new(path: Option<PathBuf>) -> Self {
        Self { wanted: Lock::new(path), output: OnceLock::new() }
    }

    /// Overrides the variable.
    pub(crate) fn send_to(&self, path: Option<PathBuf>) {
        *self.wanted.lock() = path;
    }

    /// Opens the file, if one is wanted. A command that serves nothing never comes here.
    pub(crate) fn open(&self) -> Result<()> {
        let mut wanted = self.wanted.lock();
        let Some(path) = wanted.clone() else { return Ok(()) };
        let file = check_name(&path).and_then(|()| open_privately(&path)).map_err(|error| {
            let path = path.display();
            Error::fault(format!("cannot trace to `{path}` (`--trace` or `MCP_TRACE`): {error}"))
        })?;
        // A full disk may have cut the last line short. If it still is full, `append` says so.
        if ends_within_line(&path).unwrap_or(false) {
            _ = (&file).write_all(b"\n");
        }
        let file: Box<dyn Write + Send> = if file.metadata()?.is_file() {
            Box::new(file)
        } else {
            let path = path.clone();
            Box::new(QueuedPipe::new(file, move |error| report_stop(&path, error))?)
        };
        self.output.get_or_init(|| TraceFile { path, file: Lock::new(Some(file)) });
        *wanted = None;
        Ok(())
    }

    /// Waits briefly for what a pipe has yet to take, before the process ends.
    pub(crate) fn flush(&self) {
        if let Some(output) = self.output.get()
            && let Some(file) = &mut *output.file.lock()
        {
            let _ = file.flush();
        }
    }

    /// `message` need not be JSON, nor UTF-8.
    #[inline]
    pub(crate) fn record(&self, direction: Direction, message: &[u8]) {
        if let Some(output) = self.output.get() {
            output.append(direction, message);
        }
    }
}

impl TraceFile {
    #[cold]
    fn append(&self, direction: Direction, message: &[u8]) {
        let text = String::from_utf8_lossy(message);
        let content = content(text.trim_start_matches('\u{feff}'));
        let direction = match direction {
            Direction::In => "in",
            Direction::Out => "out",
        };
        let mut slot = self.file.lock();
        let Some(file) = &mut *slot else { return };
        // In one write, so that the lines of several processes do not mix.
        let line =
            format!("{{\"time\":{},\"direction\":\"{direction}\",{content}}}\n", clock::now());
        if let Err(error) = file.write_all(line.as_bytes()) {
            *slot = None;
            report_stop(&self.path, &error);
        }
    }
}

fn report_stop(path: &Path, error: &io::Error) {
    let path = path.display();
    stderr::write_soon(format!("the trace in `{path}` has stopped: {error}\n").as_bytes());
}

/// The last member of a line: a message, or the start of something that is not JSON.
fn content(text: &str) -> String {
    match json::parse::<&RawValue>(text).and_then(|message| blanked(message.get())) {
        // JSON has line breaks only as white space.
        Ok(message) => format!("\"message\":{}", message.replace(['\n', '\r'], " ")),
        Err(_) => format!("\"text\":{}", json::text(before_any(text))),
    }
}

/// `MCP_TRACE=0` and `--trace --http` are not meant to make a file.
fn check_name(path: &Path) -> io::Result<()> {
    const SWITCHES: [&str; 8] = ["0", "1", "false", "true", "no", "yes", "off", "on"];
    let name = path.to_string_lossy().to_lowercase();
    if name.starts_with('-') || SWITCHES.contains(&name.as_str()) {
        return Err(io::Error::other("it takes a file, such as `trace.jsonl`"));
    }
    Ok(())
}

fn ends_within_line(path: &Path) -> io::Result<bool> {
    // To read a device or a pipe could block.
    if !path.is_file() {
        return Ok(false);
    }
    let mut file = File::open(path)?;
    let mut last = [0];
    file.seek(SeekFrom::End(-1))?;
    file.read_exact(&mut last)?;
    Ok(last != *b"\n")
}

#[cfg(unix)]
fn open_privately(path: &Path) -> io::Result<File> {
    use std::{
        fs::Permissions,
        os::unix::fs::{OpenOptionsExt, PermissionsExt},
    };
    const OWNER_ONLY: u32 = 0o600;

    let file = OpenOptions::new().append(true).create(true).mode(OWNER_ONLY).open(path)?;
    // The mode above is only for a new file. A device or a pipe is not ours to change.
    if file.metadata()?.is_file() {
        file.set_permissions(Permissions::from_mode(OWNER_ONLY))?;
    }
    Ok(file)
}

/// The file takes the rights of its folder.
#[cfg(not(unix))]
fn open_privately(path: &Path) -> io::Result<File> {
    OpenOptions::new().append(true).create(true).open(path)
}

/// How far the reader may fall behind.
const CAPACITY: usize = 32 << 20;

/// A trace that goes to a pipe or a terminal, whose reader can stall. It is written on a thread of its
/// own, so that no request waits for the reader.
struct QueuedPipe {
    lines: mpsc::Sender<(Vec<u8>, Permit)>,
    unwritten: Arc<Quota>,
}

impl QueuedPipe {
    fn new(mut pipe: File, report: impl FnOnce(&io::Error) + Send + 'static) -> io::Result<Self> {
        let (lines, queue) = mpsc::channel::<(Vec<u8>, Permit)>();
        spawn::thread("mcp-trace", move || {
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

/// The members that are blanked, by the keys that lead to them.
const SECRETS: [&[&str]; 3] =
    [&["params", "requestState"], &["result", "requestState"], &["params", "delivery", "secret"]];

/// A message or a batch with `""` for each secret, and every other byte as it was.
fn blanked(text: &str) -> serde_json::Result<String> {
    let messages: Vec<&RawValue> =
        if text.starts_with('[') { json::parse(text)? } else { vec![json::parse(text)?] };
    let mut found = Vec::new();
    for message in messages {
        find(message.get(), &SECRETS, &mut found)?;
    }
    let mut blanked = String::with_capacity(text.len());
    let mut copied = 0;
    for secret in found {
        let start = secret.as_ptr().addr() - text.as_ptr().addr();
        blanked.extend([&text[copied..start], "\"\""]);
        copied = start + secret.len();
    }
    Ok(blanked + &text[copied..])
}

/// Adds the values at `paths`, in the order of the text.
fn find<'a>(value: &'a str, paths: &[&[&str]], found: &mut Vec<&'a str>) -> serde_json::Result<()> {
    if paths.iter().any(|path| path.is_empty()) {
        found.push(value);
    } else if !paths.is_empty() && value.starts_with('{') {
        let unreadable = || serde::de::Error::custom("a key has half a character");
        for (key, member) in json::members(value).ok_or_else::<serde_json::Error, _>(unreadable)? {
            let onward = paths.iter().filter(|path| path[0] == key).map(|path| &path[1..]);
            find(member, &onward.collect::<Vec<_>>(), found)?;
        }
    }
    Ok(())
}

/// Nothing says where a secret ends in text that is not JSON, so all from its key on is left out.
fn before_any(text: &str) -> &str {
    let keys = SECRETS.iter().filter_map(|path| text.find(path.last()?));
    &text[..keys.min().unwrap_or(text.len())]
}
