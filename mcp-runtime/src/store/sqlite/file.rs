//! Opening the database file, and saying what is wrong with it.

use std::{
    fs::{File, OpenOptions, TryLockError},
    io,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use rusqlite::{Connection, ErrorCode, OpenFlags};

use super::thread::write;
use crate::base::crypto;

/// "MCPS", which tells this file from the database of any other program.
const APPLICATION_ID: i32 = 0x4d43_5053;
const FORMAT: i32 = 1;
/// How long another process may keep the file locked.
pub(super) const LOCK_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) struct Opened {
    /// Absolute, so that it can be opened again whatever the working directory is by then.
    pub(super) path: PathBuf,
    pub(super) connection: Connection,
    pub(super) state_key: String,
    /// A lock that keeps other processes away, where sharing is not safe.
    pub(super) only_process: Option<File>,
}

/// Opens or makes the store of `server` at `path`. `version` is that of the library.
pub(super) fn open(path: &Path, server: &str, version: i32) -> Result<Opened, String> {
    // A file that is there is left to SQLite: closing a descriptor of it would drop SQLite's locks.
    match private().create_new(true).open(path) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error.to_string()),
        _ => {}
    }
    // The journals lie beside the file that a link leads to.
    let path = if cfg!(unix) { path.canonicalize() } else { std::path::absolute(path) };
    let path = path.map_err(|error| error.to_string())?;
    let only_process = corrupts_shared_files(version).then(|| lock(&path)).transpose()?;
    let mut connection = connect(&path).map_err(|error| explain(&error))?;
    match identify(&mut connection).map_err(|error| explain(&error))? {
        (APPLICATION_ID, FORMAT) => {}
        (APPLICATION_ID, format) => {
            return Err(format!(
                "it has format {format}, which only a later release of this server can read"
            ));
        }
        _ => return Err("it is the database of another program: name a file of its own".to_owned()),
    }
    #[cfg(unix)]
    keep_private(&path).map_err(|error| format!("it cannot be made private: {error}"))?;
    let state_key = prepare(&mut connection, server).map_err(|error| explain(&error))?;
    Ok(Opened { path, connection, state_key, only_process })
}

pub(super) fn connect(path: &Path) -> rusqlite::Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let connection = Connection::open_with_flags(path, flags)?;
    connection.busy_timeout(LOCK_TIMEOUT)?;
    connection.set_prepared_statement_cache_capacity(32);
    // A commit then survives the end of the process, without waiting for the disk.
    connection.execute_batch("PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON")?;
    Ok(connection)
}

fn private() -> OpenOptions {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true);
    options
}

fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// Whether this version of the library has the WAL-reset bug, which needs two connections that write.
fn corrupts_shared_files(version: i32) -> bool {
    !matches!(version, 3_044_006..3_045_000 | 3_050_007..3_051_000 | 3_051_003..)
}

fn lock(path: &Path) -> Result<File, String> {
    let file = private().create(true).open(beside(path, "-lock"));
    let file = file.map_err(|error| error.to_string())?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::Error(error)) => Err(error.to_string()),
        Err(TryLockError::WouldBlock) => Err("another process is using it, and SQLite before \
             3.51.3 can corrupt a file that two processes write: build with rusqlite 0.39 or later"
            .to_owned()),
    }
}

fn number(connection: &Connection, sql: &str) -> rusqlite::Result<i32> {
    connection.query_row(sql, [], |row| row.get(0))
}

/// Makes the tables in an empty file, and gives the file's application id and format.
fn identify(connection: &mut Connection) -> rusqlite::Result<(i32, i32)> {
    write(connection, |db| {
        if number(db, "SELECT count(*) FROM sqlite_schema")? == 0 {
            db.execute_batch(include_str!("schema.sql"))?;
            db.pragma_update(None, "application_id", APPLICATION_ID)?;
            db.pragma_update(None, "user_version", FORMAT)?;
        }
        Ok((number(db, "PRAGMA application_id")?, number(db, "PRAGMA user_version")?))
    })
}

/// Gives the state key of `server`.
fn prepare(connection: &mut Connection, server: &str) -> rusqlite::Result<String> {
    const RETRY: Duration = Duration::from_millis(10);

    // SQLite does not wait for a lock to change the journal, as when two processes start together.
    let started = Instant::now();
    while let Err(error) = connection.pragma_update(None, "journal_mode", "WAL") {
        if error.sqlite_error_code() != Some(ErrorCode::DatabaseBusy)
            || started.elapsed() > LOCK_TIMEOUT
        {
            return Err(error);
        }
        std::thread::sleep(RETRY);
    }
    let mut fresh = [0; 64];
    hex::encode_to_slice(crypto::random::<32>(), &mut fresh).expect("two digits stand for a byte");
    let fresh = String::from_utf8_lossy(&fresh);
    write(connection, |db| {
        if number(db, "SELECT count(*) FROM sqlite_schema WHERE name = 'counts'")? == 0 {
            db.execute_batch(include_str!("counts.sql"))?;
        }
        db.execute("INSERT OR IGNORE INTO state_keys VALUES (?, ?)", [server, &fresh])?;
        db.query_row("SELECT key FROM state_keys WHERE server = ?", [server], |row| row.get(0))
    })
}

/// The file holds the state key. A journal gets the file's permissions only when it is made, and
/// reading a file that was restored has made one already.
#[cfg(unix)]
fn keep_private(path: &Path) -> io::Result<()> {
    use std::os::unix::fs::PermissionsExt;

    for path in ["", "-wal", "-shm"].map(|suffix| beside(path, suffix)) {
        let mode = match path.metadata() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
            found => found?.permissions().mode(),
        };
        if mode & 0o077 != 0 {
            std::fs::set_permissions(path, PermissionsExt::from_mode(mode & 0o700))?;
        }
    }
    Ok(())
}

/// What an error means for whoever runs the server.
pub(super) fn explain(error: &rusqlite::Error) -> String {
    match error.sqlite_error_code() {
        Some(ErrorCode::DiskFull) => "its disk is full".to_owned(),
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
            "its file is damaged, or is no database: restore it, or remove it to start afresh"
                .to_owned()
        }
        Some(ErrorCode::DatabaseBusy) => "another process keeps its file locked".to_owned(),
        Some(ErrorCode::SystemIoFailure) => {
            "its file cannot be read or written, as on a full disk".to_owned()
        }
        _ => error.to_string(),
    }
}
