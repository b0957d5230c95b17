//! `--reload` over HTTP.

use std::{fs, process::Command};

use mcp_runtime::Revision;
use reqwest::Method;
use serde_json::{Value, json};
use tests::{ERAS, HANDSHAKE, STATELESS, rebuilt::Running};

use crate::client::{Client, Reply};

async fn start(revision: Revision) -> (Running, Client) {
    let arguments = ["--http", "0", "--reload"];
    let (server, _) = Running::start(env!("CARGO_BIN_EXE_rebuilt"), &arguments, revision);
    let mut client = Client::new(server.address(), revision);
    let tasks = json!({ "io.modelcontextprotocol/tasks": {} });
    client.capabilities = json!({ "elicitation": { "form": {} }, "extensions": tasks });
    (server, client.connect().await)
}

async fn call(client: &Client, tool: &str) -> String {
    client.call(tool, json!({})).await.text().await
}

/// Begins a call that runs until the file `gate` is made.
async fn begin_waiting(client: &Client) -> Reply {
    let params = json!({ "arguments": { "gate": "gate" }, "_meta": { "progressToken": 1 } });
    let mut reply = client.call_with("wait", params).await;
    assert_eq!(method(&mut reply).await, "notifications/progress");
    reply
}

async fn method(stream: &mut Reply) -> Value {
    stream.next().await.expect("the stream is open")["method"].take()
}

#[tokio::test]
async fn a_new_tool_is_callable_and_a_running_call_finishes_on_the_old_build() {
    for revision in ERAS {
        let (server, client) = start(revision).await;
        let waiting = begin_waiting(&client).await;
        server.rebuild("second");
        assert_eq!([call(&client, "which").await, call(&client, "added").await], ["second", "new"]);
        fs::write(server.path("gate"), "").unwrap();
        assert_eq!(waiting.text().await, "first");
    }
}

#[tokio::test]
async fn a_session_keeps_its_stream_its_subscription_and_its_open_question() {
    let (server, client) = start(HANDSHAKE).await;
    let mut stream = client.http(Method::GET).await;
    client.request("resources/subscribe", json!({ "uri": "wiki://page" })).await.result().await;
    let ended = Client::new(client.address, HANDSHAKE).connect().await;
    assert_eq!(ended.http(Method::DELETE).await.status, 200);
    let mut asking = client.call("ask", json!({})).await;
    let question = asking.next().await.unwrap();
    server.rebuild("second");
    for list in ["tools", "prompts", "resources"] {
        assert_eq!(method(&mut stream).await, format!("notifications/{list}/list_changed"));
    }
    client.call("edit", json!({})).await.result().await;
    assert_eq!(method(&mut stream).await, "notifications/resources/updated");
    assert_eq!(ended.call("which", json!({})).await.status, 404);

    let yes = json!({ "action": "accept", "content": { "confirm": true } });
    let answer = json!({ "jsonrpc": "2.0", "id": question["id"], "result": yes });
    assert_eq!(client.post(&answer).await.status, 202);
    assert_eq!(asking.text().await, "first");
}

#[tokio::test]
async fn a_listen_and_a_task_outlast_a_reload_and_the_listen_a_crash() {
    let (server, client) = start(STATELESS).await;
    let filter = json!({ "notifications": { "toolsListChanged": true } });
    let mut stream = client.request("subscriptions/listen", filter).await;
    assert_eq!(method(&mut stream).await, "notifications/subscriptions/acknowledged");
    let task = client.call("work", json!({ "gate": "gate" })).await.result().await;
    server.rebuild("second");
    assert_eq!(method(&mut stream).await, "notifications/tools/list_changed");

    let refusal = client.call("crash", json!({})).await.refused(200, 503).await;
    assert!(refusal.contains("ended before"), "{refusal}");
    assert_eq!(call(&client, "which").await, "second");
    assert_eq!(method(&mut stream).await, "notifications/tools/list_changed");
    let task = client.request("tasks/get", json!({ "taskId": task["taskId"] })).await;
    assert_eq!(task.result().await["status"], "working");
}

#[tokio::test]
async fn guards_and_routes_are_those_of_any_server() {
    let (_server, client) = start(STATELESS).await;
    let which = || client.call("which", json!({}));
    assert_eq!(which().header("host", "other.example").await.status, 403);
    assert_eq!(which().header("mcp-name", "other").await.status, 400);
    assert_eq!(which().at("/other").await.status, 404);
    assert_eq!(which().edit_body(|body| body + &" ".repeat(17 << 20)).await.status, 413);
    assert_eq!(client.http(Method::GET).at("/health").await.block().await.unwrap(), "ok\n");
    let shared = which().header("origin", "http://localhost:1").await;
    assert_eq!(shared.header("access-control-allow-origin"), Some("http://localhost:1"));
}

#[tokio::test]
async fn sigterm_ends_streams_and_lets_a_running_call_finish() {
    let (mut server, client) = start(HANDSHAKE).await;
    let (mut stream, waiting) = (client.http(Method::GET).await, begin_waiting(&client).await);
    let pid = server.child.id().to_string();
    assert!(Command::new("sh").args(["-c", "kill -TERM $0", &pid]).status().unwrap().success());
    assert_eq!(stream.next().await, None);
    fs::write(server.path("gate"), "").unwrap();
    assert_eq!(waiting.text().await, "first");
    assert!(
        tokio::task::spawn_blocking(move || server.child.wait()).await.unwrap().unwrap().success()
    );
}

#[tokio::test]
async fn a_worker_with_a_running_call_does_not_outlive_a_server_that_is_killed() {
    let (server, client) = start(STATELESS).await;
    let _waiting = begin_waiting(&client).await;
    server.kill();
}

/// The proxy holds the worker back, so the worker's own bounds apply: it drops log messages that the
/// client has no room for. A proxy that queued would pass on every one.
#[tokio::test]
async fn a_client_that_does_not_read_holds_the_worker_back() {
    let (server, client) = start(STATELESS).await;
    let params = json!({ "arguments": { "count": 300 }, "_meta": { "io.modelcontextprotocol/logLevel": "info" } });
    let unread = client.call_with("flood", params).await;
    server.says("flooded");
    let messages = unread.messages().await;
    assert!(messages.len() < 200, "{} messages waited", messages.len());
    assert!(messages.last().unwrap()["result"].is_object());
}
