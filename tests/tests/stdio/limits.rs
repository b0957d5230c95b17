use std::sync::atomic::Ordering::SeqCst;

use mcp_runtime::{Limits, Revision, prelude::*};
use serde_json::json;
use tests::{HANDSHAKE, STATELESS, wire::Wire};

use crate::{Basics, Gate, SharedGate, assert_serves, begin, cancel, text};

/// Asks the client.
#[tool]
async fn count_roots(ctx: RequestContext) -> mcp_runtime::Result<usize> {
    Ok(ctx.roots("roots").await?.len())
}

fn app(gate: &SharedGate, change: impl FnOnce(&mut Limits)) -> Server {
    server![Basics, count_roots].state(gate.clone()).limits(change).build().unwrap()
}

#[test]
fn a_message_may_be_as_long_as_the_limit_and_no_longer() {
    let mut wire = Wire::new(&app(&Gate::new(), |limits| limits.message_bytes = 1000), HANDSHAKE);
    let ping = |length| format!("{:<length$}\r\n", r#"{"jsonrpc":"2.0","id":50,"method":"ping"}"#);
    wire.write(ping(1000));
    assert_eq!(wire.reply_to(50)["result"], json!({}));
    wire.write(ping(1001));
    let error = wire.reply_to(50)["error"].take();
    assert_eq!(
        error,
        json!({ "code": -32600, "message": "the message is over the limit of 1000 bytes" })
    );
    assert_serves(&mut wire);
}

#[test]
fn an_oversized_message_is_refused_by_its_id_even_if_that_comes_last() {
    let mut wire = Wire::new(&app(&Gate::new(), |limits| limits.message_bytes = 1000), HANDSHAKE);
    let padding = "x".repeat(1 << 20);
    wire.write(
        format!(r#"{{"method":"ping","params":{{"a":"{padding}"}},"jsonrpc":"2.0","id":51}}"#)
            + "\n",
    );
    assert_eq!(wire.reply_to(51)["error"]["code"], -32600);
    assert_serves(&mut wire);
}

#[test]
fn nesting_counts_brackets_outside_strings() {
    let mut wire = Wire::new(&app(&Gate::new(), |_| {}), HANDSHAKE);
    // The envelope and its `params` are two levels.
    let ping = |depth: usize| {
        let value = "[".repeat(depth - 2) + &"]".repeat(depth - 2);
        format!(r#"{{"jsonrpc":"2.0","id":50,"method":"ping","params":{{"a":{value}}}}}"#) + "\n"
    };
    wire.write(ping(128));
    assert_eq!(wire.reply_to(50)["result"], json!({}));
    for depth in [129, 1_000_000] {
        wire.write(ping(depth));
        let message = wire.reply_to(50)["error"]["message"].take();
        assert_eq!(message, "the message nests deeper than the limit of 128 levels");
    }
    let brackets = "\"[{\\".repeat(500);
    assert_eq!(text(&wire.call("echo", json!({ "text": brackets }))), brackets);
}

#[test]
fn requests_past_the_limit_wait_and_none_is_refused() {
    let gate = Gate::new();
    let server = app(&gate, |limits| (limits.requests_in_flight, limits.queued_requests) = (3, 2));
    let mut wire = Wire::new(&server, STATELESS);
    let ids: Vec<_> = (0..40).map(|_| begin(&mut wire, "wait")).collect();
    gate.entered.reaches(3);
    gate.open();
    assert!(ids.iter().all(|id| wire.reply_to(*id).get("result").is_some()));
    assert_eq!(gate.most_inside.load(SeqCst), 3);
}

#[test]
fn bytes_in_flight_hold_back_further_requests() {
    let gate = Gate::new();
    let mut wire = Wire::new(&app(&gate, |limits| limits.bytes_in_flight = 3000), STATELESS);
    let params = json!({ "name": "wait", "arguments": { "padding": "x".repeat(2000) } });
    let ids: Vec<_> = (0..6).map(|_| wire.begin("tools/call", params.clone())).collect();
    // A bad line is answered at once, so by then all six have been read.
    wire.write("?\n");
    assert_eq!(wire.receive()["error"]["code"], -32700);
    assert_eq!(gate.entered.get(), 2);
    gate.open();
    assert!(ids.iter().all(|id| wire.reply_to(*id).get("result").is_some()));
}

#[test]
fn a_full_connection_still_acts_on_cancellations() {
    let gate = Gate::new();
    let mut wire = Wire::new(&app(&gate, |limits| limits.requests_in_flight = 1), STATELESS);
    let (running, queued) = (begin(&mut wire, "wait"), begin(&mut wire, "wait"));
    cancel(&mut wire, queued);
    cancel(&mut wire, running);
    assert_serves(&mut wire);
    assert_eq!(gate.entered.get(), 1);
    assert!(wire.finish().is_empty());
}

#[test]
fn a_connection_full_of_questions_refuses_more_and_takes_the_answers() {
    let server =
        app(&Gate::new(), |limits| (limits.requests_in_flight, limits.queued_requests) = (1, 1));
    let mut wire = Wire::declaring(&server, HANDSHAKE, json!({ "roots": {} }));
    let asking = begin(&mut wire, "count_roots");
    let question = wire.receive();
    let (queued, refused) = (wire.begin("ping", json!({})), wire.begin("ping", json!({})));
    let error = wire.reply_to(refused)["error"].take();
    assert!(error["message"].as_str().unwrap().starts_with("overloaded"), "{error}");
    wire.send(&json!({ "jsonrpc": "2.0", "id": question["id"], "result": { "roots": [] } }));
    assert_eq!(text(&wire.reply_to(asking)["result"]), "0");
    assert_eq!(wire.reply_to(queued)["result"], json!({}));
}

#[test]
fn subscriptions_take_no_place_from_requests_and_have_limits_of_their_own() {
    let change = |limits: &mut Limits| {
        (limits.requests_in_flight, limits.streams, limits.subscriptions) = (1, 2, 1);
    };
    let mut wire = Wire::new(&app(&Gate::new(), change), STATELESS);
    let listen = |uris: &[&str]| json!({ "notifications": { "resourceSubscriptions": uris } });
    let error = wire.error("subscriptions/listen", listen(&["test://a", "test://b"]));
    assert_eq!(error["message"], "over the limit of 1 subscriptions");
    for _ in 0..2 {
        wire.begin("subscriptions/listen", listen(&["test://watched"]));
        assert_eq!(wire.receive()["method"], "notifications/subscriptions/acknowledged");
    }
    let error = wire.error("subscriptions/listen", listen(&[]));
    assert_eq!(error["message"], "the server is at its limit of 2 open streams");
    assert_serves(&mut wire);
    let ends = wire.finish();
    assert_eq!(ends.iter().filter(|end| end.get("result").is_some()).count(), 2, "{ends:?}");
}

#[test]
fn a_client_may_write_everything_before_it_reads_anything() {
    use std::io::{BufRead, BufReader, Write, pipe};

    let ((requests, mut input), (output, replies)) = (pipe().unwrap(), pipe().unwrap());
    let server = app(&Gate::new(), |_| {});
    let serving = std::thread::spawn(move || {
        tokio::runtime::Runtime::new().unwrap().block_on(server.serve_streams(requests, replies))
    });
    let params = json!({ "name": "echo", "arguments": { "text": "x".repeat(1000) } });
    for id in 0..2000 {
        writeln!(
            input,
            "{}",
            tests::request(STATELESS, &json!({}), id, "tools/call", params.clone())
        )
        .unwrap();
    }
    drop(input);
    assert_eq!(
        BufReader::new(output)
            .lines()
            .filter(|line| line.as_ref().unwrap().contains("xxx"))
            .count(),
        2000
    );
    serving.join().unwrap().unwrap();
}

#[test]
fn a_limit_that_nothing_could_be_served_under_stops_the_start() {
    let error = server![].limits(|limits| limits.requests_in_flight = 0).build().unwrap_err();
    assert_eq!(error.message(), "the limit `requests_in_flight` must be at least 1");
    let never = server![].limits(|limits| limits.task_ttl = std::time::Duration::ZERO).build();
    assert!(never.unwrap_err().message().starts_with("the limit `task_ttl` must not be zero"));
}

/// Holds a lock while it asks the client.
#[tool]
async fn ask_in_turn(is_asker: bool, ctx: RequestContext, turn: State<tokio::sync::Mutex<()>>) {
    let _turn = turn.lock().await;
    if is_asker {
        ctx.roots("roots").await.unwrap();
    }
}

#[test]
fn an_answer_gets_through_when_the_others_wait_for_the_request_that_asked() {
    let server = server![ask_in_turn].state(tokio::sync::Mutex::new(()));
    let server =
        server.limits(|limits| (limits.requests_in_flight, limits.queued_requests) = (2, 1));
    let mut wire = Wire::declaring(&server.build().unwrap(), HANDSHAKE, json!({ "roots": {} }));
    let params = |is_asker| json!({ "name": "ask_in_turn", "arguments": { "is_asker": is_asker } });
    let asking = wire.begin("tools/call", params(true));
    let question = wire.receive();
    let others = [(); 2].map(|()| wire.begin("tools/call", params(false)));
    wire.send(&json!({ "jsonrpc": "2.0", "id": question["id"], "result": { "roots": [] } }));
    for id in others.into_iter().chain([asking]) {
        assert_eq!(wire.reply_to(id)["result"], json!({ "content": [] }));
    }
}

#[test]
fn each_member_of_a_batch_is_answered_once_when_the_server_stops() {
    let gate = Gate::new();
    let server = app(&gate, |limits| limits.shutdown_grace = std::time::Duration::ZERO);
    let mut wire = Wire::new(&server, mcp_runtime::Revision::V2025_03_26);
    wire.send(&json!([
        { "jsonrpc": "2.0", "id": 10, "method": "ping" },
        { "jsonrpc": "2.0", "id": 11, "method": "tools/call", "params": { "name": "wait" } },
    ]));
    gate.entered.reaches(1);
    server.shutdown();
    let lines = wire.finish();
    let replies = lines
        .iter()
        .flat_map(|line| line.as_array().map_or(std::slice::from_ref(line), Vec::as_slice));
    let mut ids: Vec<_> = replies.map(|reply| reply["id"].as_u64()).collect();
    ids.sort_unstable();
    assert_eq!(ids, [Some(10), Some(11)]);
}

#[test]
fn a_batch_of_only_answers_gets_no_line_from_a_full_connection() {
    let server =
        app(&Gate::new(), |limits| (limits.requests_in_flight, limits.queued_requests) = (1, 1));
    let mut wire = Wire::declaring(&server, Revision::V2025_03_26, json!({ "roots": {} }));
    let asking = begin(&mut wire, "count_roots");
    let question = wire.receive();
    let (queued, refused) = (wire.begin("ping", json!({})), wire.begin("ping", json!({})));
    assert!(wire.reply_to(refused).get("error").is_some());

    wire.send(&json!([{ "jsonrpc": "2.0", "id": question["id"], "result": { "roots": [] } }]));
    assert_eq!(text(&wire.reply_to(asking)["result"]), "0");
    assert_eq!(wire.reply_to(queued)["result"], json!({}));
    assert!(wire.finish().is_empty());
}
