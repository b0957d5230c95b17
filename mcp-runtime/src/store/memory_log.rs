//! A log in this process.

use std::collections::VecDeque;

use tokio::time::Instant;

use super::log::{Log, LogEntry, LogPage, LogRange, Position};

pub(super) struct MemoryLog {
    entries: VecDeque<MemoryEntry>,
    head: Position,
    bytes: usize,
}

struct MemoryEntry {
    previous: Position,
    position: Position,
    appended: Instant,
    text: Box<str>,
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
        self.entries.push_back(MemoryEntry {
            previous,
            position: self.head,
            appended: Instant::now(),
            text: text.into(),
        });
        self.bytes += text.len();
        self.trim(log);
    }

    pub(super) fn read(&mut self, log: Log<'_>, range: LogRange) -> LogPage {
        self.trim(log);
        let first = self.entries.partition_point(|entry| entry.previous.number < range.after);
        let mut entries = Vec::new();
        let mut bytes = 0;
        for entry in self.entries.range(first..).take(range.entries) {
            if bytes >= range.bytes {
                break;
            }
            bytes += entry.text.len();
            entries.push(LogEntry {
                previous: entry.previous,
                position: entry.position,
                age: entry.appended.elapsed(),
                text: entry.text.to_string(),
            });
        }
        LogPage { entries, head: self.head }
    }

    fn trim(&mut self, log: Log<'_>) {
        while let Some(oldest) = self.entries.front()
            && (oldest.appended.elapsed() >= log.ttl
                || self.bytes > log.bytes && self.entries.len() > 1)
        {
            self.bytes -= oldest.text.len();
            self.entries.pop_front();
        }
    }
}
