//! Test a server in its own process, as a client would use it.
//!
//! A [`Client`] writes JSON-RPC, and the server decodes, dispatches and encodes it just as it does
//! over stdio. Only the pipe is left out.
//!
//! ```
//! use mcp_runtime::{prelude::*, serde_json::json, testing::Client};
//!
//! /// Split a text into words.
//! #[tool(read_only)]
//! fn words(text: &str) -> Vec<String> {
//!     text.split_whitespace().map(String::from).collect()
//! }
//!
//! // In a test, this is `#[mcp_runtime::test]`.
//! #[mcp_runtime::main]
//! async fn main() -> mcp_runtime::Result<()> {
//!     let client = Client::new(server![words].build()?);
//!     let reply = client.call("words", json!({ "text": "to be" })).await?;
//!     assert_eq!(reply.output::<Vec<String>>()?, ["to", "be"]);
//!     Ok(())
//! }
//! ```

mod changes;
#[cfg(feature = "events")]
mod events;
mod reply;
mod request;
#[cfg(feature = "skills")]
mod skills;

use std::{borrow::Borrow, mem::take, sync::Arc};

use mcp_runtime_core::{
    revision::Revision,
    wire::{Message, Object, Resource, ResourceContents},
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use self::request::Recording;
use super::Server;
use crate::{
    base::{Lock, Result, opaque_debug},
    client::{ClientProfile, ClientRequest, Connection, messages},
    protocol::{List, ToolResult, json},
    request::{Caller, Origin, Principal},
    transport::in_process::InProcess,
};

pub use super::manifest::ManifestCheck;
pub use crate::client::{Log, Progress, Question};
pub use changes::{Change, Changes};
#[cfg(feature = "events")]
pub use events::{Occurrence, Subscription};
pub use reply::{Listed, Reply};
pub use request::Request;
#[cfg(feature = "skills")]
pub use skills::Skill;

/// A client of a server in the same process.
///
/// A test reads the same for every revision: the client does the handshake, the `input_required`
/// rounds and the following of tasks by itself. A JSON-RPC error is an `Err` whose
/// [`code`](crate::Error::code) is the one on the wire. A tool that fails is an `Ok` whose
/// [`is_error`](ToolResult::is_error) is true.
///
/// Clones share a connection, and what was heard on it. Each `with_…` method starts afresh.
///
/// ```
/// use mcp_runtime::{Caller, Revision, prelude::*, testing::Client};
///
/// /// The caller's own page.
/// #[resource(uri = "site://me")]
/// fn me(ctx: RequestContext) -> Option<String> {
///     Some(format!("Hello, {}.", ctx.caller()?.subject()))
/// }
///
/// # #[mcp_runtime::main] async fn main() -> mcp_runtime::Result<()> {
/// let server = server![me].build()?;
/// for revision in Revision::ALL {
///     let client = Client::new(&server).with_revision(*revision).with_caller(Caller::new("ada"));
///     assert_eq!(client.read("site://me").await?.text(), "Hello, ada.");
/// }
/// assert_eq!(Client::new(&server).read("site://me").await.unwrap_err().code(), -32602);
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Client {
    server: Tested,
    profile: ClientProfile,
    principal: Principal,
    meta: Object,
    /// The headers and extensions, once there are any.
    #[cfg(feature = "http")]
    http: Option<http::Request<()>>,
    connection: Arc<OnceCell<Arc<Connection>>>,
    recording: Arc<Lock<Recording>>,
}

#[derive(Clone, Debug)]
enum Tested {
    Own(Server),
    #[cfg(feature = "mount")]
    Remote(Box<crate::features::mount::Remote>),
}

impl Client {
    /// A client of the newest revision. It declares elicitation, sampling, roots and tasks, asks for
    /// progress and for logs of every level, and like a client on stdio holds every scope.
    pub fn new(server: impl Borrow<Server>) -> Self {
        Self::of(Tested::Own(server.borrow().clone()))
    }

    /// A client of a server in another process, in that server's newest revision unless the remote names
    /// one. Each `with_…` method connects again, and so starts another child.
    ///
    /// The server knows its client only by what the remote sends, so `with_caller`, `with_header` and
    /// `with_extension` make each request fail.
    #[cfg(feature = "mount")]
    pub async fn connect(remote: crate::features::mount::Remote) -> Result<Self> {
        let this = Self::of(Tested::Remote(Box::new(remote)));
        this.connection().await?;
        Ok(this)
    }

    fn of(server: Tested) -> Self {
        Self {
            server,
            profile: ClientProfile::new("mcp-runtime-test"),
            principal: Principal::Local,
            meta: Object::new(),
            #[cfg(feature = "http")]
            http: None,
            connection: Arc::default(),
            recording: Arc::default(),
        }
    }

    fn with(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        Self { connection: Arc::default(), recording: Arc::default(), ..self }
    }

    /// Speaks `revision`.
    #[must_use]
    pub fn with_revision(self, revision: Revision) -> Self {
        self.with(|client| {
            client.profile.revision = revision;
            #[cfg(feature = "mount")]
            if let Tested::Remote(remote) = &mut client.server {
                remote.revision = Some(revision);
            }
        })
    }

    /// Calls as if a verifier had found `caller`, who holds no scopes but their own. `None` is
    /// anyone who reaches an HTTP server without a token.
    #[must_use]
    pub fn with_caller(self, caller: impl Into<Option<Caller>>) -> Self {
        let principal = caller.into().map_or(Principal::Anonymous, Principal::verified);
        self.with(|client| client.principal = principal)
    }

    /// Declares these capabilities and no others, as the protocol writes them: `json!({})` for
    /// none, or `json!({ "sampling": {} })`.
    #[must_use]
    pub fn with_capabilities(self, capabilities: Value) -> Self {
        self.with(|client| client.profile.capabilities = capabilities)
    }

    /// Sets a key of `_meta` in every call, read, prompt, completion and list. For one request
    /// there is [`Request::meta`].
    #[must_use]
    pub fn with_meta(self, key: impl Into<String>, value: impl Into<Value>) -> Self {
        self.with(|client| drop(client.meta.insert(key.into(), value.into())))
    }

    /// Sets a header of every request, as [`headers`](crate::RequestContext::headers) and the choice
    /// of items see it. No verifier runs: use [`with_caller`](Self::with_caller) for that.
    ///
    /// # Panics
    ///
    /// If HTTP does not allow the name or the value.
    #[cfg(feature = "http")]
    #[must_use]
    #[track_caller]
    pub fn with_header(self, name: impl AsRef<str>, value: impl AsRef<str>) -> Self {
        let name: http::HeaderName = name.as_ref().parse().expect("a header needs a valid name");
        let value = value.as_ref().parse().expect("a header needs a valid value");
        self.with(|client| {
            client.http.get_or_insert_default().headers_mut().insert(name, value);
        })
    }

    /// Puts a value on every request, as a tower layer would, for
    /// [`Extension<T>`](crate::Extension).
    #[cfg(feature = "http")]
    #[must_use]
    pub fn with_extension<T: Clone + Send + Sync + 'static>(self, value: T) -> Self {
        self.with(|client| drop(client.http.get_or_insert_default().extensions_mut().insert(value)))
    }

    async fn connection(&self) -> Result<&Arc<Connection>> {
        self.connection.get_or_try_init(|| self.open()).await
    }

    async fn open(&self) -> Result<Arc<Connection>> {
        match &self.server {
            Tested::Own(server) => self.open_in_process(server).await,
            #[cfg(feature = "mount")]
            Tested::Remote(remote) => {
                #[cfg(feature = "http")]
                let has_http = self.http.is_some();
                #[cfg(not(feature = "http"))]
                let has_http = false;
                if has_http || !matches!(self.principal, Principal::Local) {
                    let why = "a server in another process takes credentials from its `Remote`";
                    return Err(crate::base::Error::fault(why));
                }
                remote.connect_alone(self.profile.clone()).await
            }
        }
    }

    #[cfg_attr(not(feature = "mount"), expect(clippy::unnecessary_wraps))]
    fn own_server(&self) -> Option<&Server> {
        match &self.server {
            Tested::Own(server) => Some(server),
            #[cfg(feature = "mount")]
            Tested::Remote(_) => None,
        }
    }

    async fn open_in_process(&self, server: &Server) -> Result<Arc<Connection>> {
        server.transport.start_in_process();
        // A test sees errors as a remote client does.
        let mut origin = Origin::new(self.principal.clone(), None);
        origin.is_local = false;
        #[cfg(feature = "http")]
        if let Some(request) = self.http.clone() {
            origin.carrier =
                Some(crate::transport::http::simulated_carrier(&server.registry, request)?);
        }
        Connection::open(InProcess::open(&server.transport, origin)?, self.profile.clone()).await
    }

    /// Calls a tool with a `json!` object, a struct, or `()` for no arguments.
    ///
    /// # Panics
    ///
    /// If `arguments` has no JSON form.
    #[track_caller]
    pub fn call(&self, tool: &str, arguments: impl Serialize) -> Request<ToolResult> {
        let mut request = self.request("tools/call").with("name", tool);
        if let Some(arguments) = written(&arguments) {
            request = request.with_json("arguments", arguments);
        }
        let listed =
            self.own_server().and_then(|it| it.registry.local_view().listed(List::Tools, tool));
        let details = listed.as_ref().and_then(|(item, _)| item.as_tool());
        let mut call = Request::new(self, request, messages::read_tool_result);
        call.is_wrapped = details.is_some_and(|tool| tool.is_wrapped);
        call
    }

    /// Reads a resource.
    pub fn read(&self, uri: impl AsRef<str>) -> Request<Vec<ResourceContents>> {
        Request::new(
            self,
            self.request("resources/read").with("uri", uri.as_ref()),
            messages::read_contents,
        )
    }

    /// Gets a prompt. Its arguments are given like a tool's, and each is sent as a string, as the
    /// protocol demands.
    ///
    /// # Panics
    ///
    /// If `arguments` is neither an object nor `()`.
    #[track_caller]
    pub fn prompt(&self, name: &str, arguments: impl Serialize) -> Request<Vec<Message>> {
        let mut request = self.request("prompts/get").with("name", name);
        if let Some(arguments) = written(&arguments) {
            let strings =
                messages::as_strings(&arguments).expect("a prompt's arguments must be an object");
            request = request.with("arguments", &strings);
        }
        Request::new(self, request, messages::read_messages)
    }

    /// Asks what `typed` could become, as an argument of `item`: the name of a prompt, or a URI
    /// template as it is listed.
    pub fn complete(&self, item: &str, argument: &str, typed: &str) -> Request<Vec<String>> {
        // No name has a colon, and every URI has.
        let reference = if item.contains(':') {
            json!({ "type": "ref/resource", "uri": item })
        } else {
            json!({ "type": "ref/prompt", "name": item })
        };
        let argument = json!({ "name": argument, "value": typed });
        let request =
            self.request("completion/complete").with("ref", &reference).with("argument", &argument);
        Request::new(self, request, messages::read_completions)
    }

    /// The tools, from every page.
    pub async fn tools(&self) -> Result<Vec<Listed>> {
        self.list(List::Tools).await
    }

    /// The resources, with the instances of templates, from every page.
    pub async fn resources(&self) -> Result<Vec<Resource>> {
        self.list(List::Resources).await
    }

    /// The resource templates, from every page.
    pub async fn templates(&self) -> Result<Vec<Listed>> {
        self.list(List::Templates).await
    }

    /// The prompts, from every page.
    pub async fn prompts(&self) -> Result<Vec<Listed>> {
        self.list(List::Prompts).await
    }

    async fn list<T: DeserializeOwned>(&self, list: List) -> Result<Vec<T>> {
        self.connection().await?.pages(self.request(list.method()), list.member()).await
    }

    fn request(&self, method: &'static str) -> ClientRequest {
        ClientRequest::new(method).with_meta(&self.meta)
    }

    /// Listens from now on for changes to any list, and to the resources at `uris`, which may be
    /// `&[]`.
    pub async fn listen(&self, uris: &[&str]) -> Result<Changes> {
        // A session has one stream of notifications, so each listener gets a session of its own.
        // Another child would be another server.
        let connection = match self.own_server() {
            Some(_) => self.open().await?,
            None => Arc::clone(self.connection().await?),
        };
        Changes::open(connection, uris.iter().map(|uri| (*uri).to_owned()).collect()).await
    }

    /// The progress reports since this was last called. A task sends none.
    pub fn take_progress(&self) -> Vec<Progress> {
        take(&mut self.recording.lock().progress)
    }

    /// The log messages since this was last called. A task sends none.
    pub fn take_logs(&self) -> Vec<Log> {
        take(&mut self.recording.lock().logs)
    }

    /// The questions that were answered since this was last called.
    pub fn take_questions(&self) -> Vec<Question> {
        take(&mut self.recording.lock().questions)
    }
}

/// The JSON of arguments, unless there are none.
#[track_caller]
fn written(arguments: &impl Serialize) -> Option<String> {
    Some(json::one_line(arguments).expect("arguments must have a JSON form"))
        .filter(|json| json != "null")
}

opaque_debug!(Client, server: server, revision: profile.revision);
