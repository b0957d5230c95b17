//! Each limit refuses clearly, and gives its room back.

use std::time::Duration;

use axum::Router;
use reqwest::Method;
use serde_json::json;
use tests::{HANDSHAKE, STATELESS};

use crate::{
    app::{Gate, app, mount, serve},
    client::{Client, Socket, assert_mentions},
    pressure::skip,
};

const HEAD: &str = "POST /mcp HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\n";

#[tokio::test]
async fn a_body_over_the_limit_is_a_413_however_it_is_sent() {
    let served = serve(app!().limits(|limits| limits.message_bytes = 1000).build()).await;
    let client = served.client(STATELESS);
    let announced = format!("{HEAD}content-length: 1001\r\n\r\n");
    let chunked =
        format!("{HEAD}transfer-encoding: chunked\r\n\r\n3e9\r\n{}\r\n", " ".repeat(1001));
    // This is more than the sockets hold, and the client reads only when it has sent all.
    let whole = client.call("echo", json!({ "text": "x".repeat(8 << 20) })).bytes();
    for bytes in [announced.into(), chunked.into(), whole] {
        let response = Socket::send(served.address, bytes).await.rest().await;
        assert_mentions(&response, &["HTTP/1.1 413", "1000 bytes"]);
    }
    let exact = client.echo().edit_body(|body| format!("{body:1000}"));
    assert_eq!(exact.await.text().await, "hi");
}

#[tokio::test]
async fn a_client_that_stalls_is_cut_off() {
    let limit = Duration::from_secs(20);
    let served = serve(app!().limits(|limits| limits.read_timeout = limit).build()).await;
    // The server shares this thread, so it has read what was sent long before the time is up.
    let stall = async |start: &str| {
        let rest = tokio::spawn(Socket::send(served.address, start).await.rest());
        while !rest.is_finished() {
            skip(Duration::from_secs(1)).await;
        }
        rest.await.unwrap()
    };
    let in_body = stall(&format!("{HEAD}content-length: 9\r\n\r\n{{")).await;
    assert_mentions(&in_body, &["HTTP/1.1 408", "20s"]);
    for start in ["", HEAD] {
        assert_eq!(stall(start).await, "");
    }
}

#[tokio::test]
async fn requests_over_the_limit_are_told_to_retry_but_cancellations_pass() {
    let gate = Gate::new();
    let server = app!(; gate.clone()).limits(|limits| limits.connections = 1).build().unwrap();
    let address = mount(Router::new().route_service("/mcp", server.http_service().unwrap())).await;
    let client = Client::new(address, HANDSHAKE).connect().await;
    let held = client.hold().await;
    let reply = client.echo().await;
    assert_eq!(reply.header("retry-after"), Some("1"));
    assert_mentions(&reply.refused(503, 503).await, &["limit of 1 requests"]);

    client.notify("notifications/cancelled", &json!({ "requestId": 1 })).await;
    held.messages().await;
    assert_eq!(client.echo().await.text().await, "hi");
}

#[tokio::test]
async fn a_connection_over_the_limit_waits_for_its_turn() {
    let gate = Gate::new();
    let served = serve(app!(; gate.clone()).limits(|limits| limits.connections = 1).build()).await;
    let hold = served.client(STATELESS).hold().header("connection", "close").bytes();
    let first = Socket::send(served.address, &hold).await;
    gate.events(1).await;
    let second = Socket::send(served.address, &hold).await;
    for socket in [first, second] {
        gate.open();
        assert_mentions(&socket.rest().await, &["released"]);
    }
    assert_eq!(gate.events(4).await, ["started", "finished", "started", "finished"]);
}

#[tokio::test]
async fn large_bodies_share_a_budget_and_small_ones_always_pass() {
    let gate = Gate::new();
    let served =
        serve(app!(; gate.clone()).limits(|limits| limits.bytes_in_flight = 300_000).build()).await;
    let client = served.client(STATELESS);
    let pad = |body: String| body + &" ".repeat(200_000);
    let held = client.hold().edit_body(pad).await;
    assert_mentions(&client.echo().edit_body(pad).await.refused(503, 503).await, &["large"]);
    assert_eq!(client.echo().await.text().await, "hi");
    gate.open();
    assert_eq!(held.text().await, "released");
    assert_eq!(client.echo().edit_body(pad).await.text().await, "hi");
}

#[tokio::test]
async fn streams_of_both_eras_share_one_limit() {
    let served = serve(app!().limits(|limits| limits.streams = 1).build()).await;
    let (old, modern) = (served.connect(HANDSHAKE).await, served.client(STATELESS));
    let listen = || modern.request("subscriptions/listen", json!({ "notifications": {} }));
    let stream = old.http(Method::GET).await;
    assert_mentions(&listen().await.refused(503, 503).await, &["1 open streams"]);
    old.http(Method::DELETE).await;
    stream.messages().await;

    let listening = listen().await;
    assert_eq!(listening.status, 200);
    assert_eq!(served.connect(HANDSHAKE).await.http(Method::GET).await.status, 503);
}

#[tokio::test]
async fn only_sessions_with_state_count_against_the_limit() {
    let served = serve(app!().limits(|limits| limits.sessions = 1).build()).await;
    let first = served.connect(HANDSHAKE).await;
    for _ in 0..200 {
        let hello = tests::hello(HANDSHAKE, &json!({}));
        first.request("initialize", hello).header("mcp-session-id", None).await.result().await;
    }
    let second = served.connect(HANDSHAKE).await;
    let set_level =
        |client: &Client| client.request("logging/setLevel", json!({ "level": "error" }));
    set_level(&first).await.result().await;
    assert_mentions(&set_level(&second).await.refused(503, 503).await, &["sessions with state"]);
    assert_eq!(second.echo().await.text().await, "hi");
    first.http(Method::DELETE).await;
    set_level(&second).await.result().await;
}
