//! Other servers behind ours: one of our own `over_http`, and a `child` that behaves badly.

mod child;
mod over_http;

use std::time::Duration;

use mcp_runtime::{Remote, Revision, prelude::*, testing::Client};

const ERAS: [Revision; 2] = [Revision::V2025_11_25, Revision::V2026_07_28];

/// Say that this is our own.
#[tool(read_only)]
fn own() -> &'static str {
    "our own"
}

async fn soon<T>(work: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(30), work).await.expect("it took too long")
}

async fn names(client: &Client) -> Vec<String> {
    client.tools().await.unwrap().iter().map(|tool| tool.name().to_owned()).collect()
}

#[test]
fn a_mistake_in_a_mount_stops_the_start() {
    let url = || Remote::url("http://127.0.0.1:9/mcp").unwrap();
    for (prefix, remote, words) in [
        ("a b", url(), "is not a prefix"),
        ("taken", url(), "another has this prefix"),
        ("a", url().env("A", "1"), "`env` needs a `Remote::command`"),
        ("a", url().header("a b", "1"), "the header `a b`"),
        ("a", Remote::program("x").bearer("t"), "needs a `Remote::url`"),
    ] {
        let error = server![own].mount("taken", url()).mount(prefix, remote).build().unwrap_err();
        assert!(error.message().contains(words), "{error}");
    }
    assert!(Remote::url("ftp://a/").is_err());
}
