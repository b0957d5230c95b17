//! A server for `--reload` and `--trace`. To stand for another build, a copy of it gets a last line
//! `build=NAME`, which the system's loader ignores. For a real rebuild, compile it with `REBUILT_AS`.

use std::{
    convert::Infallible,
    fs::File,
    io::{Read, Seek, SeekFrom},
    path::Path,
    process,
    time::Duration,
};

use mcp_runtime::{DynamicTool, Emitter, Error, LogLevel, Notifier, Result, event, prelude::*};

struct Build {
    name: String,
}

fn build_name() -> Result<String> {
    let (mut program, mut end) = (File::open(std::env::current_exe()?)?, Vec::new());
    program.seek(SeekFrom::End(-32))?;
    program.read_to_end(&mut end)?;
    let end = String::from_utf8_lossy(&end);
    let compiled = option_env!("REBUILT_AS").unwrap_or("first");
    Ok(end.split_once("\nbuild=").map_or(compiled, |(_, name)| name).to_owned())
}

/// Name the build.
#[tool]
async fn which(build: State<Build>, ctx: RequestContext) -> String {
    ctx.log(LogLevel::Debug, "debug");
    build.name.clone()
}

async fn pass(gate: &str, ctx: &RequestContext) {
    ctx.progress(1.0, None);
    while !Path::new(gate).exists() {
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

/// Wait until there is a file at `gate`, and name the build.
#[tool]
async fn wait(gate: String, build: State<Build>, ctx: RequestContext) -> String {
    pass(&gate, &ctx).await;
    build.name.clone()
}

/// The same, as a task.
#[tool(task)]
async fn work(gate: String, build: State<Build>, ctx: RequestContext) -> String {
    pass(&gate, &ctx).await;
    build.name.clone()
}

/// Ask first, and name the build.
#[tool(confirm = "Sure?")]
fn ask(build: State<Build>) -> String {
    build.name.clone()
}

/// Report a change to the page.
#[tool]
fn edit(notifier: Notifier) {
    notifier.resource_updated("wiki://page");
}

#[resource(uri = "wiki://page")]
fn page() -> &'static str {
    "text"
}

#[data]
struct Rung {
    build: String,
}

/// The bell has rung.
#[event]
fn rung(_event: &Rung) -> bool {
    true
}

/// Wait until there is a file at `gate`, and ring the bell.
#[tool]
async fn ring(
    gate: String,
    build: State<Build>,
    events: Emitter<Rung>,
    ctx: RequestContext,
) -> Result<()> {
    pass(&gate, &ctx).await;
    events.emit(Rung { build: build.name.clone() }).await
}

/// Log large messages, each after the last could have been sent.
#[tool]
async fn flood(count: u16, ctx: RequestContext) {
    for _ in 0..count {
        ctx.log(LogLevel::Info, "x".repeat(256 << 10));
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    eprintln!("flooded");
}

/// End the process.
#[tool]
fn crash() {
    process::exit(7);
}

/// Give the id of the process.
#[tool]
fn pid() -> String {
    process::id().to_string()
}

#[mcp_runtime::main]
async fn main() -> Result<()> {
    let name = build_name()?;
    let mut server = server![which, wait, work, ask, edit, page, rung, ring, flood, crash, pid];
    match name.as_str() {
        "first" => {}
        "stored" | "stored again" => server = server.store_url("sqlite:store.db"),
        "failing" => return Err(Error::internal("this build is broken")),
        "hanging" => {
            eprintln!("hanging");
            std::future::pending::<()>().await;
        }
        _ => server = server.tool(DynamicTool::new("added", |(), _| async { "new" })),
    }
    let build = move || std::future::ready(Ok::<_, Infallible>(Build { name: name.clone() }));
    server
        .limits(|limits| limits.shutdown_grace = Duration::from_hours(1))
        .state_with(build)
        .run()
        .await
}
