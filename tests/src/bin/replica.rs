//! The server that `tests/interop/replicas` starts, kills and cuts off from its store.
//!
//! `REPLICA` names this process in results. A bearer token is its holder's name. A tool that takes a
//! `gate` waits until there is a file at that path.

use std::{env, fs::File, future::pending, io::Write, path::Path, process, thread, time::Duration};

use mcp_runtime::{Caller, LogLevel, Notifier, Result, prelude::*};
use tokio::time::sleep;

const GLANCE: Duration = Duration::from_millis(20);

fn replica() -> String {
    env::var("REPLICA").unwrap_or_default()
}

async fn pass(gate: &str, ctx: &RequestContext) {
    ctx.progress_with_message(1.0, None, format!("waiting on {}", replica()));
    while !Path::new(gate).exists() {
        sleep(GLANCE).await;
    }
}

#[data(form)]
struct Guest {
    name: String,
}

async fn ask_name(ctx: &RequestContext, key: &str) -> Result<String> {
    let guest = ctx.elicit::<Guest>(key, "Your name?").await?.accepted();
    Ok(guest.map(|guest| guest.name).unwrap_or_default())
}

/// A page.
#[resource(uri = "wiki://pages/{name}")]
fn page(name: String) -> String {
    name
}

/// Report a change to each of these pages.
#[tool]
fn edit(names: Vec<String>, notifier: Notifier) {
    for name in names {
        notifier.resource_updated(format!("wiki://pages/{name}"));
    }
}

/// Log at two levels, and name the replica.
#[tool]
async fn chat(ctx: RequestContext) -> String {
    ctx.log(LogLevel::Debug, "debug");
    ctx.log(LogLevel::Error, "error");
    replica()
}

/// Leave a mark in a file, and then ask for a name.
#[tool]
async fn sign(book: String, ctx: RequestContext) -> Result<String> {
    writeln!(File::options().create(true).append(true).open(book)?, "{}", replica())?;
    ask_name(&ctx, "guest").await
}

/// Ask for a name.
#[tool(rerunnable)]
async fn greet(ctx: RequestContext) -> Result<String> {
    Ok(format!("{} greets {}", replica(), ask_name(&ctx, "guest").await?))
}

/// Say that it has begun, and never end.
#[tool]
async fn hang(ctx: RequestContext) {
    ctx.log(LogLevel::Error, "begun");
    pending::<()>().await;
}

/// Wait, and tell who began the work, who ended it, and for whom.
#[tool(task, idempotent, scopes = ["work"])]
async fn repeatable(gate: String, ctx: RequestContext) -> Result<String> {
    let first = ctx.once("first", async { replica() }).await?;
    pass(&gate, &ctx).await;
    let caller = ctx.caller().map(Caller::subject).unwrap_or_default();
    Ok(format!("begun by {first}, ended by {}, for {caller}", replica()))
}

/// Wait, on one replica only.
#[tool(task)]
async fn unrepeatable(gate: String, ctx: RequestContext) -> String {
    pass(&gate, &ctx).await;
    replica()
}

/// Wait in the wrong way, by holding up a thread of the runtime.
#[tool(task)]
async fn blocking(gate: String) -> String {
    while !Path::new(&gate).exists() {
        thread::sleep(GLANCE);
    }
    replica()
}

/// Wait, and then ask two questions in turn.
#[tool(task, idempotent, scopes = ["work"])]
async fn interview(gate: String, ctx: RequestContext) -> Result<String> {
    let first = ctx.once("first", async { replica() }).await?;
    pass(&gate, &ctx).await;
    let (host, guest) = (ask_name(&ctx, "host").await?, ask_name(&ctx, "guest").await?);
    Ok(format!("{host} and {guest}, begun by {first}, ended by {}", replica()))
}

/// End whichever process runs it.
#[tool(task, idempotent)]
async fn fatal(gate: String, ctx: RequestContext) {
    pass(&gate, &ctx).await;
    process::exit(1);
}

#[mcp_runtime::main]
async fn main() -> Result<()> {
    let number = |name| env::var(name).ok().and_then(|text| text.parse::<u16>().ok());
    server![
        page,
        edit,
        chat,
        greet,
        sign,
        hang,
        repeatable,
        unrepeatable,
        blocking,
        interview,
        fatal
    ]
    .name(env::var("SERVER_NAME").unwrap_or("wiki".into()))
    .verifier(async |token| Ok(Some(Caller::new(token).with_scopes(["work"]))))
    .limits(|limits| {
        if let (Some(cap), Some(seconds)) = (number("CAP"), number("TASK_SECONDS")) {
            (limits.tasks, limits.sessions) = (cap.into(), cap.into());
            limits.task_ttl = Duration::from_secs(seconds.into());
        }
    })
    .run()
    .await
}
