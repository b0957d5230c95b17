//! What `server![…]` gives.

use std::{
    any::{TypeId, type_name},
    ffi::OsString,
    io::{Read, Write},
    marker::PhantomData,
    pin::Pin,
    sync::Arc,
    time::Duration,
};

use mcp_runtime_core::{uri::Uri, wire::Icon};

use super::{MakeState, Server, package::Package, settings::Settings};
use crate::{
    app::codegen::Needs,
    base::{self, Error, Limits, Masking, Result, opaque_debug},
    catalog::{
        Definition, DynamicPrompt, DynamicResource, DynamicTool, Entry, Fallback, ItemInfo,
        ItemSource,
    },
    engine::{BoxedMiddleware, Finished, Middleware, ProtocolExtension},
    request::RequestContext,
    schema::SchemaStyle,
};

/// What the methods that serve give. An `impl Future` would carry their bounds, and the compiler
/// would report a missing state three times: at the call, at its result and at the `.await`.
type Serving = Pin<Box<dyn Future<Output = Result<()>> + Send>>;

/// A server that is being set up. `server![…]` makes one; its type parameters are not API.
///
/// The methods that finish it check at compile time that every `State<T>` was given.
#[must_use]
pub struct ServerBuilder<Items, States> {
    blueprint: Box<Blueprint>,
    types: PhantomData<fn(Items, States)>,
}

pub(super) struct Blueprint {
    pub(super) items: Entry,
    /// The items that are made at run time.
    pub(super) definitions: Vec<Definition>,
    pub(super) settings: Settings,
    pub(super) state: base::States,
    pub(super) middleware: Vec<Box<dyn BoxedMiddleware>>,
    /// The first mistake, which `build` reports.
    pub(super) mistake: Option<Error>,
}

/// What `server![…]` expands to.
pub fn builder<Items>(items: Entry, package: &'static Package) -> ServerBuilder<Items, ()> {
    ServerBuilder { blueprint: Blueprint::new(items, package), types: PhantomData }
}

impl Blueprint {
    fn new(items: Entry, package: &'static Package) -> Box<Self> {
        let (definitions, middleware) = (Vec::new(), Vec::new());
        let (settings, state) = (Settings::new(package), base::States::default());
        Box::new(Self { items, definitions, settings, state, middleware, mistake: None })
    }

    fn checked_url(&mut self, method: &str, url: &str) -> Option<Uri> {
        let checked = Uri::new(url);
        if let Err(why) = &checked {
            self.mistake.get_or_insert(Error::fault(format!("`{method}`: {why}")));
        }
        checked.ok()
    }

    fn check_new_state<T: 'static>(&mut self) {
        if self.state.has(TypeId::of::<T>()) {
            let message = format!("the state `{}` is given twice: remove one", type_name::<T>());
            self.mistake.get_or_insert(Error::fault(message));
        }
    }
}

impl<Items, States> ServerBuilder<Items, States> {
    pub(super) fn set(mut self, change: impl FnOnce(&mut Settings)) -> Self {
        change(&mut self.blueprint.settings);
        self
    }

    /// The same builder, with other needs or other states in its type.
    pub(super) fn retyped<NewItems, NewStates>(self) -> ServerBuilder<NewItems, NewStates> {
        ServerBuilder { blueprint: self.blueprint, types: PhantomData }
    }

    /// Gives handlers a value, which they take as [`State<T>`](crate::State). Give each type once.
    pub fn state<T: Send + Sync + 'static>(self, value: T) -> ServerBuilder<Items, (T, States)> {
        self.shared_state(Arc::new(value))
    }

    /// Like [`state`](Self::state), for a value that the rest of the program holds too. Handlers take
    /// it as `State<T>`.
    pub fn shared_state<T: Send + Sync + 'static>(
        mut self,
        value: Arc<T>,
    ) -> ServerBuilder<Items, (T, States)> {
        self.blueprint.check_new_state::<T>();
        self.blueprint.state.insert(value);
        self.retyped()
    }

    /// Like [`state`](Self::state), for a value that is made only when the server is about to serve,
    /// and so never for `--help`, `config` or `manifest`. An `Err` stops the start.
    ///
    /// `make` is an async function of nothing or, with the feature `clap`, of one `clap::Args`.
    /// Those options join the server's command line, and without one come from their variables.
    ///
    /// ```
    /// use mcp_runtime::prelude::*;
    ///
    /// struct Motd(String);
    ///
    /// async fn load() -> std::io::Result<Motd> {
    ///     std::fs::read_to_string("motd.txt").map(Motd)
    /// }
    ///
    /// // The file is not read for this.
    /// let manifest = server![].state_with(load).build()?.manifest();
    /// # Ok::<(), mcp_runtime::Error>(())
    /// ```
    pub fn state_with<Shape, F: MakeState<Shape>>(
        mut self,
        make: F,
    ) -> ServerBuilder<Items, (F::State, States)> {
        self.blueprint.check_new_state::<F::State>();
        let recipe = make.into_recipe();
        self.blueprint.state.insert_late(TypeId::of::<F::State>(), recipe.make);
        #[cfg(feature = "clap")]
        if let Some(options) = recipe.options
            && let Err(mistake) = self.blueprint.settings.author_options.add(options)
        {
            self.blueprint.mistake.get_or_insert(mistake);
        }
        self.retyped()
    }

    /// Sets the server's name, which is the calling package's by default. Keys in a shared store
    /// begin with it.
    pub fn name(self, name: impl Into<String>) -> Self {
        self.set(|settings| settings.info.name = name.into())
    }

    /// Sets the server's version, which is the calling package's by default.
    pub fn version(self, version: impl Into<String>) -> Self {
        self.set(|settings| settings.info.version = version.into())
    }

    /// Sets the name that people see.
    pub fn title(self, title: impl Into<String>) -> Self {
        self.set(|settings| settings.info.title = Some(title.into()))
    }

    /// Says what the server is for, to people who choose among servers.
    pub fn description(self, description: impl Into<String>) -> Self {
        self.set(|settings| settings.info.description = Some(description.into()))
    }

    /// Sets the URL of the server's website. One that is not a URL stops the start.
    pub fn website(mut self, url: &str) -> Self {
        self.blueprint.settings.info.website = self.blueprint.checked_url("website", url);
        self
    }

    /// Adds the URL of a privacy policy, which a bundle must name for each outside service that gets
    /// its user's data. One that is not a URL stops the start.
    pub fn privacy_policy(mut self, url: &str) -> Self {
        let url = self.blueprint.checked_url("privacy_policy", url);
        self.set(|settings| settings.info.privacy_policies.extend(url))
    }

    /// Adds icons for the server.
    pub fn icons(self, icons: impl IntoIterator<Item = Icon>) -> Self {
        self.set(|settings| settings.info.icons.extend(icons))
    }

    /// Tells the model how to use the server as a whole.
    pub fn instructions(self, instructions: impl Into<String>) -> Self {
        self.set(|settings| settings.info.instructions = Some(instructions.into()))
    }

    /// Adds a tool that is made at run time.
    pub fn tool(mut self, tool: DynamicTool) -> Self {
        self.blueprint.definitions.push(tool.0);
        self
    }

    /// Adds a resource that is made at run time.
    pub fn resource(mut self, resource: DynamicResource) -> Self {
        self.blueprint.definitions.push(resource.0);
        self
    }

    /// Adds a prompt that is made at run time.
    pub fn prompt(mut self, prompt: DynamicPrompt) -> Self {
        self.blueprint.definitions.push(prompt.0);
        self
    }

    /// Adds middleware, inside any that was added before.
    pub fn middleware(mut self, middleware: impl Middleware) -> Self {
        self.blueprint.middleware.push(Box::new(middleware));
        self
    }

    /// Runs `observer` once at the end of every request, whatever became of it, as for an audit log.
    /// It must not block.
    ///
    /// ```
    /// use mcp_runtime::{Caller, Finished, prelude::*};
    ///
    /// fn audit(done: &Finished) {
    ///     let who = done.caller().map(Caller::subject);
    ///     eprintln!("{who:?} {} {:?}: {:?}", done.method(), done.name(), done.ending());
    /// }
    ///
    /// let server = server![].observe(audit).build()?;
    /// # Ok::<(), mcp_runtime::Error>(())
    /// ```
    pub fn observe(self, observer: impl Fn(&Finished) + Send + Sync + 'static) -> Self {
        self.set(|settings| settings.observers.push(Box::new(observer)))
    }

    /// Sets how long a handler without a `timeout` of its own may take. There is no limit by
    /// default, and this one does not bind a task.
    pub fn timeout(self, timeout: Duration) -> Self {
        self.set(|settings| settings.timeout = Some(timeout))
    }

    /// Changes limits: `.limits(|limits| limits.message_bytes = 1 << 20)`.
    pub fn limits(self, change: impl FnOnce(&mut Limits)) -> Self {
        self.set(|settings| change(&mut settings.limits))
    }

    /// Splits every list into pages of this many items. By default a list is one page, because
    /// some clients never ask for a second.
    pub fn page_size(self, items: usize) -> Self {
        self.set(|settings| settings.page_size = Some(items))
    }

    /// Chooses how the schemas of tools are written.
    pub fn schema_style(self, style: SchemaStyle) -> Self {
        self.set(|settings| settings.catalog.schema_style = style)
    }

    /// Refuses a tool's argument of the wrong JSON type, such as `"7"` for 7, and does not repair it.
    pub fn strict_arguments(self) -> Self {
        self.set(|settings| settings.has_strict_arguments = true)
    }

    /// Ignores arguments and fields of unknown names, which are refused by default.
    pub fn ignore_unknown_arguments(self) -> Self {
        self.set(|settings| settings.ignores_unknown_keys = true)
    }

    /// On every transport, sends a client only the framework's own messages and an [`Error`] that
    /// is not [`internal`](Error::internal). Any other error, text included, goes to the log.
    pub fn mask_errors(self) -> Self {
        self.set(|settings| settings.masking = Some(Masking::Strict))
    }

    /// Sends every error with all its causes, also over HTTP, where an error of a library would
    /// otherwise go only to the log. [`mask_errors`](Self::mask_errors) wins over this.
    pub fn show_errors(self) -> Self {
        self.set(|settings| settings.masking = settings.masking.or(Some(Masking::Off)))
    }

    /// Leaves `outputSchema` out of the list of tools, to make it shorter. Results stay structured.
    pub fn without_output_schemas(self) -> Self {
        self.set(|settings| settings.catalog.hides_output_schemas = true)
    }

    /// Lists items whose scopes the caller lacks, so that a client can ask for them when a call is
    /// refused. Their instances and completions stay hidden.
    pub fn show_scoped_items(self) -> Self {
        self.set(|settings| settings.catalog.shows_scoped_items = true)
    }

    /// Chooses what a tool with `confirm = "…"` does for a client that cannot ask its user. By
    /// default the call is refused. If `MCP_CONFIRM_FALLBACK` is set too, the stricter one holds.
    ///
    /// ```
    /// use mcp_runtime::{Fallback, prelude::*};
    ///
    /// let server = server![].when_cannot_confirm(Fallback::Hide).build()?;
    /// # Ok::<(), mcp_runtime::Error>(())
    /// ```
    pub fn when_cannot_confirm(self, fallback: Fallback) -> Self {
        self.set(|settings| settings.confirm_fallback = Some(fallback))
    }

    /// Sets the key that seals `requestState`: 64 hex digits, or several such keys with commas
    /// between them, of which the first seals. `MCP_STATE_KEY` overrides it. Without either, the
    /// key is random for each process.
    pub fn state_key(self, keys: impl Into<String>) -> Self {
        self.set(|settings| settings.state_key = Some(keys.into()))
    }

    /// Checks what could not be checked at compile time, and reads the `MCP_…` variables.
    pub fn build<EachStateTypeIsGivenOnce>(self) -> Result<Server>
    where
        Items: Needs<States, EachStateTypeIsGivenOnce>,
    {
        super::assemble::assemble(*self.blueprint)
    }

    /// Builds the server, and does what the command line says: see [`Server::run`].
    pub fn run<EachStateTypeIsGivenOnce>(self) -> Serving
    where
        Items: Needs<States, EachStateTypeIsGivenOnce>,
    {
        let running = self.build().map(|server| server.run());
        Box::pin(async { running?.await })
    }

    /// Builds the server, and follows a command line of yours: see [`Server::run_from`].
    pub fn run_from<EachStateTypeIsGivenOnce>(
        self,
        arguments: impl IntoIterator<Item: Into<OsString>>,
    ) -> Serving
    where
        Items: Needs<States, EachStateTypeIsGivenOnce>,
    {
        let arguments: Vec<OsString> = arguments.into_iter().map(Into::into).collect();
        let running = self.build().map(|server| server.run_from(arguments));
        Box::pin(async { running?.await })
    }

    /// Builds the server, and serves stdio: see [`Server::serve_stdio`].
    pub fn serve_stdio<EachStateTypeIsGivenOnce>(self) -> Serving
    where
        Items: Needs<States, EachStateTypeIsGivenOnce>,
    {
        let server = self.build();
        Box::pin(async { server?.serve_stdio().await })
    }

    /// Builds the server, and serves a pair of streams: see [`Server::serve_streams`].
    pub fn serve_streams<EachStateTypeIsGivenOnce>(
        self,
        input: impl Read + Send + 'static,
        output: impl Write + Send + 'static,
    ) -> Serving
    where
        Items: Needs<States, EachStateTypeIsGivenOnce>,
    {
        let serving = self.build().map(|server| server.serve_streams(input, output));
        Box::pin(async { serving?.await })
    }

    /// Builds the server, and serves HTTP: see [`Server::serve_http`].
    #[cfg(feature = "http")]
    pub fn serve_http<EachStateTypeIsGivenOnce>(
        self,
        address: impl crate::transport::http::ListenAddress,
    ) -> Serving
    where
        Items: Needs<States, EachStateTypeIsGivenOnce>,
    {
        // As text, because the caller's address may borrow.
        let address = crate::transport::http::address::resolvable(address);
        let serving = self.build().map(|server| server.serve_http(address));
        Box::pin(async { serving?.await })
    }

    /// Builds the server, and serves HTTP on a listener of yours: see [`Server::serve_listener`].
    #[cfg(feature = "http")]
    pub fn serve_listener<EachStateTypeIsGivenOnce>(
        self,
        listener: tokio::net::TcpListener,
    ) -> Serving
    where
        Items: Needs<States, EachStateTypeIsGivenOnce>,
    {
        let server = self.build();
        Box::pin(async { server?.serve_listener(listener).await })
    }
}

/// # Choosing items
///
/// An item that is not chosen is unknown to a request in every method. Each way of choosing can only
/// narrow what the others leave, and the manifest is always of the whole server.
impl<Items, States> ServerBuilder<Items, States> {
    /// Offers only the tools that are `read_only`. Resources and prompts stay. `MCP_READ_ONLY` and
    /// `--read-only` do the same, and no setting undoes another.
    pub fn read_only(self, is_on: bool) -> Self {
        self.set(|settings| settings.choice.read_only = is_on)
    }

    /// Offers only these toolsets, and the items that have none. A name that no item has fails the
    /// build. `MCP_TOOLSETS` and `--toolsets` can choose among them.
    pub fn toolsets(self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        let names = names.into_iter().map(Into::into);
        self.set(|settings| settings.choice.toolsets.get_or_insert_default().extend(names))
    }

    /// Lists only the tools that have the key `pinned`, and three more: `search_tools`, which finds
    /// the others by their words, and `call_read_only_tool` and `call_tool`, which call them.
    ///
    /// A tool that is not listed can still be called by its name. One that has any of those three
    /// names fails the build.
    ///
    /// ```
    /// use mcp_runtime::{prelude::*, testing::Client};
    ///
    /// /// Mark a ticket as done.
    /// #[tool]
    /// fn close_issue(number: u64) {}
    ///
    /// # #[mcp_runtime::main] async fn main() -> mcp_runtime::Result<()> {
    /// let client = Client::new(server![close_issue].tool_search().build()?);
    /// assert_eq!(client.tools().await?[0].name(), "search_tools");
    /// # Ok(()) }
    /// ```
    #[cfg(feature = "search")]
    pub fn tool_search(self) -> Self {
        self.set(|settings| settings.has_search = true)
    }

    /// Offers a request only the items for which `rule` holds. Of several rules, all must hold.
    ///
    /// It runs for each item of a list, while the catalog is locked. So it must be quick, and must
    /// not change the [`Catalog`](crate::Catalog). Middleware has not run yet.
    ///
    /// ```
    /// use mcp_runtime::prelude::*;
    ///
    /// let server = server![].visible(|item, ctx| {
    ///     item.toolset() != Some("admin") || ctx.caller().is_some_and(|who| who.subject() == "root")
    /// });
    /// # server.build().unwrap();
    /// ```
    pub fn visible(
        self,
        rule: impl Fn(&ItemInfo, &RequestContext) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.set(|settings| settings.catalog.rules.push(Arc::new(rule)))
    }
}

/// # Extending
impl<Items, States> ServerBuilder<Items, States> {
    /// Adds methods and a capability to the protocol.
    pub fn extension(self, extension: impl ProtocolExtension) -> Self {
        self.set(|settings| settings.extensions.push(Arc::new(extension)))
    }

    /// Adds items that are listed and found anew for each request.
    pub fn source(self, source: impl ItemSource) -> Self {
        self.set(|settings| settings.sources.push(Box::new(source)))
    }
}

/// # Other servers
#[cfg(feature = "mount")]
impl<Items, States> ServerBuilder<Items, States> {
    /// Offers the items of another server as this one's, in the toolset `prefix`. Its tools and prompts
    /// are named `prefix_name`, or keep their names if `prefix` is empty. URIs stay.
    ///
    /// The server's own items win a clash, and then the earlier mount.
    pub fn mount(self, prefix: &str, remote: crate::features::mount::Remote) -> Self {
        self.set(|settings| settings.mounts.push((prefix.to_owned(), remote)))
    }
}

opaque_debug!(ServerBuilder<Items, States>, name: blueprint.settings.info.name);
