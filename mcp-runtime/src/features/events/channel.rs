//! One event's log: appending to it, and reading it with every gap noticed.

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use tokio::sync::Semaphore;

use super::{
    Events,
    cursor::{Cursor, Milliseconds, Replay},
    occurrence::{Entry, OccurrenceRecord, PayloadType},
    tail::Tail,
};
use crate::{
    base::{Limits, Lock, Permit, Result},
    request::{Hub, Topic},
    store::{
        Backend, envelope,
        log::{Log, LogPage, LogRange},
    },
};

/// A subscriber holds one batch at a time, so these bound what a slow one costs.
pub(super) const BATCH_ENTRIES: usize = 256;
pub(super) const BATCH_BYTES: usize = 32 * 1024;
/// A batch can be counted only once it is read, so few followers read the store at once.
const READING_AT_ONCE: usize = 16;

pub(super) struct Channel {
    pub(super) name: String,
    pub(super) payload: PayloadType,
    pub(super) hub: Arc<Hub>,
    backend: Arc<dyn Backend>,
    limits: Arc<Limits>,
    /// It lives for as long as anyone follows the log.
    pub(super) tail: Lock<Weak<Tail>>,
    pub(super) turns_to_read: Semaphore,
}

/// Where a subscription begins.
#[derive(Clone, Copy)]
pub(super) struct Start {
    pub(super) cursor: Cursor,
    /// Whether occurrences may have been skipped on the way there.
    pub(super) is_truncated: bool,
}

/// Entries that follow one another.
pub(super) struct Batch {
    pub(super) start: Start,
    pub(super) entries: Vec<Arc<Entry>>,
    /// Whether the log had no more.
    pub(super) is_last: bool,
    /// Room in the budget for the message that its largest entry makes.
    pub(super) room: Option<Permit>,
}

impl Batch {
    pub(super) fn end(&self) -> Cursor {
        self.entries.last().map_or(self.start.cursor, |last| last.cursor)
    }

    pub(super) fn has_news(&self) -> bool {
        self.start.is_truncated || !self.entries.is_empty()
    }
}

impl Channel {
    pub(super) fn new(events: &Events, name: &str, payload: PayloadType) -> Self {
        Self {
            name: name.to_owned(),
            payload,
            hub: Arc::clone(&events.hub),
            backend: Arc::clone(&events.backend),
            limits: Arc::clone(&events.limits),
            tail: Lock::default(),
            turns_to_read: Semaphore::new(READING_AT_ONCE),
        }
    }

    fn log(&self) -> Log<'_> {
        Log { name: &self.name, ttl: self.limits.event_ttl, bytes: self.limits.event_bytes }
    }

    /// Changes when the log has grown.
    pub(super) fn topic(&self) -> Topic {
        Topic::extension("event", &self.name)
    }

    pub(super) async fn append(&self, record: &OccurrenceRecord) -> Result<()> {
        // Background work may emit before the server serves.
        self.hub.start();
        self.backend.append(self.log(), &envelope(record)).await?;
        self.hub.announce(self.topic());
        Ok(())
    }

    async fn page(&self, after: u64, entries: usize) -> Result<LogPage> {
        self.backend.read(self.log(), LogRange { after, entries, bytes: BATCH_BYTES }).await
    }

    /// What follows `cursor`. If the log does not have that place, it is the oldest that it has.
    async fn page_after(&self, Cursor(position): Cursor, entries: usize) -> Result<LogPage> {
        let page = self.page(position.number, entries).await?;
        let is_of_another_history =
            page.start() != position && page.start().number <= position.number;
        if is_of_another_history { self.page(0, entries).await } else { Ok(page) }
    }

    pub(super) async fn read(&self, after: Cursor) -> Result<Batch> {
        let page = self.page_after(after, BATCH_ENTRIES).await?;
        let read = |entry| Arc::new(Entry::read(entry, &self.payload));
        let entries: Vec<_> = page.entries.iter().map(read).collect();
        let count = entries.iter().filter(|entry| entry.occurrence.is_none()).count();
        if count > 0 {
            let event = &self.name;
            tracing::warn!(event, count, "occurrences do not fit the payload type, and are a gap");
        }
        Ok(Batch {
            start: Start { cursor: Cursor(page.start()), is_truncated: page.start() != after.0 },
            entries,
            is_last: page.entries.last().is_none_or(|last| last.position == page.head),
            room: None,
        })
    }

    pub(super) async fn head(&self) -> Result<Cursor> {
        Ok(Cursor(self.page(0, 0).await?.head))
    }

    pub(super) async fn start(&self, replay: &Replay) -> Result<Start> {
        let given = replay.cursor.as_deref().filter(|text| !text.is_empty());
        let Some(cursor) = given.and_then(Cursor::parse) else {
            // An error would leave a client that has kept another server's cursor stuck for good.
            return Ok(Start { cursor: self.head().await?, is_truncated: given.is_some() });
        };
        let mut page = self.page_after(cursor, 1).await?;
        if let Some(Milliseconds(max_age)) = replay.max_age_ms {
            page = self.skip_older(page, max_age).await?;
        }
        Ok(Start { cursor: Cursor(page.start()), is_truncated: page.start() != cursor.0 })
    }

    /// The page at the first entry, from `page` on, that is no older than `max_age`.
    async fn skip_older(&self, page: LogPage, max_age: Duration) -> Result<LogPage> {
        let is_too_old = |page: &LogPage| page.entries.first().is_some_and(|it| it.age > max_age);
        if !is_too_old(&page) {
            return Ok(page);
        }
        let (mut low, mut high) = (page.start().number + 1, page.head.number);
        while low < high {
            let middle = low.midpoint(high);
            if is_too_old(&self.page(middle, 1).await?) {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        self.page(low, 1).await
    }
}
