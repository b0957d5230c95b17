//! Records and leases as rows.

use std::{collections::BTreeMap, time::Duration};

use rusqlite::{Connection, OptionalExtension, Params, Result, params};

use super::{execute, now, signed, time_in};
use crate::store::{Attach, Swap, Swapped};

fn number(db: &Connection, sql: &str, params: impl Params) -> Result<usize> {
    let number: Option<i64> =
        db.prepare_cached(sql)?.query_row(params, |row| row.get(0)).optional()?;
    Ok(number.unwrap_or_default().try_into().unwrap_or_default())
}

/// The row id and the value of a record that has not expired.
fn find(db: &Connection, server: &str, table: &str, key: &str) -> Result<Option<(i64, String)>> {
    let sql =
        "SELECT id, value FROM records WHERE server = ? AND kind = ? AND key = ? AND expires > ?";
    db.prepare_cached(sql)?
        .query_row(params![server, table, key, now()], |row| row.try_into())
        .optional()
}

pub(super) fn value(
    db: &Connection,
    server: &str,
    table: &str,
    key: &str,
) -> Result<Option<String>> {
    Ok(find(db, server, table, key)?.map(|(_, value)| value))
}

/// Removes what has expired, or must make way, and returns whether one more record fits.
fn make_room(db: &Connection, server: &str, swap: Swap<'_>) -> Result<bool> {
    let expired = "DELETE FROM records WHERE server = ? AND kind = ? AND expires <= ?";
    execute(db, expired, params![server, swap.table, now()])?;
    let all = "SELECT records FROM counts WHERE server = ? AND kind = ?";
    let excess = (number(db, all, [server, swap.table])? + 1).saturating_sub(swap.capacity);
    if excess > 0 && swap.evicts {
        let oldest = "DELETE FROM records WHERE id IN (SELECT id FROM records \
                      WHERE server = ? AND kind = ? ORDER BY expires LIMIT ?)";
        execute(db, oldest, params![server, swap.table, signed(excess)])?;
    }
    Ok(excess == 0 || swap.evicts)
}

pub(super) fn swap(db: &Connection, server: &str, swap: Swap<'_>) -> Result<Swapped> {
    let Swap { table, key, value, owner, ttl, .. } = swap;
    let (id, before) = find(db, server, table, key)?.unzip();
    if before.as_deref() != swap.expected {
        return Ok(Swapped::Conflict);
    }
    if let Some(id) = id {
        let update = "UPDATE records SET expires = ?, value = ? WHERE id = ?";
        execute(db, update, params![time_in(ttl), value, id])?;
        if !swap.keeps_attachments {
            execute(db, "DELETE FROM attachments WHERE record = ?", [id])?;
        }
    } else if make_room(db, server, swap)? {
        let insert = "INSERT INTO records VALUES (NULL, ?, ?, ?, ?, ?, ?)";
        execute(db, insert, params![server, table, key, owner, time_in(ttl), value])?;
    } else {
        return Ok(Swapped::Full);
    }
    Ok(Swapped::Done)
}

pub(super) fn take(
    db: &Connection,
    server: &str,
    table: &str,
    key: &str,
) -> Result<Option<String>> {
    let Some((id, value)) = find(db, server, table, key)? else { return Ok(None) };
    execute(db, "DELETE FROM records WHERE id = ?", [id])?;
    Ok(Some(value))
}

pub(super) fn count(db: &Connection, server: &str, table: &str, owner: &str) -> Result<usize> {
    let sql = "SELECT count(*) FROM records INDEXED BY records_by_holder \
               WHERE server = ? AND kind = ? AND holder = ? AND expires > ?";
    number(db, sql, params![server, table, owner, now()])
}

/// Removes some of the records of any server that have expired. The write lock is not held for long.
pub(super) fn remove_expired(db: &Connection) -> Result<()> {
    let sql = "DELETE FROM records WHERE id IN (SELECT id FROM counts CROSS JOIN records \
               USING (server, kind) WHERE expires <= ? LIMIT 10000)";
    execute(db, sql, [now()]).map(drop)
}

pub(super) fn attach(db: &Connection, server: &str, attach: Attach<'_>) -> Result<bool> {
    let Attach { table, key, expected, name, value } = attach;
    let record = find(db, server, table, key)?.filter(|(_, found)| found == expected);
    let Some((id, _)) = record else { return Ok(false) };
    execute(db, "INSERT OR REPLACE INTO attachments VALUES (?, ?, ?)", params![id, name, value])?;
    Ok(true)
}

pub(super) fn attachments(
    db: &Connection,
    server: &str,
    table: &str,
    key: &str,
) -> Result<BTreeMap<String, String>> {
    let mut statement = db.prepare_cached(
        "SELECT name, attachments.value FROM attachments JOIN records ON record = id \
         WHERE server = ? AND kind = ? AND key = ? AND expires > ?",
    )?;
    statement.query_map(params![server, table, key, now()], |row| row.try_into())?.collect()
}

pub(super) fn renew(
    db: &Connection,
    server: &str,
    set: &str,
    ids: &[String],
    length: Duration,
) -> Result<Vec<String>> {
    let mut update = db.prepare_cached(
        "UPDATE leases SET lapses = ?4 WHERE server = ?1 AND kind = ?2 AND id = ?3",
    )?;
    let lapses = time_in(length);
    let mut added = Vec::new();
    for id in ids {
        let row = params![server, set, id, lapses];
        if update.execute(row)? == 0 {
            execute(db, "INSERT INTO leases VALUES (?, ?, ?, ?)", row)?;
            added.push(id.clone());
        }
    }
    Ok(added)
}

pub(super) fn release(db: &Connection, server: &str, set: &str, id: &str) -> Result<()> {
    let sql = "DELETE FROM leases WHERE server = ? AND kind = ? AND id = ?";
    execute(db, sql, [server, set, id]).map(drop)
}

pub(super) fn take_lapsed(
    db: &Connection,
    server: &str,
    set: &str,
    length: Duration,
) -> Result<Vec<String>> {
    let mut statement = db.prepare_cached(
        "UPDATE leases SET lapses = ? WHERE rowid IN (SELECT rowid FROM leases \
         WHERE server = ? AND kind = ? AND lapses <= ? LIMIT 32) RETURNING id",
    )?;
    statement.query_map(params![time_in(length), server, set, now()], |row| row.get(0))?.collect()
}
