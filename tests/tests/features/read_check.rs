//! What a verified subscriber hears, and for how long.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use mcp_runtime::{
    Caller, Notifier, RateLimit, Result, event,
    prelude::*,
    testing::{Change, Client},
};
use serde_json::json;
use tests::{ERAS, HANDSHAKE, STATELESS};
use tokio::time::timeout;

use crate::{
    client::{Runs, ask_name},
    paused::DirectClient,
};

/// The owner of each locker.
type Lockers = Arc<Mutex<HashMap<u32, String>>>;

#[resource(uri = "gym://locker/{number}")]
#[allow(clippy::unused_async, reason = "a plain function would run on another thread")]
async fn locker(number: u32, caller: Caller, lockers: State<Lockers>) -> Option<&'static str> {
    (lockers.lock().unwrap().get(&number)? == caller.subject()).then_some("a towel")
}

#[resource(uri = "gym://safe")]
async fn safe(ctx: RequestContext, _notifier: Notifier) -> Result<String> {
    ask_name(&ctx, "keyholder").await
}

#[data]
struct Opened {
    early: bool,
}

/// The gym has opened.
#[event]
fn opened(event: &Opened) -> bool {
    event.early
}

#[mcp_runtime::test]
async fn a_subscriber_hears_only_of_what_it_can_read_or_could_last_time() -> Result<()> {
    for era in ERAS {
        let lockers = Lockers::new(Mutex::new([(1, "ada".into()), (2, "bob".into())].into()));
        let server = server![locker, safe]
            .state(Arc::clone(&lockers))
            .verifier(|name: String| async { Ok(Some(Caller::new(name))) })
            .middleware(RateLimit::per_hour(3))
            .build()?;
        let client = Client::new(&server).with_revision(era).with_caller(Caller::new("ada"));
        let uris = ["gym://locker/1", "gym://locker/2", "gym://safe"];
        let mut changes = client.listen(&uris).await?;
        let mut heard = || {
            uris.iter().for_each(|uri| server.notifier().resource_updated(uri));
            changes.take()
        };
        let only = |uri: &str| [Change::Resource(uri.into())];

        lockers.lock().unwrap().remove(&1);
        assert_eq!(heard(), only("gym://locker/1"), "{era}");
        assert_eq!(heard(), []);
        lockers.lock().unwrap().insert(2, "ada".into());
        assert_eq!(heard(), only("gym://locker/2"));
        assert_eq!(heard(), only("gym://locker/2"));
    }
    Ok(())
}

#[resource(uri = "gym://visits")]
#[allow(clippy::unused_async, reason = "a plain function would run on another thread")]
async fn visits(ctx: RequestContext, notifier: Notifier, runs: State<Runs>) -> usize {
    notifier.resource_updated("gym://visits");
    if ctx.is_access_check() { 0 } else { runs.add() }
}

#[mcp_runtime::test]
async fn the_servers_own_read_can_be_told_apart_and_announces_nothing() -> Result<()> {
    let verify = |name: String| async { Ok(Some(Caller::new(name))) };
    let server = server![visits].state(Runs::default()).verifier(verify).build()?;
    let client = Client::new(server).with_caller(Caller::new("ada"));
    let mut changes = client.listen(&["gym://visits"]).await?;
    assert_eq!(client.read("gym://visits").await?.text(), "1");
    assert_eq!(changes.take().len(), 1);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn every_stream_ends_within_a_minute_of_its_token() {
    let member = || Caller::new("ada").with_scopes(["gym"]);
    let endings: [fn() -> Result<Option<Caller>>; 3] = [
        || Ok(None),
        || Ok(Some(Caller::new("ada"))),
        || Err(mcp_runtime::Error::unavailable("the directory is down")),
    ];
    for ending in endings {
        let verdict = Arc::new(Mutex::new(Ok(Some(member()))));
        let current = Arc::clone(&verdict);
        let verify = move |_: String| std::future::ready(current.lock().unwrap().clone());
        let server = server![safe, opened].verifier(verify).build().unwrap();
        let mut client = DirectClient::connect(&server, STATELESS).await;
        let wanted = json!({ "notifications": { "resourceSubscriptions": ["gym://safe"] } });
        let mut ends = [
            client.begin("subscriptions/listen", wanted).await,
            client.begin("events/stream", json!({ "name": "opened" })).await,
            DirectClient::connect(&server, HANDSHAKE).await.open_stream().await,
        ]
        .map(|stream| tokio::spawn(stream.end()));

        tokio::time::sleep(Duration::from_mins(5)).await;
        assert!(ends.iter().all(|end| !end.is_finished()));
        *verdict.lock().unwrap() = ending();
        let all = async {
            for end in &mut ends {
                end.await.unwrap();
            }
        };
        timeout(Duration::from_mins(1), all).await.unwrap();
    }
}
