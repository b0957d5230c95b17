//! A store in one file, which the processes of one machine may share.
//!
//! `file` opens it, and `records`, `logs` and `messages` have the statements. One `thread` writes
//! and another reads, so that no read waits behind a write that waits for another process's lock.

mod file;
mod logs;
mod messages;
mod records;
#[cfg(test)]
mod tests;
mod thread;

use std::{
    collections::BTreeMap,
    fs::File,
    sync::{Arc, OnceLock},
    time::Duration,
};

use logs::Bounds;
use messages::Poller;
use rusqlite::{Connection, Params};
use thread::{Database, Thread};

use super::{
    Attach, Inbox, Store, Swap, Swapped,
    log::{Log, LogPage, LogRange},
};
use crate::base::{Error, Result, clock, crypto, milliseconds};

/// How often what has expired is deleted.
const CLEANING: Duration = Duration::from_secs(5);

pub(super) struct Sqlite {
    reader: Thread,
    writer: Thread,
    server: Arc<str>,
    sender: Arc<str>,
    inbox: Arc<OnceLock<Inbox>>,
    state_key: String,
    _only_process: Option<File>,
}

impl Sqlite {
    /// `log_ttl` is the age at which the entries of logs that nobody uses are deleted.
    pub(super) fn open(path: &str, server: &str, log_ttl: Duration) -> Result<Self> {
        // `sqlite://data.db` and `sqlite:///var/data.db` are how other programs write it.
        let path = path.strip_prefix("//").unwrap_or(path);
        if path.is_empty() || path == ":memory:" || path.contains('?') {
            return Err(Error::fault(
                "`MCP_STORE_URL` needs a file, like `sqlite:store.db`, and takes no `?options`",
            ));
        }
        let refuse = |why| Error::fault(format!("cannot use the store `{path}`: {why}"));
        let opened =
            file::open(path.as_ref(), server, rusqlite::version_number()).map_err(refuse)?;
        let last_seen = messages::last_id(&opened.connection);
        let server: Arc<str> = server.into();
        let sender: Arc<str> = crypto::random_id().into();
        let inbox = Arc::default();
        let mut poller = Poller {
            server: Arc::clone(&server),
            sender: Arc::clone(&sender),
            last_seen: last_seen.map_err(|error| refuse(file::explain(&error)))?,
            inbox: Arc::clone(&inbox),
        };
        let cleaned = Arc::clone(&server);
        let clean = move |database: &mut Database| clean(database, &cleaned, log_ttl);
        let reading = Database::new(opened.path.clone(), None);
        let writing = Database::new(opened.path, Some(opened.connection));
        Ok(Self {
            reader: Thread::spawn(reading, messages::POLL, move |database| poller.poll(database))?,
            writer: Thread::spawn(writing, CLEANING, clean)?,
            server,
            sender,
            inbox,
            state_key: opened.state_key,
            _only_process: opened.only_process,
        })
    }

    /// Runs statements on one snapshot of the file. They are given the server's name.
    async fn query<T: Send + 'static>(
        &self,
        statements: impl FnOnce(&Connection, &str) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        let server = Arc::clone(&self.server);
        self.reader.run(move |connection| statements(&*connection.transaction()?, &server)).await
    }

    /// Runs statements in one transaction. They are given the server's name.
    async fn write<T: Send + 'static>(
        &self,
        statements: impl Fn(&Connection, &str) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        let server = Arc::clone(&self.server);
        let write = move |connection: &mut Connection| {
            thread::write(connection, |transaction| statements(transaction, &server))
        };
        self.writer.run(write).await
    }
}

/// Deletes what has expired, which nothing else would while the server is idle.
fn clean(database: &mut Database, server: &str, log_ttl: Duration) -> rusqlite::Result<()> {
    const PATIENCE: Duration = Duration::from_millis(250);

    let connection = database.connect(PATIENCE)?;
    // Each by itself, so that damage to one table leaves the others clean.
    let records = thread::write(connection, |db| records::remove_expired(db).map(drop));
    let messages = thread::write(connection, |db| messages::remove_old(db).map(drop));
    let logs = thread::write(connection, |db| logs::remove_expired(db, server, log_ttl));
    records.and(messages).and(logs)
}

fn execute(connection: &Connection, sql: &str, params: impl Params) -> rusqlite::Result<usize> {
    connection.prepare_cached(sql)?.execute(params)
}

fn signed(number: impl TryInto<i64>) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}

/// The time as the file keeps it.
fn now() -> i64 {
    signed(clock::now())
}

fn time_in(later: Duration) -> i64 {
    signed(clock::now() + milliseconds(later))
}

impl Store for Sqlite {
    async fn get(&self, tables: &[&str], key: &str) -> Result<Vec<Option<String>>> {
        let tables: Vec<_> = tables.iter().copied().map(String::from).collect();
        let key = key.to_owned();
        self.query(move |db, server| {
            let value = |table: &String| records::value(db, server, table, &key);
            tables.iter().map(value).collect()
        })
        .await
    }

    async fn swap(&self, swap: Swap<'_>) -> Result<Swapped> {
        let Swap { ttl, capacity, evicts, keeps_attachments, may_always_grow, .. } = swap;
        let [table, key, value] = [swap.table, swap.key, swap.value].map(String::from);
        let [expected, owner] = [swap.expected, swap.owner].map(|text| text.map(String::from));
        self.write(move |db, server| {
            let swap = Swap {
                table: &table,
                key: &key,
                expected: expected.as_deref(),
                value: &value,
                ttl,
                owner: owner.as_deref(),
                capacity,
                evicts,
                keeps_attachments,
                may_always_grow,
            };
            records::swap(db, server, swap)
        })
        .await
    }

    async fn take(&self, table: &str, key: &str, _: Option<&str>) -> Result<Option<String>> {
        let [table, key] = [table, key].map(String::from);
        self.write(move |db, server| records::take(db, server, &table, &key)).await
    }

    async fn count(&self, table: &str, owner: &str) -> Result<usize> {
        let [table, owner] = [table, owner].map(String::from);
        self.query(move |db, server| records::count(db, server, &table, &owner)).await
    }

    async fn attach(&self, attach: Attach<'_>) -> Result<bool> {
        let Attach { table, key, expected, name, value } = attach;
        let texts = [table, key, expected, name, value].map(String::from);
        self.write(move |db, server| {
            let [table, key, expected, name, value] = &texts;
            records::attach(db, server, Attach { table, key, expected, name, value })
        })
        .await
    }

    async fn attachments(&self, table: &str, key: &str) -> Result<BTreeMap<String, String>> {
        let [table, key] = [table, key].map(String::from);
        self.query(move |db, server| records::attachments(db, server, &table, &key)).await
    }

    async fn renew(&self, set: &str, ids: &[String], length: Duration) -> Result<Vec<String>> {
        let set = set.to_owned();
        let ids = ids.to_vec();
        self.write(move |db, server| records::renew(db, server, &set, &ids, length)).await
    }

    async fn release(&self, set: &str, id: &str) -> Result<()> {
        let [set, id] = [set, id].map(String::from);
        self.write(move |db, server| records::release(db, server, &set, &id)).await
    }

    async fn take_lapsed(&self, set: &str, length: Duration) -> Result<Vec<String>> {
        let set = set.to_owned();
        self.write(move |db, server| records::take_lapsed(db, server, &set, length)).await
    }

    async fn append(&self, log: Log<'_>, text: &str) -> Result<()> {
        let [name, text] = [log.name, text].map(String::from);
        let bounds = Bounds::of(log);
        let server = Arc::clone(&self.server);
        let append = move |connection: &mut Connection| {
            let mut within = |bounds| {
                thread::write(connection, |db| logs::append(db, &server, &name, bounds, &text))
            };
            match within(Some(bounds)) {
                // Old entries that are damaged cannot be dropped, and must not keep new ones out.
                Err(error) if logs::is_damage(&error) => within(None),
                outcome => outcome,
            }
        };
        self.writer.run(append).await
    }

    async fn read(&self, log: Log<'_>, range: LogRange) -> Result<LogPage> {
        let bounds = Bounds::of(log);
        let name = log.name.to_owned();
        let found = self.query(move |db, server| logs::read(db, server, &name, bounds, range));
        if let Some(page) = found.await? {
            return Ok(page);
        }
        let name = log.name.to_owned();
        self.write(move |db, server| logs::make_and_read(db, server, &name, bounds, range)).await
    }

    fn start(&self, inbox: Inbox) {
        self.inbox.get_or_init(|| inbox);
    }

    async fn publish(&self, bodies: &[String]) -> Result<()> {
        let sender = Arc::clone(&self.sender);
        let bodies = bodies.to_vec();
        self.write(move |db, server| messages::append(db, server, &sender, &bodies)).await
    }

    async fn flush(&self) -> Result<()> {
        self.reader.close().await?;
        self.writer.close().await
    }

    fn state_key(&self) -> Option<&str> {
        Some(&self.state_key)
    }
}
