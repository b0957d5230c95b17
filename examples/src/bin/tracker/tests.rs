use anyhow::Result;
use axum::{Router, http::StatusCode, routing::get};
use mcp_runtime::{
    Caller,
    serde_json::{Value, json},
    testing::Client,
    tokio,
};

use super::*;
use crate::issues::{Issue, IssuePage};

/// The server, in front of any back end.
async fn server(api: Router, token: &'static str) -> Result<Server> {
    let url = demo::start(api).await?;
    Ok(app(move || Tracker::connect(url.clone(), token.to_owned()))?)
}

async fn client() -> Result<Client> {
    Ok(Client::new(server(demo::api(), "demo").await?))
}

#[mcp_runtime::test]
async fn an_edit_keeps_what_is_left_out_and_clears_what_is_null() -> Result<()> {
    let client = client().await?;
    for (patch, assignee) in [
        (json!({ "number": 1, "title": "Smoke" }), Some("bob")),
        (json!({ "number": 1, "assignee": "ada" }), Some("ada")),
        (json!({ "number": 1, "assignee": null }), None),
    ] {
        let issue: Issue = client.call("edit_issue", patch).await?.output()?;
        assert_eq!((issue.title.as_str(), issue.assignee.as_deref()), ("Smoke", assignee));
    }
    assert!(!client.call("close", json!({ "number": 1 })).await?.output::<Issue>()?.is_open);
    Ok(())
}

#[mcp_runtime::test]
async fn the_pages_hold_every_issue_once() -> Result<()> {
    let client = client().await?;
    for _ in 2..=40 {
        client.call("open_issue", json!({ "title": "More" })).await?;
    }
    let (mut numbers, mut next) = (Vec::new(), Some(1));
    while let Some(page) = next {
        let page: IssuePage =
            client.call("list_issues", json!({ "page": page })).await?.output()?;
        assert_eq!(page.issues.len(), 20);
        numbers.extend(page.issues.iter().map(|issue| issue.number));
        next = page.next_page;
    }
    assert_eq!(numbers, (1..=40).collect::<Vec<_>>());
    Ok(())
}

#[mcp_runtime::test]
async fn each_caller_acts_with_their_own_token() -> Result<()> {
    let server = server(demo::api(), "demo").await?;
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}/mcp", listener.local_addr()?);
    tokio::spawn(server.serve_listener(listener));
    let params = json!({ "name": "add_comment", "arguments": { "number": 1, "text": "Hot." } });
    let body = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params });
    for (key, status) in [("ada-key", 200), ("bob-key", 200), ("demo", 401), ("ada-token", 401)] {
        let mut body = body.clone();
        body["params"]["_meta"] = json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": {},
        });
        let request = reqwest::Client::new()
            .post(&url)
            .bearer_auth(key)
            .header("content-type", "application/json")
            .header("mcp-protocol-version", "2026-07-28")
            .header("mcp-method", "tools/call")
            .header("mcp-name", "add_comment");
        let response = request.body(body.to_string()).send().await?;
        assert_eq!(response.status(), status, "{key}");
        response.text().await?;
    }
    let client = Client::new(&server);
    let comments: Vec<Value> =
        client.call("list_comments", json!({ "number": 1 })).await?.output()?;
    let authors: Vec<_> = comments.iter().map(|comment| &comment["author"]).collect();
    assert_eq!(authors, ["ada", "bob"]);

    let stranger = client.with_caller(Caller::new("eve"));
    assert!(
        stranger.call("list_issues", ()).await?.is_error(),
        "it fell back on the server's token"
    );
    Ok(())
}

#[mcp_runtime::test]
async fn each_failure_of_the_tracker_has_its_code_and_its_words() -> Result<()> {
    let busy = (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "7")]);
    let mock = Router::new()
        .route("/me", get("{}"))
        .route("/issues/1", get((StatusCode::NOT_FOUND, "there is no issue 1")))
        .route("/issues/2", get(busy))
        .route("/issues/3", get(StatusCode::BAD_GATEWAY))
        .route("/issues/4", get("<html>"));
    let client = Client::new(server(mock, "any").await?);
    for (number, code, words) in [
        (1, -32602, "there is no issue 1"),
        (2, 429, "try again in 7s"),
        // What a remote client cannot mend is for the log.
        (3, -32603, "internal error: see"),
        (4, -32603, "internal error: see"),
    ] {
        let error = client.read(format!("tracker://issue/{number}")).await.unwrap_err();
        assert!(
            error.code() == code && error.message().contains(words),
            "{}: {error}",
            error.code()
        );
    }
    Ok(())
}

#[mcp_runtime::test]
async fn a_wrong_token_stops_the_start() -> Result<()> {
    let server = server(demo::api(), "wrong").await?;
    let error = server.serve_streams(std::io::empty(), std::io::sink()).await.unwrap_err();
    assert!(error.message().contains("does not accept the token"), "{error}");
    Ok(())
}

#[mcp_runtime::test]
async fn a_url_that_does_not_work_is_explained_without_its_password() -> Result<()> {
    let address = demo::start(Router::new()).await?.authority().to_owned();
    for (url, words) in [
        (format!("http://ada:hunter2@{address}"), format!("the tracker at http://{address}")),
        (format!("ada:hunter2@{address}"), "must start with http://".to_owned()),
    ] {
        let error = Tracker::connect(url.parse()?, "demo".into()).await.err().unwrap();
        let message = format!("{error:#}");
        assert!(message.contains(&words) && !message.contains("hunter2"), "{message}");
    }
    Ok(())
}
