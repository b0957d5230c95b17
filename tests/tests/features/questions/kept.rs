//! A handler that asks a stateless client runs once.

use std::{
    sync::atomic::{AtomicUsize, Ordering::SeqCst},
    time::Duration,
};

use mcp_runtime::{Call, LogLevel, Next, Outcome, RateLimit, Result, Server, prelude::*};
use serde_json::{Value, json};
use tests::{ERAS, STATELESS, wire::Wire};
use tokio::time::{sleep, timeout};

use crate::{
    client::{
        Runs, accept, ask_name, assert_says, call_answering, named, next, retry, text, tool,
        willing,
    },
    paused::DirectClient,
};

/// Print a ticket, and then ask whose it is.
#[tool]
async fn print(ctx: RequestContext, runs: State<Runs>) -> Result<String> {
    let number = runs.add();
    let name = ask_name(&ctx, "holder").await?;
    ctx.progress(1.0, 1.0);
    ctx.log(LogLevel::Info, "printed");
    ctx.set_result_meta("com.example/number", number)?;
    Ok(format!("ticket {number} for {name}"))
}

/// Print a ticket for two.
#[tool]
async fn pair(ctx: RequestContext, runs: State<Runs>) -> Result<String> {
    let number = runs.add();
    let first = ask_name(&ctx, "first").await?;
    Ok(format!("ticket {number} for {first} and {}", ask_name(&ctx, "second").await?))
}

/// Ask first.
#[tool(rerunnable)]
async fn careful(ctx: RequestContext, runs: State<Runs>) -> Result<String> {
    let name = ask_name(&ctx, "holder").await?;
    Ok(format!("ticket {} for {name}", runs.add()))
}

/// Shred the tickets.
#[tool(destructive, confirm = "Shred them?")]
fn shred(runs: State<Runs>) -> usize {
    runs.add()
}

/// Ask, but not for long.
#[tool]
async fn hurry(ctx: RequestContext, runs: State<Runs>) -> Result<String> {
    let name = timeout(Duration::from_secs(5), ask_name(&ctx, "holder")).await;
    runs.add();
    name.unwrap_or_else(|_| Ok("too late".into()))
}

/// Ask, and say when it is dropped.
#[tool]
async fn watch(ctx: RequestContext, runs: State<Runs>) -> Result<String> {
    let watcher = ctx.clone();
    tokio::spawn(async move {
        watcher.cancelled().await;
        runs.add();
    });
    ask_name(&ctx, "holder").await
}

/// Keep what JSON cannot hold.
#[tool]
async fn endless(ctx: RequestContext) -> Result<String> {
    Ok(format!("{:?}", ctx.once("limit", async { Some(f64::INFINITY) }).await?))
}

static SERIAL: AtomicUsize = AtomicUsize::new(0);

/// Void a ticket.
#[tool(confirm = "Void {serial}?")]
fn void(#[arg(default = SERIAL.fetch_add(1, SeqCst))] serial: usize) -> usize {
    serial
}

/// Book under a serial number.
#[tool(rerunnable)]
async fn book(
    #[arg(default = SERIAL.fetch_add(1, SeqCst))] serial: usize,
    ctx: RequestContext,
) -> Result<bool> {
    let first = ctx.once("serial", async { serial }).await?;
    ask_name(&ctx, "holder").await?;
    Ok(serial == first)
}

macro_rules! office {
    ($runs:expr) => {
        server![print, pair, careful, shred, hurry, watch, endless, void, book]
            .state($runs.clone())
            .state_key("7".repeat(64))
    };
}

const CONFIRM: &str = "mcp-runtime/confirm";

fn yes() -> Value {
    accept(json!({ "confirm": true }))
}

fn answered(wire: &mut Wire, name: &str) -> Value {
    retry(&tool(name), &wire.result("tools/call", tool(name)), "holder", &named("Ada"))
}

#[test]
fn a_handler_and_its_middleware_run_once_in_each_era() {
    static PASSES: AtomicUsize = AtomicUsize::new(0);
    async fn count(call: Call, next: Next) -> Result<Outcome> {
        PASSES.fetch_add(1, SeqCst);
        next.run(call).await
    }
    for era in ERAS {
        let server = office!(Runs::default()).middleware(count).build().unwrap();
        let done = call_answering(&mut willing(&server, era), "pair", &named("Ada"));
        assert_eq!(done.text(), "ticket 1 for Ada and Ada");
        assert_eq!(PASSES.swap(0, SeqCst), 1, "{era}");
    }
}

#[test]
fn a_confirmed_call_counts_once_against_a_rate_limit() {
    let server = office!(Runs::default()).middleware(RateLimit::per_hour(1)).build().unwrap();
    let mut wire = willing(&server, STATELESS);
    assert_eq!(call_answering(&mut wire, "shred", &yes()).text(), "1");
    assert_eq!(wire.error("tools/call", tool("shred"))["code"], 429);
}

/// Answers `print` on `second`, with a progress token and a log level that the first round lacked.
fn assert_goes_on(first: &Server, second: &Server) {
    let mut began = willing(first, STATELESS);
    let mut params = answered(&mut began, "print");
    params["_meta"] = json!({ "progressToken": "p", "io.modelcontextprotocol/logLevel": "info" });
    let mut wire = willing(second, STATELESS);
    let result = wire.result("tools/call", params);
    assert_eq!(text(&result), "ticket 1 for Ada");
    assert_eq!(result["_meta"]["com.example/number"], 1);
    assert_eq!(next(&mut wire, "notifications/progress")["params"]["progressToken"], "p");
    assert_eq!(next(&mut wire, "notifications/message")["params"]["data"], "printed");
}

#[test]
fn each_round_brings_its_own_progress_token_and_log_level() {
    let server = office!(Runs::default()).build().unwrap();
    assert_goes_on(&server, &server);
}

#[test]
fn a_round_without_a_usable_answer_leaves_the_handler_waiting() {
    let runs = Runs::default();
    let server = office!(runs).build().unwrap();
    let mut wire = willing(&server, STATELESS);
    let call = tool("print");
    let round = wire.result("tools/call", call.clone());

    let empty = retry(&call, &round, "other", &named("Bob"));
    assert_eq!(wire.result("tools/call", empty.clone())["inputRequests"], round["inputRequests"]);
    let mut unable = Wire::new(&server, STATELESS);
    assert_eq!(unable.error("tools/call", empty)["code"], -32021);
    let wrong = retry(&call, &round, "holder", &accept(json!({ "name": [] })));
    assert_says(&wire.error("tools/call", wrong)["message"], "holder");

    let right = retry(&call, &round, "holder", &named("Ada"));
    assert_eq!(text(&wire.result("tools/call", right)), "ticket 1 for Ada");
    assert_eq!(runs.count(), 1);
}

#[test]
fn a_round_that_is_sent_again_gets_the_same_question_unless_its_answer_differs() {
    let mut wire = willing(&office!(Runs::default()).build().unwrap(), STATELESS);
    let call = tool("pair");
    let first = wire.result("tools/call", call.clone());
    let lost = wire.result("tools/call", retry(&call, &first, "first", &named("Ada")));
    let changed = wire.error("tools/call", retry(&call, &first, "first", &named("Eve")));
    assert_says(&changed["message"], "`first` has been answered already");
    let second = wire.result("tools/call", retry(&call, &first, "first", &named("Ada")));
    assert_eq!(second["inputRequests"], lost["inputRequests"]);
    let last = wire.result("tools/call", retry(&call, &second, "second", &named("Bob")));
    assert_eq!(text(&last), "ticket 1 for Ada and Bob");
}

#[test]
fn a_handler_that_is_gone_is_run_again_only_where_that_does_no_harm() {
    let runs = Runs::default();
    let [mut before, mut after] =
        [(); 2].map(|()| willing(&office!(runs).build().unwrap(), STATELESS));

    let failed = after.result("tools/call", answered(&mut before, "print"));
    assert_eq!(failed["isError"], true);
    assert_says(text(&failed), "part of it may have been done");
    assert_eq!(runs.count(), 1);

    assert_eq!(
        text(&after.result("tools/call", answered(&mut before, "careful"))),
        "ticket 2 for Ada"
    );
    let round = before.result("tools/call", tool("shred"));
    let yes =
        retry(&tool("shred"), &round, "mcp-runtime/confirm", &accept(json!({ "confirm": true })));
    assert_eq!(text(&after.result("tools/call", yes)), "3");
    assert!(!after.result("tools/list", json!({})).to_string().contains("rerunnable"));
}

#[test]
fn a_call_that_is_run_again_has_the_defaults_that_it_computed() {
    let [mut before, mut after] =
        [(); 2].map(|()| willing(&office!(Runs::default()).build().unwrap(), STATELESS));
    assert_eq!(text(&after.result("tools/call", answered(&mut before, "book"))), "true");

    let round = before.result("tools/call", tool("void"));
    let result = after.result("tools/call", retry(&tool("void"), &round, CONFIRM, &yes()));
    let asked = &round["inputRequests"][CONFIRM]["params"]["message"];
    assert_eq!(*asked, format!("Void {}?", text(&result)));
}

#[test]
fn one_yes_starts_a_tool_once_however_often_and_wherever_it_is_sent() {
    let folder = tempfile::tempdir().unwrap();
    let url = format!("sqlite:{}", folder.path().join("store.db").display());
    let runs = Runs::default();
    let [mut a, mut b] =
        [(); 2].map(|()| willing(&office!(runs).store_url(&url).build().unwrap(), STATELESS));
    let again = retry(&tool("shred"), &a.result("tools/call", tool("shred")), CONFIRM, &yes());
    assert_eq!(text(&a.result("tools/call", again.clone())), "1");
    for wire in [&mut a, &mut b] {
        assert_says(text(&wire.result("tools/call", again.clone())), "has been started already");
    }
    assert_eq!(runs.count(), 1);
}

/// The sample says that its handler had begun, and lasts for a century.
#[test]
fn a_state_of_format_1_that_names_its_handler_still_opens() {
    let mut wire = willing(&office!(Runs::default()).name("office").build().unwrap(), STATELESS);
    let round = json!({ "requestState": include_str!("state-1-kept.txt").trim() });
    let result = wire.result("tools/call", retry(&tool("print"), &round, "holder", &named("Ada")));
    assert_says(text(&result), "part of it may have been done");
}

#[test]
fn with_a_store_the_answer_finds_the_handler_from_another_replica() {
    let folder = tempfile::tempdir().unwrap();
    let url = format!("sqlite:{}", folder.path().join("store.db").display());
    let runs = Runs::default();
    let [a, b] = [(); 2].map(|()| office!(runs).store_url(&url).build().unwrap());
    let [mut on_a, mut on_b] = [&a, &b].map(|server| willing(server, STATELESS));
    assert_goes_on(&a, &b);

    let call = tool("pair");
    let first = on_a.result("tools/call", call.clone());
    let wrong = on_b.error("tools/call", retry(&call, &first, "first", &accept(json!({}))));
    assert_eq!(wrong["code"], -32602);
    let second = on_b.result("tools/call", retry(&call, &first, "first", &named("Ada")));
    let last = retry(&call, &second, "second", &named("Bob"));
    assert_eq!(text(&on_b.result("tools/call", last.clone())), "ticket 2 for Ada and Bob");
    assert_says(text(&on_b.result("tools/call", last)), "no longer waiting");
    assert_eq!(runs.count(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_waiting_handlers_own_timers_run() {
    let runs = Runs::default();
    let mut client = DirectClient::connect(&office!(runs).build().unwrap(), STATELESS).await;
    let round = client.request("tools/call", tool("hurry")).await["result"].take();
    sleep(Duration::from_secs(6)).await;
    assert_eq!(runs.count(), 1);
    let late = client.request("tools/call", retry(&tool("hurry"), &round, "holder", &named("Ada")));
    assert_eq!(text(&late.await["result"]), "too late");
}

#[tokio::test(start_paused = true)]
async fn waiting_calls_count_against_the_budget_and_end_with_their_state() {
    let dropped = Runs::default();
    let server = office!(dropped).limits(|limits| limits.bytes_in_flight = 64 * 1024);
    let mut client = DirectClient::connect(&server.build().unwrap(), STATELESS).await;
    for _ in 0..2 {
        let round = client.request("tools/call", tool("watch")).await;
        assert_eq!(round["result"]["resultType"], "input_required");
    }
    let refused = client.request("tools/call", tool("watch")).await;
    assert_says(text(&refused["result"]), "too many calls wait for answers");
    let unkept = client.request("tools/call", tool("careful")).await;
    assert_eq!(unkept["result"]["resultType"], "input_required");

    sleep(Duration::from_mins(9)).await;
    assert_eq!(dropped.count(), 1);
    sleep(Duration::from_mins(2)).await;
    assert_eq!(dropped.count(), 3);
    let round = client.request("tools/call", tool("watch")).await;
    assert_eq!(round["result"]["resultType"], "input_required");
}

#[test]
fn once_refuses_a_value_that_would_come_back_as_another() {
    let result =
        willing(&office!(Runs::default()).build().unwrap(), STATELESS).call("endless", json!({}));
    assert_eq!(result["isError"], true);
    assert_says(text(&result), "the step `limit` was run, but its result cannot be kept");
}
