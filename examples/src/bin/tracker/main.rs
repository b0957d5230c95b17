//! A server in front of an issue tracker's REST API. `docs/wrapping-an-api.md` walks through it.
//!
//! ```text
//! export TRACKER_TOKEN=demo
//! cargo run -p examples --bin tracker -- call list_issues
//! cargo run -p examples --bin tracker -- call edit_issue '{"number": 1, "assignee": null}'
//! cargo run -p examples --bin tracker -- --read-only --toolsets issues
//! ```
//!
//! Without `--url` it starts the small API of `demo`, whose data lasts as long as the process.

mod client;
mod comments;
mod demo;
mod error;
mod issues;
#[cfg(test)]
mod tests;

use std::sync::{Arc, OnceLock};

use mcp_runtime::{Error, MakeState, prelude::*};
use reqwest::Url;

use crate::client::Tracker;

#[derive(clap::Args)]
struct Options {
    /// Where the tracker is. Without it, a demonstration whose token is "demo"
    #[arg(long, env = "TRACKER_URL")]
    url: Option<Url>,
    /// The server's token for the tracker
    #[arg(long, env = "TRACKER_TOKEN", hide_env_values = true)]
    token: String,
}

async fn connect(Options { url, token }: Options) -> anyhow::Result<Tracker> {
    let url = match url {
        Some(url) => url,
        None => demo::start(demo::api()).await?,
    };
    Tracker::connect(url, token).await
}

fn app<Shape>(connect: impl MakeState<Shape, State = Tracker>) -> mcp_runtime::Result<Server> {
    // The verifier needs the tracker, which only the finished server can give.
    let built = Arc::new(OnceLock::<Server>::new());
    let server = Arc::clone(&built);
    let verifier = move |key: String| {
        let server = server.get().cloned().ok_or_else(|| Error::unavailable("not yet built"));
        async move { Ok(server?.state::<Tracker>().await?.sign_in(&key).await?) }
    };
    let server = server![Tracker, comments::Comments]
        .name("tracker")
        .instructions("The team's issues. List them before you open one, so as not to repeat it.")
        .state_with(connect)
        .verifier(verifier)
        .build()?;
    Ok(built.get_or_init(|| server).clone())
}

#[mcp_runtime::main]
async fn main() -> mcp_runtime::Result<()> {
    app(connect)?.run().await
}
