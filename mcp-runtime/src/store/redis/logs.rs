//! Logs as lists. `log.lua` has their layout.

use std::{sync::LazyLock, time::Duration};

use redis::{Script, ScriptInvocation};

use super::Redis;
use crate::{
    base::{Error, Result, milliseconds},
    store::log::{Log, LogEntry, LogPage, LogRange, Position, new_tag},
};

static APPEND: LazyLock<Script> =
    LazyLock::new(|| Script::new(concat!(include_str!("log.lua"), include_str!("log_append.lua"))));
static READ: LazyLock<Script> =
    LazyLock::new(|| Script::new(concat!(include_str!("log.lua"), include_str!("log_read.lua"))));

/// Its number, the previous tag, its own, its age and its text.
type Row = (u64, String, String, u64, String);

fn fresh_tag() -> String {
    format!("{:016x}", new_tag())
}

fn position(number: u64, tag: &str) -> Result<Position> {
    let damaged = |_| Error::fault("a log in the shared store is damaged");
    Ok(Position { number, tag: u64::from_str_radix(tag, 16).map_err(damaged)? })
}

impl Redis {
    fn on_log(&self, script: &'static Script, log: Log<'_>) -> ScriptInvocation<'static> {
        let (prefix, name) = (&self.prefix, log.name);
        let mut script = script.key(format!("{prefix}log:{name}"));
        script.key(format!("{prefix}log-entries:{name}"));
        script.arg(fresh_tag()).arg(milliseconds(log.ttl).max(1)).arg(log.bytes);
        script
    }

    pub(super) async fn append_to(&self, log: Log<'_>, text: &str) -> Result<()> {
        self.link.run(self.on_log(&APPEND, log).arg(fresh_tag()).arg(text)).await
    }

    pub(super) async fn read_page(&self, log: Log<'_>, range: LogRange) -> Result<LogPage> {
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
}
