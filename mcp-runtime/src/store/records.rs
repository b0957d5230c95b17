//! Records as Rust types.
//!
//! A record or an attachment is the JSON `{"format": 1, "record": …}`. Within a format, fields may
//! only be added.

use std::{
    hash::{BuildHasher, RandomState},
    sync::Arc,
    time::Duration,
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::value::RawValue;
use tokio::{sync::Mutex, time::sleep};

use super::{Attach, Backend, Swap, Swapped};
use crate::{
    base::{Error, Holder, Limits, Result, SoftLimit, crypto},
    protocol::json,
};

const TURNS: usize = 256;
const FORMAT: u32 = 1;
/// How often a change is tried while other replicas change the same record.
const ATTEMPTS: u32 = 64;

/// A set of records with one bound. The feature that keeps them defines it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Table {
    /// A part of stored keys, so it never changes.
    pub(crate) name: &'static str,
    /// What the records are, to follow "the limit of 100".
    pub(crate) noun: &'static str,
    pub(crate) when_full: WhenFull,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum WhenFull {
    /// The records that expire first make room.
    Evict,
    /// A new record is refused, and so is one that grows past a limit of bytes.
    Refuse,
    /// A new record is refused, but one that was accepted can always grow.
    RefuseNew,
}

impl Table {
    pub(crate) fn full(self, capacity: usize) -> String {
        format!("the server is at its limit of {capacity} {}: try later", self.noun)
    }
}

/// A type that is kept in a table.
pub(crate) trait Stored: Serialize + DeserializeOwned {
    const TABLE: Table;

    /// How many records the table may have.
    fn capacity(limits: &Limits) -> usize {
        limits.sessions
    }

    /// What a new record is refused with when the table has no room.
    fn refusal(capacity: usize) -> Error {
        Error::unavailable(Self::TABLE.full(capacity))
    }

    /// How long the record is kept after it is written.
    fn ttl(&self, limits: &Limits) -> Duration;

    /// Whose share of the table the record at `key` counts against.
    fn holder(&self, _key: &str) -> Holder {
        Holder::NOBODY
    }

    /// Whether the record, as it is now, still needs its attachments.
    fn keeps_attachments(&self) -> bool {
        false
    }
}

#[derive(Serialize, Deserialize)]
struct Envelope<T> {
    format: u32,
    record: T,
}

pub(crate) fn envelope(record: &impl Serialize) -> String {
    json::text(&Envelope { format: FORMAT, record })
}

/// Reads a stored record or attachment.
pub(crate) fn open_envelope<T: DeserializeOwned>(text: &str) -> Result<T> {
    let unreadable = |error| Error::fault(format!("a stored record is damaged: {error}"));
    match json::parse::<Envelope<&RawValue>>(text).map_err(unreadable)? {
        Envelope { format: FORMAT, record } => json::parse(record.get()).map_err(unreadable),
        Envelope { format, .. } => Err(Error::unavailable(format!(
            "a record has format {format}, which only a later release of this server can read"
        ))),
    }
}

/// Locks, of which the hash of a key chooses one.
struct Turns {
    locks: Box<[Mutex<()>]>,
    hasher: RandomState,
}

impl Turns {
    fn new() -> Self {
        Self { locks: (0..TURNS).map(|_| Mutex::new(())).collect(), hasher: RandomState::new() }
    }

    #[expect(clippy::cast_possible_truncation, reason = "any bits of a hash will do")]
    fn of(&self, key: &str) -> &Mutex<()> {
        &self.locks[self.hasher.hash_one(key) as usize % TURNS]
    }
}

pub(crate) struct Records {
    store: Arc<dyn Backend>,
    limits: Arc<Limits>,
    /// The writers of one record in this process take turns, so that they do not undo each other's
    /// attempts.
    writers: Turns,
    /// So do one caller's draws on a reserve, or a burst of them would all pass on the same count.
    draws: Turns,
}

impl Records {
    pub(crate) fn new(store: Arc<dyn Backend>, limits: Arc<Limits>) -> Self {
        Self { store, limits, writers: Turns::new(), draws: Turns::new() }
    }

    async fn text(&self, table: Table, key: &str) -> Result<Option<String>> {
        Ok(self.store.get(&[table.name], key).await?.pop().flatten())
    }

    /// Fails if the store cannot be read.
    pub(crate) async fn ping(&self) -> Result<()> {
        self.store.get(&["sessions"], "").await.map(drop)
    }

    pub(crate) async fn load<T: Stored>(&self, key: &str) -> Result<Option<T>> {
        self.text(T::TABLE, key).await?.as_deref().map(open_envelope).transpose()
    }

    /// The records at `key` in two tables, in one trip.
    pub(crate) async fn load_both<A: Stored, B: Stored>(
        &self,
        key: &str,
    ) -> Result<(Option<A>, Option<B>)> {
        let mut texts = self.store.get(&[A::TABLE.name, B::TABLE.name], key).await?.into_iter();
        let first = texts.next().flatten().as_deref().map(open_envelope).transpose()?;
        Ok((first, texts.next().flatten().as_deref().map(open_envelope).transpose()?))
    }

    /// Replaces a record with what `change` makes of it, and gives that. `None` leaves it as it is.
    /// `change` is run again if another replica wrote in between.
    pub(crate) async fn update<T: Stored>(
        &self,
        key: &str,
        change: impl Fn(Option<T>) -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        let _turn = self.writers.of(key).lock().await;
        for lost in 0..ATTEMPTS {
            back_off(lost).await;
            let before = self.text(T::TABLE, key).await?;
            let Some(record) = change(before.as_deref().map(open_envelope).transpose()?)? else {
                return Ok(None);
            };
            let holder = record.holder(key);
            let swap = Swap {
                table: T::TABLE.name,
                key,
                expected: before.as_deref(),
                value: &envelope(&record),
                ttl: record.ttl(&self.limits),
                owner: holder.name(),
                capacity: T::capacity(&self.limits),
                evicts: T::TABLE.when_full == WhenFull::Evict,
                keeps_attachments: record.keeps_attachments(),
                may_always_grow: T::TABLE.when_full != WhenFull::Refuse,
            };
            match self.swap_with_reserve(swap).await? {
                Swapped::Done => return Ok(Some(record)),
                Swapped::Full => return Err(T::refusal(swap.capacity)),
                Swapped::Conflict => {}
            }
        }
        Err(contended())
    }

    /// Stores a mark at `key`, unless there is one. Of several callers, only one is told that it has.
    pub(crate) async fn claim<T: Stored + Default>(&self, key: &str) -> Result<bool> {
        let first = |mark: Option<T>| Ok(mark.is_none().then(T::default));
        Ok(self.update(key, first).await?.is_some())
    }

    /// A full table has a [reserve](SoftLimit) for the verified callers who hold little of it.
    async fn swap_with_reserve(&self, swap: Swap<'_>) -> Result<Swapped> {
        let swapped = self.store.swap(swap).await?;
        let (Swapped::Full, Some(owner)) = (swapped, swap.owner) else { return Ok(swapped) };
        let allowance = SoftLimit { limit: swap.capacity };
        let _turn = self.draws.of(owner).lock().await;
        if self.store.count(swap.table, owner).await? >= allowance.little() {
            return Ok(Swapped::Full);
        }
        self.store.swap(Swap { capacity: swap.capacity + allowance.reserve(), ..swap }).await
    }

    /// Returns whether there was such a record. Of several callers, only one finds it.
    pub(crate) async fn remove<T: Stored>(&self, key: &str, holder: &Holder) -> Result<bool> {
        Ok(self.store.take(T::TABLE.name, key, holder.name()).await?.is_some())
    }

    /// Adds `value` beside a record, if there is one that `allows` it. Returns whether there was.
    pub(crate) async fn attach<T: Stored>(
        &self,
        key: &str,
        name: &str,
        value: &(impl Serialize + Sync),
        allows: impl Fn(&T) -> bool,
    ) -> Result<bool> {
        let value = &envelope(value);
        for lost in 0..ATTEMPTS {
            back_off(lost).await;
            let Some(expected) = &self.text(T::TABLE, key).await? else { return Ok(false) };
            if !allows(&open_envelope(expected)?) {
                return Ok(false);
            }
            let attach = Attach { table: T::TABLE.name, key, expected, name, value };
            if self.store.attach(attach).await? {
                return Ok(true);
            }
        }
        Err(contended())
    }

    /// The attachments of a `T`.
    pub(crate) async fn attachments<T: Stored, A: DeserializeOwned>(
        &self,
        key: &str,
    ) -> Result<Vec<A>> {
        let texts = self.store.attachments(T::TABLE.name, key).await?;
        texts.values().map(|text| open_envelope(text)).collect()
    }
}

/// Waits a random time that grows with the attempts that were `lost`, about half a second in all.
/// A replica that tried again at once could stay in step with a busy one, and lose every time.
async fn back_off(lost: u32) {
    if lost > 1 {
        let [jitter] = crypto::random();
        sleep(Duration::from_micros(2) * u32::from(jitter) * lost).await;
    }
}

fn contended() -> Error {
    Error::unavailable("too many requests are changing one record: try again")
}
