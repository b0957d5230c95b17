//! What only a store in a file can get wrong. `store::contract` has the rest.

use std::{fs, path::PathBuf, time::Duration};

use rusqlite::Connection;
use tempfile::TempDir;

use super::{Sqlite, file};
use crate::{
    base::Result,
    store::{
        Store, Swap, Swapped,
        log::{Log, LogRange, Position},
    },
};

const THINGS: &str = "things";
const HOUR: Duration = Duration::from_hours(1);
const LOG: Log<'static> = Log { name: "page.edited", ttl: HOUR, bytes: 1 << 24 };

fn scratch() -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("store.db");
    (folder, path)
}

fn open(path: &std::path::Path) -> Result<Sqlite> {
    Sqlite::open(path.to_str().unwrap(), "wiki", HOUR)
}

fn refusal(path: &std::path::Path) -> String {
    open(path).err().expect("the file is refused").to_string()
}

fn new<'a>(key: &'a str, value: &'a str) -> Swap<'a> {
    Swap {
        table: THINGS,
        key,
        expected: None,
        value,
        ttl: HOUR,
        owner: None,
        capacity: 9,
        evicts: false,
        keeps_attachments: false,
        may_always_grow: false,
    }
}

async fn create(store: &Sqlite, key: &str, value: &str) -> Result<bool> {
    Ok(store.swap(new(key, value)).await? == Swapped::Done)
}

fn after(after: u64) -> LogRange {
    LogRange { after, entries: 1000, bytes: 1 << 24 }
}

fn files(folder: &TempDir) -> Vec<fs::DirEntry> {
    fs::read_dir(folder.path()).unwrap().map(Result::unwrap).collect()
}

#[tokio::test]
async fn a_file_of_format_1_still_opens() {
    let (_folder, path) = scratch();
    Connection::open(&path).unwrap().execute_batch(include_str!("samples/store-1.sql")).unwrap();
    let store = open(&path).unwrap();
    assert_eq!(store.state_key(), Some(&*"5e".repeat(32)));
    assert_eq!(store.get(&[THINGS], "k").await.unwrap(), [Some("kept".to_owned())]);
    assert_eq!(store.attachments(THINGS, "k").await.unwrap()["step"], "beside");
    assert_eq!(store.take_lapsed("leases", HOUR).await.unwrap(), ["k"]);
    assert_eq!(store.swap(Swap { capacity: 1, ..new("new", "1") }).await.unwrap(), Swapped::Full);
    assert!(create(&store, "new", "1").await.unwrap());
    store.publish(&["hello".to_owned()]).await.unwrap();

    let page = store.read(LOG, after(0)).await.unwrap();
    assert_eq!((page.start(), &*page.entries[0].text), (Position { number: 41, tag: 1 }, "logged"));
    assert_eq!(page.head, Position { number: 42, tag: u64::MAX - 1 });
}

#[tokio::test]
async fn records_that_an_earlier_release_writes_are_counted() {
    let (_folder, path) = scratch();
    let store = open(&path).unwrap();
    let earlier = Connection::open(&path).unwrap();
    let insert = "INSERT INTO records VALUES (NULL, 'wiki', 'things', 'k', NULL, 1e15, '1')";
    earlier.execute_batch(insert).unwrap();
    let only = Swap { capacity: 1, ..new("only", "1") };
    assert_eq!(store.swap(only).await.unwrap(), Swapped::Full);
    earlier.execute_batch("DELETE FROM records WHERE key = 'k'").unwrap();
    assert_eq!(store.swap(only).await.unwrap(), Swapped::Done);
}

#[tokio::test]
async fn the_journal_is_gone_after_a_flush_and_after_the_store() {
    let (folder, path) = scratch();
    let store = open(&path).unwrap();
    create(&store, "k", "1").await.unwrap();
    store.get(&[THINGS], "k").await.unwrap();
    assert_eq!(files(&folder).len(), 3);
    store.flush().await.unwrap();
    assert_eq!(files(&folder).len(), 1);

    assert!(create(&store, "later", "2").await.unwrap());
    drop(store);
    assert_eq!(files(&folder).len(), 1);
    assert_eq!(open(&path).unwrap().get(&[THINGS], "later").await.unwrap(), [Some("2".into())]);
}

#[tokio::test]
async fn reads_are_answered_while_writes_wait_for_another_process() {
    let (_folder, path) = scratch();
    let store = open(&path).unwrap();
    create(&store, "k", "1").await.unwrap();
    store.append(LOG, "old").await.unwrap();
    let other = Connection::open(&path).unwrap();
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    let read = async {
        assert_eq!(store.get(&[THINGS], "k").await.unwrap(), [Some("1".to_owned())]);
        let expired = store.read(Log { ttl: Duration::ZERO, ..LOG }, after(0)).await.unwrap();
        assert_eq!((expired.entries.len(), expired.head.number), (0, 1));
        other.execute_batch("ROLLBACK").unwrap();
    };
    // The write can succeed only if the reads were answered before it gave up.
    let (written, ()) = tokio::join!(create(&store, "waiting", "2"), read);
    assert!(written.unwrap());
}

#[tokio::test]
async fn what_has_expired_is_deleted_while_nothing_uses_the_store() {
    let (_folder, path) = scratch();
    let store = Sqlite::open(path.to_str().unwrap(), "wiki", Duration::ZERO).unwrap();
    create(&store, "kept", "1").await.unwrap();
    store.swap(Swap { ttl: Duration::ZERO, ..new("expired", "2") }).await.unwrap();
    store.append(LOG, "expired").await.unwrap();
    let other = Connection::open(&path).unwrap();
    let sql = "SELECT (SELECT count(*) FROM records) + (SELECT count(*) FROM entries)";
    let cleaned = async {
        while other.query_row(sql, [], |row| row.get::<_, i64>(0)).unwrap() > 1 {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    tokio::time::timeout(Duration::from_mins(1), cleaned).await.unwrap();
    assert_eq!(store.get(&[THINGS], "kept").await.unwrap(), [Some("1".to_owned())]);
}

#[tokio::test]
async fn damaged_entries_are_a_gap_and_the_others_are_read() {
    const PAGE: usize = 4096;

    let (_folder, path) = scratch();
    let store = open(&path).unwrap();
    for number in 1..=100 {
        store.append(LOG, &format!("entry {number}. {}", "x".repeat(900))).await.unwrap();
    }
    drop(store);
    let mut bytes = fs::read(&path).unwrap();
    let start = memchr::memmem::find(&bytes, b"entry 42.").unwrap() / PAGE * PAGE;
    let lost = memchr::memmem::find_iter(&bytes[start..start + PAGE], b"entry ").count();
    bytes[start..start + PAGE].fill(0);
    fs::write(&path, bytes).unwrap();

    let store = open(&path).unwrap();
    let before = store.read(LOG, after(0)).await.unwrap().entries;
    let end = before.last().unwrap().position;
    let rest = store.read(LOG, after(end.number)).await.unwrap();
    assert_eq!(rest.start().number, end.number + lost as u64);
    assert_eq!(before.len() + lost + rest.entries.len(), 100);
}

async fn damaged(path: &std::path::Path, marker: &str, harm: impl Fn(&mut [u8], usize)) -> Sqlite {
    let store = open(path).unwrap();
    for number in 1..=100 {
        store.append(LOG, &format!("entry {number}. {}", "x".repeat(900))).await.unwrap();
    }
    drop(store);
    let mut bytes = fs::read(path).unwrap();
    let places: Vec<_> = memchr::memmem::find_iter(&bytes, marker).collect();
    places.into_iter().for_each(|at| harm(&mut bytes, at));
    fs::write(path, bytes).unwrap();
    open(path).unwrap()
}

#[tokio::test]
async fn an_entry_that_is_no_longer_text_is_a_gap() {
    let (_folder, path) = scratch();
    let store = damaged(&path, "entry 42.", |bytes, at| bytes[at] = 0xff).await;
    assert_eq!(store.read(LOG, after(0)).await.unwrap().entries.len(), 41);
    assert_eq!(store.read(LOG, after(41)).await.unwrap().entries.len(), 58);
}

#[tokio::test]
async fn damage_to_the_oldest_entries_keeps_no_new_one_out() {
    let (_folder, path) = scratch();
    let store =
        damaged(&path, "entry 42.", |bytes, at| bytes[at / 4096 * 4096..][..4096].fill(0)).await;
    store.append(Log { bytes: 1000, ..LOG }, "new").await.unwrap();
    assert_eq!(store.read(LOG, after(100)).await.unwrap().entries[0].text, "new");
}

#[test]
fn a_version_that_corrupts_shared_files_serves_one_process() {
    let (_folder, path) = scratch();
    let first = file::open(&path, "wiki", 3_046_000).unwrap();
    let refusal = file::open(&path, "wiki", 3_051_002).err().unwrap();
    assert!(refusal.contains("another process is using it") && refusal.contains("3.51.3"));
    drop(first);
    file::open(&path, "wiki", 3_046_000).unwrap();
    let _all =
        [3_044_006, 3_050_007, 3_051_003].map(|fixed| file::open(&path, "wiki", fixed).unwrap());
}

#[test]
fn options_are_not_taken_for_a_part_of_the_name() {
    let (folder, path) = scratch();
    assert!(refusal(&path.with_extension("db?mode=rwc")).contains("takes no `?options`"));
    assert!(files(&folder).is_empty());
}

#[tokio::test]
async fn a_full_disk_refuses_writes_and_loses_nothing() {
    let (_folder, path) = scratch();
    let store = open(&path).unwrap();
    create(&store, "small", "1").await.unwrap();
    let set_pages = |pages: i64| {
        store.writer.run(move |connection| connection.pragma_update(None, "max_page_count", pages))
    };
    set_pages(1).await.unwrap();
    let large = "x".repeat(1 << 20);
    let error = create(&store, "large", &large).await.unwrap_err();
    assert!(error.is_unavailable() && error.message().ends_with("its disk is full"), "{error}");
    assert_eq!(store.get(&[THINGS], "small").await.unwrap(), [Some("1".to_owned())]);

    set_pages(10_000).await.unwrap();
    assert!(create(&store, "large", &large).await.unwrap());
}

#[test]
fn a_file_that_is_not_a_store_is_refused_and_left_as_it_is() {
    let (folder, path) = scratch();
    let text = "These are someone's notes, and no database at all. ".repeat(40);
    fs::write(&path, &text).unwrap();
    assert!(refusal(&path).contains("store.db`: its file is damaged"));
    assert_eq!(fs::read_to_string(&path).unwrap(), text);

    let other = folder.path().join("other.db");
    Connection::open(&other).unwrap().execute_batch("CREATE TABLE notes (text)").unwrap();
    let before = fs::read(&other).unwrap();
    assert!(refusal(&other).contains("the database of another program"));
    assert_eq!(fs::read(&other).unwrap(), before);

    let later = folder.path().join("later.db");
    let sample =
        include_str!("samples/store-1.sql").replace("user_version = 1", "user_version = 2");
    Connection::open(&later).unwrap().execute_batch(&sample).unwrap();
    assert!(refusal(&later).contains("it has format 2"));

    assert!(refusal(&folder.path().join("missing/store.db")).contains("missing/store.db"));
}

#[cfg(unix)]
#[test]
fn only_its_owner_can_read_the_file_that_has_the_key() {
    use std::os::unix::fs::PermissionsExt;

    let (folder, path) = scratch();
    fs::write(&path, "").unwrap();
    fs::set_permissions(&path, PermissionsExt::from_mode(0o644)).unwrap();
    let stores = [&path, &path, &folder.path().join("new.db")].map(|path| open(path).unwrap());
    assert_eq!(stores[0].state_key(), stores[1].state_key());
    assert_ne!(stores[0].state_key(), stores[2].state_key());
    // As a backup that is put back.
    let restored = folder.path().join("restored.db");
    drop(open(&restored).unwrap());
    fs::set_permissions(&restored, PermissionsExt::from_mode(0o644)).unwrap();
    let _restored = open(&restored).unwrap();
    for file in files(&folder) {
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600, "{file:?}");
    }
}
