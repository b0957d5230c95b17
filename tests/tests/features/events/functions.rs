//! An event's function that is slow, or never answers.

use std::time::Duration;

use mcp_runtime::{Result, event, prelude::*, testing::Client};
use serde_json::json;
use tests::{STATELESS, wire::Wire};
use tokio::time::sleep;

#[data]
struct Queued {
    seconds: u64,
}

#[event]
async fn queued(event: &Queued) -> bool {
    sleep(Duration::from_secs(event.seconds)).await;
    true
}

#[tokio::test(start_paused = true)]
async fn an_occurrence_on_which_the_function_hangs_is_a_gap_and_the_rest_go_on() -> Result<()> {
    let server = server![queued].build()?;
    let client = Client::new(&server);
    let mut streamed = client.subscribe("queued", ()).await?;
    let mut polled = client.subscribe("queued", ()).await?;
    for seconds in [3600, 29] {
        server.emitter()?.emit(Queued { seconds }).await?;
    }
    assert_eq!(streamed.next().await?.data::<Queued>()?.seconds, 29);
    assert_eq!(polled.take().await?.len(), 1);
    assert!(streamed.has_gap() && polled.has_gap());
    Ok(())
}

#[tokio::test]
async fn a_poll_with_a_slow_function_gives_what_it_has() -> Result<()> {
    let server = server![queued].build()?;
    let mut wire = Wire::new(&server, STATELESS);
    let mut poll =
        |cursor| wire.result("events/poll", json!({ "name": "queued", "cursor": cursor }));
    let cursor = poll(json!(null))["cursor"].clone();
    for seconds in [5, 0] {
        server.emitter()?.emit(Queued { seconds }).await?;
    }
    let first = poll(cursor);
    assert_eq!(
        (first["events"].as_array().map(Vec::len), &first["hasMore"]),
        (Some(1), &json!(true))
    );
    let rest = poll(first["cursor"].clone());
    assert_eq!(
        (&rest["events"][0]["data"]["seconds"], &rest["hasMore"]),
        (&json!(0), &json!(false))
    );
    Ok(())
}

#[tokio::test]
async fn a_payload_may_contain_itself_and_the_usual_foreign_types() -> Result<()> {
    type Labels = Vec<String>;

    #[data]
    struct Thread {
        replies: Vec<Reply>,
        labels: Labels,
    }

    #[data]
    struct Reply {
        thread: Option<Box<Thread>>,
        sent: Option<chrono::DateTime<chrono::Utc>>,
        readers: indexmap::IndexMap<String, uuid::Uuid>,
        extra: serde_json::Value,
    }

    #[event]
    fn started(event: &Thread) -> bool {
        event.labels == ["open"]
    }

    let server = server![started].build()?;
    let mut threads = Client::new(&server).subscribe("started", ()).await?;
    server.emitter()?.emit(Thread { replies: Vec::new(), labels: vec!["open".into()] }).await?;
    assert_eq!(threads.next().await?.data::<Thread>()?.labels, ["open"]);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_plain_fn_and_a_thread_emit_without_awaiting() -> Result<()> {
    #[data]
    struct Rung {
        times: u32,
    }

    /// The bell has rung.
    #[event]
    fn rung(event: &Rung) -> bool {
        event.times > 0
    }

    /// Ring the bell.
    #[tool]
    fn ring(bell: mcp_runtime::Emitter<Rung>) -> Result<()> {
        bell.blocking_emit(Rung { times: 1 })
    }

    let server = server![rung, ring].build()?;
    let mut wire = Wire::new(&server, STATELESS);
    let cursor = wire.result("events/poll", json!({ "name": "rung" }))["cursor"].take();
    assert_eq!(wire.call("ring", json!({})).get("isError"), None);
    let bell = server.emitter()?;
    std::thread::spawn(move || bell.blocking_emit_with_id("two", Rung { times: 2 }))
        .join()
        .unwrap()?;
    let polled = wire.result("events/poll", json!({ "name": "rung", "cursor": cursor }));
    assert_eq!(polled["events"][0]["data"]["times"], 1, "{polled}");
    assert_eq!(polled["events"][1]["data"]["times"], 2, "{polled}");
    Ok(())
}
