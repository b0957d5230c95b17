//! Webhooks, and what else of events is HTTP's. Each goes to a receiver of the test's own.

use std::{
    collections::BTreeSet,
    sync::{
        Arc,
        atomic::{AtomicU16, Ordering::SeqCst},
    },
    time::{Duration, UNIX_EPOCH},
};

use serde_json::{Value, json};
use tests::wire::PATIENCE;
use tokio::time::{sleep, timeout};

use super::{
    process::{Client, Counter, EVENT},
    receiver::{Receiver, secret},
};

const SUBSCRIBE: &str = "events/subscribe";
const UNSUBSCRIBE: &str = "events/unsubscribe";

fn with(mut params: Value, pointer: &str, value: impl Into<Value>) -> Value {
    *pointer.split('/').fold(&mut params, |at, key| &mut at[key]) = value.into();
    params
}

fn seconds_left(result: &Value) -> i64 {
    let end = chrono::DateTime::parse_from_rfc3339(result["refreshBefore"].as_str().unwrap());
    end.unwrap().timestamp() - UNIX_EPOCH.elapsed().unwrap().as_secs().cast_signed()
}

/// Refreshes until the result shows what a worker stores only at its next heartbeat.
async fn refresh_until(client: &Client, params: &Value, holds: impl Fn(&Value) -> bool) -> Value {
    let wait = async {
        loop {
            let result = client.result(SUBSCRIBE, params).await;
            if holds(&result) {
                return result;
            }
            sleep(Duration::from_millis(200)).await;
        }
    };
    timeout(PATIENCE, wait).await.unwrap()
}

#[tokio::test]
async fn a_subscription_is_verified_signed_rotated_and_ended() {
    let (mut receiver, folder) = (Receiver::start(|_| 200).await, tempfile::tempdir().unwrap());
    // Nothing accepts here, so a webhook that went by this proxy would never arrive.
    let proxy = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let proxy = format!("http://{}", proxy.local_addr().unwrap());
    let store = format!("sqlite:{}", folder.path().join("store.db").display());
    let more = [("MCP_STORE_URL", &*store), ("HTTPS_PROXY", &proxy), ("RUST_LOG", "trace")];
    let server = Counter::start(&receiver.variables(&more)).await;
    let (ada, even) = (&server.client, with(receiver.subscription("/s3cr3t"), "arguments/step", 2));

    let first = ada.result(SUBSCRIBE, &even).await;
    let challenge = receiver.next().await;
    assert!(challenge.is_signed_with(1) && challenge.body["type"] == "verification");
    assert!(challenge.header("webhook-id").starts_with("msg_verification_"));
    ada.count(1, 3).await;
    let delivery = receiver.next().await;
    assert!(delivery.is_signed_with(1) && !delivery.is_signed_with(2));
    assert_eq!(delivery.header("x-mcp-subscription-id"), first["id"]);
    assert_eq!(delivery.header("content-type"), "application/json");
    assert_eq!((&delivery.body["eventId"], &delivery.body["name"]), (&json!("n2"), &json!(EVENT)));
    let head = ada.result("events/poll", &json!({ "name": EVENT })).await;
    assert_eq!(delivery.body["cursor"], head["cursor"]);

    // The old cursor replays nothing, and the endpoint is not challenged again.
    let rotated =
        with(with(even.clone(), "delivery/secret", secret(2)), "cursor", first["cursor"].clone());
    let second = ada.result(SUBSCRIBE, &rotated).await;
    assert_eq!((&second["id"], &second["deliveryStatus"]["active"]), (&first["id"], &json!(true)));
    ada.count(4, 5).await;
    let delivery = receiver.next().await;
    assert!(
        delivery.body["eventId"] == "n4"
            && delivery.is_signed_with(1)
            && delivery.is_signed_with(2)
    );

    let stranger = ada.of("bo").error(UNSUBSCRIBE, &even).await;
    assert_eq!(
        (&stranger["code"], &stranger["data"]["kind"]),
        (&json!(-32023), &json!("subscription"))
    );
    let third = ada.result(SUBSCRIBE, &with(even.clone(), "arguments/step", 7)).await;
    ada.result(UNSUBSCRIBE, &even).await;
    ada.count(6, 8).await;
    let delivery = receiver.next().await;
    assert_eq!(delivery.header("x-mcp-subscription-id"), third["id"]);
    ada.count(14, 15).await;
    assert_eq!(receiver.next().await.header("x-mcp-subscription-id"), third["id"]);

    // One caller's verification is not another's.
    assert_ne!(ada.of("bo").result(SUBSCRIBE, &even).await["id"], first["id"]);
    assert_eq!(receiver.next().await.body["type"], "verification");

    let files =
        std::fs::read_dir(folder.path()).unwrap().map(|it| std::fs::read(it.unwrap().path()));
    let kept = files.map(|bytes| String::from_utf8_lossy(&bytes.unwrap()).into_owned());
    let kept = kept.collect::<String>() + &server.log.lock().unwrap();
    assert!(kept.contains(first["id"].as_str().unwrap()));
    for secret in [&secret(1)[6..], &secret(2)[6..], "1,1,1,1,1,1", "s3cr3t"] {
        assert!(!kept.contains(secret), "{secret}");
    }
}

#[tokio::test]
async fn an_endpoint_that_does_not_consent_gets_nothing_more() {
    let status = |path: &str| path[1..].parse().unwrap_or(200);
    let mut receiver = Receiver::start(move |delivery| status(&delivery.path)).await;
    let server = Counter::start(&receiver.variables(&[])).await;
    let reason = async |params: Value| {
        let error = server.client.error(SUBSCRIBE, &params).await;
        assert_eq!(error["code"], -32027, "{error}");
        error["data"]["reason"].clone()
    };
    for (path, expected) in [
        ("/deaf", "challenge_failed"),
        ("/404", "http_4xx"),
        ("/503", "http_5xx"),
        ("/307", "http_4xx"),
    ] {
        assert_eq!(reason(receiver.subscription(path)).await, expected);
        assert_eq!(receiver.next().await.path, path);
    }
    let untrusted = Receiver::start(|_| 200).await;
    assert_eq!(reason(untrusted.subscription("/")).await, "tls_error");
    // This name is not allowed, and its address is not public.
    let by_name = format!("https://localhost:{}/", receiver.port);
    assert_eq!(
        reason(with(receiver.subscription("/"), "delivery/url", by_name)).await,
        "connection_refused"
    );
    server.client.count(0, 1).await;
    assert!(receiver.deliveries.is_empty());

    let mut codes = Vec::new();
    while codes.len() < 200 && codes.last() != Some(&json!(-32025)) {
        codes.push(
            server.client.error(SUBSCRIBE, &receiver.subscription("/deaf")).await["code"].clone(),
        );
    }
    assert_eq!((codes.last(), receiver.deliveries.len()), (Some(&json!(-32025)), codes.len() - 1));
    server.client.of("bo").result(SUBSCRIBE, &receiver.subscription("/")).await;
}

#[tokio::test]
async fn a_subscription_that_cannot_be_served_is_refused_before_anything_is_sent() {
    let receiver = Receiver::start(|_| 200).await;
    let (good, port) = (receiver.subscription("/"), receiver.port);
    let only_by_name = [("MCP_CALLBACK_HOSTS", "localhost"), ("WEBHOOKS", "0")];
    let server = Counter::start(&receiver.variables(&only_by_name)).await;
    let by_name = with(good.clone(), "delivery/url", format!("https://localhost:{port}/"));
    let changed = |pointer, value: String| with(by_name.clone(), pointer, value);
    for (params, code, words) in [
        (good, -32602, "not public"),
        (changed("delivery/url", format!("http://localhost:{port}/")), -32602, "`https://`"),
        (changed("delivery/url", format!("https://a:b@localhost:{port}/")), -32602, "password"),
        (changed("delivery/url", "hooks".into()), -32602, "not a URL"),
        (changed("delivery/secret", "whsec_AAAA".into()), -32602, "24 to 64"),
        (changed("delivery/secret", secret(1)[6..].into()), -32602, "`whsec_`"),
        (changed("delivery/mode", "push".into()), -32026, "`webhook`"),
        (changed("name", "nothing".into()), -32023, "unknown event"),
    ] {
        let error = server.client.error(SUBSCRIBE, &params).await;
        assert!(
            error["code"] == code && error["message"].as_str().unwrap().contains(words),
            "{error}"
        );
    }
    assert!(receiver.deliveries.is_empty());
    let full = server.client.error(SUBSCRIBE, &by_name).await;
    assert_eq!((&full["code"], &full["data"]["limit"]), (&json!(-32025), &json!("subscriptions")));
}

#[tokio::test]
async fn a_grant_is_within_the_wish_the_token_and_the_store_and_then_ends() {
    let (mut receiver, folder) = (Receiver::start(|_| 200).await, tempfile::tempdir().unwrap());
    let store = format!("sqlite:{}", folder.path().join("store.db").display());
    let in_memory = Counter::start(&receiver.variables(&[])).await;
    let durable = Counter::start(&receiver.variables(&[("MCP_STORE_URL", &store)])).await;
    let expiring =
        durable.client.of(&format!("cy:{}", UNIX_EPOCH.elapsed().unwrap().as_secs() + 600));
    for (client, wish, seconds) in [
        (&in_memory.client, json!(null), 3600),
        (&durable.client, json!(null), 24 * 3600),
        (&durable.client, json!(300_000), 300),
        (&durable.client, json!(-1), 1),
        (&expiring, json!(3_000_000), 600),
    ] {
        let result =
            client.result(SUBSCRIBE, &with(receiver.subscription("/"), "ttlMs", wish)).await;
        assert!((seconds - 60..=seconds).contains(&seconds_left(&result)), "{result}");
    }

    let (ada, brief) = (&in_memory.client, with(receiver.subscription("/"), "ttlMs", 0));
    let granted = ada.result(SUBSCRIBE, &brief).await;
    while seconds_left(&granted) >= 0 {
        sleep(Duration::from_millis(100)).await;
    }
    ada.count(0, 1).await;
    assert_eq!(ada.error(UNSUBSCRIBE, &brief).await["code"], -32023);
    // A subscription that has lapsed begins again at the client's cursor.
    let again = with(receiver.subscription("/again"), "cursor", granted["cursor"].clone());
    assert_eq!(ada.result(SUBSCRIBE, &again).await["truncated"], false);
    let delivery = receiver.news().await;
    assert_eq!((&*delivery.path, &delivery.body["eventId"]), ("/again", &json!("n0")));
}

#[tokio::test]
async fn the_watermark_waits_for_a_message_that_is_retried() {
    let status = Arc::new(AtomicU16::new(503));
    let of_first = Arc::clone(&status);
    let answer = move |delivery: &super::receiver::Delivery| {
        if delivery.body["eventId"] == "n1" { of_first.load(SeqCst) } else { 200 }
    };
    let mut receiver = Receiver::start(answer).await;
    let server = Counter::start(&receiver.variables(&[])).await;
    let (ada, params) = (&server.client, receiver.subscription("/"));
    let before = ada.result(SUBSCRIBE, &params).await["cursor"].clone();
    ada.count(1, 2).await;
    let failed = receiver.news().await;
    ada.count(2, 3).await;
    let mut both = [receiver.next().await, receiver.next().await];
    both.sort_by_key(|delivery| delivery.body["eventId"].to_string());
    assert_eq!(both[0].header("webhook-id"), failed.header("webhook-id"));
    assert!(
        both[0].is_signed_with(1)
            && both[0].header("webhook-timestamp") > failed.header("webhook-timestamp")
    );
    assert_eq!((&both[1].body["eventId"], &both[1].body["cursor"]), (&json!("n2"), &before));
    let failing =
        refresh_until(ada, &params, |it| it["deliveryStatus"]["lastError"] == "http_5xx").await;
    assert!(failing["cursor"] == before && failing["deliveryStatus"]["failedSince"].is_string());

    status.store(200, SeqCst);
    let head = ada.result("events/poll", &json!({ "name": EVENT })).await["cursor"].clone();
    let healthy = refresh_until(ada, &params, |result| result["cursor"] == head).await;
    assert!(healthy["deliveryStatus"]["lastError"].is_null());
}

#[tokio::test]
async fn a_restart_goes_on_for_the_same_caller_or_ends_what_is_no_longer_allowed() {
    let (mut receiver, folder) = (Receiver::start(|_| 200).await, tempfile::tempdir().unwrap());
    let store = format!("sqlite:{}", folder.path().join("store.db").display());
    let revoked = folder.path().join("revoked");
    let more = [("MCP_STORE_URL", &*store), ("REVOKED", revoked.to_str().unwrap())];
    let first = Counter::start(&receiver.variables(&more)).await;
    let counted = receiver.subscription("/counted");
    first.client.result(SUBSCRIBE, &counted).await;
    first.client.result(SUBSCRIBE, &with(receiver.subscription("/"), "name", "whispered")).await;
    first.stop().await;

    std::fs::write(&revoked, "").unwrap();
    let second = Counter::start(&receiver.variables(&more)).await;
    let end = receiver.news().await;
    assert!(end.is_signed_with(1) && end.path == "/counted");
    assert_eq!(
        (&end.body["type"], &end.body["error"]["code"]),
        (&json!("terminated"), &json!(-32024))
    );
    assert_eq!(second.client.error(SUBSCRIBE, &counted).await["code"], -32024);
    assert_eq!(second.client.error(UNSUBSCRIBE, &counted).await["code"], -32023);
    for to in ["bo", "ada"] {
        let whisper = json!({ "name": "whisper", "arguments": { "to": to } });
        second.client.result("tools/call", &whisper).await;
    }
    assert_eq!(receiver.next().await.body["data"], json!({ "to": "ada" }));
}

#[tokio::test]
async fn a_refresh_that_is_refused_ends_the_subscription_at_once() {
    for (variable, code) in [("REVOKED", -32024), ("HIDDEN", -32023)] {
        let (mut receiver, folder) = (Receiver::start(|_| 200).await, tempfile::tempdir().unwrap());
        let file = folder.path().join("file");
        let server =
            Counter::start(&receiver.variables(&[(variable, file.to_str().unwrap())])).await;
        let (ada, params) = (&server.client, receiver.subscription("/"));
        ada.result(SUBSCRIBE, &params).await;
        std::fs::write(&file, "").unwrap();
        assert_eq!(ada.error(SUBSCRIBE, &params).await["code"], code);
        std::fs::remove_file(&file).unwrap();
        ada.count(0, 1).await;
        let end = receiver.news().await;
        assert!(end.is_signed_with(1) && end.body["error"]["code"] == code, "{end:?}");
        assert_eq!(ada.error(UNSUBSCRIBE, &params).await["code"], -32023);
    }
}

#[tokio::test]
async fn a_release_that_refuses_a_subscriptions_arguments_says_that_the_schema_has_changed() {
    let (mut receiver, folder) = (Receiver::start(|_| 200).await, tempfile::tempdir().unwrap());
    let store = format!("sqlite:{}", folder.path().join("store.db").display());
    let more = [("MCP_STORE_URL", &*store), ("LENIENT", "1")];
    let first = Counter::start(&receiver.variables(&more)).await;
    first.client.result(SUBSCRIBE, &with(receiver.subscription("/"), "arguments/base", 10)).await;
    first.stop().await;

    let _second = Counter::start(&receiver.variables(&more[..1])).await;
    let error = receiver.news().await.body["error"].take();
    let changed = json!({ "feature": "inputSchema", "reason": "schema_changed" });
    assert_eq!((&error["code"], &error["data"]), (&json!(-32026), &changed));
}

#[tokio::test]
async fn a_number_is_the_same_argument_with_a_point_or_without() {
    let receiver = Receiver::start(|_| 200).await;
    let server = Counter::start(&receiver.variables(&[])).await;
    let step = |step: Value| with(receiver.subscription("/"), "arguments/step", step);
    let first = server.client.result(SUBSCRIBE, &step(json!(2))).await;
    let again = server.client.bare(SUBSCRIBE, step(json!(2.0)));
    let again = again.header("mcp-name", EVENT).header("mcp-param-step", "2");
    let reply = again.send().await.unwrap().text().await.unwrap();
    assert!(reply.contains(first["id"].as_str().unwrap()), "{reply}");
}

#[tokio::test]
async fn a_slow_endpoint_holds_few_connections_and_delays_no_other_caller() {
    let mut receiver = Receiver::start(|_| 200).await;
    receiver.is_stalled.send_replace(true);
    let server = Counter::start(&receiver.variables(&[])).await;
    let (ada, bo) = (&server.client, server.client.of("bo"));
    for step in 1..=10 {
        ada.result(SUBSCRIBE, &with(receiver.subscription("/slow"), "arguments/step", step)).await;
    }
    bo.result(SUBSCRIBE, &with(receiver.subscription("/"), "name", "whispered")).await;
    // Each of the ten wants all eight, which fill its window.
    for _ in 0..8 {
        ada.count(0, 1).await;
    }
    let mut ids = BTreeSet::new();
    while ids.len() < 64 {
        ids.insert(receiver.news().await.header("webhook-id").to_owned());
    }
    bo.result("tools/call", &json!({ "name": "whisper", "arguments": { "to": "bo" } })).await;
    assert_eq!(receiver.next().await.body["data"], json!({ "to": "bo" }));

    receiver.is_stalled.send_replace(false);
    while ids.len() < 80 {
        ids.insert(receiver.next().await.header("webhook-id").to_owned());
    }
}

#[tokio::test]
async fn a_slow_endpoint_that_many_callers_share_leaves_the_server_its_descriptors() {
    const DESCRIPTORS: usize = 96;
    const CALLERS: usize = 15;

    let mut receiver = Receiver::start(|_| 200).await;
    receiver.is_stalled.send_replace(true);
    let variables = receiver.variables(&[("MCP_CALLBACK_HOSTS", "127.0.0.1,localhost")]);
    let server = Counter::with_descriptors(DESCRIPTORS, &variables).await;
    for caller in 0..CALLERS {
        server
            .client
            .of(&caller.to_string())
            .result(SUBSCRIBE, &receiver.subscription("/slow"))
            .await;
    }
    server.client.count(0, 8).await;
    let mut ids = BTreeSet::new();
    while ids.len() < DESCRIPTORS / 8 {
        ids.insert(receiver.news().await.header("webhook-id").to_owned());
    }
    // Another origin, on the same receiver, is served meanwhile.
    let url = format!("https://localhost:{}/", receiver.port);
    let elsewhere = with(receiver.subscription("/"), "delivery/url", url);
    server.client.result(SUBSCRIBE, &with(elsewhere, "name", "whispered")).await;
    let open = std::fs::read_dir(format!("/proc/{}/fd", server.child.id().unwrap())).unwrap();
    assert!(open.count() < DESCRIPTORS / 2);

    receiver.is_stalled.send_replace(false);
    while ids.len() < CALLERS * 8 {
        ids.insert(receiver.news().await.header("webhook-id").to_owned());
    }
}

#[tokio::test]
async fn over_http_headers_must_agree_and_a_missing_scope_has_its_challenge() {
    let server = Counter::start(&[]).await;
    let params = json!({ "name": EVENT, "arguments": { "step": 2 } });
    for method in ["events/poll", "events/stream", SUBSCRIBE, UNSUBSCRIBE] {
        let bare = || server.client.bare(method, params.clone());
        for request in [bare(), bare().header("mcp-name", EVENT).header("mcp-param-step", "3")] {
            let response = request.send().await.unwrap();
            assert_eq!(response.status(), 400, "{method}");
            assert!(response.text().await.unwrap().contains("-32020"));
        }
    }
    let unscoped =
        server.client.of("bo:9999999999").request("events/poll", &json!({ "name": "whispered" }));
    let response = unscoped.send().await.unwrap();
    assert_eq!(response.status(), 403);
    assert!(response.headers()["www-authenticate"].to_str().unwrap().contains("listen"));
    assert!(response.text().await.unwrap().contains("-32024"));
}
