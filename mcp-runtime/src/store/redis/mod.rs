//! The store that replicas share: Valkey or Redis.
//!
//! Every key of a server begins with `mcp:{NAME}:`. A record is a string with an expiry, and its
//! attachments are a hash beside it. Each table has a sorted set of its keys by expiry, which bounds
//! it, and one for each owner's. `link` keeps the connections open.

mod link;
mod logs;

use std::{
    collections::BTreeMap,
    sync::{Arc, LazyLock},
    time::Duration,
};

use link::Link;
use redis::{Cmd, Script};

use super::{
    Attach, Inbox, Store, Swap, Swapped,
    log::{Log, LogPage, LogRange},
};
use crate::base::{Result, milliseconds};

static SWAP: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("swap.lua")));
static COUNT: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("count.lua")));
static ATTACH: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("attach.lua")));
static RENEW: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("renew.lua")));
static TAKE_LAPSED: LazyLock<Script> =
    LazyLock::new(|| Script::new(include_str!("take_lapsed.lua")));

pub(super) struct Redis {
    prefix: String,
    link: Arc<Link>,
}

impl Redis {
    /// Checks `url`, and connects to nothing yet.
    pub(super) fn new(url: &str, server: &str) -> Result<Self> {
        let prefix = format!("mcp:{{{server}}}:");
        Ok(Self { link: Arc::new(Link::new(url, &prefix)?), prefix })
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
}

impl Drop for Redis {
    fn drop(&mut self) {
        self.link.close();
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
        self.append_to(log, text).await
    }

    async fn read(&self, log: Log<'_>, range: LogRange) -> Result<LogPage> {
        self.read_page(log, range).await
    }

    fn start(&self, inbox: Inbox) {
        tokio::spawn(Arc::clone(&self.link).maintain(inbox));
    }

    async fn publish(&self, messages: &[String]) -> Result<()> {
        let mut all = redis::pipe();
        for message in messages {
            all.add_command(self.link.publish(message));
        }
        self.link.trip(|mut store| async move { all.exec_async(&mut store).await }).await
    }
}
