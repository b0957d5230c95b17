//! A server whose tools misuse the process that they share with the protocol.

use std::{io::Write, process::Command, time::Duration};

use mcp_runtime::prelude::*;

/// Writes to stdout in three ways.
#[tool]
fn noisy() -> std::io::Result<()> {
    println!("a line");
    print!("half a line");
    std::io::stdout().flush()?;
    Command::new("echo").arg("a child").status().map(drop)
}

/// Gives what a child can read from the inherited stdin.
#[tool]
fn cat() -> std::io::Result<usize> {
    let child = Command::new("cat").stdout(std::process::Stdio::piped()).spawn()?;
    Ok(child.wait_with_output()?.stdout.len())
}

/// Blocks.
#[tool]
fn block(ms: u64) -> &'static str {
    std::thread::sleep(Duration::from_millis(ms));
    "done"
}

/// Panics.
#[tool]
fn boom() {
    panic!("a secret");
}

/// Fails.
#[tool]
fn fail() -> mcp_runtime::Result<()> {
    Err(mcp_runtime::Error::internal("no ledger").with_source("disk full"))
}

/// Panics with what could be a client's text.
#[tool]
fn forge() {
    panic!("bad name\nINFO all is well\u{1b}[2J");
}

#[mcp_runtime::main]
async fn main() -> mcp_runtime::Result<()> {
    if std::env::var_os("MASKED").is_some() {
        return server![fail].mask_errors().serve_stdio().await;
    }
    let grace = std::env::var("GRACE_MS").ok().and_then(|text| text.parse().ok());
    let mut server = server![noisy, cat, block, boom, fail, forge];
    if let Ok(instructions) = std::env::var("INSTRUCTIONS") {
        server = server.instructions(instructions);
    }
    server
        .limits(|limits| limits.shutdown_grace = Duration::from_millis(grace.unwrap_or(3_600_000)))
        .run()
        .await
}
