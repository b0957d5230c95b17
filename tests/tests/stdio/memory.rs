//! What outlasts its request on a stdio connection still counts against `bytes_in_flight`.

use std::io::BufRead;

use mcp_runtime::prelude::*;
use serde_json::{Value, json};
use tests::{STATELESS, wire::Wire};
use tokio::sync::Semaphore;

use crate::{
    Basics, Gate, SharedGate, assert_serves, begin, cancel,
    pipes::{Pipes, takes_tasks},
    text,
};

const BUDGET: usize = 50_000;
/// There is room for one request of this size, and not for two.
const LARGE: usize = 30_000;
/// A request of this size is never refused for its size.
const SMALL: usize = 10_000;

/// Waits for a permit, as a task.
#[tool(task)]
async fn job(permits: State<Semaphore>) {
    let _ = permits.acquire().await;
}

/// Ends every `job` once the gate opens.
#[tool(task)]
async fn foreman(permits: State<Semaphore>, gate: State<SharedGate>) {
    let _ = gate.tasks.acquire().await;
    permits.close();
}

/// Never returns.
#[tool]
async fn forever() {
    std::future::pending::<()>().await;
}

/// Gives more than a pipe holds.
#[tool]
async fn long_text() -> String {
    "x".repeat(1 << 20)
}

fn app(gate: &SharedGate) -> Server {
    let server = server![Basics, job, foreman, forever, long_text]
        .state(gate.clone())
        .state(Semaphore::new(0))
        .limits(|limits| limits.bytes_in_flight = BUDGET);
    server.build().unwrap()
}

fn connect(gate: &SharedGate) -> Wire {
    Wire::declaring(&app(gate), STATELESS, takes_tasks())
}

fn padded(mut params: Value, length: usize) -> Value {
    params["_meta"] = json!({ "example.com/padding": "x".repeat(length) });
    params
}

fn large_listen() -> Value {
    padded(json!({ "notifications": {} }), LARGE)
}

fn job_of(length: usize) -> Value {
    padded(json!({ "name": "job" }), length)
}

#[track_caller]
fn assert_out_of_memory(error: &Value) {
    let message = error["message"].as_str().unwrap();
    assert!(error["code"] == 503 && message.contains("50000 bytes in flight"), "{error}");
}

/// Repeats a large task until the room that was freed in the background is there.
fn assert_gets_room(wire: &mut Wire) {
    assert!((0..10_000).any(|_| wire.request("tools/call", job_of(LARGE))["result"].is_object()));
}

#[test]
fn a_listen_counts_its_request_while_it_is_open() {
    let mut wire = connect(&Gate::new());
    let listen = wire.begin("subscriptions/listen", large_listen());
    assert_eq!(wire.receive()["method"], "notifications/subscriptions/acknowledged");
    let second = wire.begin("subscriptions/listen", large_listen());
    let refusal = wire.receive();
    assert_eq!(refusal["id"], second);
    assert_out_of_memory(&refusal["error"]);
    assert_serves(&mut wire);
    cancel(&mut wire, listen);
    assert_gets_room(&mut wire);
}

#[test]
fn a_task_counts_its_request_until_it_ends() {
    let mut wire = connect(&Gate::new());
    let task = wire.result("tools/call", job_of(LARGE));
    assert_out_of_memory(&wire.error("tools/call", job_of(LARGE)));
    assert_serves(&mut wire);
    wire.result("tasks/cancel", json!({ "taskId": task["taskId"] }));
    assert_gets_room(&mut wire);
}

#[test]
fn a_result_counts_for_every_connection_until_it_is_read() {
    let server = app(&Gate::new());
    let mut stalled = Pipes::new(&server);
    stalled.call(1, "long_text", json!({}));
    stalled.output.fill_buf().unwrap();
    let mut wire = Wire::declaring(&server, STATELESS, takes_tasks());
    assert_out_of_memory(&wire.error("tools/call", job_of(LARGE)));
    assert_eq!(text(&stalled.receive().unwrap()["result"]).len(), 1 << 20);
    assert_gets_room(&mut wire);
}

/// Fills the budget with small tasks while a call runs that never ends, and gives the last task.
fn overdraw(wire: &mut Wire) -> Value {
    begin(wire, "forever");
    (0..BUDGET / SMALL).map(|_| wire.result("tools/call", job_of(SMALL))).last().unwrap()
}

#[test]
fn a_request_that_waits_for_room_starts_when_tasks_have_made_it() {
    let gate = Gate::new();
    let mut wire = connect(&gate);
    wire.call("foreman", json!({}));
    overdraw(&mut wire);
    let echo = wire.begin("tools/call", json!({ "name": "echo", "arguments": { "text": "hi" } }));
    // A line that is no request is answered at once, so the one before it is in the queue by then.
    wire.write("no request\n");
    assert_eq!(wire.receive()["error"]["code"], -32700);
    gate.open();
    assert_eq!(text(&wire.reply_to(echo)["result"]), "hi");
}

#[test]
fn a_task_can_be_cancelled_while_the_budget_is_overdrawn() {
    let mut wire = connect(&Gate::new());
    let task = overdraw(&mut wire);
    wire.result("tasks/cancel", json!({ "taskId": task["taskId"] }));
}
