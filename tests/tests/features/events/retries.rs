//! Webhooks on tokio's paused clock, so that minutes of retries and outages take no time.

use std::{
    collections::BTreeSet,
    env,
    process::Command,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicU16, Ordering::SeqCst},
    },
    time::Duration,
};

use mcp_runtime::{Caller, Error, Result, event, prelude::*};
use serde_json::Value;
use tests::STATELESS;
use tokio::time::{Instant, interval, sleep};

use super::receiver::{Delivery, Receiver};
use crate::{
    paused::DirectClient,
    stores::shelf::{Fault, Shelf},
};

const SUBSCRIBE: &str = "events/subscribe";
const CHILD: &str = "IS_PAUSED_TEST";

/// Only a variable makes a server trust the receiver. So the test `name` runs again in a process of
/// its own, and there runs `test`.
pub(super) fn in_own_process(name: &str, test: impl Future<Output = ()>) {
    if env::var_os(CHILD).is_some() {
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        return runtime.enable_all().start_paused(true).build().unwrap().block_on(async {
            // The clock jumps to the next timer whenever a socket is waited for. This keeps each
            // jump far below the timeout of a request.
            tokio::spawn(async {
                let mut ticks = interval(Duration::from_millis(25));
                loop {
                    ticks.tick().await;
                }
            });
            tokio::time::timeout(Duration::from_hours(24), test).await.unwrap();
        });
    }
    let authority = tempfile::NamedTempFile::new().unwrap();
    let mut child = Command::new(env::current_exe().unwrap());
    child.arg(name).env(CHILD, "1").env("SSL_CERT_FILE", authority.path());
    let output = String::from_utf8(child.output().unwrap().stdout).unwrap();
    assert!(output.contains("ok. 1 passed"), "{output}");
}

/// A receiver that the servers of this process trust.
pub(super) async fn trusted(answer: impl Fn(&Delivery) -> u16 + Send + Sync + 'static) -> Receiver {
    let receiver = Receiver::start(answer).await;
    let (variable, authority) = receiver.variables(&[])[0];
    std::fs::copy(authority, env::var(variable).unwrap()).unwrap();
    receiver
}

#[data]
pub(super) struct Counted {
    pub(super) n: u64,
}

/// Whether the database behind `authorize` is away.
#[derive(Default)]
pub(super) struct Outage {
    is_on: AtomicBool,
}

/// A number was counted.
#[event(name = "number.counted", authorize = may_watch)]
pub(super) fn counted(_: &Counted, _outage: State<Outage>) -> bool {
    true
}

#[expect(clippy::unused_async, reason = "`authorize` takes an async function")]
async fn may_watch(outage: State<Outage>) -> Result<()> {
    if outage.is_on.load(SeqCst) { Err(Error::unavailable("restarting")) } else { Ok(()) }
}

struct Subscribed {
    server: Server,
    client: DirectClient,
    params: Value,
}

impl Subscribed {
    async fn to(receiver: &Receiver) -> Self {
        let server = server![counted]
            .state(Outage::default())
            .verifier(async |token: String| Ok(Some(Caller::new(token))))
            .allowed_callback_hosts(["127.0.0.1"])
            .store(Shelf::new().replica(Fault::default))
            .state_key("a".repeat(64))
            .build()
            .unwrap();
        let client = DirectClient::connect(&server, STATELESS).await;
        let mut this = Self { server, client, params: receiver.subscription("/") };
        assert!(this.refresh().await["result"]["id"].is_string());
        this
    }

    async fn refresh(&mut self) -> Value {
        self.client.request(SUBSCRIBE, self.params.clone()).await
    }

    async fn count(&self, n: u64) {
        self.server.emitter().unwrap().emit_with_id(format!("n{n}"), Counted { n }).await.unwrap();
    }
}

/// The bodies of what has arrived, but for challenges.
pub(super) fn arrived(receiver: &mut Receiver) -> Vec<Value> {
    let all = std::iter::from_fn(|| receiver.deliveries.try_recv().ok());
    all.map(|delivery| delivery.body).filter(|body| body["type"] != "verification").collect()
}

#[test]
fn what_an_endpoint_cannot_take_is_a_gap_and_if_it_takes_no_gap_it_is_suspended() {
    in_own_process("if_it_takes_no_gap_it_is_suspended", async {
        let of_gaps = Arc::new(AtomicU16::new(413));
        let status = Arc::clone(&of_gaps);
        let mut receiver = trusted(move |delivery| match delivery.body["eventId"].as_str() {
            Some("n1") => 410,
            Some("n2") => 413,
            None if delivery.body["type"] == "gap" => status.load(SeqCst),
            _ => 200,
        })
        .await;
        let mut ada = Subscribed::to(&receiver).await;
        ada.count(1).await;
        assert_eq!(receiver.news().await.body["eventId"], "n1");
        ada.count(2).await;
        assert_eq!(receiver.next().await.body["eventId"], "n2");
        let gap = receiver.next().await;
        assert!(gap.body["type"] == "gap" && gap.is_signed_with(1));

        sleep(Duration::from_secs(30)).await;
        assert!(receiver.deliveries.is_empty());
        of_gaps.store(200, SeqCst);
        assert_eq!(ada.refresh().await["result"]["deliveryStatus"]["active"], false);
        let refreshed = Instant::now();
        assert_eq!(receiver.next().await.body["eventId"], "n2");
        assert!(refreshed.elapsed() < Duration::from_secs(10));
        assert_eq!(receiver.next().await.body["type"], "gap");
        ada.count(3).await;
        assert_eq!(receiver.next().await.body["eventId"], "n3");
    });
}

#[test]
fn an_endpoint_that_was_down_gets_everything_without_a_refresh() {
    in_own_process("that_was_down_gets_everything", async {
        let back = Instant::now() + Duration::from_mins(12);
        let taken = Arc::new(Mutex::new(Vec::new()));
        let noted = Arc::clone(&taken);
        let receiver = trusted(move |delivery| match delivery.body["type"].as_str() {
            Some("verification") => 200,
            _ if Instant::now() < back => 502,
            _ => {
                noted.lock().unwrap().push(delivery.body["eventId"].to_string());
                200
            }
        })
        .await;
        let ada = Subscribed::to(&receiver).await;
        for n in 0..20 {
            ada.count(n).await;
        }
        sleep(Duration::from_mins(15)).await;
        let taken: BTreeSet<_> = taken.lock().unwrap().iter().cloned().collect();
        assert_eq!(taken, (0..20).map(|n| format!("\"n{n}\"")).collect());
    });
}

#[test]
fn retry_after_holds_every_message_of_the_subscription() {
    in_own_process("retry_after_holds_every_message", async {
        let is_first = AtomicBool::new(true);
        let mut receiver = trusted(move |delivery| {
            if delivery.body["type"].is_null() && is_first.swap(false, SeqCst) { 429 } else { 200 }
        })
        .await;
        let ada = Subscribed::to(&receiver).await;
        ada.count(1).await;
        sleep(Duration::from_secs(5)).await;
        ada.count(2).await;
        sleep(Receiver::RETRY_AFTER.saturating_sub(Duration::from_secs(10))).await;
        assert_eq!(arrived(&mut receiver).len(), 1);
        sleep(Duration::from_secs(20)).await;
        let ids: BTreeSet<_> =
            arrived(&mut receiver).iter().map(|it| it["data"]["n"].as_u64()).collect();
        assert_eq!(ids, [Some(1), Some(2)].into());
    });
}

#[test]
fn an_outage_behind_authorize_holds_a_webhook_and_does_not_end_it() {
    in_own_process("an_outage_behind_authorize", async {
        let mut receiver = trusted(|_| 200).await;
        let mut ada = Subscribed::to(&receiver).await;
        let outage = ada.server.state::<Outage>().await.unwrap();
        outage.is_on.store(true, SeqCst);
        assert_eq!(ada.refresh().await["error"]["code"], 503);
        sleep(Duration::from_mins(5)).await;
        ada.count(1).await;
        sleep(Duration::from_mins(5)).await;
        assert_eq!(arrived(&mut receiver), [Value::Null; 0]);

        outage.is_on.store(false, SeqCst);
        assert_eq!(receiver.next().await.body["eventId"], "n1");
    });
}
