//! The server as its author sees it: a facade over the layers below.

use std::{
    any::{TypeId, type_name},
    future::pending,
    io::{Read, Write},
    sync::Arc,
};

use crate::{
    base::{Error, Result, States, opaque_debug},
    catalog::{Catalog, Registry},
    features::subscriptions::Notifier,
    protocol::ServerInfo,
    request::State,
    transport::{TransportContext, stdio},
};

#[cfg(feature = "events")]
use crate::features::events::Emitter;

/// A server that is ready to serve. It is cheap to clone, and not generic, so one
/// `fn app() -> Server` can feed `main`, a test and an axum app.
///
/// ```
/// use mcp_runtime::prelude::*;
///
/// /// Say hello.
/// #[tool]
/// fn hello(name: &str) -> String {
///     format!("Hello, {name}!")
/// }
///
/// fn app() -> mcp_runtime::Result<Server> {
///     server![hello].instructions("Greet people by name.").build()
/// }
/// # app().unwrap();
/// ```
#[derive(Clone)]
pub struct Server {
    pub(super) transport: Arc<TransportContext>,
    pub(super) registry: Arc<Registry>,
    pub(super) notifier: Arc<Notifier>,
    pub(super) catalog: Arc<Catalog>,
    #[cfg(feature = "mount")]
    pub(super) mounts: crate::features::mount::Mounts,
    #[cfg(feature = "cli")]
    pub(super) author_options: super::cli::AuthorOptions,
    #[cfg(feature = "package")]
    pub(super) package: Arc<super::package::Package>,
    #[cfg(feature = "http")]
    pub(super) http: crate::transport::http::HttpContext,
}

impl Server {
    pub(super) fn info(&self) -> &ServerInfo {
        &self.transport.info
    }

    /// Ends the children and the sessions of mounts.
    #[cfg_attr(not(feature = "mount"), expect(clippy::unused_async))]
    pub(super) async fn close_mounts(&self) {
        #[cfg(feature = "mount")]
        self.mounts.close().await;
    }

    /// The items of mounts, as the user who started the process is offered them.
    #[cfg(feature = "cli")]
    #[cfg_attr(not(feature = "mount"), expect(clippy::unused_async))]
    pub(super) async fn mounted_items(&self) -> Result<Vec<Arc<crate::catalog::Item>>> {
        #[cfg(feature = "mount")]
        {
            use crate::request::{Origin, Principal};
            let request = crate::protocol::RpcRequest::new("tools/list", "{}")?;
            let context =
                self.transport.engine.context(request, Origin::new(Principal::Local, None));
            Ok(self.registry.accept(self.mounts.all_items(&context).await?))
        }
        #[cfg(not(feature = "mount"))]
        Ok(Vec::new())
    }

    pub(super) fn states(&self) -> &Arc<States> {
        self.transport.engine.states()
    }

    /// One of the server's states, for work beside the handlers. If it comes from
    /// [`state_with`](crate::ServerBuilder::state_with), this makes it or waits for it.
    ///
    /// Call [`run`](Self::run) first, so that the state is made with the command line's options.
    /// Under a command that starts no server, such as `--help`, this is then an `Err`.
    ///
    /// ```no_run
    /// use mcp_runtime::{Error, prelude::*, tokio};
    /// # struct Index;
    /// # impl Index { async fn open() -> Result<Self, Error> { Ok(Self) } async fn refresh(&self) {} }
    ///
    /// # #[mcp_runtime::main] async fn main() -> Result<(), Error> {
    /// let server = server![].state_with(Index::open).build()?;
    /// let running = server.run();
    /// tokio::spawn(async move {
    ///     if let Ok(index) = server.state::<Index>().await {
    ///         index.refresh().await;
    ///     }
    /// });
    /// running.await
    /// # }
    /// ```
    pub async fn state<T: Send + Sync + 'static>(&self) -> Result<State<T>> {
        let states = self.states();
        if states.has(TypeId::of::<T>()) && states.get::<T>().is_none() {
            states.make().await?;
        }
        let missing = || Error::fault(format!("the server has no state `{}`", type_name::<T>()));
        states.get().map(State).ok_or_else(missing)
    }

    /// A handle that tells clients of changes to resources. Get it before serving: from then on the
    /// server says that its resources can be subscribed to.
    pub fn notifier(&self) -> Notifier {
        self.notifier.hand_out()
    }

    /// A handle that adds and removes items. Get it before serving: from then on the server says
    /// that its lists can change.
    pub fn catalog(&self) -> Catalog {
        self.catalog.hand_out()
    }

    /// An emitter for work beside the handlers. Fails if the server lists no event whose payload
    /// is `T`.
    ///
    /// ```
    /// use mcp_runtime::{event, prelude::*};
    ///
    /// #[data]
    /// struct Deployed {
    ///     version: String,
    /// }
    ///
    /// /// A version went live.
    /// #[event]
    /// fn deployed(_: &Deployed) -> bool {
    ///     true
    /// }
    ///
    /// # #[mcp_runtime::main] async fn main() -> mcp_runtime::Result<()> {
    /// let server = server![deployed].build()?;
    /// server.emitter()?.emit(Deployed { version: "1.2".into() }).await
    /// # }
    /// ```
    #[cfg(feature = "events")]
    pub fn emitter<T: 'static>(&self) -> Result<Emitter<T>> {
        let events = self.transport.engine.service();
        Emitter::new(&*events.ok_or_else(|| Error::fault("the server has no events"))?)
    }

    /// Stops the server for good, as SIGTERM does. Notification streams end, and the `serve_…`
    /// methods return once running requests are done, or the grace period is over.
    pub fn shutdown(&self) {
        self.transport.lifecycle.stop();
    }

    /// Completes after [`shutdown`](Self::shutdown), once running tasks and requests are done or the
    /// grace period is over. An app that has mounted the server awaits this before it ends.
    pub async fn stopped(&self) {
        self.transport.lifecycle.stopping().await;
        self.transport.drain().await;
        self.close_mounts().await;
    }

    /// Serves the client that started this process, until stdin ends, stdout is closed, or SIGTERM
    /// or Ctrl-C comes.
    ///
    /// On Unix the protocol gets the two descriptors to itself: from here on, whatever this process
    /// or a child prints goes to stderr, and stdin is empty.
    pub fn serve_stdio(&self) -> impl Future<Output = Result<()>> + Send + use<> {
        let server = self.clone();
        async move {
            let serving = stdio::serve_descriptors(Arc::clone(&server.transport));
            server.until_signalled(Box::pin(serving)).await
        }
    }

    /// Serves one client over any pair of blocking streams, such as pipes or the halves of a socket,
    /// in the way of stdio. The client holds every scope.
    pub fn serve_streams<R, W>(
        &self,
        input: R,
        output: W,
    ) -> impl Future<Output = Result<()>> + Send + use<R, W>
    where
        R: Read + Send + 'static,
        W: Write + Send + 'static,
    {
        stdio::serve_lines(
            Arc::clone(&self.transport),
            Box::new(input),
            Box::new(Box::new(output) as Box<dyn Write + Send>),
            Box::pin(pending()),
        )
    }
}

opaque_debug!(Server, name: transport.info.name);
