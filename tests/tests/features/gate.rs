//! Every way to an author's function passes the middleware.

use std::{
    sync::{Arc, Mutex},
    time::SystemTime,
};

use mcp_runtime::{
    Action, Call, Error, Extension, Next, Notifier, Outcome, RateLimit, Result, event, prelude::*,
    testing::Client,
};
use serde_json::json;
use tests::{ERAS, STATELESS, wire::Wire};

use crate::client::{Runs, ask_name, assert_says, willing};

#[derive(Clone)]
struct Branch(&'static str);

#[resource(uri = "bank://account/{number}", list = accounts)]
fn account(#[arg(complete = numbers)] number: u32, _notifier: Notifier) -> u32 {
    number
}

#[expect(clippy::needless_pass_by_value, reason = "extractors are taken by value")]
fn accounts(runs: State<Runs>, branch: Extension<Branch>) -> Result<Vec<Resource>> {
    runs.add();
    Ok(vec![Resource::new("bank://account/7", branch.0.0)?])
}

#[expect(clippy::needless_pass_by_value, reason = "extractors are taken by value")]
fn numbers(runs: State<Runs>) -> Vec<&'static str> {
    runs.add();
    vec!["7"]
}

#[resource(uri = "bank://rates", last_modified = changed)]
fn rates() -> &'static str {
    "2%"
}

#[expect(clippy::needless_pass_by_value, reason = "extractors are taken by value")]
fn changed(runs: State<Runs>) -> SystemTime {
    runs.add();
    SystemTime::UNIX_EPOCH
}

#[data]
struct Paid {
    account: u32,
}

/// Money came in.
#[event(authorize = may_follow)]
fn paid(event: &Paid, account: u32, _runs: State<Runs>) -> bool {
    event.account == account
}

#[allow(clippy::unused_async, reason = "`authorize` must be async")]
async fn may_follow(_account: u32, runs: State<Runs>) -> Result<()> {
    runs.add();
    Ok(())
}

macro_rules! bank {
    ($runs:expr) => {
        server![account, rates, paid].state($runs.clone())
    };
}

fn poll() -> serde_json::Value {
    json!({ "name": "paid", "arguments": { "account": "7" } })
}

#[mcp_runtime::test]
async fn middleware_sees_each_use_and_passes_values_on() -> Result<()> {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let log = Arc::clone(&seen);
    let record = move |call: Call, next: Next| {
        let log = Arc::clone(&log);
        async move {
            let arguments = json!(call.arguments()?);
            let line =
                format!("{:?} {} {:?} {arguments}", call.action(), call.item().name(), call.uri());
            call.insert(Branch("north"));
            let outcome = next.run(call).await?;
            assert_eq!(outcome, Outcome::Passed);
            log.lock().unwrap().push(line);
            Ok(outcome)
        }
    };
    let server = bank!(Runs::default()).middleware(record).build()?;
    for era in ERAS {
        let client = Client::new(&server).with_revision(era);
        assert_eq!(client.resources().await?[1].name(), "north");
        assert_eq!(*client.complete("bank://account/{number}", "number", "").await?, ["7"]);
        client.listen(&["bank://ACCOUNT/007"]).await?;
        assert_eq!(
            std::mem::take(&mut *seen.lock().unwrap()),
            [
                "List rates None {}",
                "List account None {}",
                "Complete account None {}",
                r#"Subscribe account Some("bank://account/7") {"number":7}"#,
            ]
        );
    }
    Wire::new(&server, STATELESS).result("events/poll", poll());
    assert_eq!(*seen.lock().unwrap(), [r#"Subscribe paid None {"account":7}"#]);
    Ok(())
}

#[mcp_runtime::test]
async fn no_function_runs_behind_a_guard_however_it_refuses() -> Result<()> {
    let refusals: [fn() -> Result<Outcome>; 3] = [
        || Err(Error::invalid_params("closed")),
        || Ok(Outcome::Tool(ToolResult::error("closed"))),
        || Ok(Outcome::Passed),
    ];
    for refusal in refusals {
        let runs = Runs::default();
        let server =
            bank!(runs).middleware(move |_: Call, _: Next| async move { refusal() }).build()?;
        for era in ERAS {
            let client = Client::new(&server).with_revision(era);
            let listed = client.resources().await?;
            assert_eq!(listed.iter().map(Resource::name).collect::<Vec<_>>(), ["rates"]);
            assert!(listed[0].annotations().last_modified().is_none());
            assert!(client.complete("bank://account/{number}", "number", "").await.is_err());
            assert!(client.listen(&["bank://account/7"]).await.is_err());
        }
        let mut wire = Wire::new(&server, STATELESS);
        wire.error("events/poll", poll());
        wire.error("events/stream", poll());
        assert_eq!(runs.count(), 0);
    }
    Ok(())
}

#[test]
fn only_an_invocation_can_ask() {
    async fn curious(call: Call, next: Next) -> Result<Outcome> {
        assert_eq!(call.action(), Action::Subscribe);
        ask_name(call.context(), "teller").await?;
        next.run(call).await
    }
    let server = bank!(Runs::default()).middleware(curious).build().unwrap();
    for mut wire in [willing(&server, STATELESS), Wire::new(&server, STATELESS)] {
        assert_says(&wire.error("events/poll", poll())["message"], "can ask the client");
    }
}

#[mcp_runtime::test]
async fn a_rate_limit_counts_subscriptions_and_not_lists_or_completions() -> Result<()> {
    let server = bank!(Runs::default()).middleware(RateLimit::per_hour(1)).build()?;
    let client = Client::new(&server);
    for _ in 0..2 {
        assert_eq!(*client.complete("bank://account/{number}", "number", "").await?, ["7"]);
    }
    client.listen(&["bank://rates"]).await?;
    assert_eq!(client.read("bank://rates").await.unwrap_err().code(), 429);
    Ok(())
}
