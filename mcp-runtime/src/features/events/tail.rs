//! Following a log as it grows.
//!
//! One task reads each new entry, once, into the log's tail. A follower has a cursor and no queue:
//! it takes its next entries from the tail or, if it has fallen behind that, from the store.
//!
//! An entry that only followers hold counts against the budget. While that is overdrawn, they take
//! no large batch, and what they have yet to send stays in the log.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use tokio::{
    sync::watch,
    time::{sleep, timeout},
};

use super::{
    channel::{BATCH_BYTES, BATCH_ENTRIES, Batch, Channel, Start},
    cursor::Cursor,
    occurrence::Entry,
    subscriber::Subscriber,
};
use crate::{
    base::{AbortOnDrop, Holder, Quota, Result, SMALL_MESSAGE},
    request::{Feed, RequestContext},
};

const TAIL_BYTES: usize = 1 << 20;
/// A replica can die between appending an entry and announcing it, and the store can be away.
const LOOK_AGAIN: Duration = Duration::from_secs(1);
/// Nothing signals that memory was freed.
const LOOK_FOR_ROOM: Duration = Duration::from_millis(100);

pub(super) struct Tail {
    recent: watch::Receiver<Recent>,
    _reader: AbortOnDrop,
}

#[derive(Default)]
struct Recent {
    entries: VecDeque<Arc<Entry>>,
    bytes: usize,
    /// `None` until the store has answered.
    end: Option<Cursor>,
}

impl Recent {
    fn extend(&mut self, batch: Batch, memory: &Arc<Quota>) {
        if batch.start.is_truncated {
            self.shorten_to(0, memory);
        }
        self.end = Some(batch.end());
        self.bytes += batch.entries.iter().map(|entry| entry.bytes).sum::<usize>();
        self.entries.extend(batch.entries);
        self.shorten_to(TAIL_BYTES, memory);
    }

    fn shorten_to(&mut self, bytes: usize, memory: &Arc<Quota>) {
        while self.bytes > bytes
            && let Some(oldest) = self.entries.pop_front()
        {
            self.bytes -= oldest.bytes;
            if Arc::strong_count(&oldest) > 1 {
                oldest.count(memory, &Holder::NOBODY);
            }
        }
    }

    /// `None` if the tail does not have that place.
    fn after(&self, cursor: Cursor) -> Option<Batch> {
        let first = self.entries.partition_point(|entry| entry.cursor.0.number <= cursor.0.number);
        let before = self.entries.get(first).map(|entry| entry.previous).or(self.end);
        if before != Some(cursor) {
            return None;
        }
        let mut bytes = 0;
        let has_room = |entry: &&Arc<Entry>| {
            bytes += entry.bytes;
            bytes - entry.bytes < BATCH_BYTES
        };
        let entries = self.entries.range(first..).take(BATCH_ENTRIES).take_while(has_room);
        let entries: Vec<_> = entries.cloned().collect();
        let is_last = first + entries.len() == self.entries.len();
        Some(Batch { start: Start { cursor, is_truncated: false }, entries, is_last, room: None })
    }
}

async fn keep_up(channel: Arc<Channel>, recent: watch::Sender<Recent>, memory: Arc<Quota>) {
    let feed = Feed::open(&channel.hub, None);
    feed.follow(channel.topic());
    loop {
        if let Err(error) = catch_up(&channel, &recent, &memory).await {
            // The store has logged its own loss, and this comes again each second.
            tracing::debug!(%error, "the log of an event cannot be read just now");
        }
        let _ = timeout(LOOK_AGAIN, feed.next()).await;
    }
}

async fn catch_up(
    channel: &Channel,
    recent: &watch::Sender<Recent>,
    memory: &Arc<Quota>,
) -> Result<()> {
    loop {
        let end = recent.borrow().end;
        let Some(end) = end else {
            let head = channel.head().await?;
            recent.send_modify(|recent| recent.end = Some(head));
            continue;
        };
        let batch = channel.read(end).await?;
        let is_last = batch.is_last;
        if batch.has_news() {
            recent.send_modify(|recent| recent.extend(batch, memory));
        }
        if is_last {
            return Ok(());
        }
        tokio::task::yield_now().await;
    }
}

pub(super) struct Follower {
    channel: Arc<Channel>,
    context: RequestContext,
    recent: watch::Receiver<Recent>,
    cursor: Cursor,
    is_behind: bool,
    _tail: Arc<Tail>,
}

impl Follower {
    pub(super) fn new(Subscriber { channel, context, .. }: &Subscriber, cursor: Cursor) -> Self {
        let mut shared = channel.tail.lock();
        let tail = shared.upgrade().unwrap_or_else(|| {
            let (sender, recent) = watch::channel(Recent::default());
            let memory = Arc::clone(context.exchange().memory());
            let reader = tokio::spawn(keep_up(Arc::clone(channel), sender, memory));
            Arc::new(Tail { recent, _reader: AbortOnDrop(reader.abort_handle()) })
        });
        *shared = Arc::downgrade(&tail);
        Self {
            channel: Arc::clone(channel),
            context: context.clone(),
            recent: tail.recent.clone(),
            cursor,
            is_behind: false,
            _tail: tail,
        }
    }

    /// Waits for entries or a gap, for room in the budget, and for the store if that is away.
    pub(super) async fn next(&mut self) -> Batch {
        // A long way through the log, with nothing to send, must not hold a thread.
        if self.is_behind {
            tokio::task::yield_now().await;
        }
        loop {
            match self.read().await {
                Ok(Some(batch)) if batch.has_news() => {
                    self.cursor = batch.end();
                    self.is_behind = !batch.is_last;
                    return batch;
                }
                Ok(Some(_)) if self.recent.changed().await.is_ok() => {}
                Ok(None) => sleep(LOOK_FOR_ROOM).await,
                _ => sleep(LOOK_AGAIN).await,
            }
        }
    }

    /// What follows the cursor, or `None` if the budget has no room for it.
    async fn read(&mut self) -> Result<Option<Batch>> {
        let exchange = self.context.exchange();
        let memory = exchange.memory();
        let holder = exchange.holder();
        let shared = self.recent.borrow_and_update().after(self.cursor);
        let mut batch = if let Some(batch) = shared {
            let bytes: usize = batch.entries.iter().map(|entry| entry.bytes).sum();
            if bytes > SMALL_MESSAGE && memory.is_overdrawn(holder) {
                return Ok(None);
            }
            batch
        } else {
            let _turn = self.channel.turns_to_read.acquire().await;
            if memory.is_overdrawn(holder) {
                return Ok(None);
            }
            let batch = self.channel.read(self.cursor).await?;
            for entry in &batch.entries {
                entry.count(memory, holder);
            }
            batch
        };
        let largest = batch.entries.iter().map(|entry| entry.bytes).max().unwrap_or_default();
        batch.room = (largest > SMALL_MESSAGE).then(|| memory.charge(largest, holder));
        Ok(Some(batch))
    }
}
