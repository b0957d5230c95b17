//! What every store's logs must do.

use std::time::Duration;

use super::{BRIEF, LONG, Replica, eventually};
use crate::store::log::{Log, LogPage, LogRange};

const LOG: Log<'static> = Log { name: "a.b", ttl: LONG, bytes: 1 << 20 };
const ALL: LogRange = LogRange { after: 0, entries: 1000, bytes: 1 << 20 };

impl Replica {
    async fn append(&self, log: Log<'_>, texts: &[&str]) {
        for text in texts {
            self.backend.append(log, text).await.unwrap();
        }
    }

    async fn read(&self, log: Log<'_>, range: LogRange) -> LogPage {
        self.backend.read(log, range).await.unwrap()
    }
}

fn texts(page: &LogPage) -> Vec<&str> {
    page.entries.iter().map(|entry| &*entry.text).collect()
}

pub(super) async fn a_log_gives_every_replica_one_order(a: Replica, b: Replica) {
    let empty = a.read(LOG, ALL).await.head;
    assert_eq!((empty.number, b.read(LOG, ALL).await.head), (0, empty));
    tokio::join!(a.append(LOG, &["a"; 40]), b.append(LOG, &["b é\n"; 40]));

    let (page, other) = (a.read(LOG, ALL).await, b.read(LOG, ALL).await);
    assert_eq!(texts(&page), texts(&other));
    assert_eq!(texts(&page).iter().filter(|text| **text == "b é\n").count(), 40);
    let mut position = empty;
    for entry in &page.entries {
        assert_eq!((entry.previous, entry.position.number), (position, position.number + 1));
        assert!(entry.position.tag != position.tag && entry.age < LONG);
        position = entry.position;
    }
    assert_eq!((position, position.number), (page.head, 80));

    let unrelated = b.read(Log { name: "a", ..LOG }, ALL).await;
    assert!(unrelated.entries.is_empty() && unrelated.head != empty);
}

pub(super) async fn a_log_is_read_a_page_at_a_time(a: Replica, b: Replica) {
    a.append(LOG, &["one", "two", "three", "four"]).await;
    let read = async |after, entries, bytes| b.read(LOG, LogRange { after, entries, bytes }).await;
    assert_eq!(texts(&read(1, 2, 99).await), ["two", "three"]);
    assert_eq!(texts(&read(0, 9, 4).await), ["one", "two"]);
    assert_eq!(texts(&read(2, 9, 1).await), ["three"]);
    for (after, entries) in [(0, 0), (4, 9), (5, 9), (u64::MAX, 9)] {
        let page = read(after, entries, 99).await;
        assert_eq!((page.entries.len(), page.head.number), (0, 4));
    }
}

pub(super) async fn a_full_log_drops_its_oldest_entries(a: Replica, b: Replica) {
    let log = Log { bytes: 8, ..LOG };
    a.append(log, &["1111", "2222"]).await;
    let before = b.read(log, ALL).await;
    a.append(log, &["33"]).await;
    let after = b.read(log, ALL).await;
    assert_eq!((texts(&after), after.start()), (vec!["2222", "33"], before.entries[0].position));

    b.append(log, &["more than the whole log"]).await;
    assert_eq!(texts(&a.read(log, ALL).await), ["more than the whole log"]);
    b.append(log, &["5555", "6666"]).await;
    assert_eq!(texts(&a.read(log, ALL).await), ["5555", "6666"]);
}

pub(super) async fn a_log_that_has_aged_away_keeps_its_end(a: Replica, b: Replica) {
    let log = Log { bytes: 8, ..LOG };
    a.append(log, &["1111", "2222"]).await;
    let head = a.read(log, ALL).await.head;
    eventually(async || b.read(log, ALL).await.entries[1].age > Duration::ZERO).await;
    let brief = Log { ttl: BRIEF, ..log };
    eventually(async || b.read(brief, ALL).await.entries.is_empty()).await;
    assert_eq!(a.read(brief, ALL).await.start(), head);

    a.append(log, &["3333", "4444"]).await;
    let page = b.read(log, ALL).await;
    assert_eq!((texts(&page), page.start()), (vec!["3333", "4444"], head));
}
