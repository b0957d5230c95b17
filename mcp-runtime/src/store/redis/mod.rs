//! The store that replicas share: Valkey or Redis.
//!
//! Every key of a server begins with `mcp:{NAME}:`. A record is a string with an expiry, and its
//! attachments are a hash beside it. Each table has a sorted set of its keys by expiry, which bounds
//! it, and one for each owner's. `log.lua` has the layout of a log, and `link` keeps the
//! connections open.

mod link;

use std::{
    collections::BTreeMap,
    sync::{Arc, LazyLock, OnceLock},
    time::Duration,
};

use link::Link;
use redis::{Cmd, Script, ScriptInvocation};

use super::{
    Attach, Inbox, Store, Swap, Swapped,
    log::{Log, LogEntry, LogPage, LogRange, Position, new_tag},
};
use crate::base::{AbortOnDrop, Error, Result, milliseconds};

static SWAP: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("swap.lua")));
static COUNT: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("count.lua")));
static ATTACH: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("attach.lua")));
static RENEW: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("renew.lua")));
static TAKE_LAPSED: LazyLock<Script> =
    LazyLock::new(|| Script::new(include_str!("take_lapsed.lua")));
static APPEND: LazyLock<Script> =
    LazyLock::new(|| Script::new(concat!(include_str!("log.lua"), include_str!("log_append.lua"))));
static READ: LazyLock<Script> =
    LazyLock::new(|| Script::new(concat!(include_str!("log.lua"), include_str!("log_read.lua"))));

pub(super) struct Redis {
    prefix: String,
    link: Arc<Link>,
    /// Keeps the link up.
    maintainer: OnceLock<AbortOnDrop>,
}

impl Redis {
    /// Checks `url`, and connects to nothing yet.
    pub(super) fn new(url: &str, server: &str) -> Result<Self> {
        let prefix = format!("mcp:{{{server}}}:");
        Ok(Self { link: Arc::new(Link::new(url, &prefix)?), prefix, maintainer: OnceLock::new() })
    }

    /// The sorted set of a table's keys, or of a set of leases.
    fn index(&self, name: &str) -> String {
        format!("{}{name}", self.prefix)
    }

    fn owners_index(&self, table: &str, owner: &str) -> String {
        format!("{}{table}-of:{owner}", self.prefix)
    }

    fn record(&self, table: &str, key: &str) -> String {
        format!("{}{table}:{key}", self.prefix)
    }

    fn attached_to(&self, table: &str, key: &str) -> String {
        format!("{}{table}-attachments:{key}", self.prefix)
    }

    fn on_log(&self, script: &'static Script, log: Log<'_>) -> ScriptInvocation<'static> {
        let (prefix, name) = (&self.prefix, log.name);
        let mut script = script.key(format!("{prefix}log:{name}"));
        script.key(format!("{prefix}log-entries:{name}"));
        script.arg(fresh_tag()).arg(milliseconds(log.ttl).max(1)).arg(log.bytes);
        script
    }
}

impl Store for Redis {
    async fn get(&self, tables: &[&str], key: &str) -> Result<Vec<Option<String>>> {
        let keys: Vec<_> = tables.iter().map(|table| self.record(table, key)).collect();
        self.link.query(redis::cmd("MGET").arg(keys)).await
    }

    async fn swap(&self, swap: Swap<'_>) -> Result<Swapped> {
        let Swap { table, key, .. } = swap;
        let mut script = SWAP.key(self.record(table, key));
        script.key(self.index(table)).key(self.attached_to(table, key));
        if let Some(owner) = swap.owner {
            script.key(self.owners_index(table, owner));
        }
        script.arg(swap.expected.unwrap_or_default()).arg(swap.value);
        script.arg(milliseconds(swap.ttl).max(1));
        script.arg(swap.capacity).arg(swap.evicts).arg(swap.keeps_attachments);
        Ok(match self.link.run::<i8>(&script).await? {
            1 => Swapped::Done,
            0 => Swapped::Conflict,
            _ => Swapped::Full,
        })
    }

    async fn take(&self, table: &str, key: &str, owner: Option<&str>) -> Result<Option<String>> {
        let record = self.record(table, key);
        let mut all = redis::pipe();
        all.atomic().get_del(&record);
        all.del(self.attached_to(table, key)).ignore();
        all.zrem(self.index(table), &record).ignore();
        if let Some(owner) = owner {
            all.zrem(self.owners_index(table, owner), &record).ignore();
        }
        let take = |mut store| async move { all.query_async(&mut store).await };
        self.link.trip(take).await.map(|(taken,)| taken)
    }

    async fn count(&self, table: &str, owner: &str) -> Result<usize> {
        self.link.run(&COUNT.key(self.owners_index(table, owner))).await
    }

    async fn attach(&self, attach: Attach<'_>) -> Result<bool> {
        let Attach { table, key, expected, name, value } = attach;
        let mut script = ATTACH.key(self.record(table, key));
        script.key(self.attached_to(table, key)).arg(expected).arg(name).arg(value);
        self.link.run(&script).await
    }

    async fn attachments(&self, table: &str, key: &str) -> Result<BTreeMap<String, String>> {
        self.link.query(&Cmd::hgetall(self.attached_to(table, key))).await
    }

    async fn renew(&self, set: &str, ids: &[String], length: Duration) -> Result<Vec<String>> {
        self.link.run(RENEW.key(self.index(set)).arg(milliseconds(length)).arg(ids)).await
    }

    async fn release(&self, set: &str, id: &str) -> Result<()> {
        self.link.query(&Cmd::zrem(self.index(set), id)).await
    }

    async fn take_lapsed(&self, set: &str, length: Duration) -> Result<Vec<String>> {
        self.link.run(TAKE_LAPSED.key(self.index(set)).arg(milliseconds(length))).await
    }

    async fn append(&self, log: Log<'_>, text: &str) -> Result<()> {
        self.link.run(self.on_log(&APPEND, log).arg(fresh_tag()).arg(text)).await
    }

    async fn read(&self, log: Log<'_>, range: LogRange) -> Result<LogPage> {
        let mut script = self.on_log(&READ, log);
        script.arg(range.after).arg(range.entries).arg(range.bytes);
        let entry = |(number, previous, tag, age, text): Row| {
            Ok(LogEntry {
                previous: position(number.saturating_sub(1), &previous)?,
                position: position(number, &tag)?,
                age: Duration::from_millis(age),
                text,
            })
        };
        let (number, tag, rows): (u64, String, Vec<Row>) = self.link.run(&script).await?;
        let entries = rows.into_iter().map(entry).collect::<Result<_>>()?;
        Ok(LogPage { entries, head: position(number, &tag)? })
    }

    fn start(&self, inbox: Inbox) {
        let maintainer = tokio::spawn(Arc::clone(&self.link).maintain(inbox));
        self.maintainer.get_or_init(|| AbortOnDrop(maintainer.abort_handle()));
    }

    async fn publish(&self, messages: &[String]) -> Result<()> {
        let mut all = redis::pipe();
        for message in messages {
            all.add_command(self.link.publish(message));
        }
        self.link.trip(|mut store| async move { all.exec_async(&mut store).await }).await
    }
}

/// Its number, the previous tag, its own, its age and its text.
type Row = (u64, String, String, u64, String);

fn fresh_tag() -> String {
    format!("{:016x}", new_tag())
}

fn position(number: u64, tag: &str) -> Result<Position> {
    let damaged = |_| Error::fault("a log in the shared store is damaged");
    Ok(Position { number, tag: u64::from_str_radix(tag, 16).map_err(damaged)? })
}
