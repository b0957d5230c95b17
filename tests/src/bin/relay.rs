//! Mounts one server with no prefix. `REMOTE` is its URL, or its command with a word on each line, and
//! `REVISION` holds it to one.

use std::env;

use mcp_runtime::{Error, Remote, prelude::*};

#[mcp_runtime::main]
async fn main() -> mcp_runtime::Result<()> {
    let place = env::var("REMOTE").map_err(Error::other)?;
    let mut words = place.lines();
    let mut remote = match words.next() {
        Some(program) if !program.starts_with("http") => Remote::command(program, words),
        _ => Remote::url(&place)?,
    };
    if let Ok(revision) = env::var("REVISION") {
        remote = remote.revision(revision.parse()?);
    }
    server![].mount("", remote).run().await
}
