//! Notes in a SQLite file, with full-text search.
//!
//! ```text
//! cargo run -p examples --bin notes -- call add_note title=Bread body="Rye, water and salt."
//! cargo run -p examples --bin notes -- call search_notes query=rye
//! cargo run -p examples --bin notes -- read notes://note/1
//! ```
//!
//! `--db` or `NOTES_DB` names the file, and `--user` or `NOTES_USER` the author of new notes.

mod db;
mod events;
mod prompts;
mod resources;
mod search;
#[cfg(test)]
mod tests;
mod tools;

use std::{convert::Infallible, path::PathBuf};

use anyhow::Context;
use mcp_runtime::{MakeState, prelude::*};

use crate::db::Db;

#[derive(clap::Args)]
struct Options {
    /// The file of notes, which is created if need be
    #[arg(long, env = "NOTES_DB", value_name = "FILE", default_value = "notes.db")]
    db: PathBuf,
    /// The author of new notes
    #[arg(long, env = "NOTES_USER", value_name = "NAME", default_value = "me")]
    user: String,
}

mcp_runtime::skills!(Skills = "skills/notes");

/// Whom the server works for. It is the server's own knowledge, which no client can change.
struct User {
    id: String,
}

fn app<D, U>(
    db: impl MakeState<D, State = Db>,
    user: impl MakeState<U, State = User>,
) -> mcp_runtime::Result<Server> {
    server![tools::Tools, resources::Resources, prompts::summarize, events::note_added, Skills]
        .name("notes")
        .instructions(
            "The user's notes. Search before you add one, so as not to write it twice. To merge \
             notes, read skill://tidy-notes/SKILL.md first.",
        )
        .state_with(db)
        .state_with(user)
        .build()
}

#[mcp_runtime::main]
async fn main() -> mcp_runtime::Result<()> {
    let db = async |Options { db: path, .. }| {
        Db::open(&path).with_context(|| {
            format!("cannot open {} (`--db` or `NOTES_DB` names the file)", path.display())
        })
    };
    let user = async |Options { user: id, .. }| Ok::<_, Infallible>(User { id });
    app(db, user)?.run().await
}
