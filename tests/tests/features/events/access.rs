//! Who may subscribe, and for how long.

use std::{
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::Duration,
};

use mcp_runtime::{Caller, Error, ItemKind, Result, event, prelude::*, testing::Client};
use serde_json::json;
use tests::{STATELESS, wire::Wire};
use tokio::time::Instant;

use super::opened;
use crate::paused::DirectClient;

#[data]
struct Posted {
    room: String,
    author: String,
}

struct Chat {
    members: Mutex<Vec<&'static str>>,
    is_down: AtomicBool,
}

#[handlers(toolset = "chat")]
impl Chat {
    /// Someone else wrote in a room.
    #[event(scopes = ["chat"], authorize = Self::is_member)]
    async fn posted(&self, event: &Posted, room: &str, caller: Caller) -> bool {
        tokio::task::yield_now().await;
        event.room == room && event.author != caller.subject()
    }

    async fn is_member(&self, room: &str, caller: Caller) -> anyhow::Result<()> {
        if self.is_down.load(SeqCst) {
            std::future::pending::<()>().await;
        }
        let is_member = self.members.lock().unwrap().contains(&caller.subject());
        anyhow::ensure!(is_member, "{} is not in {room}", caller.subject());
        Ok(())
    }
}

fn chat() -> Chat {
    Chat { members: Mutex::new(vec!["ada"]), is_down: AtomicBool::new(false) }
}

fn client(server: &Server, name: &str) -> Client {
    Client::new(server).with_caller(Caller::new(name).with_scopes(["chat"]))
}

async fn refusal(client: &Client) -> Error {
    client.subscribe("posted", json!({ "room": "rust" })).await.unwrap_err()
}

#[tokio::test]
async fn a_method_sees_its_state_and_its_subscriber() -> Result<()> {
    let server = server![Chat as "x"].state(chat()).build()?;
    let mut ada = client(&server, "ada").subscribe("posted", json!({ "room": "rust" })).await?;
    for (room, author) in [("rust", "ada"), ("go", "bo"), ("rust", "cy")] {
        server.emitter()?.emit(Posted { room: room.into(), author: author.into() }).await?;
    }
    assert_eq!(ada.next().await?.data::<Posted>()?.author, "cy");
    assert!(ada.take().await?.is_empty());
    Ok(())
}

#[tokio::test]
async fn scopes_and_authorize_are_forbidden_and_what_is_hidden_is_not_found() -> Result<()> {
    let server = server![Chat, opened].state(chat()).page_size(1).build()?;
    let outsider = refusal(&client(&server, "bo")).await;
    assert_eq!((outsider.code(), outsider.message()), (-32024, "bo is not in rust"));
    let unscoped = Client::new(&server).with_caller(Caller::new("ada"));
    let error = refusal(&unscoped).await;
    assert_eq!((error.code(), &error.data().unwrap()["scopes"]), (-32024, &json!(["chat"])));
    assert_eq!(unscoped.events().await?.len(), 1);
    assert_eq!(client(&server, "ada").events().await?.len(), 2);

    let masked = server![Chat].state(chat()).mask_errors().build()?;
    let error = refusal(&client(&masked, "bo")).await;
    assert_eq!(error.code(), -32024);
    assert!(!format!("{error} {:?}", error.data()).contains("rust"), "{error}");

    let hidden = server![Chat].state(chat()).visible(|item, _| item.kind() != ItemKind::Event);
    let hidden = client(&hidden.build()?, "ada");
    assert_eq!(refusal(&hidden).await.code(), -32023);
    assert!(hidden.events().await?.is_empty());

    let read_only = server![Chat].state(chat()).read_only(true).build()?;
    assert_eq!(client(&read_only, "ada").events().await?.len(), 1);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn access_that_is_lost_ends_a_stream_within_five_minutes_and_the_next_poll() -> Result<()> {
    let server = server![Chat].state(chat()).build()?;
    let mut ada = client(&server, "ada").subscribe("posted", json!({ "room": "rust" })).await?;
    let since = Instant::now();
    server.state::<Chat>().await?.members.lock().unwrap().clear();
    assert_eq!(ada.next().await.unwrap_err().code(), -32024);
    assert!(since.elapsed() <= Duration::from_secs(301));
    assert_eq!(ada.take().await.unwrap_err().code(), -32024);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_check_without_an_answer_holds_a_stream_within_five_minutes_and_ends_nothing()
-> Result<()> {
    let verifier = async |token: String| Ok(Some(Caller::new(token).with_scopes(["chat"])));
    let server = server![Chat].state(chat()).verifier(verifier).build()?;
    let mut ada = DirectClient::connect(&server, STATELESS).await;
    let params = json!({ "name": "posted", "arguments": { "room": "rust" } });
    let mut stream = ada.begin("events/stream", params.clone()).await;
    let mut next = async || loop {
        let message = stream.next().await;
        if message["method"] != "notifications/events/heartbeat" {
            return message;
        }
    };
    assert_eq!(next().await["method"], "notifications/events/active");
    let since = Instant::now();
    let chat = server.state::<Chat>().await?;
    chat.is_down.store(true, SeqCst);
    let held = next().await;
    assert_eq!(held["method"], "notifications/events/error");
    assert_eq!(held["params"]["error"]["code"], 503);
    assert!(since.elapsed() <= Duration::from_secs(301));

    server.emitter()?.emit(Posted { room: "rust".into(), author: "bo".into() }).await?;
    let meanwhile = tokio::time::timeout(Duration::from_mins(10), next());
    let (meanwhile, polled) = tokio::join!(meanwhile, ada.request("events/poll", params));
    assert!(meanwhile.is_err());
    assert_eq!(polled["error"]["code"], 503);
    chat.is_down.store(false, SeqCst);
    assert_eq!(next().await["params"]["data"]["author"], "bo");
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_stream_ends_with_its_callers_token() -> Result<()> {
    let expiry = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs() + 600;
    let caller = Caller::new("ada").with_claim("exp", expiry);
    let client = Client::new(server![opened].build()?).with_caller(caller);
    let (mut all, since) = (client.subscribe("issue.opened", ()).await?, Instant::now());
    assert_eq!(all.next().await.unwrap_err().message(), "the server has ended the stream");
    assert!((500..=600).contains(&since.elapsed().as_secs()));
    Ok(())
}

#[tokio::test]
async fn a_toolset_that_is_switched_off_changes_the_list_and_ends_its_streams() -> Result<()> {
    let server = server![Chat].state(chat()).build()?;
    let (catalog, mut wire) = (server.catalog(), Wire::new(&server, STATELESS));
    let extensions = &wire.result("server/discover", json!({}))["capabilities"]["extensions"];
    assert_eq!(extensions["io.modelcontextprotocol/events"], json!({ "listChanged": true }));
    let wanted = json!({ "eventsListChanged": true });
    wire.begin("subscriptions/listen", json!({ "notifications": wanted }));
    assert_eq!(wire.receive()["params"]["notifications"], wanted);
    let mut ada = client(&server, "ada").subscribe("posted", json!({ "room": "rust" })).await?;

    catalog.set_toolset_enabled("chat", false)?;
    assert_eq!(wire.receive()["method"], "notifications/events/list_changed");
    server.emitter()?.emit(Posted { room: "rust".into(), author: "bo".into() }).await?;
    let end = ada.next().await.unwrap_err();
    assert_eq!((end.code(), end.data()), (-32023, Some(&json!({ "kind": "event" }))));

    let mut fixed = Wire::new(&server![opened].build()?, STATELESS);
    fixed.begin("subscriptions/listen", json!({ "notifications": wanted }));
    assert_eq!(fixed.receive()["params"]["notifications"], json!({}));
    Ok(())
}
