//! The server whose budget and store `scale` puts under load. `API` is the URL of its upstream.

use std::time::Duration;

use mcp_runtime::{Emitter, Upstream, event, prelude::*, tokio};

mcp_runtime::openapi!(Archive = "archive.yaml");

#[data]
struct Scanned {
    page: String,
}

/// A page was scanned.
#[event]
fn scanned(_: &Scanned) -> bool {
    true
}

/// Scans pages.
#[tool]
async fn scan(count: usize, bytes: usize, events: Emitter<Scanned>) -> mcp_runtime::Result<()> {
    for _ in 0..count {
        events.emit(Scanned { page: "x".repeat(bytes) }).await?;
    }
    Ok(())
}

/// Waits, and gives a text.
#[tool]
async fn export(ms: u64, bytes: usize) -> String {
    tokio::time::sleep(Duration::from_millis(ms)).await;
    "x".repeat(bytes)
}

/// The same as a plain function.
#[tool]
fn export_plain(ms: u64, bytes: usize) -> String {
    std::thread::sleep(Duration::from_millis(ms));
    "x".repeat(bytes)
}

/// Sleeps for an hour. It is not idempotent, so it fails if its lease is lost.
#[tool(task)]
async fn hibernate() {
    tokio::time::sleep(Duration::from_hours(1)).await;
}

/// Returns the text.
#[tool]
async fn echo(text: String) -> String {
    text
}

#[mcp_runtime::main]
async fn main() -> mcp_runtime::Result<()> {
    let url = std::env::var("API").unwrap_or_else(|_| "http://127.0.0.1:9".into());
    server![echo, Archive, scanned, scan, export, export_plain, hibernate]
        .state(Upstream::<Archive>::new(url)?)
        .run()
        .await
}
