//! A stdio connection: its framing, its limits, and how requests share it.

mod cancellation;
mod framing;
mod isolation;
mod limits;
mod memory;
mod pipes;
#[cfg(unix)]
mod process;
mod reports;
mod stalled;
mod stderr;
mod stopping;
mod timeouts;
mod waking;

use std::sync::{
    Arc, Condvar, Mutex,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use mcp_runtime::{Notifier, prelude::*};
use serde_json::{Value, json};
use tests::wire::{PATIENCE, Wire};
use tokio::sync::Semaphore;

/// A count that threads can wait on.
#[derive(Default)]
struct Count(Mutex<usize>, Condvar);

impl Count {
    fn add(&self) {
        *self.0.lock().unwrap() += 1;
        self.1.notify_all();
    }

    fn get(&self) -> usize {
        *self.0.lock().unwrap()
    }

    fn reaches(&self, least: usize) {
        let waited =
            self.1.wait_timeout_while(self.0.lock().unwrap(), PATIENCE, |count| *count < least);
        assert!(!waited.unwrap().1.timed_out(), "the count never reached {least}");
    }
}

/// Holds handlers until a test opens it.
struct Gate {
    entered: Count,
    left: Count,
    opened: Count,
    /// Closed when the gate opens.
    tasks: Semaphore,
    most_inside: AtomicUsize,
}

type SharedGate = Arc<Gate>;

struct Inside<'a>(&'a Gate);

impl Drop for Inside<'_> {
    fn drop(&mut self) {
        self.0.left.add();
    }
}

impl Gate {
    fn new() -> SharedGate {
        let [entered, left, opened] = <[Count; 3]>::default();
        Arc::new(Self { entered, left, opened, tasks: Semaphore::new(0), most_inside: 0.into() })
    }

    fn enter(&self) -> Inside<'_> {
        // Under the lock, or a test could open the gate before this one is counted.
        let mut entered = self.entered.0.lock().unwrap();
        *entered += 1;
        self.most_inside.fetch_max(*entered - self.left.get(), SeqCst);
        self.entered.1.notify_all();
        Inside(self)
    }

    fn open(&self) {
        self.opened.add();
        self.tasks.close();
    }
}

/// Returns the text.
#[tool]
fn echo(text: String) -> String {
    text
}

/// Waits at the gate.
#[tool]
async fn wait(#[arg(name = "padding")] _padding: Option<String>, gate: State<SharedGate>) {
    let _inside = gate.enter();
    let _ = gate.tasks.acquire().await;
}

/// Blocks at the gate.
#[tool]
fn block(gate: State<SharedGate>) {
    let _inside = gate.enter();
    gate.opened.reaches(1);
}

/// Lets resources be subscribed to.
#[resource(uri = "test://watched")]
fn watched(_notifier: Notifier) -> &'static str {
    "watched"
}

registry!(Basics = [echo, wait, block, watched]);

fn begin(wire: &mut Wire, name: &str) -> u64 {
    wire.begin("tools/call", json!({ "name": name }))
}

fn cancel(wire: &mut Wire, id: u64) {
    wire.send(&json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": id } }));
}

fn text(result: &Value) -> &str {
    result["content"][0]["text"].as_str().unwrap_or_else(|| panic!("no text in {result}"))
}

fn assert_serves(wire: &mut Wire) {
    assert_eq!(text(&wire.call("echo", json!({ "text": "still here" }))), "still here");
}
