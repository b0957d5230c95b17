use std::{
    io::{BufRead, BufReader, Write, pipe},
    time::Duration,
};

use mcp_runtime::prelude::*;
use serde_json::json;
use tests::{ERAS, STATELESS, wire::Wire};

use crate::{Basics, Gate, SharedGate, assert_serves, begin, cancel, text};

/// Blocks by mistake, at once or after an await.
#[tool]
async fn block_async(later: bool, gate: State<SharedGate>) {
    if later {
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
    let _inside = gate.enter();
    gate.opened.reaches(1);
}

/// Needs the runtime's timer.
#[tool]
async fn nap() -> &'static str {
    tokio::time::sleep(Duration::from_millis(1)).await;
    "awake"
}

struct Bomb;

impl Drop for Bomb {
    fn drop(&mut self) {
        panic!("a secret");
    }
}

/// Panics in its first poll, or in a later one.
#[tool]
async fn boom(later: bool) {
    if later {
        tokio::task::yield_now().await;
    }
    panic!("a secret");
}

/// Panics on a thread of its own.
#[tool]
fn boom_plain(later: bool, _ctx: RequestContext) {
    panic!("a secret, {later}");
}

/// Panics when it is cancelled.
#[tool]
async fn boom_on_drop() {
    let _bomb = Bomb;
    std::future::pending::<()>().await;
}

fn app(gate: &SharedGate) -> Server {
    server![Basics, block_async, nap, boom, boom_plain, boom_on_drop]
        .state(gate.clone())
        .build()
        .unwrap()
}

/// While `blockers` are held, other requests are served and cancelled.
fn assert_goes_on(wire: &mut Wire, gate: &SharedGate, blockers: &[u64]) {
    gate.entered.reaches(blockers.len());
    assert_serves(wire);
    assert_eq!(text(&wire.call("nap", json!({}))), "awake");
    let waiting = begin(wire, "wait");
    gate.entered.reaches(blockers.len() + 1);
    cancel(wire, waiting);
    gate.left.reaches(1);
    gate.open();
    for id in blockers {
        assert_eq!(wire.reply_to(*id)["result"]["content"], json!([]));
    }
}

#[test]
fn plain_functions_that_block_hold_up_nothing() {
    let gate = Gate::new();
    let mut wire = Wire::new(&app(&gate), STATELESS);
    let blockers: Vec<_> = (0..16).map(|_| begin(&mut wire, "block")).collect();
    assert_goes_on(&mut wire, &gate, &blockers);
}

#[test]
fn a_plain_function_that_was_always_quick_holds_up_nothing_when_it_blocks() {
    /// Its context moves it to the pool, where quick functions share a thread.
    #[tool]
    fn fickle(blocks: bool, gate: State<SharedGate>, _ctx: RequestContext) {
        if blocks {
            let _inside = gate.enter();
            gate.opened.reaches(1);
        }
    }

    let gate = Gate::new();
    let server = server![Basics, nap, fickle].state(gate.clone()).build().unwrap();
    let mut wire = Wire::new(&server, STATELESS);
    for _ in 0..200 {
        wire.call("fickle", json!({ "blocks": false }));
    }
    let params = json!({ "name": "fickle", "arguments": { "blocks": true } });
    let blockers: Vec<_> = (0..8).map(|_| wire.begin("tools/call", params.clone())).collect();
    assert_eq!(wire.call("fickle", json!({ "blocks": false }))["content"], json!([]));
    assert_goes_on(&mut wire, &gate, &blockers);
}

#[test]
fn an_async_function_that_blocks_holds_up_nothing() {
    for later in [false, true] {
        let gate = Gate::new();
        let mut wire = Wire::new(&app(&gate), STATELESS);
        let params = json!({ "name": "block_async", "arguments": { "later": later } });
        let blocker = wire.begin("tools/call", params);
        assert_goes_on(&mut wire, &gate, &[blocker]);
    }
}

#[test]
fn a_reply_does_not_wait_for_a_blocker_that_came_in_the_same_write() {
    let gate = Gate::new();
    let mut wire = Wire::new(&app(&gate), STATELESS);
    let call = |id, name| {
        let arguments = if name == "echo" { json!({ "text": "x" }) } else { json!({}) };
        let params = json!({ "name": name, "arguments": arguments });
        tests::request(STATELESS, &json!({}), id, "tools/call", params)
    };
    wire.write(format!("{}\n{}\n{}\n", call(1, "echo"), call(2, "block"), call(3, "echo")));
    assert_eq!([wire.receive()["id"].take(), wire.receive()["id"].take()], [1, 3]);
    gate.open();
    assert_eq!(wire.receive()["id"], 2);
}

#[test]
fn a_panic_is_an_internal_error_that_tells_nothing() {
    for revision in ERAS {
        let mut wire = Wire::new(&app(&Gate::new()), revision);
        for (name, later) in [("boom", false), ("boom", true), ("boom_plain", false)] {
            let error =
                wire.error("tools/call", json!({ "name": name, "arguments": { "later": later } }));
            assert_eq!(error["code"], -32603);
            assert!(!error.to_string().contains("secret"), "{error}");
        }
        let doomed = begin(&mut wire, "boom_on_drop");
        cancel(&mut wire, doomed);
        assert_serves(&mut wire);
        assert!(wire.finish().is_empty());
    }
}

/// Does what only a thread outside the runtime may, on a deep stack.
#[tool]
fn heavy() -> usize {
    fn descend(frames: usize) -> usize {
        let mut frame = [0_u8; 8192];
        let below = if frames == 0 { 0 } else { 1 + descend(frames - 1) };
        std::hint::black_box(&mut frame);
        below
    }
    tokio::runtime::Handle::current().block_on(tokio::time::sleep(Duration::from_millis(1)));
    descend(400)
}

#[test]
fn a_plain_function_can_do_the_same_on_whichever_thread_it_runs() {
    let on_the_reader = server![heavy].build().unwrap();
    let in_the_pool = server![heavy].timeout(Duration::from_hours(1)).build().unwrap();
    for server in [on_the_reader, in_the_pool] {
        assert_eq!(text(&Wire::new(&server, STATELESS).call("heavy", json!({}))), "400");
    }
}

#[tokio::test(flavor = "current_thread")]
async fn a_runtime_with_one_thread_is_not_stalled_either() {
    let (gate, (requests, mut input), (output, replies)) =
        (Gate::new(), pipe().unwrap(), pipe().unwrap());
    let serving = tokio::spawn(app(&gate).serve_streams(requests, replies));
    let client = tokio::task::spawn_blocking(move || {
        let mut call = |id, name, arguments| {
            let params = json!({ "name": name, "arguments": arguments });
            writeln!(input, "{}", tests::request(STATELESS, &json!({}), id, "tools/call", params))
                .unwrap();
        };
        call(1, "block_async", json!({ "later": true }));
        gate.entered.reaches(1);
        call(2, "nap", json!({}));
        let mut lines = BufReader::new(output).lines();
        let first = lines.next().unwrap().unwrap();
        gate.open();
        first
    });
    assert!(client.await.unwrap().contains("awake"));
    serving.await.unwrap().unwrap();
}
