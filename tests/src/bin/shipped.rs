//! A server with every kind of option, and with descriptions that look like Markdown.

use std::{convert::Infallible, path::PathBuf};

use mcp_runtime::{Icon, Result, prelude::*};

const PIXEL: &str = "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAA\
                     CklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg==";

#[derive(clap::Args, Debug)]
struct Options {
    /// Where the `back` end | is.
    #[arg(long, env = "SHIP_URL")]
    url: String,
    #[arg(long, env = "SHIP_KEY", hide_env_values = true, default_value = "swordfish")]
    key: String,
    #[arg(long, env = "SHIP_RETRIES", default_value_t = 3)]
    retries: u8,
    #[arg(long, value_hint = clap::ValueHint::DirPath)]
    cache: Option<PathBuf>,
    #[arg(long, env = "SHIP_SHELF", value_hint = clap::ValueHint::DirPath)]
    shelf: Vec<PathBuf>,
    #[arg(long, value_parser = ["fast", "safe"], default_value = "safe")]
    mode: String,
    #[arg(long)]
    dry_run: bool,
    /// The author's own, which wins over the framework's.
    #[arg(long, hide = true)]
    trace: Option<u8>,
}

#[data]
struct Line {
    /// How many.
    count: u8,
}

/// <script>alert(1)</script> and [a link](https://example.com)
///
/// # Not a heading
/// 1. not a list
/// ```
#[tool(destructive, toolset = "orders", confirm = "Order?")]
fn order(
    /// One | two \| three
    zone: String,
    #[arg(default = "a|`b`\\|")] mark: String,
    lines: Vec<Line>,
) -> Line {
    Line { count: u8::try_from(zone.len() + mark.len() + lines.len()).unwrap_or(u8::MAX) }
}

/// Show the options.
#[tool(read_only)]
fn show(options: State<Options>) -> String {
    let Options { url, key, retries, cache, shelf, mode, dry_run, trace } = &*options;
    format!("{url} {key} {retries} {cache:?} {shelf:?} {mode} {dry_run} {trace:?}")
}

/// The terms.
#[resource(uri = "shop://terms", priority = 0.9, audience = [user])]
fn terms() -> &'static str {
    "None."
}

#[resource(uri = "shop://order/{id}")]
fn receipt(id: u64) -> String {
    id.to_string()
}

/// Complain.
#[prompt]
fn complain(
    /// About *what*.
    about: String,
) -> String {
    about
}

#[mcp_runtime::main]
async fn main() -> Result<()> {
    let icons = [Icon::new("https://example.com/a.png")?, Icon::new(PIXEL)?];
    server![order, show, terms, receipt, complain]
        .title(std::env::var("SHIP_TITLE").unwrap_or("The <b>shop</b>".into()))
        .website("https://example.com/shop")
        .privacy_policy("https://example.com/privacy")
        .icons(icons)
        .state_with(async |options: Options| Ok::<_, Infallible>(options))
        .run()
        .await
}
