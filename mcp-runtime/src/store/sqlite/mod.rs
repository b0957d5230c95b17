//! A store in one file, which the processes of one machine may share.
//!
//! `file` opens it, and `records`, `logs` and `messages` have the longer statements. One `thread`
//! writes and another reads, so that no read waits behind a write that waits for another process's
//! lock.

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
use rusqlite::{Connection, Params, params};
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
    let records = thread::write(connection, |db| records::remove_expired(db));
    let messages = thread::write(connection, |db| messages::remove_old(db));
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
            let value = |table: &String| Ok(records::find(db, server, table, &key)?.unzip().1);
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
        self.write(move |db, server| {
            let Some((id, value)) = records::find(db, server, &table, &key)? else {
                return Ok(None);
            };
            execute(db, "DELETE FROM records WHERE id = ?", [id])?;
            Ok(Some(value))
        })
        .await
    }

    async fn count(&self, table: &str, owner: &str) -> Result<usize> {
        let [table, owner] = [table, owner].map(String::from);
        let sql = "SELECT count(*) FROM records INDEXED BY records_by_holder \
                   WHERE server = ? AND kind = ? AND holder = ? AND expires > ?";
        self.query(move |db, server| records::number(db, sql, params![server, table, owner, now()]))
            .await
    }

    async fn attach(&self, attach: Attach<'_>) -> Result<bool> {
        let Attach { table, key, expected, name, value } = attach;
        let [table, key, expected, name, value] =
            [table, key, expected, name, value].map(String::from);
        let sql = "INSERT OR REPLACE INTO attachments VALUES (?, ?, ?)";
        self.write(move |db, server| match records::find(db, server, &table, &key)? {
            Some((id, found)) if found == expected => {
                execute(db, sql, params![id, name, value]).map(|_| true)
            }
            _ => Ok(false),
        })
        .await
    }

    async fn attachments(&self, table: &str, key: &str) -> Result<BTreeMap<String, String>> {
        let [table, key] = [table, key].map(String::from);
        let sql = "SELECT name, attachments.value FROM attachments JOIN records ON record = id \
                   WHERE server = ? AND kind = ? AND key = ? AND expires > ?";
        self.query(move |db, server| {
            let mut statement = db.prepare_cached(sql)?;
            statement.query_map(params![server, table, key, now()], |row| row.try_into())?.collect()
        })
        .await
    }

    async fn renew(&self, set: &str, ids: &[String], length: Duration) -> Result<Vec<String>> {
        let set = set.to_owned();
        let ids = ids.to_vec();
        let sql = "UPDATE leases SET lapses = ?4 WHERE server = ?1 AND kind = ?2 AND id = ?3";
        self.write(move |db, server| {
            let mut update = db.prepare_cached(sql)?;
            let lapses = time_in(length);
            let mut added = Vec::new();
            for id in &ids {
                let row = params![server, set, id, lapses];
                if update.execute(row)? == 0 {
                    execute(db, "INSERT INTO leases VALUES (?, ?, ?, ?)", row)?;
                    added.push(id.clone());
                }
            }
            Ok(added)
        })
        .await
    }

    async fn release(&self, set: &str, id: &str) -> Result<()> {
        let [set, id] = [set, id].map(String::from);
        let sql = "DELETE FROM leases WHERE server = ? AND kind = ? AND id = ?";
        self.write(move |db, server| execute(db, sql, [server, &set, &id]).map(drop)).await
    }

    async fn take_lapsed(&self, set: &str, length: Duration) -> Result<Vec<String>> {
        let set = set.to_owned();
        let sql = "UPDATE leases SET lapses = ? WHERE rowid IN (SELECT rowid FROM leases \
                   WHERE server = ? AND kind = ? AND lapses <= ? LIMIT 32) RETURNING id";
        self.write(move |db, server| {
            let values = params![time_in(length), server, set, now()];
            db.prepare_cached(sql)?.query_map(values, |row| row.get(0))?.collect()
        })
        .await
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
        // A log that is there is read without waiting for the write lock.
        let found = self.query(move |db, server| {
            logs::find(db, server, &name)?
                .map(|head| logs::page(db, &head, bounds, range))
                .transpose()
        });
        if let Some(page) = found.await? {
            return Ok(page);
        }
        let name = log.name.to_owned();
        self.write(move |db, server| {
            logs::page(db, &logs::find_or_make(db, server, &name)?, bounds, range)
        })
        .await
    }

    fn start(&self, inbox: Inbox) {
        self.inbox.get_or_init(|| inbox);
    }

    async fn publish(&self, bodies: &[String]) -> Result<()> {
        let sender = Arc::clone(&self.sender);
        let bodies = bodies.to_vec();
        let sql = "INSERT INTO messages VALUES (NULL, ?, ?, ?, ?)";
        self.write(move |db, server| {
            for body in &bodies {
                execute(db, sql, params![server, &*sender, now(), body])?;
            }
            Ok(())
        })
        .await
    }

    async fn flush(&self) -> Result<()> {
        self.reader.close().await?;
        self.writer.close().await
    }

    fn state_key(&self) -> Option<&str> {
        Some(&self.state_key)
    }
}
