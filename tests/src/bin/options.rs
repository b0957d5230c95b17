//! A server with options of its own. It says on stdout when its state is made, which must not reach
//! a client. `mcp …` is its command line behind a subcommand.

use std::path::PathBuf;

use mcp_runtime::{Error, Fallback, Result, prelude::*};

#[derive(clap::Args, Debug)]
struct Options {
    /// Where the back end is.
    #[arg(short, long, env = "APP_URL")]
    url: String,
    #[arg(long, env = "APP_PIN", hide_env_values = true)]
    pin: u32,
    #[arg(long, env = "APP_CACHE", default_value = "cache")]
    cache: PathBuf,
    #[arg(long, num_args = 1..)]
    tags: Vec<String>,
    #[arg(short, action = clap::ArgAction::Count)]
    verbose: u8,
    #[arg(long)]
    remote: bool,
    #[arg(long, env = "APP_KEY", hide_env_values = true, default_value = "swordfish")]
    key: String,
    #[arg(long, env = "APP_OFFSET", allow_negative_numbers = true)]
    offset: Option<i32>,
    #[arg(long, allow_hyphen_values = true)]
    extra: Option<String>,
    #[arg(long, env = "APP_SPEED", value_parser = ["fast", "slow"])]
    speed: Option<String>,
    #[arg(long, env = "APP_PEER")]
    peer: Option<std::net::SocketAddr>,
}

/// Show the options.
#[tool(read_only, toolset = "looking")]
fn show(options: State<Options>) -> String {
    let Options { url, pin, tags, verbose, remote, .. } = &*options;
    format!("{url} {pin} {tags:?} {verbose} {remote}")
}

/// Empty the cache.
#[tool(toolset = "changing", alias = "wipe")]
fn clear(options: State<Options>) -> String {
    format!("cleared {}", options.cache.display())
}

/// Drop everything.
#[tool(confirm = "Drop it?")]
fn drop_all() -> &'static str {
    "dropped"
}

#[resource(uri = "app://cache", toolset = "changing")]
fn cache(options: State<Options>) -> String {
    options.cache.display().to_string()
}

#[mcp_runtime::main]
async fn main() -> Result<()> {
    let connect = async |options: Options| {
        println!("connecting");
        if options.url == "down" {
            Err(Error::internal("the back end is down"))
        } else {
            Ok(options)
        }
    };
    let mut server = server![show, clear, drop_all, cache].name("app").state_with(connect);
    if let Ok(hidden) = std::env::var("APP_HIDES") {
        server = server.visible(move |item, _| item.toolset() != Some(hidden.as_str()));
    }
    server = match std::env::var("APP_LOCKS").as_deref() {
        Ok("tools") => server.read_only(true),
        Ok("toolsets") => server.toolsets(["looking"]),
        Ok("fallback") => server.when_cannot_confirm(Fallback::Refuse),
        _ => server,
    };
    if std::env::args().nth(1).is_some_and(|word| word == "mcp") {
        return server.run_from(std::env::args().skip(1)).await;
    }
    server.run().await
}
