//! Logs: texts in the order in which they were appended, of which the oldest are dropped.

use std::time::Duration;

use crate::base::crypto;

/// The place after an entry of a log, or the start of the log.
///
/// A store that has lost its data, or its last writes, uses the same numbers again, but never the
/// same tags. So a position names one entry of one history.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    /// How many entries had been appended.
    pub number: u64,
    /// Random.
    pub tag: u64,
}

impl Position {
    /// The start of a new log.
    pub fn start() -> Self {
        Self { number: 0, tag: new_tag() }
    }

    /// The position of a new entry that follows this one.
    #[must_use]
    pub fn next(self) -> Self {
        Self { number: self.number + 1, tag: new_tag() }
    }
}

pub(super) fn new_tag() -> u64 {
    u64::from_le_bytes(crypto::random())
}

/// A log, and its bounds.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Log<'a> {
    /// The log's name.
    pub name: &'a str,
    /// The age at which an entry is dropped.
    pub ttl: Duration,
    /// The size of all texts past which the oldest are dropped. The newest may have any size.
    pub bytes: usize,
}

/// What to read of a log.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct LogRange {
    /// The number after which to begin.
    pub after: u64,
    /// The most entries to give.
    pub entries: usize,
    /// No entry is added once the texts have this size together.
    pub bytes: usize,
}

/// An entry of a log, as it is read.
#[derive(Clone, Debug)]
pub struct LogEntry {
    /// The log's head before this was appended.
    pub previous: Position,
    /// The log's head after that.
    pub position: Position,
    /// How long ago that was.
    pub age: Duration,
    /// What was appended.
    pub text: String,
}

/// What was read of a log.
#[derive(Clone, Debug)]
pub struct LogPage {
    /// The entries, oldest first.
    pub entries: Vec<LogEntry>,
    /// The end of the log. It stays when every entry has been dropped.
    pub head: Position,
}

impl LogPage {
    /// The place before the first entry.
    pub(crate) fn start(&self) -> Position {
        self.entries.first().map_or(self.head, |first| first.previous)
    }
}
