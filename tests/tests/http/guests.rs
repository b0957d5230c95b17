//! Items that are open to a client without a token, on a server that has a login.

use mcp_runtime::{
    Caller, OAuth, Result,
    extend::{ProtocolExtension, Setup},
    prelude::*,
};
use reqwest::Method;
use serde_json::{Value, json};
use tests::{ERAS, HANDSHAKE, STATELESS};

use crate::{
    app::{Served, by_name, chatter, echo, greet, page, serve},
    client::Client,
    issuer::RESOURCE,
};

/// Say who asks.
#[tool(anonymous)]
fn about(caller: Option<Caller>) -> String {
    caller.map_or("a guest".into(), |caller| caller.subject().to_owned())
}

/// Administer.
#[tool(scopes = ["admin"])]
fn administer() {}

/// The terms.
#[resource(uri = "site://terms", anonymous)]
fn terms() -> &'static str {
    "be kind"
}

/// The plans.
#[resource(uri = "site://plans", anonymous = false)]
fn plans() -> &'static str {
    "secret"
}

struct Reports;

impl ProtocolExtension for Reports {
    fn id(&self) -> &'static str {
        "com.example/reports"
    }

    fn install(self: std::sync::Arc<Self>, setup: &mut Setup) -> Result<()> {
        setup.method("reports/get", |_: Value, _| async { Ok(json!({})) })
    }
}

async fn open_server() -> Served {
    let oauth =
        OAuth::new("https://login.example.com", RESOURCE).scope_prefix("api://").verifier(by_name);
    let server = server![about, echo, chatter, administer, terms, plans, page, greet];
    serve(server.oauth(oauth).extension(Reports).build()).await
}

async fn names(client: &Client, list: &str) -> Vec<Value> {
    let result = client.request(&format!("{list}/list"), json!({})).await.result().await;
    result[list].as_array().unwrap().iter().map(|item| item["name"].clone()).collect()
}

#[tokio::test]
async fn a_guest_uses_what_is_open_and_is_asked_to_sign_in_for_the_rest() {
    let served = open_server().await;
    for revision in ERAS {
        let user = served.connect_as("ada", revision).await;
        assert_eq!(names(&user, "resources").await, ["terms", "plans"]);
        assert_eq!(user.call("about", json!({})).await.text().await, "ada");
        assert_eq!(user.request("reports/get", json!({})).await.status, 200);

        let guest = served.connect(revision).await;
        assert_eq!(guest.call("about", json!({})).await.text().await, "a guest");
        assert_eq!(
            guest.request("resources/read", json!({ "uri": "site://terms" })).await.status,
            200
        );
        assert_eq!(names(&guest, "tools").await, ["about", "echo", "chatter"]);
        assert_eq!(names(&guest, "resources").await, ["terms"]);
        assert_eq!(names(&guest, "prompts").await, [""; 0]);
        for closed in [
            guest.echo(),
            guest.call("administer", json!({})),
            guest.request("resources/read", json!({ "uri": "site://plans" })),
            guest.request("resources/read", json!({ "uri": "pages://page/1" })),
            guest.request("prompts/get", json!({ "name": "greet" })),
            guest.request("reports/get", json!({})),
        ] {
            let reply = closed.await;
            let challenge = reply.header("www-authenticate").unwrap().to_owned();
            assert!(
                challenge.contains("resource_metadata") && !challenge.contains("error"),
                "{challenge}"
            );
            reply.refused(401, 401).await;
        }
        for bad in ["Bearer stranger", "Bearer ", "Basic YTpi"] {
            assert_eq!(
                guest.call("about", json!({})).header("authorization", bad).await.status,
                401
            );
        }
    }
}

#[tokio::test]
async fn a_guests_session_goes_on_under_the_first_token_and_no_other() {
    let guest = open_server().await.connect(HANDSHAKE).await;
    guest.request("logging/setLevel", json!({ "level": "debug" })).await.result().await;
    let stream = guest.http(Method::GET).await;
    assert_eq!(guest.echo().await.status, 401);

    let user = guest.with_token("ada");
    for _ in 0..2 {
        let messages = user.call("chatter", json!({ "steps": [] })).await.messages().await;
        assert_eq!(messages[0]["params"]["data"], "detail");
    }
    assert_eq!(stream.messages().await, [Value::Null; 0]);
    assert_eq!(guest.call("about", json!({})).await.status, 404);
    assert_eq!(guest.with_token("eve").echo().await.status, 404);
}

#[tokio::test]
async fn each_tool_says_whether_it_needs_a_login() {
    let admin = open_server().await.connect_as("ada,admin", STATELESS).await;
    let list = admin.request("tools/list", json!({})).await.result().await;
    let oauth = |scopes| json!({ "type": "oauth2", "scopes": scopes });
    for (at, schemes) in [
        (0, json!([{ "type": "noauth" }, oauth(json!([]))])),
        (1, json!([oauth(json!([]))])),
        (3, json!([oauth(json!(["api://admin"]))])),
    ] {
        assert_eq!(list["tools"][at]["securitySchemes"], schemes);
        assert_eq!(list["tools"][at]["_meta"]["securitySchemes"], schemes);
    }
}

#[tokio::test]
async fn without_an_open_item_there_are_no_guests() {
    let served = serve(server![echo, plans].verifier(by_name).build()).await;
    assert_eq!(served.client(STATELESS).request("tools/list", json!({})).await.status, 401);
}
