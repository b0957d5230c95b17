//! A store of an author's own.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use mcp_runtime::{Result, extend::check_store, prelude::*};
use serde_json::json;
use tests::STATELESS;

use super::shelf::{Fault, Shelf};
use crate::{
    client::{ask_name, assert_says, tool},
    paused::DirectClient,
};

/// Work.
#[tool(task)]
async fn work() -> &'static str {
    tokio::time::sleep(Duration::from_mins(1)).await;
    "done"
}

#[tokio::test(start_paused = true)]
async fn it_passes_the_contract() {
    check_store(async || {
        let shelf = Shelf::new();
        [shelf.replica(Fault::default), shelf]
    })
    .await;
}

#[tokio::test(start_paused = true)]
#[should_panic = "assertion failed"]
async fn two_stores_that_share_nothing_fail_the_contract() {
    check_store(async || [Shelf::new(), Shelf::new()]).await;
}

#[tokio::test(start_paused = true)]
async fn two_servers_share_their_tasks_through_it() {
    let shelf = Shelf::new();
    let replica = || server![work].store(shelf.replica(Fault::default));
    assert_says(&replica().build().unwrap_err(), "`MCP_STATE_KEY`");

    let [first, second] = [(); 2].map(|()| replica().state_key("a".repeat(64)).build().unwrap());
    let mut first = DirectClient::connect(&first, STATELESS).await;
    let mut second = DirectClient::connect(&second, STATELESS).await;
    let task =
        json!({ "taskId": first.request("tools/call", tool("work")).await["result"]["taskId"] });
    assert_eq!(second.request("tasks/get", task.clone()).await["result"]["status"], "working");
    tokio::time::sleep(Duration::from_secs(61)).await;
    let done = second.request("tasks/get", task).await;
    assert_eq!(done["result"]["result"]["content"][0]["text"], "done");
}

#[tokio::test(start_paused = true)]
async fn the_leases_of_many_tasks_cost_the_trips_of_one() {
    let trips = Arc::new(AtomicUsize::new(0));
    let counted = Arc::clone(&trips);
    let store = Shelf::new().replica(move || {
        counted.fetch_add(1, Relaxed);
        Fault::default()
    });
    let server = server![work].store(store).state_key("a".repeat(64)).build().unwrap();
    let mut client = DirectClient::connect(&server, STATELESS).await;
    for _ in 0..300 {
        assert!(client.request("tools/call", tool("work")).await["result"]["taskId"].is_string());
    }
    tokio::time::sleep(Duration::from_millis(10_500)).await;
    trips.store(0, Relaxed);
    tokio::time::sleep(Duration::from_secs(10)).await;
    // A renewal and a sweep in each second.
    assert_eq!(trips.load(Relaxed), 20);
}

/// Ask twice at a time.
#[tool(task)]
async fn pair(ctx: RequestContext) -> Result<String> {
    let (host, guest) = tokio::try_join!(ask_name(&ctx, "host"), ask_name(&ctx, "guest"))?;
    Ok(format!("{host} and {guest}"))
}

#[tokio::test(start_paused = true)]
async fn questions_that_are_asked_together_are_never_seen_apart() {
    let shelf = Shelf::new();
    let slow = || Fault { before: Duration::from_millis(100), ..Fault::default() };
    let [running, watching] = [shelf.replica(slow), shelf]
        .map(|store| server![pair].store(store).state_key("a".repeat(64)).build().unwrap());
    let mut caller = DirectClient::connect(&running, STATELESS).await;
    let mut watcher = DirectClient::connect(&watching, STATELESS).await;
    let task =
        json!({ "taskId": caller.request("tools/call", tool("pair")).await["result"]["taskId"] });
    let first_seen = loop {
        let seen = watcher.request("tasks/get", task.clone()).await;
        if seen["result"]["status"] != "working" {
            break seen;
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    };
    let questions = first_seen["result"]["inputRequests"].as_object().unwrap();
    assert_eq!(questions.len(), 2, "{first_seen}");
}
