//! Verifiers, and items that need scopes.

use mcp_runtime::{Completion, Error, Result, prelude::*};
use serde_json::{Value, json};
use tests::{ERAS, HANDSHAKE, STATELESS, wire::Wire};

use crate::{
    app::{app, by_name, serve},
    client::{Client, Draft, assert_mentions},
};

registry!(Scoped = [purge, ledger, account, audit]);

/// Purge the books.
#[tool(scopes = ["read", "write"])]
fn purge() -> &'static str {
    "purged"
}

/// The ledger.
#[resource(uri = "books://ledger", scopes = ["read"])]
fn ledger() -> &'static str {
    "balanced"
}

/// An account.
#[resource(uri = "books://account/{name}", scopes = ["read"])]
fn account(#[arg(complete = names)] name: String) -> String {
    name
}

/// Audit an account.
#[prompt(scopes = ["read"])]
fn audit(#[arg(complete = names)] name: String) -> String {
    name
}

fn names(_: Completion) -> Vec<&'static str> {
    vec!["offshore"]
}

const LISTS: [(&str, &str, &str); 4] = [
    ("tools/list", "tools", "purge"),
    ("resources/list", "resources", "ledger"),
    ("resources/templates/list", "resourceTemplates", "account"),
    ("prompts/list", "prompts", "audit"),
];

async fn listed(client: &Client) -> Vec<&'static str> {
    let mut found = Vec::new();
    for (method, key, name) in LISTS {
        let list = client.request(method, json!({})).await.result().await;
        if client.revision.is_stateless() {
            assert_eq!(list["cacheScope"], "private");
        }
        found.extend(
            list[key].as_array().unwrap().iter().any(|item| item["name"] == name).then_some(name),
        );
    }
    found
}

async fn completed(client: &Client) -> usize {
    let mut count = 0;
    for item in [
        json!({ "type": "ref/prompt", "name": "audit" }),
        json!({ "type": "ref/resource", "uri": "books://account/{name}" }),
    ] {
        let params = json!({ "ref": item, "argument": { "name": "name", "value": "" } });
        let reply = client.request("completion/complete", params).await.last().await;
        count += usize::from(reply.to_string().contains("offshore"));
    }
    count
}

fn uses(client: &Client) -> [(Draft, &'static str); 5] {
    let subscription = if client.revision.is_stateless() {
        let filter = json!({ "resourceSubscriptions": ["books://ledger"] });
        client.request("subscriptions/listen", json!({ "notifications": filter }))
    } else {
        client.request("resources/subscribe", json!({ "uri": "books://ledger" }))
    };
    [
        (client.call("purge", json!({})), "read write"),
        (client.request("resources/read", json!({ "uri": "books://ledger" })), "read"),
        (client.request("resources/read", json!({ "uri": "books://account/a" })), "read"),
        (
            client.request("prompts/get", json!({ "name": "audit", "arguments": { "name": "a" } })),
            "read",
        ),
        (subscription, "read"),
    ]
}

#[tokio::test]
async fn a_caller_sees_only_the_items_whose_scopes_it_holds() {
    let served = serve(app!(Scoped).verifier(by_name).build()).await;
    for revision in ERAS {
        for (token, names, completions) in [
            ("ann,read,write", &["purge", "ledger", "account", "audit"][..], 2),
            ("ann,read", &["ledger", "account", "audit"], 2),
            ("ann", &[], 0),
        ] {
            let client = served.connect_as(token, revision).await;
            assert_eq!(listed(&client).await, names);
            assert_eq!(completed(&client).await, completions);
        }
    }
}

#[tokio::test]
async fn a_near_miss_does_not_give_a_hidden_name_away() {
    let served = serve(app!(Scoped).verifier(by_name).build()).await;
    for (token, is_told) in [("ann,read,write", true), ("ann", false)] {
        let reply = served.connect_as(token, STATELESS).await.call("purg", json!({})).await;
        assert_eq!(reply.refused(200, -32602).await.contains("purge"), is_told);
    }
}

#[tokio::test]
async fn shown_items_are_listed_but_not_completed_or_served() {
    let served = serve(app!(Scoped).verifier(by_name).show_scoped_items().build()).await;
    let client = served.connect_as("ann", STATELESS).await;
    assert_eq!(listed(&client).await.len(), 4);
    assert_eq!(completed(&client).await, 0);
    assert_eq!(client.call("purge", json!({})).await.status, 403);
}

#[tokio::test]
async fn use_without_the_scopes_is_a_403_that_names_all_of_them() {
    let served = serve(app!(Scoped).verifier(by_name).build()).await;
    for revision in ERAS {
        let client = served.connect_as("ann,write", revision).await;
        for (draft, scopes) in uses(&client) {
            let reply = draft.await;
            let challenge = format!(r#"Bearer error="insufficient_scope", scope="{scopes}""#);
            assert_eq!(reply.header("www-authenticate"), Some(&*challenge));
            assert_mentions(&reply.refused(403, 403).await, &["read"]);
        }
        // The session goes on with the token of a step-up.
        for (draft, _) in uses(&client.with_token("ann,read,write")) {
            assert_eq!(draft.await.next().await.unwrap().get("error"), None);
        }
    }
}

#[tokio::test]
async fn a_broad_scope_grants_those_that_it_implies() {
    let builder = app!(Scoped).verifier(by_name).scope_implies("write", ["read"]);
    let builder = builder.scope_implies("admin", ["write", "admin"]);
    let served = serve(builder.build()).await;
    for (token, status) in [("ann,admin", 200), ("ann,read", 403)] {
        let client = served.connect_as(token, STATELESS).await;
        assert_eq!(client.call("purge", json!({})).await.status, status);
    }
}

#[tokio::test]
async fn scoped_items_without_a_verifier_stop_http_from_starting() {
    let server = app!(purge).build().unwrap();
    for error in [server.http_service().unwrap_err(), server.serve_http(0).await.unwrap_err()] {
        assert_mentions(error.message(), &["purge", "MCP_OAUTH_ISSUER", ".verifier("]);
    }
}

#[test]
fn the_local_user_holds_every_scope() {
    let server = app!(Scoped).verifier(by_name).build().unwrap();
    for revision in ERAS {
        let mut wire = Wire::new(&server, revision);
        assert_eq!(wire.call("purge", json!({}))["content"][0]["text"], "purged");
        let prompts = wire.result("prompts/list", json!({}))["prompts"].to_string();
        assert_mentions(&prompts, &["audit"]);
    }
}

#[tokio::test]
async fn a_verifier_that_refuses_fails_panics_or_hangs_lets_nobody_in() {
    async fn verify(token: String) -> Result<Option<mcp_runtime::Caller>> {
        match &*token {
            "fails" => Err(Error::internal("the database at db.internal is away")),
            "panics" => panic!("a mistake in a verifier"),
            "hangs" => std::future::pending().await,
            _ => by_name(token).await,
        }
    }

    let limit = std::time::Duration::from_secs(2);
    let served =
        serve(app!().verifier(verify).limits(|limits| limits.read_timeout = limit).build()).await;
    let client = served.client(HANDSHAKE);
    assert_eq!(client.echo().await.header("www-authenticate"), Some("Bearer"));
    assert_eq!(client.with_token("stranger").echo().await.status, 401);
    for token in ["fails", "panics", "hangs"] {
        let reply = client.with_token(token).echo().await;
        assert_eq!(reply.status, 503);
        assert!(!Value::to_string(&reply.last().await).contains("db.internal"));
    }
}

/// Needs a scope that depends on its argument.
#[tool]
fn open(book: String, caller: mcp_runtime::Caller) -> Result<String> {
    if caller.has_scope(&book) { Ok(book) } else { Err(Error::insufficient_scope(["read", &book])) }
}

#[tokio::test]
async fn a_handler_can_ask_for_scopes() {
    let served = serve(app!(open).verifier(by_name).mask_errors().build()).await;
    for revision in ERAS {
        let client = Client::new(served.address, revision).with_token("ann").connect().await;
        let refused = client.call("open", json!({ "book": "payroll" })).await;
        let challenge = refused.header("www-authenticate").unwrap().to_owned();
        assert_mentions(&challenge, &[r#"error="insufficient_scope""#, r#"scope="read payroll""#]);
        assert_mentions(&refused.refused(403, 403).await, &["`payroll`"]);
    }
}

#[tokio::test]
async fn a_call_through_search_gets_the_challenge_of_the_tool() {
    let served = serve(app!(Scoped).tool_search().verifier(by_name).build()).await;
    for revision in ERAS {
        let client = served.connect_as("ann,read", revision).await;
        let direct = client.call("purge", json!({})).await;
        let relayed = client.call("call_tool", json!({ "name": "purge" })).await;
        assert_eq!(relayed.status, 403);
        assert_mentions(relayed.header("www-authenticate").unwrap(), &["read write"]);
        assert_eq!(relayed.header("www-authenticate"), direct.header("www-authenticate"));

        let client = served.connect_as("ann,read,write", revision).await;
        let result = client.call("call_tool", json!({ "name": "purge" })).await.result().await;
        assert_eq!(result["content"][0]["text"], "purged");
    }
}

#[test]
fn two_implied_scopes_in_one_string_stop_the_start() {
    let error = server![].scope_implies("admin", ["read write"]).build().unwrap_err();
    assert!(error.message().contains("one string for each scope"), "{error}");
}
