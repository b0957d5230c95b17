//! What a hosted server needs: routes of its own, readiness, a drained stop, state, and tenants.

use std::{
    sync::{Arc, Mutex},
    time::SystemTime,
};

use axum::{Router, routing::get};
use mcp_runtime::{Caller, Error, Result, prelude::*};
use reqwest::Method;
use serde_json::json;
use tests::{HANDSHAKE, STATELESS, valkey::Valkey};
use tokio::sync::Semaphore;

use crate::{
    app::{Gate, app, by_name, mount, serve},
    client::{Client, soon},
};

async fn status(client: &Client, path: &str) -> u16 {
    client.http(Method::GET).at(path).await.status
}

#[tokio::test]
async fn every_other_path_goes_to_the_authors_routes() {
    let panics = || async { assert!(SystemTime::now() < SystemTime::UNIX_EPOCH, "on purpose") };
    let routes = Router::new()
        .route("/boom", get(panics))
        .fallback(|body: String| async { body + "theirs" });
    let client = serve(app!().verifier(by_name).routes(routes).build()).await.client(STATELESS);
    let mut reply = client.post("all ").at("/hooks/1").header("origin", "https://other.test").await;
    assert_eq!(reply.block().await.unwrap(), "all theirs");
    for (path, expected) in [("/boom", 500), ("/mcp", 401), ("/health", 200), ("/mcpx", 200)] {
        assert_eq!(status(&client, path).await, expected, "{path}");
    }
    assert_eq!(client.http(Method::GET).at("/ready").await.block().await.unwrap(), "ok\n");
    for (host, expected) in [("rebound.test", 403), ("10.0.0.7:8080", 200)] {
        assert_eq!(client.http(Method::GET).at("/x").header("host", host).await.status, expected);
    }
}

#[tokio::test]
async fn a_server_is_ready_once_its_state_is_made() {
    let permits = Arc::new(Semaphore::new(0));
    let awaited = Arc::clone(&permits);
    let make = move || {
        let awaited = Arc::clone(&awaited);
        async move { awaited.acquire().await.map(drop).map_err(Error::other) }
    };
    let served = serve(app!().state_with(make).build()).await;
    let client = served.client(STATELESS);
    assert_eq!((status(&client, "/health").await, status(&client, "/ready").await), (200, 503));
    permits.add_permits(1);
    assert_eq!(client.echo().await.text().await, "hi");
    assert_eq!(status(&client, "/ready").await, 200);
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn a_server_is_not_ready_while_its_store_is_away() {
    let valkey = Valkey::start();
    let server = app!().store_url(valkey.url()).state_key("5e".repeat(32));
    let client = serve(server.build()).await.client(STATELESS);
    soon(async { while status(&client, "/ready").await != 200 {} }).await;
    drop(valkey);
    assert_eq!((status(&client, "/health").await, status(&client, "/ready").await), (200, 503));
}

#[tokio::test]
async fn a_mounted_server_is_not_ready_while_it_stops_and_waits_for_its_tasks() {
    let gate = Gate::new();
    let server = app!(; gate.clone()).build().unwrap();
    let service = server.http_service().unwrap();
    let router =
        Router::new().route_service("/ready", service.clone()).nest_service("/mcp", service);
    let mut client = Client::new(mount(router).await, STATELESS);
    client.capabilities = json!({ "extensions": { "io.modelcontextprotocol/tasks": {} } });
    assert!(client.call("job", json!({})).await.result().await["taskId"].is_string());
    let stopping = server.clone();
    let stopped = tokio::spawn(async move { stopping.stopped().await });
    assert_eq!(status(&client, "/ready").await, 200);
    server.shutdown();
    assert_eq!(status(&client, "/ready").await, 503);
    assert!(!stopped.is_finished());
    gate.open();
    soon(stopped).await.unwrap();
    assert_eq!(gate.events(2).await, ["started", "finished"]);
}

type Keys = Mutex<Vec<&'static str>>;

async fn by_key(token: String, keys: State<Keys>, suffix: State<char>) -> Result<Option<Caller>> {
    Ok(keys.lock().unwrap().contains(&&*token).then(|| Caller::new(format!("{token}{}", *suffix))))
}

#[tokio::test]
async fn a_verifier_takes_state_that_the_program_shares() {
    let keys = Arc::new(Keys::default());
    let server = app!().verifier(by_key).shared_state(Arc::clone(&keys));
    let server = server.state_with(|| async { Ok::<_, Error>('!') });
    let client = serve(server.build()).await.client(STATELESS).with_token("ada");
    assert_eq!(client.echo().await.status, 401);
    keys.lock().unwrap().push("ada");
    assert_eq!(client.call("whoami", json!({})).await.text().await, "ada! []");
}

#[tokio::test]
async fn a_tenants_notifier_tells_no_other_tenant() {
    let in_tenant =
        |token: String| async move { Ok(Some(Caller::new("admin").with_tenant(token))) };
    let served = serve(app!().verifier(in_tenant).build()).await;
    let [own, common] = ["pages://page/own", "pages://page/common"];
    let filter = json!({ "notifications": { "resourceSubscriptions": [own, common] } });
    let mut streams = Vec::new();
    for tenant in ["acme", "globex"] {
        let client = served.connect_as(tenant, STATELESS).await;
        let mut stream = client.request("subscriptions/listen", filter.clone()).await;
        stream.next().await.unwrap();
        let session = served.connect_as(tenant, HANDSHAKE).await;
        for uri in [own, common] {
            session.request("resources/subscribe", json!({ "uri": uri })).await.result().await;
        }
        streams.extend([(tenant, stream), (tenant, session.http(Method::GET).await)]);
    }
    served
        .connect_as("acme", STATELESS)
        .await
        .call("touch", json!({ "uri": own }))
        .await
        .result()
        .await;
    served.server.notifier().resource_updated(common);
    for (tenant, mut stream) in streams {
        let first = if tenant == "acme" { own } else { common };
        assert_eq!(stream.next().await.unwrap()["params"]["uri"], first, "{tenant}");
    }
}

#[tokio::test]
async fn a_stream_ends_at_its_callers_expiry() {
    let expired =
        |name: String| async move { Ok(Some(Caller::new(name).with_expiry(SystemTime::now()))) };
    let client = serve(app!().verifier(expired).build()).await.connect_as("ada", HANDSHAKE).await;
    let stream = client.http(Method::GET).await;
    assert!(stream.is_stream() && stream.messages().await.is_empty());
}
