//! A log in this process.

use std::{collections::VecDeque, time::Duration};

use tokio::time::Instant;

use super::log::{Log, LogEntry, LogPage, LogRange, Position};

pub(super) struct MemoryLog {
    /// Each with the time at which it was appended, from which a read works out its age.
    entries: VecDeque<(Instant, LogEntry)>,
    head: Position,
    bytes: usize,
}

impl Default for MemoryLog {
    fn default() -> Self {
        Self { entries: VecDeque::new(), head: Position::start(), bytes: 0 }
    }
}

impl MemoryLog {
    pub(super) fn append(&mut self, log: Log<'_>, text: &str) {
        let previous = self.head;
        self.head = previous.next();
        let entry =
            LogEntry { previous, position: self.head, age: Duration::ZERO, text: text.into() };
        self.entries.push_back((Instant::now(), entry));
        self.bytes += text.len();
        self.trim(log);
    }

    pub(super) fn read(&mut self, log: Log<'_>, range: LogRange) -> LogPage {
        self.trim(log);
        let first = self.entries.partition_point(|(_, entry)| entry.previous.number < range.after);
        let mut entries = Vec::new();
        let mut bytes = 0;
        for (appended, entry) in self.entries.range(first..).take(range.entries) {
            if bytes >= range.bytes {
                break;
            }
            bytes += entry.text.len();
            entries.push(LogEntry { age: appended.elapsed(), ..entry.clone() });
        }
        LogPage { entries, head: self.head }
    }

    fn trim(&mut self, log: Log<'_>) {
        while let Some((appended, oldest)) = self.entries.front()
            && (appended.elapsed() >= log.ttl || self.bytes > log.bytes && self.entries.len() > 1)
        {
            self.bytes -= oldest.text.len();
            self.entries.pop_front();
        }
    }
}
