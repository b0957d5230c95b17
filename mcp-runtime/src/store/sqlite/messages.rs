//! Messages between processes: rows that each process appends, and the others poll for.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use rusqlite::{Connection, params};

use super::{execute, now, thread::Database};
use crate::store::Inbox;

/// How often the file is asked for the messages of other processes.
pub(super) const POLL: Duration = Duration::from_millis(25);
/// How long a message waits for them, in milliseconds.
const KEPT_MS: i64 = 60_000;

pub(super) fn remove_old(connection: &Connection) -> rusqlite::Result<()> {
    execute(connection, "DELETE FROM messages WHERE sent < ?", [now() - KEPT_MS]).map(drop)
}

pub(super) fn last_id(connection: &Connection) -> rusqlite::Result<i64> {
    let last = "SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = 'messages'";
    connection.query_row(last, [], |row| row.get(0))
}

pub(super) struct Poller {
    pub(super) server: Arc<str>,
    /// Tells this process's messages from those of the others.
    pub(super) sender: Arc<str>,
    pub(super) last_seen: i64,
    pub(super) inbox: Arc<OnceLock<Inbox>>,
}

impl Poller {
    pub(super) fn poll(&mut self, database: &mut Database) -> rusqlite::Result<()> {
        let Some(inbox) = self.inbox.get() else { return Ok(()) };
        let mut statement = database.connect(POLL)?.prepare_cached(
            "SELECT id, CASE WHEN server = ? AND sender != ? THEN body END FROM messages \
             WHERE id > ? ORDER BY id",
        )?;
        let mut rows = statement.query(params![&*self.server, &*self.sender, self.last_seen])?;
        while let Some(row) = rows.next()? {
            let id = row.get(0)?;
            if id > std::mem::replace(&mut self.last_seen, id) + 1 {
                inbox.resync();
            }
            if let Some(body) = row.get::<_, Option<String>>(1)? {
                inbox.deliver(&body);
            }
        }
        Ok(())
    }
}
