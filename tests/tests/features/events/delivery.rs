//! Polls and streams, as they are on the wire.

use std::time::{Duration, UNIX_EPOCH};

use mcp_runtime::{Emitter, Error, event, prelude::*, testing::Client};
use serde_json::{Value, json};
use tests::{HANDSHAKE, STATELESS, wire::Wire};

use super::{Opened, emit, number, open, opened, taken};
use crate::paused::DirectClient;

const ID: &str = "io.modelcontextprotocol/subscriptionId";

fn app() -> Server {
    server![opened, open].build().unwrap()
}

fn params(mut more: Value) -> Value {
    more["name"] = "issue.opened".into();
    more
}

fn poll(wire: &mut Wire, more: Value) -> Value {
    wire.result("events/poll", params(more))
}

fn numbers(result: &Value) -> Vec<u64> {
    let events = result["events"].as_array().unwrap();
    events.iter().map(|event| event["data"]["number"].as_u64().unwrap()).collect()
}

fn notification(wire: &mut Wire, name: &str) -> Value {
    let message = wire.receive();
    assert_eq!(message["method"], format!("notifications/events/{name}"), "{message}");
    message["params"].clone()
}

#[test]
fn only_a_server_with_events_has_the_extension_and_only_for_stateless_clients() {
    let mut wire = Wire::new(&app(), STATELESS);
    let capabilities = &wire.result("server/discover", json!({}))["capabilities"];
    let expected = json!({ "tools": {}, "extensions": { "io.modelcontextprotocol/events": {} } });
    assert_eq!(*capabilities, expected);
    let listed = &wire.result("events/list", json!({}))["events"][0];
    assert_eq!(listed["description"], "An issue was opened.");
    assert_eq!(listed["delivery"], json!(["poll", "push"]));
    assert_eq!(listed["_meta"], json!({ "com.example/kind": "issue" }));
    assert_eq!(listed["inputSchema"]["properties"]["from"]["maximum"], 1000);
    assert_eq!(listed["payloadSchema"]["required"], json!(["number", "labels"]));

    let mut bare = Wire::new(&server![].build().unwrap(), STATELESS);
    assert_eq!(bare.result("server/discover", json!({}))["capabilities"], json!({}));
    let mut old = Wire::new(&app(), HANDSHAKE);
    for method in ["list", "poll", "stream", "subscribe", "unsubscribe"] {
        for wire in [&mut bare, &mut old] {
            assert_eq!(wire.error(&format!("events/{method}"), params(json!({})))["code"], -32601);
        }
    }
}

#[tokio::test]
async fn a_poll_gives_what_follows_its_cursor_a_batch_at_a_time() {
    let server = app();
    let mut wire = Wire::new(&server, STATELESS);
    emit(&server, [1], "bug").await;
    let first = poll(&mut wire, json!({ "cursor": null }));
    assert_eq!((numbers(&first), &first["truncated"]), (vec![], &json!(false)));
    assert!(first["nextPollMs"].as_u64().unwrap() >= 1000);

    emit(&server, 2..5, "bug").await;
    emit(&server, 5..900, "idea").await;
    let mut bugs = |cursor: &Value| {
        poll(
            &mut wire,
            json!({ "arguments": { "label": "bug" }, "cursor": cursor, "maxEvents": 2 }),
        )
    };
    let second = bugs(&first["cursor"]);
    assert_eq!((numbers(&second), &second["hasMore"]), (vec![2, 3], &json!(true)));
    assert_eq!(bugs(&first["cursor"]), second);
    let third = bugs(&second["cursor"]);
    assert_eq!((numbers(&third), &third["hasMore"]), (vec![4], &json!(false)));
    assert_eq!(third["cursor"], poll(&mut wire, json!({}))["cursor"]);

    let [a, b] = [0, 1].map(|at| &second["events"][at]);
    assert!(a["eventId"] != b["eventId"] && a["name"] == "issue.opened");
    chrono::DateTime::parse_from_rfc3339(a["timestamp"].as_str().unwrap()).unwrap();
}

#[tokio::test]
async fn every_kind_of_gap_is_truncated() {
    let server = server![opened].limits(|limits| limits.event_bytes = 560).build().unwrap();
    let mut wire = Wire::new(&server, STATELESS);
    let old = poll(&mut wire, json!({}))["cursor"].clone();
    emit(&server, 0..20, "bug").await;
    let dropped = poll(&mut wire, json!({ "cursor": old }));
    assert_eq!((numbers(&dropped), &dropped["truncated"]), (vec![16, 17, 18, 19], &json!(true)));

    // Another process's log has the same numbers.
    let restarted = app();
    emit(&restarted, 100..125, "bug").await;
    let other = poll(&mut Wire::new(&restarted, STATELESS), json!({ "cursor": dropped["cursor"] }));
    assert_eq!((numbers(&other), &other["truncated"]), ((100..125).collect(), &json!(true)));

    for cursor in ["historyId_99842", "1.18446744073709551615.0"] {
        assert_eq!(poll(&mut wire, json!({ "cursor": cursor }))["truncated"], true, "{cursor}");
    }

    emit(&server, [20], "panic").await;
    emit(&server, [21], "bug").await;
    let skipped = poll(&mut wire, json!({ "cursor": dropped["cursor"] }));
    assert_eq!((numbers(&skipped), &skipped["truncated"]), (vec![21], &json!(true)));
    assert_eq!(poll(&mut wire, json!({ "cursor": skipped["cursor"] }))["truncated"], false);
}

#[tokio::test(start_paused = true)]
async fn an_occurrence_past_the_logs_age_is_a_gap_and_a_quiet_day_is_none() {
    let server = app();
    let client = Client::new(&server);
    let mut late = client.subscribe("issue.opened", ()).await.unwrap();
    let mut punctual = client.subscribe("issue.opened", ()).await.unwrap();
    assert!(taken(&mut late).await.is_empty());
    emit(&server, [1], "bug").await;
    assert_eq!(taken(&mut punctual).await, [1]);
    tokio::time::advance(Duration::from_hours(25)).await;
    emit(&server, [2], "bug").await;
    assert_eq!((taken(&mut late).await, late.has_gap()), (vec![2], true));
    assert_eq!((taken(&mut punctual).await, punctual.has_gap()), (vec![2], false));
}

#[tokio::test(start_paused = true)]
async fn max_age_skips_to_the_first_occurrence_that_is_young_enough() {
    let server = app();
    let mut client = DirectClient::connect(&server, STATELESS).await;
    let mut poll = async |more| client.request("events/poll", params(more)).await["result"].take();
    let cursor = poll(json!({})).await["cursor"].take();
    emit(&server, 0..37, "bug").await;
    tokio::time::advance(Duration::from_millis(300)).await;
    emit(&server, 37..40, "bug").await;

    let all = poll(json!({ "cursor": cursor, "maxAgeMs": 1e300 })).await;
    assert_eq!((numbers(&all).len(), &all["truncated"]), (40, &json!(false)));
    let young = poll(json!({ "cursor": cursor, "maxAgeMs": 200.5 })).await;
    assert_eq!((numbers(&young), &young["truncated"]), (vec![37, 38, 39], &json!(true)));
}

#[tokio::test]
async fn an_occurrence_that_is_emitted_late_has_the_time_at_which_it_happened() {
    let server = app();
    let mut wire = Wire::new(&server, STATELESS);
    let cursor = poll(&mut wire, json!({}))["cursor"].take();
    let emit_at = async |time| {
        let emitter = server.emitter().unwrap().occurred_at(time);
        emitter.emit(Opened { number: 1, labels: Vec::new() }).await
    };
    emit_at(UNIX_EPOCH + Duration::from_hours(36)).await.unwrap();
    let early = emit_at(UNIX_EPOCH - Duration::from_secs(1)).await.unwrap_err();
    assert!(early.message().contains("from 1970"), "{early}");
    let polled = poll(&mut wire, json!({ "cursor": cursor, "maxAgeMs": 600_000 }));
    assert!(polled["events"][0]["timestamp"].as_str().unwrap().starts_with("1970-01-02T12:00:00"));
}

#[tokio::test]
async fn a_stream_confirms_delivers_beats_and_resumes() {
    let server = server![opened, open].limits(|it| it.requests_in_flight = 1).build().unwrap();
    let mut wire = Wire::new(&server, STATELESS);
    let bugs = json!({ "arguments": { "label": "bug" }, "heartbeatMs": 1 });
    let id = wire.begin("events/stream", params(bugs));
    let active = notification(&mut wire, "active");
    assert_eq!((&active["truncated"], &active["heartbeatMs"]), (&json!(false), &json!(1000)));
    assert_eq!(active["_meta"][ID], id);

    emit(&server, [1], "bug").await;
    emit(&server, [2], "idea").await;
    let event = std::iter::repeat_with(|| wire.receive()["params"].clone())
        .find(|params| params.get("eventId").is_some())
        .unwrap();
    assert_eq!((&event["data"]["number"], &event["_meta"][ID]), (&json!(1), &json!(id)));
    // A heartbeat takes the cursor past what the subscriber did not want.
    while notification(&mut wire, "heartbeat")["cursor"] == event["cursor"] {}

    wire.send(&json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": id } }));
    wire.call("open", json!({ "number": 3, "labels": ["a\u{2028}b"] }));
    let id = wire.begin("events/stream", params(json!({ "cursor": event["cursor"] })));
    assert_eq!(notification(&mut wire, "active")["heartbeatMs"], 30_000);
    for number in [2, 3] {
        assert_eq!(notification(&mut wire, "event")["data"]["number"], number);
    }
    // The open stream does not take the one place among the requests.
    wire.result("events/list", json!({}));
    let last = wire.finish().pop().unwrap();
    assert_eq!((&last["id"], &last["result"]["_meta"][ID]), (&json!(id), &json!(id)));
}

#[tokio::test]
async fn a_subscriber_who_does_not_read_delays_nobody_and_is_told_what_they_missed() {
    let server = server![opened].limits(|limits| limits.event_bytes = 1 << 16).build().unwrap();
    let client = Client::new(&server);
    let mut slow = client.subscribe("issue.opened", ()).await.unwrap();
    let mut quick = client.subscribe("issue.opened", ()).await.unwrap();
    for n in 0..2000 {
        emit(&server, [n], &"x".repeat(1000)).await;
        assert_eq!(number(&quick.next().await.unwrap()), n);
    }
    let mut got = vec![number(&slow.next().await.unwrap())];
    while got.last() != Some(&1999) {
        got.push(number(&slow.next().await.unwrap()));
    }
    assert!(slow.has_gap() && !quick.has_gap());
    assert!(got.len() < 200 && got.is_sorted(), "{got:?}");
}

#[tokio::test]
async fn a_number_that_is_only_a_wish_or_a_cap_is_taken_however_it_is_written() {
    let server = app();
    let mut wire = Wire::new(&server, STATELESS);
    let cursor = poll(&mut wire, json!({}))["cursor"].clone();
    emit(&server, 1..4, "bug").await;
    for (most, expected) in [(2.0, &[1, 2][..]), (1e30, &[1, 2, 3])] {
        let polled = poll(&mut wire, json!({ "cursor": cursor, "maxEvents": most }));
        assert_eq!(numbers(&polled), expected);
    }
    wire.begin("events/stream", params(json!({ "heartbeatMs": -1 })));
    assert_eq!(notification(&mut wire, "active")["heartbeatMs"], 1000);
}

#[tokio::test]
async fn losses_in_a_row_are_one_gap() {
    let server = app();
    let mut wire = Wire::new(&server, STATELESS);
    let cursor = poll(&mut wire, json!({}))["cursor"].clone();
    for (numbers, label) in [(0..20, "panic"), (20..21, "idea"), (21..30, "panic")] {
        emit(&server, numbers, label).await;
    }
    let after_gap = poll(&mut wire, json!({}))["cursor"].clone();
    emit(&server, [30], "bug").await;
    let bugs = json!({ "arguments": { "label": "bug" }, "cursor": cursor });
    wire.begin("events/stream", params(bugs));
    assert_eq!(notification(&mut wire, "active")["truncated"], false);
    let gap = notification(&mut wire, "active");
    assert_eq!((&gap["truncated"], &gap["cursor"]), (&json!(true), &after_gap));
    assert_eq!(notification(&mut wire, "event")["data"]["number"], 30);
}

#[tokio::test(start_paused = true)]
async fn a_heartbeat_never_takes_the_cursor_of_a_slow_reader_back() {
    let server = app();
    let mut client = DirectClient::connect(&server, STATELESS).await;
    let cursor = client.request("events/poll", params(json!({}))).await["result"]["cursor"].take();
    emit(&server, 0..200, &"x".repeat(20_000)).await;
    let wanted = params(json!({ "cursor": cursor, "heartbeatMs": 1000 }));
    let mut stream = client.begin("events/stream", wanted).await;
    let mut latest = stream.next().await["params"].take();
    loop {
        // The clock moves only once the server has filled its outbox. Then a heartbeat falls due.
        tokio::time::sleep(Duration::from_millis(1500)).await;
        let next = stream.next().await["params"].take();
        if next.get("eventId").is_some() {
            latest = next;
            continue;
        }
        assert_eq!(next["cursor"], latest["cursor"]);
        if latest["data"]["number"] == 199 {
            break;
        }
    }
}

#[test]
fn bad_requests_get_the_codes_of_the_specification() {
    let server = server![opened].limits(|limits| limits.streams = 1).build().unwrap();
    let mut wire = Wire::new(&server, STATELESS);
    for method in ["events/poll", "events/stream"] {
        let error = wire.error(method, json!({ "name": "issue.opend" }));
        assert_eq!((&error["code"], &error["data"]), (&json!(-32023), &json!({ "kind": "event" })));
        assert_eq!(error["message"], "unknown event `issue.opend`; did you mean `issue.opened`?");
        for (bad, words) in [
            (json!({ "arguments": { "from": 5.5 } }), "`from`"),
            (json!({ "arguments": { "from": 1001 } }), "1000"),
            (json!({ "arguments": { "lable": "bug" } }), "did you mean `label`"),
            (json!({ "arguments": { "label": "x".repeat(70_000) } }), "65536 bytes"),
            (json!({ "cursor": 7 }), "`cursor`"),
            (json!({ "maxAgeMs": -1 }), "negative"),
        ] {
            let error = wire.error(method, params(bad));
            assert_eq!(error["code"], -32602);
            assert!(error["message"].as_str().unwrap().contains(words), "{error}");
        }
    }
    assert_eq!(wire.error("events/poll", params(json!({ "maxEvents": 0 })))["code"], -32602);
    assert_eq!(wire.error("events/subscribe", params(json!({})))["code"], -32024);

    wire.begin("events/stream", params(json!({})));
    notification(&mut wire, "active");
    let error = wire.error("events/stream", params(json!({})));
    let expected = json!({ "limit": "streams", "max": 1 });
    assert_eq!((&error["code"], &error["data"]), (&json!(-32025), &expected));
}

#[tokio::test]
async fn arguments_are_repaired_as_a_tools_are() {
    let server = app();
    let client = Client::new(&server);
    let mut repaired = client.subscribe("issue.opened", json!({ "min": "2" })).await.unwrap();
    emit(&server, 1..4, "bug").await;
    assert_eq!(taken(&mut repaired).await, [2, 3]);

    let strict = Client::new(server![opened].strict_arguments().build().unwrap());
    let error = strict.subscribe("issue.opened", json!({ "from": "2" })).await.unwrap_err();
    assert_eq!(error.code(), -32602);
}

#[data]
struct Measured {
    value: f64,
    #[serde(skip_serializing_if = "String::is_empty")]
    unit: String,
}

#[event]
fn measured(_: &Measured) -> bool {
    true
}

#[tokio::test]
async fn what_no_subscriber_could_get_is_refused_at_once() {
    let server = server![measured].build().unwrap();
    let mut all = Client::new(&server).subscribe("measured", ()).await.unwrap();
    let emitter: Emitter<Measured> = server.emitter().unwrap();
    for (id, value, unit, words) in [
        ("a", f64::NAN, "m".to_owned(), "its payload has no JSON form: `value`"),
        ("a", 1.0, String::new(), "missing field `unit`"),
        ("a", 1.0, "m".repeat(1 << 18), "over the limit"),
        ("", 1.0, "m".to_owned(), "its id must have"),
    ] {
        let error: Error = emitter.emit_with_id(id, Measured { value, unit }).await.unwrap_err();
        assert!(error.message().contains(words), "{error}");
    }
    emitter.emit_with_id("evt_1", Measured { value: 1.0, unit: "m".into() }).await.unwrap();
    let ids: Vec<_> = all.take().await.unwrap().iter().map(|it| it.id().to_owned()).collect();
    assert_eq!(ids, ["evt_1"]);
    assert!(server.emitter::<Opened>().unwrap_err().message().contains("Opened"));
}

#[tokio::test]
async fn a_cursor_outlasts_a_restart_and_a_payload_of_another_release_is_a_gap() {
    #[data]
    struct Renamed {
        id: u64,
    }

    #[event(name = "issue.opened")]
    fn renamed(_: &Renamed) -> bool {
        true
    }

    let folder = tempfile::tempdir().unwrap();
    let url = format!("sqlite:{}", folder.path().join("store.db").display());
    let start = || server![opened].store_url(&url).build().unwrap();
    let cursor = poll(&mut Wire::new(&start(), STATELESS), json!({}))["cursor"].clone();
    emit(&start(), [1], "bug").await;
    let kept = poll(&mut Wire::new(&start(), STATELESS), json!({ "cursor": cursor }));
    assert_eq!((numbers(&kept), &kept["truncated"]), (vec![1], &json!(false)));

    let later = server![renamed].store_url(&url).build().unwrap();
    let lost = poll(&mut Wire::new(&later, STATELESS), json!({ "cursor": cursor }));
    assert_eq!((numbers(&lost), &lost["truncated"]), (vec![], &json!(true)));
    assert_eq!(lost["cursor"], kept["cursor"]);
}

#[tokio::test]
async fn an_occurrence_of_another_release_is_sent_as_the_listed_schema_says() {
    #[data]
    struct Revised {
        #[serde(alias = "number")]
        id: u64,
        #[serde(default)]
        votes: u64,
    }

    #[event(name = "issue.opened")]
    fn revised(_: &Revised) -> bool {
        true
    }

    let folder = tempfile::tempdir().unwrap();
    let url = format!("sqlite:{}", folder.path().join("store.db").display());
    let mut later = Wire::new(&server![revised].store_url(&url).build().unwrap(), STATELESS);
    let cursor = poll(&mut later, json!({}))["cursor"].clone();
    emit(&server![opened].store_url(&url).build().unwrap(), [1], "no longer shown").await;
    let polled = poll(&mut later, json!({ "cursor": cursor }));
    assert_eq!(polled["events"][0]["data"], json!({ "id": 1, "votes": 0 }));
    assert_eq!(polled["truncated"], false);
}
