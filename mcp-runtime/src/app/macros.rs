//! The macros, with examples that need this crate to run.

/// The name is the function's, and the description its doc comment. Each parameter is an argument,
/// unless it is an extractor such as [`State`](crate::State). A plain `fn` may block.
///
/// ```
/// use mcp_runtime::prelude::*;
///
/// /// Repeat a word.
/// #[tool(read_only, timeout = "5s")]
/// fn repeat(
///     /// The word.
///     #[arg(len = 1..=80)]
///     word: &str,
///     #[arg(default = 2, range = 1..=10)] times: usize,
/// ) -> String {
///     word.repeat(times)
/// }
///
/// assert_eq!(repeat("ha", 2), "haha");
/// ```
///
/// | Keys | |
/// |---|---|
/// | `name`, `title`, `description`, `icon`, `meta = { "com.example/key": 1 }` | How it is listed |
/// | `read_only`, `destructive`, `idempotent`, `open_world` | Hints, bare or `= false` |
/// | `timeout = "30s"`, `scopes = ["notes:write"]` | How long it may take, and who may call it |
/// | `toolset = "notes"` | The group that it is chosen with |
/// | `confirm = "Delete {id}?"` | Asks the user first. A client can replay a yes until it expires, so this does not promise at-most-once |
/// | `task`, `task(required)`, `task(deferred)` | Runs as a task |
/// | `ui = chart` | Links to an MCP Apps view |
/// | `input_schema = …` | A schema that is sent untouched (feature `raw-schema`) |
///
/// A parameter takes a doc comment, and `#[arg(…)]` with `name`, `default`, `range`, `len`,
/// `pattern`, `header` or `flatten`.
///
/// Text, numbers, bytes and [`Content`](crate::Content) are sent as content, and a
/// [`#[data]`](macro@crate::data) type as structured output. An `Err` is a result with `isError`.
pub use mcp_runtime_macros::tool;

/// A `uri` with variables is an RFC 6570 template, and each variable is a parameter. `None` is
/// "resource not found".
///
/// ```
/// use mcp_runtime::prelude::*;
///
/// /// Today's figures.
/// #[resource(uri = "shop://today", priority = 0.9, audience = [user])]
/// fn today() -> &'static str {
///     "12 orders"
/// }
///
/// /// One order.
/// #[resource(uri = "shop://order/{id}{?currency}", mime_type = "text/markdown")]
/// fn order(id: u64, currency: Option<String>) -> Option<String> {
///     (id <= 12).then(|| format!("# Order {id}\n\nIn {}.", currency.as_deref().unwrap_or("EUR")))
/// }
/// ```
///
/// | Keys | |
/// |---|---|
/// | `uri` | The URI or template; `file://<name>` by default |
/// | `name`, `title`, `description`, `icon`, `meta`, `mime_type`, `size` | How it is listed |
/// | `audience = [user, assistant]`, `priority = 0.9`, `last_modified` | Annotations |
/// | `ttl = "5m"`, `cache = public` | How a read may be cached |
/// | `list = all_orders` | Enumerates a template's resources: see [`Page`](crate::Page) |
/// | `timeout`, `scopes`, `toolset` | How long it may take, who may read it, and the group that it is chosen with |
///
/// A host or path variable that could lead out of a directory, as `..` does, is refused unless its
/// parameter has `#[arg(any_path)]`. Query variables are not screened.
pub use mcp_runtime_macros::resource;

/// It returns text, which is one message from the user, or [`Message`](crate::Message)s. Its keys
/// are `name`, `title`, `description`, `icon`, `meta`, `timeout`, `scopes` and `toolset`. Arguments
/// come as text, and are parsed into their types.
///
/// ```
/// use mcp_runtime::prelude::*;
///
/// /// Summarize a topic.
/// #[prompt]
/// fn summarize(topic: String, #[arg(default = 100)] words: u32) -> String {
///     format!("Summarize {topic} in {words} words.")
/// }
/// ```
pub use mcp_runtime_macros::prompt;

/// The block's type is then a set, to list in [`server!`](crate::server). `&self` is the server's
/// [`State<Self>`](crate::State), so leaving the state out does not compile. A method takes the same
/// keys and parameters as a function, and one without an attribute is left alone.
///
/// ```
/// use std::sync::Mutex;
///
/// use mcp_runtime::prelude::*;
///
/// #[derive(Default)]
/// struct Shelf {
///     books: Mutex<Vec<String>>,
/// }
///
/// #[handlers(toolset = "books")]
/// impl Shelf {
///     /// Put a book on the shelf.
///     #[tool]
///     fn add(&self, title: String) {
///         self.books.lock().unwrap().push(title);
///     }
/// }
///
/// #[handlers(Reading)]
/// impl Shelf {
///     /// One book.
///     #[resource(uri = "shelf://book/{position}")]
///     fn book(&self, position: usize) -> Option<String> {
///         self.books.lock().unwrap().get(position).cloned()
///     }
/// }
///
/// let server = server![Shelf, Reading].state(Shelf::default()).build()?;
/// # Ok::<(), mcp_runtime::Error>(())
/// ```
///
/// | Keys | |
/// |---|---|
/// | `pub Name`, first | Names the set, which a type's further blocks must do |
/// | `toolset = "books"` | The toolset of each method that names none |
/// | `scopes = ["books:write"]` | Scopes that each method needs, beside its own |
///
/// A generic block is listed with its types: `server![Shelf<Postgres>]`.
pub use mcp_runtime_macros::handlers;

/// The first parameter borrows the payload. The others are the subscription's arguments, which are
/// read as a tool's are, and extractors: a [`Caller`](crate::Caller) is the subscriber. The function
/// says whether this subscriber gets this occurrence. It runs for each of them, and must not block.
///
/// ```
/// use mcp_runtime::{Emitter, event, prelude::*};
///
/// #[data]
/// struct IssueOpened {
///     number: u64,
///     labels: Vec<String>,
/// }
///
/// /// An issue was opened.
/// #[event(name = "issue.opened")]
/// fn opened(event: &IssueOpened, label: Option<String>) -> bool {
///     label.is_none_or(|label| event.labels.contains(&label))
/// }
///
/// /// Open an issue.
/// #[tool]
/// async fn open_issue(labels: Vec<String>, events: Emitter<IssueOpened>) -> mcp_runtime::Result<()> {
///     events.emit(IssueOpened { number: 7, labels }).await
/// }
///
/// let server = server![opened, open_issue].build()?;
/// # Ok::<(), mcp_runtime::Error>(())
/// ```
///
/// | Keys | |
/// |---|---|
/// | `name`, `description`, `meta`, `scopes`, `toolset` | As on a [`tool`](crate::tool) |
/// | `authorize = f` | An async function of the same arguments and extractors, whose `Err` refuses or ends a subscription |
#[cfg(feature = "events")]
pub use mcp_runtime_macros::event;

/// It derives `Serialize`, `Deserialize` and `JsonSchema`, so `#[serde(…)]` and `#[schemars(…)]`
/// work, and doc comments become descriptions. `#[data(input)]` and `#[data(output)]` derive one
/// direction. `#[data(form)]` makes a [`Form`](crate::Form), whose fields must be flat.
///
/// ```
/// use mcp_runtime::prelude::*;
///
/// #[data]
/// #[serde(rename_all = "camelCase")]
/// struct Page {
///     /// Counted from one.
///     #[schemars(range(min = 1))]
///     page_number: u32,
/// }
/// ```
pub use mcp_runtime_macros::data;

/// It gives a [`ServerBuilder`](crate::ServerBuilder) with the calling package's name and version.
/// Two items with one name or URI do not compile. An item may have a `#[cfg(…)]` before it.
/// `Pages as "wiki"` names the tools and prompts of a set `wiki_search` and so on.
///
/// ```
/// use mcp_runtime::prelude::*;
///
/// mod clock {
///     /// Tell the time.
///     #[mcp_runtime::tool]
///     pub fn now() -> &'static str {
///         "noon"
///     }
/// }
///
/// let server: Server = server![clock::now].name("clock").build()?;
/// # Ok::<(), mcp_runtime::Error>(())
/// ```
pub use mcp_runtime_macros::server;

/// A library can export a set, and a set can hold others.
///
/// ```
/// use mcp_runtime::prelude::*;
///
/// /// Say yes.
/// #[tool]
/// fn yes() -> bool {
///     true
/// }
///
/// registry!(pub Oracle = [yes]);
///
/// let server = server![Oracle].build()?;
/// # Ok::<(), mcp_runtime::Error>(())
/// ```
pub use mcp_runtime_macros::registry;

/// The document is OpenAPI 3.0 or 3.1, in JSON or YAML, and its path is relative to `Cargo.toml`.
/// Each operation becomes a tool that sends a request to the set's [`Upstream`](crate::Upstream).
/// Naming an operation that the document lacks does not compile.
///
/// ```
/// use mcp_runtime::{Upstream, prelude::*};
///
/// mcp_runtime::openapi!(
///     pub Shop = "../examples/src/bin/bookshop/openapi.yaml",
///     tags = ["books"],
///     except = ["uploadCover"],
///     tools = { "deleteBook": (name = "remove_book", confirm = "Remove book {id}?") },
///     resources = { "getBook": (uri = "shop://book/{id}", priority = 0.9) },
/// );
///
/// let upstream = Upstream::<Shop>::new("https://shop.example/v1")?.bearer("secret");
/// let server = server![Shop].state(upstream).build()?;
/// # Ok::<(), mcp_runtime::Error>(())
/// ```
///
/// | Keys | |
/// |---|---|
/// | `tags = […]`, `only = […]` | The operations that have these tags, and these; with neither, all |
/// | `except = […]` | Operations to leave out |
/// | `preset = […]` | Parameters that the `Upstream` sets, and that are no arguments |
/// | `tools = { "id": (…) }` | The keys of [`#[tool]`](macro@crate::tool) for an operation |
/// | `resources = { "id": (uri = …) }` | A GET as a resource in place of a tool, with the keys of [`#[resource]`](macro@crate::resource) |
///
/// An operation is known by its `operationId`, or as `"GET /books/{id}"`.
#[cfg(feature = "openapi")]
pub use mcp_runtime_macros::openapi;

/// `#[tokio::main]` works too. It then waits at exit for an `async fn` that blocks by mistake, and
/// with a single worker, such a function stalls every other HTTP request.
pub use mcp_runtime_macros::main;

/// See [`testing`](crate::testing) for a client to call the server with.
pub use mcp_runtime_macros::test;
