//! A directory, served read-only as resources: the current one, `--root` or `FILES_ROOT`.
//!
//! ```text
//! cargo run -p examples --bin files -- list
//! cargo run -p examples --bin files -- read file:///Cargo.toml
//! ```
//!
//! `file:///` stands for that directory, and nothing outside it can be read. Inside it, these are
//! neither listed nor read: names that begin with a dot (`.git`, `.env`) or are not UTF-8, the
//! folders `target`, `node_modules` and `__pycache__`, what a `.gitignore` names, and private keys.

mod cursors;
mod gitignore;
mod index;
mod keys;
mod resources;
mod root;
#[cfg(test)]
mod tests;
mod tools;
mod walk;
mod watch;

use std::{path::PathBuf, thread};

use anyhow::Context;
use mcp_runtime::{MakeState, prelude::*, tokio};

use crate::{cursors::Cursors, root::Root, watch::Watch};

#[derive(clap::Args)]
struct Options {
    /// The directory to serve
    #[arg(long, env = "FILES_ROOT", value_name = "DIR", default_value = ".")]
    root: PathBuf,
}

fn app<Shape>(root: impl MakeState<Shape, State = Root>) -> mcp_runtime::Result<Server> {
    server![resources::file, tools::find_files, tools::read_text]
        .name("files")
        .state_with(root)
        .state(Cursors::default())
        .build()
}

#[mcp_runtime::main]
async fn main() -> mcp_runtime::Result<()> {
    let server = app(async |Options { root: path }| {
        Root::open(&path).with_context(|| {
            format!(
                "cannot serve {} (`--root` or `FILES_ROOT` names the directory)",
                path.display()
            )
        })
    })?;
    let (notifier, running) = (server.notifier(), server.run());
    tokio::spawn(async move {
        // Without a root, either `run` reports why, or the command serves nothing.
        let Ok(root) = server.state::<Root>().await else { return };
        // Watching begins with a visit to every folder, for which no request should wait.
        thread::spawn(move || match Watch::start(Root::clone(&root), notifier, watch::MODE) {
            Ok(watch) => watch.run(),
            Err(error) => eprintln!("changes to files will go unnoticed: {error}"),
        });
    });
    running.await
}
