//! The Events extension.

mod access;
mod budget;
mod delivery;
mod functions;
#[cfg(target_os = "linux")]
mod process;
#[cfg(target_os = "linux")]
mod receiver;
#[cfg(target_os = "linux")]
mod replicas;
#[cfg(target_os = "linux")]
mod retries;
#[cfg(target_os = "linux")]
mod store_faults;
#[cfg(target_os = "linux")]
mod webhooks;
mod workbench;

use mcp_runtime::{
    Emitter, Result, event,
    prelude::*,
    testing::{Occurrence, Subscription},
};

#[data]
struct Opened {
    number: u64,
    labels: Vec<String>,
}

/// An issue was opened.
#[event(name = "issue.opened", meta = { "com.example/kind": "issue" })]
fn opened(
    event: &Opened,
    /// Only issues that have this label.
    label: Option<&str>,
    #[arg(default = 0, alias = "min", range = 0..=1000)] from: u64,
) -> bool {
    assert_ne!(event.labels, ["panic"]);
    event.number >= from && label.is_none_or(|label| event.labels.iter().any(|it| it == label))
}

/// Open an issue.
#[tool]
async fn open(number: u64, labels: Vec<String>, events: Emitter<Opened>) -> Result<()> {
    events.emit(Opened { number, labels }).await
}

async fn emit(server: &Server, numbers: impl IntoIterator<Item = u64>, label: &str) {
    let emitter = server.emitter().unwrap();
    for number in numbers {
        emitter.emit(Opened { number, labels: vec![label.to_owned()] }).await.unwrap();
    }
}

fn number(occurrence: &Occurrence) -> u64 {
    occurrence.data::<Opened>().unwrap().number
}

async fn taken(subscription: &mut Subscription) -> Vec<u64> {
    subscription.take().await.unwrap().iter().map(number).collect()
}
