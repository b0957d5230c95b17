//! A shared store's settings, and a server whose store does not answer. `tests/interop/replicas`
//! has the rest, on a real Valkey.

use std::net::TcpListener;

use mcp_runtime::prelude::*;
use serde_json::json;
use tests::{STATELESS, wire::Wire};

use crate::client::{assert_says, text, tool};

/// Say hello.
#[tool]
fn hello() -> &'static str {
    "hello"
}

/// Work.
#[tool(task)]
fn work() {}

fn sharing(url: &str) -> mcp_runtime::Result<Server> {
    server![hello, work].store_url(url).state_key("a".repeat(64)).build()
}

#[test]
fn a_shared_store_without_a_key_stops_the_start() {
    let error = server![hello].store_url("redis://127.0.0.1").build().unwrap_err();
    assert_says(&error, "`MCP_STATE_KEY`");
}

#[test]
fn a_malformed_url_stops_the_start_and_is_not_quoted() {
    for url in [
        "http://:hunter2@127.0.0.1",
        "redis://me:hunter2/x@127.0.0.1",
        "redis://:hunter2@127.0.0.1/main",
        "redis://127.0.0.1?protocol=hunter2",
        "postgres://me:hunter2@127.0.0.1/db",
        "hunter2",
    ] {
        let error = sharing(url).unwrap_err().to_string();
        assert_says(&error, "`MCP_STORE_URL` must be like");
        assert!(!error.contains("hunter2"));
    }
}

#[test]
fn while_the_store_is_silent_stateless_calls_work_and_tasks_are_refused() {
    for scheme in ["redis", "rediss"] {
        let silent = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = sharing(&format!("{scheme}://:hunter2@{}", silent.local_addr().unwrap()));
        let tasks = json!({ "extensions": { "io.modelcontextprotocol/tasks": {} } });
        let mut wire = Wire::declaring(&server.unwrap(), STATELESS, tasks);
        assert_eq!(text(&wire.call("hello", json!({}))), "hello");
        for (method, params) in
            [("tools/call", tool("work")), ("tasks/get", json!({ "taskId": "x" }))]
        {
            let message = "the shared store cannot be reached: try later";
            assert_eq!(wire.error(method, params), json!({ "code": 503, "message": message }));
        }
    }
}
