//! A store made with the public API alone: maps that its replicas share, on tokio's clock.

use std::{
    collections::{BTreeMap, HashMap, VecDeque},
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use mcp_runtime::{
    Error, Result,
    extend::{Attach, Inbox, Log, LogEntry, LogPage, LogRange, Position, Store, Swap, Swapped},
};
use tokio::time::{Instant, sleep};

/// What goes wrong with one call.
#[derive(Clone, Copy, Default)]
pub(crate) struct Fault {
    pub(crate) before: Duration,
    pub(crate) is_refused: bool,
    pub(crate) after: Duration,
    pub(crate) loses_reply: bool,
}

#[derive(Clone)]
pub(crate) struct Shelf {
    contents: Arc<Mutex<Contents>>,
    replica: usize,
    faults: Arc<dyn Fn() -> Fault + Send + Sync>,
}

#[derive(Default)]
struct Contents {
    /// By table and key.
    records: BTreeMap<[String; 2], Record>,
    /// By set and id.
    leases: BTreeMap<[String; 2], Instant>,
    logs: HashMap<String, Entries>,
    inboxes: Vec<(usize, Inbox)>,
}

struct Record {
    value: String,
    owner: Option<String>,
    expires: Instant,
    attachments: BTreeMap<String, String>,
}

struct Entries {
    kept: VecDeque<(Instant, LogEntry)>,
    head: Position,
}

fn at(table: &str, key: &str) -> [String; 2] {
    [table, key].map(String::from)
}

impl Contents {
    fn value(&self, table: &str, key: &str) -> Option<&str> {
        self.records.get(&at(table, key)).map(|record| &*record.value)
    }

    fn table(&self, name: &str) -> impl Iterator<Item = (&[String; 2], &Record)> {
        self.records.iter().filter(move |([table, _], _)| table == name)
    }

    fn log(&mut self, log: Log<'_>) -> &mut Entries {
        let new = || Entries { kept: VecDeque::new(), head: Position::start() };
        let entries = self.logs.entry(log.name.to_owned()).or_insert_with(new);
        entries.kept.retain(|(appended, _)| appended.elapsed() < log.ttl);
        while entries.kept.len() > 1
            && entries.kept.iter().map(|(_, entry)| entry.text.len()).sum::<usize>() > log.bytes
        {
            entries.kept.pop_front();
        }
        entries
    }
}

impl Shelf {
    pub(crate) fn new() -> Self {
        Self { contents: Arc::default(), replica: 0, faults: Arc::new(Fault::default) }
    }

    /// Another handle on the same store, each of whose calls meets what `faults` gives.
    pub(crate) fn replica(&self, faults: impl Fn() -> Fault + Send + Sync + 'static) -> Self {
        static REPLICAS: AtomicUsize = AtomicUsize::new(1);
        let replica = REPLICAS.fetch_add(1, Relaxed);
        Self { contents: Arc::clone(&self.contents), replica, faults: Arc::new(faults) }
    }

    async fn call<T>(&self, access: impl FnOnce(&mut Contents) -> T) -> Result<T> {
        let fault = (self.faults)();
        if !fault.before.is_zero() {
            sleep(fault.before).await;
        }
        if fault.is_refused {
            return Err(Error::unavailable("the shelf refused"));
        }
        let outcome = {
            let mut contents = self.contents.lock().unwrap();
            contents.records.retain(|_, record| record.expires > Instant::now());
            access(&mut contents)
        };
        if !fault.after.is_zero() {
            sleep(fault.after).await;
        }
        if fault.loses_reply { Err(Error::unavailable("the reply was lost")) } else { Ok(outcome) }
    }
}

impl Store for Shelf {
    async fn get(&self, tables: &[&str], key: &str) -> Result<Vec<Option<String>>> {
        self.call(|all| tables.iter().map(|table| all.value(table, key).map(Into::into)).collect())
            .await
    }

    async fn swap(&self, swap: Swap<'_>) -> Result<Swapped> {
        self.call(|all| {
            if all.value(swap.table, swap.key) != swap.expected {
                return Swapped::Conflict;
            }
            while swap.expected.is_none() && all.table(swap.table).count() >= swap.capacity {
                match all.table(swap.table).min_by_key(|(_, record)| record.expires) {
                    Some((first, _)) if swap.evicts => all.records.remove(&first.clone()),
                    _ => return Swapped::Full,
                };
            }
            let key = at(swap.table, swap.key);
            let kept = all.records.remove(&key).filter(|_| swap.keeps_attachments);
            let record = Record {
                value: swap.value.to_owned(),
                owner: swap.owner.map(String::from),
                expires: Instant::now() + swap.ttl,
                attachments: kept.map(|record| record.attachments).unwrap_or_default(),
            };
            all.records.insert(key, record);
            Swapped::Done
        })
        .await
    }

    async fn take(&self, table: &str, key: &str, _: Option<&str>) -> Result<Option<String>> {
        self.call(|all| all.records.remove(&at(table, key)).map(|record| record.value)).await
    }

    async fn count(&self, table: &str, owner: &str) -> Result<usize> {
        let owner = Some(owner.to_owned());
        self.call(|all| all.table(table).filter(|(_, record)| record.owner == owner).count()).await
    }

    async fn attach(&self, attach: Attach<'_>) -> Result<bool> {
        self.call(|all| match all.records.get_mut(&at(attach.table, attach.key)) {
            Some(record) if record.value == attach.expected => {
                record.attachments.insert(attach.name.to_owned(), attach.value.to_owned());
                true
            }
            _ => false,
        })
        .await
    }

    async fn attachments(&self, table: &str, key: &str) -> Result<BTreeMap<String, String>> {
        let found = self.call(|all| Some(all.records.get(&at(table, key))?.attachments.clone()));
        Ok(found.await?.unwrap_or_default())
    }

    async fn renew(&self, set: &str, ids: &[String], length: Duration) -> Result<Vec<String>> {
        self.call(|all| {
            let lapses = Instant::now() + length;
            let is_added = |id: &&String| all.leases.insert(at(set, id), lapses).is_none();
            ids.iter().filter(is_added).cloned().collect()
        })
        .await
    }

    async fn release(&self, set: &str, id: &str) -> Result<()> {
        self.call(|all| all.leases.remove(&at(set, id))).await.map(drop)
    }

    async fn take_lapsed(&self, set: &str, length: Duration) -> Result<Vec<String>> {
        self.call(|all| {
            let mut taken = Vec::new();
            for ([its_set, id], lapses) in &mut all.leases {
                if its_set == set && *lapses <= Instant::now() {
                    *lapses = Instant::now() + length;
                    taken.push(id.clone());
                }
            }
            taken
        })
        .await
    }

    async fn append(&self, log: Log<'_>, text: &str) -> Result<()> {
        self.call(|all| {
            let entries = all.log(log);
            let previous = entries.head;
            entries.head = previous.next();
            let entry = LogEntry {
                previous,
                position: entries.head,
                age: Duration::ZERO,
                text: text.into(),
            };
            entries.kept.push_back((Instant::now(), entry));
        })
        .await
    }

    async fn read(&self, log: Log<'_>, range: LogRange) -> Result<LogPage> {
        self.call(|all| {
            let Entries { kept, head } = all.log(log);
            let mut page = LogPage { entries: Vec::new(), head: *head };
            let mut bytes = 0;
            for (appended, entry) in kept.iter().filter(|it| it.1.position.number > range.after) {
                if page.entries.len() < range.entries && bytes < range.bytes {
                    bytes += entry.text.len();
                    page.entries.push(LogEntry { age: appended.elapsed(), ..entry.clone() });
                }
            }
            page
        })
        .await
    }

    fn start(&self, inbox: Inbox) {
        self.contents.lock().unwrap().inboxes.push((self.replica, inbox));
    }

    async fn publish(&self, messages: &[String]) -> Result<()> {
        self.call(|all| {
            for (_, inbox) in all.inboxes.iter().filter(|(replica, _)| *replica != self.replica) {
                for message in messages {
                    inbox.deliver(message);
                }
            }
        })
        .await
    }
}
