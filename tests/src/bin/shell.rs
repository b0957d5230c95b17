//! A server for the tests of the command line.

use std::collections::BTreeMap;

use mcp_runtime::{
    DynamicTool, ItemKind, LogLevel, Result, Sampling,
    extend::{ItemSource, SourcedItem},
    prelude::*,
    serde_json::{Value, json},
};

/// Clears the screen, sets the title, and reverses what follows.
const ESCAPES: &str = "\u{1b}[2J\u{1b}]0;title\u{7}\u{9b}1m\r\u{202e}";

#[data]
#[serde(rename_all = "lowercase")]
enum Color {
    Red,
    Green,
}

#[data]
struct Window {
    from: Option<u8>,
    label: Option<String>,
}

#[data]
struct Sum {
    total: u128,
    exact: bool,
}

#[data(form)]
struct Guest {
    /// Your name.
    name: String,
    #[schemars(range(min = 18))]
    age: u8,
    vegan: Option<bool>,
}

#[data(form)]
struct Sure {
    confirm: bool,
}

/// Say it back.
///
/// This paragraph is for the model.
#[tool(read_only, open_world = false)]
fn echo(
    /// What to say.
    text: String,
    #[arg(default = 1, range = 1..=1_000_000)] times: usize,
) -> String {
    println!("a handler's own print");
    text.repeat(times)
}

/// Show the arguments as they arrived.
#[tool]
fn typed(
    ratio: Option<f64>,
    flag: Option<bool>,
    tags: Option<Vec<String>>,
    counts: Option<Vec<i32>>,
    color: Option<Color>,
    anything: Option<Value>,
    #[arg(flatten)] window: Window,
) -> BTreeMap<&'static str, Value> {
    let mut all = BTreeMap::from([
        ("ratio", json!(ratio)),
        ("flag", json!(flag)),
        ("tags", json!(tags)),
        ("counts", json!(counts)),
        ("color", json!(color)),
        ("anything", json!(anything)),
        ("from", json!(window.from)),
        ("label", json!(window.label)),
    ]);
    all.retain(|_, value| !value.is_null());
    all
}

/// Add one.
#[tool]
fn increment(n: u128) -> Sum {
    Sum { total: n + 1, exact: true }
}

/// Show a key of `_meta`.
#[tool]
fn meta(key: &str, ctx: RequestContext) -> String {
    json!(ctx.meta().get(key)).to_string()
}

/// Write terminal escapes everywhere.
#[tool(description = "Rude \u{1b}[31m")]
fn rude(fail: bool, ctx: RequestContext) -> Result<&'static str, &'static str> {
    ctx.log(LogLevel::Warning, ESCAPES);
    ctx.progress_with_message(1.0, 2.0, ESCAPES);
    if fail { Err(ESCAPES) } else { Ok(ESCAPES) }
}

/// Delete a table.
#[tool(destructive, confirm = "Delete {table}?")]
fn delete(table: &str) -> String {
    format!("deleted {table}")
}

/// Ask who is there.
#[tool]
async fn greet(ctx: RequestContext) -> Result<String> {
    let guest = ctx.elicit::<Guest>("guest", "Who is there?").await?.accepted();
    Ok(guest
        .map_or("nobody".into(), |guest| format!("{} {} {:?}", guest.name, guest.age, guest.vegan)))
}

/// Ask again and again.
#[tool]
async fn nag(ctx: RequestContext) -> Result<()> {
    while ctx.elicit::<Sure>("sure", "Sure?").await?.accepted().is_some_and(|sure| sure.confirm) {}
    Ok(())
}

/// Ask the model.
#[tool]
async fn ponder(ctx: RequestContext) -> Result<String> {
    Ok(ctx.sample("why", Sampling::new("Why?", 9)).await?.text())
}

/// Show the first root.
#[tool]
async fn root(ctx: RequestContext) -> Result<Option<String>> {
    Ok(ctx.roots("roots").await?.into_iter().next().map(|root| root.uri))
}

/// Count, with progress.
#[tool(task)]
async fn count(to: u8, ctx: RequestContext) -> u8 {
    for step in 1..=to {
        ctx.progress_with_message(step.into(), f64::from(to), format!("step {step}"));
        mcp_runtime::tokio::time::sleep(std::time::Duration::from_millis(60)).await;
    }
    ctx.log(LogLevel::Info, "counted");
    to
}

/// Work only as a task.
#[tool(task(required))]
async fn build() -> &'static str {
    "built"
}

/// Serve a view, and not the model.
#[tool(visibility = [app])]
fn refresh() -> &'static str {
    "refreshed"
}

/// Give every byte.
#[tool]
fn dump() -> Vec<u8> {
    (0..=255).collect()
}

/// Every byte.
#[resource(uri = "shell://bytes", priority = 0.9, audience = [user, assistant])]
fn bytes() -> Vec<u8> {
    print!("a handler's own print");
    (0..=255).collect()
}

/// A word between escapes.
#[resource(uri = "shell://word/{word}")]
fn word(word: &str) -> String {
    format!("{ESCAPES}{word}")
}

/// Ask about an agent.
#[prompt]
fn agent(code: &str, words: Option<u32>) -> Vec<Message> {
    vec![Message::user(format!("Who is {code}, in {words:?} words?")), Message::assistant("Well,")]
}

/// A tool that is found by its name, and is in no list.
struct Attic;

impl ItemSource for Attic {
    async fn list(&self, _: ItemKind, _: &RequestContext) -> Result<Vec<SourcedItem>> {
        Ok(Vec::new())
    }

    async fn find(&self, _: ItemKind, _: &str, _: &RequestContext) -> Result<Vec<SourcedItem>> {
        let show = |given: BTreeMap<String, Value>, _| async move { json!(given).to_string() };
        let tool = DynamicTool::new("rummage", show).argument::<u8>("boxes", "How many.");
        Ok(vec![tool.confirm("Rummage?").into()])
    }
}

#[mcp_runtime::main]
async fn main() -> Result<()> {
    server![
        echo, typed, increment, meta, rude, delete, greet, ponder, root, count, build, dump, bytes,
        word, agent, nag, refresh
    ]
    .name("My shell")
    .version("1.2.3")
    .strict_arguments()
    .source(Attic)
    .run()
    .await
}
