//! What every store must do. Each check runs on two handles of one store, as two replicas would.

mod logs;

use std::{sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};
use tokio::{
    sync::mpsc,
    task::JoinSet,
    time::{sleep, timeout},
};

use super::{
    Attach, Backend, Bus, BusReceiver, Records, Stored, Swap, Swapped, Table, WhenFull, backend,
};
use crate::base::{Holder, Limits, Lock};

const REFUSING: &str = "refusing";
const EVICTING: &str = "evicting";
const WORK: &str = "work";
const LONG: Duration = Duration::from_hours(1);
const BRIEF: Duration = Duration::from_millis(1);

/// Holds a [`Store`](super::Store) to all that the server relies on. It is for a test of yours.
///
/// `open` is called for each check, and gives two handles on one new, empty store, as two replicas
/// would have. The store's own clock cannot be paused, so this waits for what expires.
///
/// ```no_run
/// use mcp_runtime::extend::{Store, check_store};
///
/// async fn passes_the_contract<S: Store>(connect: impl AsyncFn(&str) -> S) {
///     let mut checks = 0;
///     check_store(async || {
///         checks += 1;
///         let schema = format!("check_{checks}");
///         [connect(&schema).await, connect(&schema).await]
///     })
///     .await;
/// }
/// ```
///
/// # Panics
///
/// At the first rule that the store breaks. The name of each check is printed before it runs.
pub async fn check_store<S: backend::Store>(mut open: impl AsyncFnMut() -> [S; 2]) {
    check(async || open().await.map(|store| Arc::new(store) as _)).await;
}

async fn check(mut open: impl AsyncFnMut() -> [Arc<dyn Backend>; 2]) {
    macro_rules! run {
        ($($check:path),* $(,)?) => {$(
            eprintln!("checking that {}", stringify!($check));
            let [a, b] = open().await;
            $check(Replica::start(a).await, Replica::start(b).await).await;
        )*};
    }

    run![
        a_swap_succeeds_only_on_the_expected_value,
        a_record_is_taken_by_one_replica,
        concurrent_updates_lose_nothing,
        a_full_table_refuses_only_new_records,
        a_full_table_has_a_reserve_for_callers_who_hold_little,
        an_evicting_table_drops_what_expires_first,
        a_record_expires_with_its_attachments_and_makes_room,
        attachments_need_the_expected_record_and_go_with_it,
        a_lease_that_lapses_is_taken_by_one_replica,
        a_lease_lapses_again_if_its_taker_dies_too,
        leases_of_another_set_are_left_alone,
        leases_are_renewed_together,
        a_message_reaches_the_other_replicas_and_not_its_sender,
        logs::a_log_gives_every_replica_one_order,
        logs::a_log_is_read_a_page_at_a_time,
        logs::a_full_log_drops_its_oldest_entries,
        logs::a_log_that_has_aged_away_keeps_its_end,
    ];
}

/// Passes on what a replica receives.
struct Forwarder(mpsc::UnboundedSender<String>);

impl BusReceiver for Forwarder {
    fn receive(&self, message: &str) {
        drop(self.0.send(message.to_owned()));
    }

    fn resync(&self) {}
}

struct Replica {
    backend: Arc<dyn Backend>,
    bus: Bus,
    received: mpsc::UnboundedReceiver<String>,
    _forwarder: Arc<Forwarder>,
}

impl Replica {
    async fn start(backend: Arc<dyn Backend>) -> Self {
        let (sender, received) = mpsc::unbounded_channel();
        let forwarder = Arc::new(Forwarder(sender));
        let bus = Bus::new(Arc::clone(&backend));
        bus.start(Arc::<Forwarder>::downgrade(&forwarder));
        eventually(async || backend.get(&[REFUSING], "k").await.is_ok()).await;
        Self { backend, bus, received, _forwarder: forwarder }
    }

    fn records(&self) -> Records {
        Records::new(Arc::clone(&self.backend), Arc::default())
    }

    async fn get(&self, table: &str, key: &str) -> Option<String> {
        self.backend.get(&[table], key).await.unwrap().remove(0)
    }

    /// Returns whether the record was as expected. The table must have room.
    async fn swap(&self, swap: Swap<'_>) -> bool {
        let swapped = self.backend.swap(swap).await.unwrap();
        assert_ne!(swapped, Swapped::Full);
        swapped == Swapped::Done
    }

    async fn take(&self) -> Option<String> {
        self.backend.take(REFUSING, "k", None).await.unwrap()
    }

    async fn attach(&self, expected: &str, name: &str, value: &str) -> bool {
        let attach = Attach { table: REFUSING, key: "k", expected, name, value };
        self.backend.attach(attach).await.unwrap()
    }

    async fn attachments(&self) -> Vec<String> {
        let all = self.backend.attachments(REFUSING, "k").await.unwrap();
        all.iter().map(|(name, value)| format!("{name}={value}")).collect()
    }

    /// Returns whether there was such a lease already.
    async fn renew(&self, set: &str, id: &str, length: Duration) -> bool {
        self.backend.renew(set, &[id.to_owned()], length).await.unwrap().is_empty()
    }

    async fn next(&mut self) -> String {
        timeout(Duration::from_mins(1), self.received.recv()).await.unwrap().unwrap()
    }
}

/// A count, in a table of 16. Its key begins with its owner's name.
#[derive(Serialize, Deserialize)]
struct Count(u32);

impl Stored for Count {
    const TABLE: Table = Table { name: REFUSING, noun: "things", when_full: WhenFull::RefuseNew };

    fn capacity(_: &Limits) -> usize {
        16
    }

    fn ttl(&self, _: &Limits) -> Duration {
        LONG
    }

    fn holder(&self, key: &str) -> Holder {
        Holder::new(key.split_once('.').unwrap_or_default().0)
    }
}

/// A store's own clock cannot be paused, so expiry is waited for.
async fn eventually(holds: impl AsyncFn() -> bool) {
    let wait = async {
        while !holds().await {
            sleep(BRIEF).await;
        }
    };
    timeout(Duration::from_mins(1), wait).await.expect("it never came true");
}

fn create<'a>(key: &'a str, value: &'a str) -> Swap<'a> {
    Swap {
        table: REFUSING,
        key,
        expected: None,
        value,
        ttl: LONG,
        owner: None,
        capacity: 100,
        evicts: false,
        keeps_attachments: true,
        may_always_grow: true,
    }
}

fn replace<'a>(before: &'a str, value: &'a str) -> Swap<'a> {
    Swap { expected: Some(before), ..create("k", value) }
}

async fn a_swap_succeeds_only_on_the_expected_value(a: Replica, b: Replica) {
    assert!(!a.swap(replace("none", "0")).await);
    assert!(a.swap(create("k", "1")).await);
    assert!(!b.swap(create("k", "2")).await);
    assert!(!b.swap(replace("0", "2")).await);
    assert!(b.swap(replace("1", "é\n\"")).await);
    let both = a.backend.get(&[EVICTING, REFUSING], "k").await.unwrap();
    assert_eq!(both, [None, Some("é\n\"".to_owned())]);

    a.take().await;
    assert_eq!(b.get(REFUSING, "k").await, None);
}

async fn a_record_is_taken_by_one_replica(a: Replica, b: Replica) {
    for _ in 0..20 {
        assert!(a.swap(create("k", "1")).await);
        let (first, second) = tokio::join!(a.take(), b.take());
        assert_eq!(first.xor(second).as_deref(), Some("1"));
    }
    assert!(a.swap(Swap { ttl: BRIEF, ..create("k", "1") }).await);
    eventually(async || b.get(REFUSING, "k").await.is_none()).await;
    assert_eq!(b.take().await, None);
}

async fn concurrent_updates_lose_nothing(a: Replica, b: Replica) {
    let both = [&a, &b].map(|one| Arc::new(one.records()));
    let mut updates = JoinSet::new();
    for records in both.iter().cycle().take(300) {
        let records = Arc::clone(records);
        let add = |count: Option<Count>| Ok(Some(Count(count.map_or(0, |count| count.0) + 1)));
        updates.spawn(async move { records.update("count", add).await.map(drop).unwrap() });
    }
    updates.join_all().await;
    assert_eq!(both[0].load::<Count>("count").await.unwrap().unwrap().0, 300);
}

async fn a_full_table_refuses_only_new_records(a: Replica, b: Replica) {
    let other = Swap { capacity: 1, ..create("other", "1") };
    assert!(a.swap(Swap { capacity: 1, ..create("k", "1") }).await);
    assert_eq!(b.backend.swap(other).await.unwrap(), Swapped::Full);
    assert!(b.swap(Swap { capacity: 1, ..replace("1", "22") }).await);

    b.take().await;
    assert!(a.swap(other).await);
}

async fn a_full_table_has_a_reserve_for_callers_who_hold_little(a: Replica, b: Replica) {
    let records = a.records();
    let add = async |key: &str| records.update(key, |_| Ok(Some(Count(0)))).await.map(drop);
    let fits = async |key: &str| add(key).await.is_ok();
    for number in 0..16 {
        assert!(fits(&format!("ann.{number}")).await);
    }
    let refusal = add("ann.a").await.unwrap_err();
    assert!(refusal.is_unavailable() && refusal.message().contains("limit of 16 things"));
    assert!(!fits("nobody's").await);
    assert!(fits("bob.1").await && !fits("bob.2").await);
    assert!(fits("cy.1").await && !fits("di.1").await);

    assert!(b.records().remove::<Count>("bob.1", &Holder::new("bob")).await.unwrap());
    assert!(fits("bob.2").await);
}

async fn an_evicting_table_drops_what_expires_first(a: Replica, b: Replica) {
    for (key, hours) in [("late", 3), ("early", 1), ("new", 2)] {
        let ttl = Duration::from_hours(hours);
        assert!(
            a.swap(Swap { table: EVICTING, ttl, capacity: 2, evicts: true, ..create(key, "1") })
                .await
        );
    }
    assert_eq!(b.get(EVICTING, "early").await, None);
    assert!(b.get(EVICTING, "late").await.is_some() && b.get(EVICTING, "new").await.is_some());
}

async fn a_record_expires_with_its_attachments_and_makes_room(a: Replica, b: Replica) {
    assert!(a.swap(create("k", "1")).await && a.attach("1", "x", "big").await);
    assert!(a.swap(Swap { ttl: BRIEF, ..replace("1", "2") }).await);
    eventually(async || b.get(REFUSING, "k").await.is_none() && b.attachments().await.is_empty())
        .await;
    let other = Swap { capacity: 1, ..create("other", "1") };
    eventually(async || b.backend.swap(other).await.unwrap() == Swapped::Done).await;
}

async fn attachments_need_the_expected_record_and_go_with_it(a: Replica, b: Replica) {
    assert!(!a.attach("1", "x", "orphan").await);
    assert!(a.swap(create("k", "1")).await);
    assert!(!a.attach("0", "x", "stale").await);
    assert!(a.attach("1", "x", "old").await && b.attach("1", "y", "2").await);
    assert!(a.attach("1", "x", "new").await && b.swap(replace("1", "2")).await);
    assert_eq!(b.attachments().await, ["x=new", "y=2"]);
    assert_eq!(b.get(REFUSING, "k").await.unwrap(), "2");

    assert!(a.swap(Swap { keeps_attachments: false, ..replace("2", "3") }).await);
    assert!(b.attachments().await.is_empty());
    assert!(a.attach("3", "z", "1").await);
    a.take().await;
    assert!(b.attachments().await.is_empty());
}

async fn a_lease_that_lapses_is_taken_by_one_replica(a: Replica, b: Replica) {
    assert!(!a.renew(WORK, "held", BRIEF).await);
    assert!(a.renew(WORK, "held", LONG).await);
    a.renew(WORK, "released", BRIEF).await;
    a.backend.release(WORK, "released").await.unwrap();
    a.renew(WORK, "lapsing", BRIEF).await;

    let taken = Lock::new(Vec::new());
    eventually(async || {
        let (first, second) =
            tokio::join!(a.backend.take_lapsed(WORK, LONG), b.backend.take_lapsed(WORK, LONG));
        taken.lock().extend([first.unwrap(), second.unwrap()].concat());
        !taken.lock().is_empty()
    })
    .await;
    assert_eq!(*taken.lock(), ["lapsing"]);
    assert!(a.backend.take_lapsed(WORK, LONG).await.unwrap().is_empty());
    assert!(!b.renew(WORK, "released", LONG).await);
}

async fn a_lease_lapses_again_if_its_taker_dies_too(a: Replica, b: Replica) {
    a.renew(WORK, "work", BRIEF).await;
    eventually(async || b.backend.take_lapsed(WORK, BRIEF).await.unwrap() == ["work"]).await;
    eventually(async || a.backend.take_lapsed(WORK, LONG).await.unwrap() == ["work"]).await;
}

async fn leases_of_another_set_are_left_alone(a: Replica, b: Replica) {
    let other = "other";
    a.renew(other, "k", Duration::ZERO).await;
    assert!(!b.renew(WORK, "k", LONG).await);
    b.backend.release(WORK, "k").await.unwrap();
    assert!(b.backend.take_lapsed(WORK, LONG).await.unwrap().is_empty());
    eventually(async || b.backend.take_lapsed(other, LONG).await.unwrap() == ["k"]).await;
}

async fn leases_are_renewed_together(a: Replica, b: Replica) {
    let ids: Vec<_> = (1000..3000).map(|id| id.to_string()).collect();
    a.backend.renew(WORK, &ids[2..], Duration::ZERO).await.unwrap();
    let mut added = b.backend.renew(WORK, &ids, LONG).await.unwrap();
    added.sort();
    assert_eq!(added, ids[..2]);
    assert!(a.backend.take_lapsed(WORK, LONG).await.unwrap().is_empty());
}

async fn a_message_reaches_the_other_replicas_and_not_its_sender(mut a: Replica, mut b: Replica) {
    if !a.backend.outlives_process() {
        return;
    }
    a.bus.publish("first one").await.unwrap();
    assert_eq!(b.next().await, "first one");
    a.bus.publish_soon("second".to_owned());
    a.bus.flush().await.unwrap();
    assert_eq!(b.next().await, "second");

    b.bus.publish("reply").await.unwrap();
    assert_eq!(a.next().await, "reply");
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each check has a server's name of its own.
    #[cfg(any(feature = "redis", feature = "sqlite"))]
    async fn check_url(url: &str) {
        check(async || {
            let server = crate::base::crypto::random_id();
            [(); 2].map(|()| crate::store::backend(Some(url), &server, &Limits::default()).unwrap())
        })
        .await;
    }

    #[tokio::test]
    async fn memory_keeps_the_contract() {
        let open = || crate::store::backend(None, "", &Limits::default()).unwrap();
        check(async || std::array::repeat(open())).await;
    }

    #[cfg(feature = "sqlite")]
    #[tokio::test]
    async fn sqlite_keeps_the_contract() {
        let folder = tempfile::tempdir().unwrap();
        check_url(&format!("sqlite:{}", folder.path().join("store.db").display())).await;
    }

    #[cfg(feature = "redis")]
    #[tokio::test]
    #[ignore = "needs valkey-server on PATH"]
    async fn valkey_keeps_the_contract() {
        use std::process::{Child, Command, Stdio};

        struct Valkey(Child);

        impl Drop for Valkey {
            fn drop(&mut self) {
                self.0.kill().and_then(|()| self.0.wait()).unwrap();
            }
        }

        let address = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let port = address.port().to_string();
        let arguments = ["--bind", "127.0.0.1", "--port", &port, "--save", ""];
        let server = Command::new("valkey-server").args(arguments).stdout(Stdio::null()).spawn();
        let _valkey = Valkey(server.unwrap());
        check_url(&format!("redis://{address}")).await;
    }
}
