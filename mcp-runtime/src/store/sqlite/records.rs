//! Records as rows.

use rusqlite::{Connection, OptionalExtension, Params, Result, params};

use super::{execute, now, signed, time_in};
use crate::store::{Swap, Swapped};

pub(super) fn number(db: &Connection, sql: &str, params: impl Params) -> Result<usize> {
    let number: Option<i64> =
        db.prepare_cached(sql)?.query_row(params, |row| row.get(0)).optional()?;
    Ok(number.unwrap_or_default().try_into().unwrap_or_default())
}

/// The row id and the value of a record that has not expired.
pub(super) fn find(
    db: &Connection,
    server: &str,
    table: &str,
    key: &str,
) -> Result<Option<(i64, String)>> {
    let sql =
        "SELECT id, value FROM records WHERE server = ? AND kind = ? AND key = ? AND expires > ?";
    db.prepare_cached(sql)?
        .query_row(params![server, table, key, now()], |row| row.try_into())
        .optional()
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

/// Removes some of the records of any server that have expired. The write lock is not held for long.
pub(super) fn remove_expired(db: &Connection) -> Result<()> {
    let sql = "DELETE FROM records WHERE id IN (SELECT id FROM counts CROSS JOIN records \
               USING (server, kind) WHERE expires <= ? LIMIT 10000)";
    execute(db, sql, [now()]).map(drop)
}
