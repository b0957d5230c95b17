//! Logs as rows.

use std::time::Duration;

use rusqlite::{Connection, Error, ErrorCode, OptionalExtension, Result, Row, params};

use super::{execute, now, signed};
use crate::{
    base::milliseconds,
    store::log::{Log, LogEntry, LogPage, LogRange, Position, new_tag},
};

/// A row of `logs`.
pub(super) struct Head {
    id: i64,
    number: i64,
    tag: i64,
    bytes: i64,
}

impl Head {
    fn read(row: &Row<'_>) -> Result<Self> {
        Ok(Self { id: row.get(0)?, number: row.get(1)?, tag: row.get(2)?, bytes: row.get(3)? })
    }
}

/// The bounds of a log, as the file counts.
#[derive(Clone, Copy)]
pub(super) struct Bounds {
    ttl: i64,
    bytes: i64,
}

impl Bounds {
    pub(super) fn of(log: Log<'_>) -> Self {
        Self { ttl: signed(milliseconds(log.ttl)), bytes: signed(log.bytes) }
    }
}

fn position(number: i64, tag: i64) -> Position {
    Position { number: number.cast_unsigned(), tag: tag.cast_unsigned() }
}

pub(super) fn find(db: &Connection, server: &str, name: &str) -> Result<Option<Head>> {
    db.prepare_cached("SELECT id, number, tag, bytes FROM logs WHERE server = ? AND name = ?")?
        .query_row([server, name], Head::read)
        .optional()
}

pub(super) fn find_or_make(db: &Connection, server: &str, name: &str) -> Result<Head> {
    if let Some(head) = find(db, server, name)? {
        return Ok(head);
    }
    let tag = new_tag().cast_signed();
    db.execute("INSERT INTO logs VALUES (NULL, ?, ?, 0, ?, 0)", params![server, name, tag])?;
    Ok(Head { id: db.last_insert_rowid(), number: 0, tag, bytes: 0 })
}

/// Drops the oldest entries while they are past the bounds. Returns whether there were any.
fn trim(db: &Connection, head: &mut Head, bounds: Bounds) -> Result<bool> {
    let mut oldest = db.prepare_cached(
        "SELECT number, bytes, appended FROM entries WHERE log = ? ORDER BY number LIMIT 1",
    )?;
    let mut has_dropped = false;
    while let Some((number, bytes, appended)) =
        oldest.query_row([head.id], |row| <(i64, i64, i64)>::try_from(row)).optional()?
        && (now() - appended >= bounds.ttl || head.bytes > bounds.bytes && number < head.number)
    {
        execute(db, "DELETE FROM entries WHERE log = ? AND number = ?", [head.id, number])?;
        head.bytes -= bytes;
        has_dropped = true;
    }
    Ok(has_dropped)
}

fn save(db: &Connection, head: &Head) -> Result<()> {
    let update = "UPDATE logs SET number = ?, tag = ?, bytes = ? WHERE id = ?";
    execute(db, update, [head.number, head.tag, head.bytes, head.id]).map(drop)
}

/// Without `bounds`, no entry is dropped.
pub(super) fn append(
    db: &Connection,
    server: &str,
    name: &str,
    bounds: Option<Bounds>,
    text: &str,
) -> Result<()> {
    let mut head = find_or_make(db, server, name)?;
    let previous = std::mem::replace(&mut head.tag, new_tag().cast_signed());
    let size = signed(text.len());
    head.number += 1;
    head.bytes += size;
    let row = params![head.id, head.number, previous, head.tag, now(), size, text];
    execute(db, "INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?, ?)", row)?;
    if let Some(bounds) = bounds {
        trim(db, &mut head, bounds)?;
    }
    save(db, &head)
}

pub(super) fn remove_expired(db: &Connection, server: &str, ttl: Duration) -> Result<()> {
    let mut all = db.prepare_cached("SELECT id, number, tag, bytes FROM logs WHERE server = ?")?;
    let bounds = Bounds { ttl: signed(milliseconds(ttl)), bytes: i64::MAX };
    for mut head in all.query_map([server], Head::read)?.collect::<Result<Vec<_>>>()? {
        if trim(db, &mut head, bounds)? {
            save(db, &head)?;
        }
    }
    Ok(())
}

/// Entries that are damaged are left out like those that were dropped, so readers see a gap.
pub(super) fn page(
    db: &Connection,
    head: &Head,
    bounds: Bounds,
    mut range: LogRange,
) -> Result<LogPage> {
    let mut page = LogPage { entries: Vec::new(), head: position(head.number, head.tag) };
    let mut skipped = 0;
    while range.after < page.head.number {
        match fill(db, head, bounds, range, &mut page.entries) {
            Err(error) if is_damage(&error) => {
                if skipped == 0 {
                    tracing::error!("a log in the store's file is damaged: restore the file");
                }
                if !page.entries.is_empty() {
                    break;
                }
                // Small damage costs no entry that is whole, and large damage few attempts.
                let step = 1 + skipped / 64;
                skipped += step;
                range.after += step;
            }
            filled => return filled.map(|()| page),
        }
    }
    Ok(page)
}

/// The database notices damage to its pages, and not to the values in them.
pub(super) fn is_damage(error: &Error) -> bool {
    error.sqlite_error_code() == Some(ErrorCode::DatabaseCorrupt)
        || matches!(
            error,
            Error::Utf8Error(..)
                | Error::FromSqlConversionFailure(..)
                | Error::InvalidColumnType(..)
                | Error::IntegralValueOutOfRange(..)
        )
}

fn fill(
    db: &Connection,
    head: &Head,
    bounds: Bounds,
    range: LogRange,
    entries: &mut Vec<LogEntry>,
) -> Result<()> {
    let mut statement = db.prepare_cached(
        "SELECT number, previous, tag, appended, text FROM entries \
         WHERE log = ? AND number > ? ORDER BY number",
    )?;
    let mut rows = statement.query([head.id, signed(range.after)])?;
    let mut bytes = 0;
    while entries.len() < range.entries
        && bytes < range.bytes
        && let Some(row) = rows.next()?
    {
        let number: i64 = row.get(0)?;
        let previous = position(number - 1, row.get(1)?);
        let age = now() - row.get::<_, i64>(3)?;
        match entries.last() {
            None if age >= bounds.ttl => continue,
            Some(last) if last.position != previous => break,
            _ => {}
        }
        let text: String = row.get(4)?;
        bytes += text.len();
        entries.push(LogEntry {
            previous,
            position: position(number, row.get(2)?),
            age: Duration::from_millis(age.try_into().unwrap_or_default()),
            text,
        });
    }
    Ok(())
}
