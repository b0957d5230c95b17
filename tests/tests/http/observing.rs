//! `observe` runs once for each request, whatever becomes of it.

use std::{
    sync::atomic::{AtomicU32, Ordering::Relaxed},
    time::Duration,
};

use mcp_runtime::{Caller, Ending, Result, prelude::*};
use serde_json::{Value, json};
use tests::{ERAS, STATELESS};
use tokio::sync::mpsc;

use crate::{
    app::{Gate, Served, app, by_name, serve},
    client::{Client, Socket, soon},
};

/// Fail, or panic.
#[tool]
fn stumble(panics: bool) -> Result<String, &'static str> {
    assert!(!panics, "on purpose");
    Err("no")
}

/// Administer.
#[tool(scopes = ["admin"])]
fn administer() {}

fn next_number() -> u32 {
    static LAST: AtomicU32 = AtomicU32::new(0);
    LAST.fetch_add(1, Relaxed)
}

/// Give a ticket's number.
#[tool(alias = "old_ticket")]
fn ticket(
    #[arg(default = next_number())] number: u32,
    #[arg(name = "seats")] _seats: u8,
) -> String {
    number.to_string()
}

#[data(form)]
struct Word {
    word: String,
}

/// Ask twice.
#[tool]
async fn interview(ctx: RequestContext) -> Result<&'static str> {
    let _ = ctx.elicit::<Word>("first", "One?").await?;
    let _ = ctx.elicit::<Word>("second", "Two?").await?;
    Ok("thanks")
}

struct Observed {
    served: Served,
    gate: Gate,
    reports: mpsc::UnboundedReceiver<(String, Ending, Value)>,
}

impl Observed {
    async fn start() -> Self {
        let (sender, reports) = mpsc::unbounded_channel();
        let gate = Gate::new();
        let server = app!(stumble, administer, ticket, interview; gate.clone())
            .verifier(by_name)
            .limits(|limits| limits.state_ttl = Duration::from_mins(1))
            .observe(|_| panic!("an observer's own fault"))
            .observe(move |done| {
                let caller = done.caller().map_or("-", Caller::subject);
                let line = format!("{caller} {} {}", done.method(), done.name().unwrap_or("-"));
                if done.method() != "initialize" {
                    sender.send((line, done.ending(), done.arguments().into())).unwrap();
                }
            });
        Self { served: serve(server.build()).await, gate, reports }
    }

    /// Checks that just these have been reported since the last time, and gives the last arguments.
    async fn expect(&mut self, expected: &[(&str, Ending)]) -> Value {
        let mut arguments = Value::Null;
        for (line, ending) in expected {
            let report = soon(self.reports.recv()).await.unwrap();
            assert_eq!((&*report.0, report.1), (*line, *ending));
            arguments = report.2;
        }
        let marker = self.served.connect_as("marker", STATELESS).await;
        marker.request("tools/list", json!({})).await.result().await;
        assert_eq!(soon(self.reports.recv()).await.unwrap().0, "marker tools/list -");
        arguments
    }
}

#[tokio::test]
async fn each_ending_is_reported_once() {
    let mut observed = Observed::start().await;
    for revision in ERAS {
        let ada = observed.served.connect_as("ada", revision).await;
        for (request, line, ending) in [
            (ada.echo(), "ada tools/call echo", Ending::Succeeded),
            (
                ada.call("stumble", json!({ "panics": false })),
                "ada tools/call stumble",
                Ending::Failed,
            ),
            (
                ada.call("stumble", json!({ "panics": true })),
                "ada tools/call stumble",
                Ending::Panicked,
            ),
            (ada.call("stumble", json!({})), "ada tools/call stumble", Ending::Refused),
            (ada.call("administer", json!({})), "ada tools/call administer", Ending::Refused),
            (ada.call("nothing", json!({})), "ada tools/call nothing", Ending::Refused),
            (ada.with_token("stranger").echo(), "- tools/call echo", Ending::Refused),
            (ada.echo().header("mcp-name", "other"), "ada tools/call echo", Ending::Refused),
            (ada.echo().header("origin", "https://evil.test"), "-  -", Ending::Refused),
            (
                ada.request("resources/read", json!({ "uri": "pages://page/%61" })),
                "ada resources/read pages://page/a",
                Ending::Succeeded,
            ),
        ] {
            request.await.messages().await;
            observed.expect(&[(line, ending)]).await;
        }
    }
}

#[tokio::test]
async fn the_arguments_are_those_that_the_handler_got() {
    let mut observed = Observed::start().await;
    let ada = observed.served.connect_as("ada", STATELESS).await;
    let number: u32 =
        ada.call("old_ticket", json!({ "seats": "2" })).await.text().await.parse().unwrap();
    let arguments = observed.expect(&[("ada tools/call ticket", Ending::Succeeded)]).await;
    assert_eq!(arguments, json!({ "number": number, "seats": 2 }));
    ada.call("ticket", json!({ "seats": "many" })).await.result().await;
    let arguments = observed.expect(&[("ada tools/call ticket", Ending::Refused)]).await;
    assert_eq!(arguments, json!({ "seats": "many" }));
}

#[tokio::test]
async fn a_hang_up_and_a_task_are_reported_when_they_end() {
    let mut observed = Observed::start().await;
    let ada = observed.served.connect_as("ada", STATELESS).await;
    let socket = Socket::send(ada.address, ada.hold().bytes()).await;
    observed.gate.events(1).await;
    socket.hang_up().await;
    observed.expect(&[("ada tools/call hold", Ending::Cancelled)]).await;

    ada.call("job", json!({})).await.result().await;
    observed.expect(&[]).await;
    observed.gate.open();
    observed.expect(&[("ada tools/call job", Ending::Succeeded)]).await;

    let task = ada.call("job", json!({})).await.result().await;
    ada.request("tasks/cancel", json!({ "taskId": task["taskId"] })).await.result().await;
    let mut both = Vec::new();
    for _ in 0..2 {
        let (line, ending, _) = soon(observed.reports.recv()).await.unwrap();
        both.push((line, ending));
    }
    assert!(both.contains(&("ada tools/call job".into(), Ending::Cancelled)), "{both:?}");
    assert!(both.contains(&("ada tasks/cancel -".into(), Ending::Succeeded)), "{both:?}");
    observed.expect(&[]).await;
}

async fn answer(client: &Client, round: &Value, key: &str) -> Value {
    let answers = json!({ key: { "action": "accept", "content": { "word": "yes" } } });
    let params = json!({ "requestState": round["requestState"], "inputResponses": answers });
    client.call_with("interview", params).await.result().await
}

#[tokio::test]
async fn a_call_of_several_rounds_is_reported_when_it_ends_or_expires() {
    let mut observed = Observed::start().await;
    let ada = observed.served.connect_as("ada", STATELESS).await;
    let first = ada.call("interview", json!({})).await.result().await;
    let second = answer(&ada, &first, "first").await;
    observed.expect(&[]).await;
    assert_eq!(answer(&ada, &second, "second").await["content"][0]["text"], "thanks");
    observed.expect(&[("ada tools/call interview", Ending::Succeeded)]).await;

    ada.call("interview", json!({})).await.result().await;
    observed.expect(&[]).await;
    tokio::time::pause();
    tokio::time::advance(Duration::from_secs(61)).await;
    tokio::time::resume();
    observed.expect(&[("ada tools/call interview", Ending::Cancelled)]).await;
}

#[tokio::test]
async fn a_call_that_outlasts_its_replica_is_reported_by_the_one_that_ends_it() {
    let folder = tempfile::tempdir().unwrap();
    let url = format!("sqlite:{}", folder.path().join("store.db").display());
    let (sender, mut endings) = mpsc::unbounded_channel();
    let replica = async || {
        let sender = sender.clone();
        let server =
            app!().store_url(&url).observe(move |done| sender.send(done.ending()).unwrap());
        serve(server.build()).await
    };
    let (first, second) = (replica().await, replica().await);
    let call = async |served: &Served, params| {
        served.connect_as("ada", STATELESS).await.call_with("wipe", params).await.result().await
    };
    let asked = call(&first, json!({})).await;
    first.server.shutdown();
    soon(first.serving).await.unwrap().unwrap();

    let key = asked["inputRequests"].as_object().unwrap().keys().next().unwrap();
    let yes = json!({ key: { "action": "accept", "content": { "confirm": true } } });
    call(&second, json!({ "requestState": asked["requestState"], "inputResponses": yes })).await;
    assert_eq!(soon(endings.recv()).await, Some(Ending::Succeeded));
}
