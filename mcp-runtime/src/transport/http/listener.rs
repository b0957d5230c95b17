//! A server that listens by itself: `/mcp`, what stands beside it, and a graceful end.

use std::{
    collections::VecDeque,
    convert::Infallible,
    future::poll_fn,
    io,
    net::{Ipv6Addr, SocketAddr},
    pin::pin,
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use http::{Request, Response, StatusCode};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::{
    net::{TcpListener, TcpStream, lookup_host},
    sync::Semaphore,
    time::{sleep, timeout},
};

use super::{
    Endpoint, Refusal, probes,
    routes::AnyBody,
    socket::{Phase, TimedSocket},
};
use crate::base::{BoxFuture, Error, Lock, Result, SoftLimit, spawn, stderr};

/// How long a client may go on sending after the last response of its connection.
const LINGER: Duration = Duration::from_secs(5);

/// What answers the requests that come to a listener.
pub(crate) trait Router: Send + Sync + 'static {
    /// The endpoint whose limits and shutdown the listener follows.
    fn endpoint(&self) -> &Endpoint;

    fn respond(
        self: &Arc<Self>,
        request: Request<Incoming>,
    ) -> impl Future<Output = Response<AnyBody>> + Send;
}

/// The sockets at one address.
pub(crate) struct HttpListener {
    pub(crate) address: SocketAddr,
    sockets: Vec<TcpListener>,
}

impl HttpListener {
    /// `localhost` is both loopback addresses, because a client may resolve it to either.
    pub(crate) async fn bind(endpoint: &Endpoint, address: &str) -> Result<Self> {
        let port = address.strip_prefix("localhost:");
        let address = port.map_or_else(|| address.to_owned(), |port| format!("127.0.0.1:{port}"));
        let refused = |error| Error::fault(format!("cannot listen on `{address}`: {error}"));
        let resolved: Vec<_> = lookup_host(&address).await.map_err(refused)?.collect();
        for address in &resolved {
            endpoint.check_exposure(*address)?;
        }
        let first = TcpListener::bind(&resolved[..]).await.map_err(refused)?;
        let mut listener = Self::new(endpoint, first)?;
        if port.is_some() {
            match TcpListener::bind((Ipv6Addr::LOCALHOST, listener.address.port())).await {
                Ok(second) => listener.sockets.push(second),
                Err(error) if error.kind() == io::ErrorKind::AddrInUse => tracing::warn!(
                    "another program has this port on `::1`, and gets some clients of `localhost`"
                ),
                // The machine has no IPv6.
                Err(_) => {}
            }
        }
        Ok(listener)
    }

    pub(crate) fn new(endpoint: &Endpoint, socket: TcpListener) -> Result<Self> {
        let address = socket.local_addr()?;
        endpoint.check_exposure(address)?;
        endpoint.allow_host(address);
        Ok(Self { address, sockets: vec![socket] })
    }

    pub(crate) fn announcement(&self, name: &str) -> String {
        format!("{name} serves MCP at http://{}/mcp", self.address)
    }
}

impl Endpoint {
    /// Refuses an address at which anyone on the network could use every tool. The check of `Host`
    /// does not prevent that: only a browser is bound to send a true one.
    fn check_exposure(&self, address: SocketAddr) -> Result<()> {
        if address.ip().to_canonical().is_loopback()
            || self.settings.verifier.is_some()
            || self.settings.no_login.get() == Some(&true)
        {
            return Ok(());
        }
        Err(Error::fault(format!(
            "this server has no login, so anyone who can reach {address} could use it: set up OAuth \
             or a verifier, or allow that with `--no-login`, `MCP_NO_LOGIN=1` or `.without_login()`"
        )))
    }

    /// Allows the address at which clients connect as a `Host`. The first one counts.
    pub(crate) fn allow_host(&self, address: SocketAddr) {
        if !address.ip().is_unspecified() {
            self.own_host.get_or_init(|| address.to_string());
        }
    }

    /// Serves until the server is stopped. Probes are answered while the author's state is made, and
    /// the line `when_ready` is printed after that.
    ///
    /// The future is erased, so that it is compiled once for all callers.
    #[inline(never)]
    pub(crate) fn serve(
        self,
        listener: HttpListener,
        when_ready: Option<String>,
    ) -> BoxFuture<'static, Result<()>> {
        let server = Arc::clone(&self.server);
        let start = async move {
            server.prepare().await?;
            server.start();
            if let Some(line) = when_ready {
                stderr::write_now(format_args!("{line}"));
            }
            Ok(())
        };
        let serve = async {
            listen(Arc::new(self), listener).await;
            Ok(())
        };
        Box::pin(async { tokio::try_join!(biased; start, serve).map(drop) })
    }
}

impl Router for Endpoint {
    fn endpoint(&self) -> &Endpoint {
        self
    }

    async fn respond(self: &Arc<Self>, request: Request<Incoming>) -> Response<AnyBody> {
        let response = match (request.uri().path(), &self.settings.routes) {
            ("/mcp" | "/mcp/", _) => self.answer(request).await,
            ("/health", _) => probes::health(),
            _ if self.is_beside(&request) => Box::pin(self.answer_beside(request)).await,
            (_, Some(routes)) => match self.settings.guard.admit_to_routes(&request) {
                Ok(()) => return routes.serve(request).await,
                Err(refusal) => refusal.response(self),
            },
            (_, None) => {
                let message = "the MCP endpoint is `/mcp`, and a client must speak Streamable HTTP \
                               to it: there is no HTTP+SSE transport";
                Refusal::new(StatusCode::NOT_FOUND, message).response(self)
            }
        };
        response.map(AnyBody::Own)
    }
}

/// Gives `router` every request, until the server is stopped.
pub(crate) async fn listen(router: Arc<impl Router>, listener: HttpListener) {
    let server = &router.endpoint().server;
    tokio::select! {
        () = server.lifecycle.stopping() => {}
        () = accept(listener.sockets, &router) => {}
    }
    server.drain().await;
}

/// At the limit of connections, further ones wait in the system's backlog.
async fn accept(listeners: Vec<TcpListener>, router: &Arc<impl Router>) {
    let endpoint = router.endpoint();
    let server = &endpoint.server;
    // The reserve of running requests is of use only to those who can connect.
    let allowance = SoftLimit { limit: server.limits.connections };
    let reserve = if endpoint.settings.verifier.is_some() { allowance.reserve() } else { 0 };
    let permits = Arc::new(Semaphore::new(Semaphore::MAX_PERMITS.min(allowance.limit + reserve)));
    let mut listeners = VecDeque::from(listeners);
    while let Ok(permit) = Arc::clone(&permits).acquire_owned().await {
        // They take turns, so that a busy one does not starve the other.
        listeners.rotate_left(1);
        let next = |cx: &mut Context<'_>| {
            let mut polls = listeners.iter().map(|listener| listener.poll_accept(cx));
            polls.find(Poll::is_ready).unwrap_or(Poll::Pending)
        };
        match poll_fn(next).await {
            Ok((mut stream, _)) => {
                let router = Arc::clone(router);
                let busy = server.lifecycle.busy();
                spawn::future(async move {
                    let is_orderly = serve(&mut stream, &router).await;
                    drop(busy);
                    if is_orderly {
                        let _ = timeout(LINGER, discard_input(&stream)).await;
                    }
                    drop(permit);
                });
            }
            Err(error) => {
                // Most likely the process is out of descriptors, which passes.
                tracing::warn!(%error, "a connection could not be accepted");
                sleep(Duration::from_millis(100)).await;
            }
        }
    }
}

/// Returns whether the connection ended in order.
async fn serve(stream: &mut TcpStream, router: &Arc<impl Router>) -> bool {
    let server = &router.endpoint().server;
    let _ = stream.set_nodelay(true);
    let limits = &*server.limits;
    let phase = &Lock::new(Phase::Headers(tokio::time::Instant::now() + limits.read_timeout));
    let service = service_fn(|request: Request<Incoming>| {
        *phase.lock() = Phase::Serving;
        async move {
            let response = router.respond(request).await;
            *phase.lock() = Phase::Idle;
            Ok::<_, Infallible>(response)
        }
    });
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(limits.idle_timeout);
    let socket = TimedSocket::new(stream, phase, limits);
    let mut connection = pin!(builder.serve_connection(TokioIo::new(socket), service));
    let ended = tokio::select! {
        biased;
        ended = &mut connection => ended,
        () = server.lifecycle.stopping() => {
            connection.as_mut().graceful_shutdown();
            connection.await
        }
    };
    ended.inspect_err(|error| tracing::debug!(%error, "a connection ended badly")).is_ok()
}

/// To close a socket with unread input resets it. A client that is still sending its body would
/// then see a broken pipe, and not the 413 or 401 that explains it.
async fn discard_input(stream: &TcpStream) -> io::Result<()> {
    loop {
        stream.readable().await?;
        // On a line of its own, so that the buffer is no part of every connection's future.
        let read = stream.try_read(&mut [0; 16 * 1024]);
        match read {
            Ok(0) => return Ok(()),
            Err(error) if error.kind() != io::ErrorKind::WouldBlock => return Err(error),
            _ => tokio::task::coop::consume_budget().await,
        }
    }
}
