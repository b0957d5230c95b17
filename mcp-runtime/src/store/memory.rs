//! The back end of a server that runs alone.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
    time::Duration,
};

use tokio::time::Instant;

use super::{
    Attach, Inbox, Store, Swap, Swapped,
    log::{Log, LogPage, LogRange},
    memory_log::MemoryLog,
};
use crate::base::{Error, Holder, Lock, Result, Usage};

pub(super) struct Memory {
    tables: Lock<HashMap<String, MemoryTable>>,
    /// When each lease of a set lapses.
    leases: Lock<HashMap<String, HashMap<String, Instant>>>,
    logs: Lock<HashMap<String, MemoryLog>>,
    /// The bound on each table.
    most_bytes: usize,
}

#[derive(Default)]
struct MemoryTable {
    by_key: HashMap<Arc<str>, MemoryRecord>,
    by_expiry: BTreeSet<(Instant, Arc<str>)>,
    count: Usage,
    bytes: Usage,
}

struct MemoryRecord {
    expiry: Instant,
    holder: Holder,
    value: Box<str>,
    attachments: BTreeMap<String, String>,
}

impl MemoryRecord {
    fn bytes(&self) -> usize {
        self.value.len() + self.attachments.values().map(String::len).sum::<usize>()
    }
}

impl MemoryTable {
    fn insert(&mut self, key: &str, record: MemoryRecord) {
        let key: Arc<str> = key.into();
        self.count.change(&record.holder, 0, 1);
        self.bytes.change(&record.holder, 0, record.bytes());
        self.by_expiry.insert((record.expiry, Arc::clone(&key)));
        self.by_key.insert(key, record);
    }

    fn remove(&mut self, key: &str) -> Option<MemoryRecord> {
        let (key, record) = self.by_key.remove_entry(key)?;
        self.by_expiry.remove(&(record.expiry, key));
        self.count.change(&record.holder, 1, 0);
        self.bytes.change(&record.holder, record.bytes(), 0);
        Some(record)
    }

    fn remove_oldest_while(&mut self, is_due: impl Fn(&Self, Instant) -> bool) {
        while let Some((_, key)) = self.by_expiry.first().filter(|(at, _)| is_due(self, *at)) {
            self.remove(&Arc::clone(key));
        }
    }

    fn value(&self, key: &str) -> Option<&str> {
        self.by_key.get(key).map(|record| &*record.value)
    }

    fn swap(&mut self, swap: Swap<'_>, most_bytes: usize) -> Result<Swapped> {
        let Swap { key, value, capacity, .. } = swap;
        if self.value(key) != swap.expected {
            return Ok(Swapped::Conflict);
        }
        let may_be_refused = match swap.expected {
            None if swap.evicts => {
                self.remove_oldest_while(|records, _| records.by_key.len() >= capacity);
                false
            }
            None if self.by_key.len() >= capacity => return Ok(Swapped::Full),
            None => true,
            Some(before) => !swap.may_always_grow && value.len() > before.len(),
        };
        let holder = Holder::new(swap.owner.unwrap_or_default());
        if may_be_refused && !self.bytes.admits(value.len(), &holder, most_bytes) {
            let message = format!("the store is at its limit of {most_bytes} bytes");
            return Err(Error::unavailable(message));
        }
        let kept = self.remove(key).filter(|_| swap.keeps_attachments);
        let attachments = kept.map(|before| before.attachments).unwrap_or_default();
        let expiry = Instant::now() + swap.ttl;
        self.insert(key, MemoryRecord { expiry, holder, value: value.into(), attachments });
        Ok(Swapped::Done)
    }

    fn attach(&mut self, Attach { key, expected, name, value, .. }: Attach<'_>) -> bool {
        let record = self.by_key.get_mut(key).filter(|record| *record.value == *expected);
        let Some(record) = record else { return false };
        let replaced = record.attachments.insert(name.to_owned(), value.to_owned());
        self.bytes.change(&record.holder, replaced.map_or(0, |old| old.len()), value.len());
        true
    }
}

/// Uses the value at `name`, which is made if it is not there.
fn with<V: Default, T>(
    map: &Lock<HashMap<String, V>>,
    name: &str,
    access: impl FnOnce(&mut V) -> T,
) -> T {
    let mut map = map.lock();
    match map.get_mut(name) {
        Some(value) => access(value),
        None => access(map.entry(name.to_owned()).or_default()),
    }
}

impl Memory {
    pub(super) fn new(most_bytes: usize) -> Self {
        Self { tables: Lock::default(), leases: Lock::default(), logs: Lock::default(), most_bytes }
    }

    /// Uses a table, which then has no record that has expired.
    fn table<T>(&self, name: &str, access: impl FnOnce(&mut MemoryTable) -> T) -> T {
        with(&self.tables, name, |table| {
            table.remove_oldest_while(|_, expiry| expiry <= Instant::now());
            access(table)
        })
    }
}

impl Store for Memory {
    async fn get(&self, tables: &[&str], key: &str) -> Result<Vec<Option<String>>> {
        let get = |name: &&str| self.table(name, |table| table.value(key).map(String::from));
        Ok(tables.iter().map(get).collect())
    }

    async fn swap(&self, swap: Swap<'_>) -> Result<Swapped> {
        self.table(swap.table, |table| table.swap(swap, self.most_bytes))
    }

    async fn take(&self, table: &str, key: &str, _: Option<&str>) -> Result<Option<String>> {
        Ok(self.table(table, |table| table.remove(key)).map(|record| record.value.into()))
    }

    async fn count(&self, table: &str, owner: &str) -> Result<usize> {
        Ok(self.table(table, |table| table.count.held_by(&Holder::new(owner))).unwrap_or_default())
    }

    async fn attach(&self, attach: Attach<'_>) -> Result<bool> {
        Ok(self.table(attach.table, |table| table.attach(attach)))
    }

    async fn attachments(&self, table: &str, key: &str) -> Result<BTreeMap<String, String>> {
        let found = self.table(table, |table| Some(table.by_key.get(key)?.attachments.clone()));
        Ok(found.unwrap_or_default())
    }

    async fn renew(&self, set: &str, ids: &[String], length: Duration) -> Result<Vec<String>> {
        let lapses = Instant::now() + length;
        Ok(with(&self.leases, set, |leases| {
            let is_added = |id: &&String| leases.insert(String::clone(id), lapses).is_none();
            ids.iter().filter(is_added).cloned().collect()
        }))
    }

    async fn release(&self, set: &str, id: &str) -> Result<()> {
        with(&self.leases, set, |leases| leases.remove(id));
        Ok(())
    }

    async fn take_lapsed(&self, set: &str, length: Duration) -> Result<Vec<String>> {
        let now = Instant::now();
        let mut taken = Vec::new();
        with(&self.leases, set, |leases| {
            for (id, lapses) in leases.iter_mut().filter(|(_, lapses)| **lapses <= now) {
                *lapses = now + length;
                taken.push(id.clone());
            }
        });
        Ok(taken)
    }

    async fn append(&self, log: Log<'_>, text: &str) -> Result<()> {
        with(&self.logs, log.name, |entries| entries.append(log, text));
        Ok(())
    }

    async fn read(&self, log: Log<'_>, range: LogRange) -> Result<LogPage> {
        Ok(with(&self.logs, log.name, |entries| entries.read(log, range)))
    }

    fn start(&self, _: Inbox) {}

    async fn publish(&self, _: &[String]) -> Result<()> {
        Ok(())
    }

    fn outlives_process(&self) -> bool {
        false
    }
}
