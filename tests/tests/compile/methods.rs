//! `#[handlers]`, and prefixes.

use std::sync::{Arc, Mutex};

use mcp_runtime::{
    Server, State, data, handlers, prompt, registry, resource, server, testing::Client, tool,
};
use serde_json::json;

use crate::{call, connect, listed, read};

/// A module with the name of a method, which a function's companion would hide.
mod add {
    #[mcp_runtime::data(input)]
    pub(super) struct Arguments {
        pub(super) title: String,
    }
}

#[derive(Default)]
struct Shelf {
    name: String,
    books: Mutex<Vec<String>>,
}

#[handlers]
impl Shelf {
    const MOST: usize = 3;
    const PRIORITY: f64 = 0.5;

    fn new(name: &str) -> Self {
        Self { name: name.to_owned(), ..Self::default() }
    }

    /// Add a book.
    #[tool(alias = "put")]
    async fn add(&self, #[arg(flatten)] book: add::Arguments) -> usize {
        let mut books = self.books.lock().unwrap();
        books.push(book.title);
        books.len()
    }

    /// The first books.
    #[mcp_runtime::tool(read_only, ui = Self::view)]
    fn first(&self, #[arg(default = Self::MOST, range = 1..=Self::MOST)] count: usize) -> String {
        self.books.lock().unwrap().iter().take(count).cloned().collect::<Vec<_>>().join(", ")
    }

    #[resource(uri = "ui://shelf/view", mime_type = "text/html;profile=mcp-app")]
    fn view() -> &'static str {
        "<!doctype html>"
    }

    #[resource(uri = "shelf://name", priority = Self::PRIORITY)]
    async fn name(&self) -> &str {
        &self.name
    }

    #[prompt]
    fn review(self: Arc<Self>, #[arg(complete = Self::titles)] title: &str) -> String {
        format!("Review {title} from {}.", self.name)
    }

    #[expect(clippy::needless_pass_by_value, reason = "a completer takes its extractors by value")]
    fn titles(shelf: State<Self>) -> Vec<String> {
        shelf.books.lock().unwrap().clone()
    }

    /// Say whether this is a test.
    #[cfg(test)]
    #[tool]
    fn is_test(&self) -> bool {
        true
    }

    /// Say whether this is a test.
    #[cfg(not(test))]
    #[tool]
    fn is_test(&self, missing: Missing) -> bool {
        false
    }
}

#[handlers(pub Cleaning)]
impl Shelf {
    /// Remove every book.
    #[tool]
    fn clear(self: &Arc<Self>) -> usize {
        self.books.lock().unwrap().drain(..).count()
    }
}

fn shelf() -> mcp_runtime::Result<Server> {
    server![Shelf, Cleaning].state(Shelf::new("fiction")).build()
}

#[test]
fn the_blocks_of_a_type_share_the_servers_value() {
    let mut wire = connect(shelf());
    assert_eq!(listed(&mut wire, "tools", "name"), json!(["add", "first", "is_test", "clear"]));
    assert_eq!(call(&mut wire, "add", json!({ "title": "Emma" })), "1");
    assert_eq!(call(&mut wire, "put", json!({ "title": "Kim" })), "2");
    assert_eq!(call(&mut wire, "first", json!({})), "Emma, Kim");
    assert_eq!(call(&mut wire, "is_test", json!({})), "true");
    assert_eq!(call(&mut wire, "clear", json!({})), "2");
}

#[test]
fn a_result_may_borrow_from_self() {
    assert_eq!(read(&mut connect(shelf()), "shelf://name"), "fiction");
}

#[test]
fn keys_may_name_self() {
    let mut wire = connect(shelf());
    let count = &listed(&mut wire, "tools", "inputSchema")[1]["properties"]["count"];
    assert_eq!((&count["default"], &count["maximum"]), (&json!(3), &json!(3)));
    assert_eq!(listed(&mut wire, "tools", "_meta")[1]["ui"]["resourceUri"], "ui://shelf/view");
    assert_eq!(listed(&mut wire, "resources", "annotations")[1]["priority"], 0.5);

    call(&mut wire, "add", json!({ "title": "Emma" }));
    let asked = json!({
        "ref": { "type": "ref/prompt", "name": "review" },
        "argument": { "name": "title", "value": "" },
    });
    assert_eq!(wire.result("completion/complete", asked)["completion"]["values"], json!(["Emma"]));
}

#[mcp_runtime::test]
async fn a_method_stays_an_ordinary_one() {
    let shelf = Shelf::new("poetry");
    assert_eq!(shelf.add(add::Arguments { title: "Ariel".into() }).await, 1);
    assert_eq!(shelf.first(1), "Ariel");
}

trait Store: Send + Sync {
    type Key: serde::de::DeserializeOwned + schemars::JsonSchema + Send;
    const PAGE: u32;

    fn get(&self, key: Self::Key) -> impl Future<Output = String> + Send;
}

struct Numbered;

impl Store for Numbered {
    type Key = u32;
    const PAGE: u32 = 10;

    async fn get(&self, key: u32) -> String {
        format!("row {key}")
    }
}

struct Named;

impl Store for Named {
    type Key = String;
    const PAGE: u32 = 20;

    async fn get(&self, key: String) -> String {
        format!("file {key}")
    }
}

struct Archive<S>(S);

#[handlers]
impl<S: Store> Archive<S> {
    /// Get a record.
    #[tool(alias = "fetch")]
    async fn get(&self, key: S::Key) -> String {
        self.0.get(key).await
    }

    /// Say how many records a page has.
    #[tool]
    fn page(&self, #[arg(default = S::PAGE, range = 1..=S::PAGE)] size: u32) -> u32 {
        size
    }

    #[cfg(not(test))]
    #[tool]
    fn absent(&self) {}
}

#[handlers(Direct)]
impl<S> Archive<S>
where
    S: Store<Key = u32>,
{
    #[resource(uri = "archive://row/{key}")]
    async fn row(key: u32, store: State<S>) -> String {
        store.get(key).await
    }
}

#[test]
fn a_generic_block_is_listed_with_its_types() {
    let server = server![Archive<Numbered>, Archive<Named> as "files", Direct<Numbered>];
    let mut wire =
        connect(server.state(Archive(Numbered)).state(Archive(Named)).state(Numbered).build());
    let schemas = listed(&mut wire, "tools", "inputSchema");
    assert_eq!(schemas[0]["properties"]["key"]["type"], "integer");
    assert_eq!(schemas[2]["properties"]["key"]["type"], "string");
    assert_eq!(call(&mut wire, "get", json!({ "key": 7 })), "row 7");
    assert_eq!(call(&mut wire, "files_get", json!({ "key": "a" })), "file a");
    assert_eq!(call(&mut wire, "files_page", json!({})), "20");
    assert_eq!(read(&mut wire, "archive://row/3"), "row 3");
}

#[data]
struct Point {
    x: i32,
}

#[handlers]
impl Point {
    /// Mirror a point.
    #[tool]
    fn mirror(point: Self) -> Self {
        Self { x: -point.x }
    }
}

#[test]
fn a_block_without_self_needs_no_state() {
    let mut wire = connect(server![Point].build());
    assert_eq!(call(&mut wire, "mirror", json!({ "point": { "x": 2 } })), r#"{"x":-2}"#);
}

/// Count nothing.
#[tool]
fn first() -> u8 {
    0
}

registry!(Library = [Shelf as "shelf", first]);

#[test]
fn prefixes_nest_and_rename_tools_prompts_and_aliases_but_no_resource() {
    let server = server![Library as "city", first, first as "other"];
    let mut wire = connect(server.state(Shelf::new("maps")).build());
    let tools = ["city_shelf_add", "city_shelf_first", "city_shelf_is_test", "city_first"];
    assert_eq!(
        listed(&mut wire, "tools", "name"),
        json!([&tools[..], &["first", "other_first"]].concat())
    );
    assert_eq!(listed(&mut wire, "prompts", "name"), json!(["city_shelf_review"]));
    assert_eq!(listed(&mut wire, "resources", "name"), json!(["view", "name"]));
    assert_eq!(read(&mut wire, "shelf://name"), "maps");
    assert_eq!(call(&mut wire, "city_shelf_put", json!({ "title": "Atlas" })), "1");
}

#[mcp_runtime::test]
async fn a_name_without_its_prefix_is_unknown() {
    let client = Client::new(server![Shelf as "shelf"].state(Shelf::default()).build().unwrap());
    client.call("shelf_put", json!({ "title": "Emma" })).await.unwrap();
    for name in ["add", "put"] {
        let error = client.call(name, json!({ "title": "Emma" })).await.unwrap_err();
        assert!(error.to_string().contains("unknown tool"), "{error}");
    }
}

struct Forge;

#[handlers(toolset = "issues")]
impl Forge {
    /// Open an issue.
    #[tool]
    fn open_issue() {}

    /// Merge a pull request.
    #[tool(toolset = "pulls")]
    fn merge() {}

    #[resource(uri = "forge://issues")]
    fn issues() -> u8 {
        0
    }
}

#[test]
fn a_blocks_toolset_is_that_of_each_method_that_names_none() {
    for (toolset, tools, resources) in [
        ("issues", json!(["open_issue"]), json!(["issues"])),
        ("pulls", json!(["merge"]), json!([])),
    ] {
        let mut wire = connect(server![Forge].toolsets([toolset]).build());
        assert_eq!(listed(&mut wire, "tools", "name"), tools);
        assert_eq!(listed(&mut wire, "resources", "name"), resources);
    }
}

type Shared<S> = State<S>;

#[handlers(Hidden)]
impl<S: Store> Archive<S> {
    /// Take a state that only an alias shows.
    #[tool]
    fn hidden(_store: Shared<S>) {}
}

#[test]
fn a_generic_state_behind_an_alias_is_missed_at_the_start() {
    let error = server![Hidden<Named>].build().unwrap_err().to_string();
    assert!(error.contains("tool `hidden` takes `State<"), "{error}");
}

struct Labeller {
    labels: Vec<String>,
}

#[handlers(scopes = ["forge"])]
impl Labeller {
    fn labels(&self, typed: String) -> Vec<&str> {
        let matches = move |label: &&str| label.starts_with(&typed);
        self.labels.iter().map(String::as_str).filter(matches).collect()
    }

    async fn all(self: Arc<Self>) -> mcp_runtime::Result<Vec<mcp_runtime::Resource>> {
        mcp_runtime::tokio::task::yield_now().await;
        let link = |label| mcp_runtime::Resource::new(format!("forge://{label}"), label);
        Ok(self.labels.iter().map(link).collect::<Result<_, _>>()?)
    }

    #[resource(uri = "forge://{label}", list = Self::all)]
    fn label(#[arg(complete = Self::labels)] label: String) -> String {
        label
    }

    /// Merge.
    #[tool(scopes = ["merge", "forge"])]
    fn merge() {}
}

fn labeller() -> mcp_runtime::Result<Server> {
    server![Labeller].state(Labeller { labels: vec!["bug".into(), "docs".into()] }).build()
}

#[test]
fn a_callback_takes_self() {
    let mut wire = connect(labeller());
    assert_eq!(listed(&mut wire, "resources", "uri"), json!(["forge://bug", "forge://docs"]));
    let typed = json!({
        "ref": { "type": "ref/resource", "uri": "forge://{label}" },
        "argument": { "name": "label", "value": "d" },
    });
    assert_eq!(wire.result("completion/complete", typed)["completion"]["values"], json!(["docs"]));
}

#[mcp_runtime::test]
async fn the_scopes_of_a_block_are_needed_beside_a_methods_own() {
    let holding = |scopes: &[&str]| {
        let caller = mcp_runtime::Caller::new("ada").with_scopes(scopes.iter().copied());
        Client::new(labeller().unwrap()).with_caller(caller)
    };
    assert_eq!(holding(&["merge"]).read("forge://bug").await.unwrap_err().code(), 403);
    assert_eq!(holding(&["forge"]).read("forge://bug").await.unwrap().text(), "bug");
    for too_few in ["merge", "forge"] {
        let refusal = holding(&[too_few]).call("merge", ()).await.unwrap_err();
        assert_eq!(refusal.data().unwrap()["scopes"], json!(["merge", "forge"]));
    }
    assert!(!holding(&["merge", "forge"]).call("merge", ()).await.unwrap().is_error());
}
