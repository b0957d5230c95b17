//! A server that listens by itself: `/mcp`, `/health`, and a graceful end.

use std::{
    collections::VecDeque,
    convert::Infallible,
    future::poll_fn,
    io,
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
    Endpoint, HttpBody, Refusal,
    received::Received,
    respond,
    socket::{Phase, TimedSocket},
};
use crate::base::{Allowance, BoxFuture, Error, Lock, Result, stderr};

/// How long a client may go on sending after the last response of its connection.
const LINGER: Duration = Duration::from_secs(5);

/// Listens on `address`, and says so on stderr. `localhost` is both loopback addresses, because a
/// client may resolve it to either.
///
/// The future is erased, so that it is compiled once for all callers.
#[inline(never)]
pub(crate) fn bind(endpoint: Endpoint, address: &str) -> BoxFuture<'_, Result<()>> {
    Box::pin(bind_and_serve(endpoint, address))
}

async fn bind_and_serve(endpoint: Endpoint, address: &str) -> Result<()> {
    let port = address.strip_prefix("localhost:");
    let address = port.map_or_else(|| address.to_owned(), |port| format!("127.0.0.1:{port}"));
    let refused = |error| Error::fault(format!("cannot listen on `{address}`: {error}"));
    let resolved: Vec<_> = lookup_host(&address).await.map_err(refused)?.collect();
    for address in &resolved {
        endpoint.check_exposure(*address)?;
    }
    let listener = TcpListener::bind(&resolved[..]).await.map_err(refused)?;
    let (name, address) = (&endpoint.server.info.name, listener.local_addr()?);
    let second = match port {
        Some(_) => Some(TcpListener::bind((std::net::Ipv6Addr::LOCALHOST, address.port())).await),
        None => None,
    };
    stderr::write_now(format_args!("{name} serves MCP at http://{address}/mcp"));
    // Any other error means that the machine has no IPv6.
    if matches!(&second, Some(Err(error)) if error.kind() == io::ErrorKind::AddrInUse) {
        tracing::warn!(
            "another program has this port on `::1`, and gets some clients of `localhost`"
        );
    }
    serve_listeners(endpoint, listener, second.and_then(Result::ok)).await
}

/// Serves until the server is stopped.
pub(crate) async fn listen(endpoint: Endpoint, listener: TcpListener) -> Result<()> {
    serve_listeners(endpoint, listener, None).await
}

async fn serve_listeners(
    endpoint: Endpoint,
    first: TcpListener,
    second: Option<TcpListener>,
) -> Result<()> {
    let address = first.local_addr()?;
    if !address.ip().is_unspecified() {
        endpoint.own_host.get_or_init(|| address.to_string());
    }
    let endpoint = Arc::new(endpoint);
    let server = &endpoint.server;
    endpoint.start();
    tokio::select! {
        () = server.lifecycle.stopping() => {}
        () = accept([first].into_iter().chain(second).collect(), &endpoint) => {}
    }
    if timeout(server.limits.shutdown_grace, server.lifecycle.idle()).await.is_err() {
        tracing::warn!("the server stopped before all of its work was done");
    }
    server.flush().await;
    Ok(())
}

/// At the limit of connections, further ones wait in the system's backlog.
async fn accept(listeners: Vec<TcpListener>, endpoint: &Arc<Endpoint>) {
    let server = &endpoint.server;
    // The reserve of running requests is of use only to those who can connect.
    let allowance = Allowance { limit: server.limits.connections };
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
                let (endpoint, busy) = (Arc::clone(endpoint), server.lifecycle.busy());
                tokio::spawn(async move {
                    let is_orderly = serve(&mut stream, &endpoint).await;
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
async fn serve(stream: &mut TcpStream, endpoint: &Endpoint) -> bool {
    let server = &endpoint.server;
    let _ = stream.set_nodelay(true);
    let limits = &*server.limits;
    let phase = &Lock::new(Phase::Headers(tokio::time::Instant::now() + limits.read_timeout));
    let service = service_fn(|request: Request<Incoming>| {
        *phase.lock() = Phase::Serving;
        async move {
            let response = take(endpoint, request.map(Received::Streamed)).await;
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

async fn take(endpoint: &Endpoint, request: Request<Received>) -> Response<HttpBody> {
    #[cfg(all(feature = "cli", unix))]
    if let Some(relay) = &endpoint.relay {
        let forwarded = Box::pin(super::relay::forward(endpoint, relay, request)).await;
        return forwarded.unwrap_or_else(|refusal| refusal.response(endpoint));
    }
    route(endpoint, request).await
}

pub(super) async fn route(endpoint: &Endpoint, request: Request<Received>) -> Response<HttpBody> {
    match request.uri().path() {
        "/mcp" | "/mcp/" => endpoint.answer(request).await,
        // A load balancer asks by address, and has no token.
        "/health" => respond::typed("text/plain", HttpBody::small("ok\n")),
        _ => {
            #[cfg(feature = "oauth")]
            if let Some(response) = super::metadata::answer(endpoint, &request) {
                return response;
            }
            let message = "the MCP endpoint is `/mcp`, and a client must speak Streamable HTTP to it: \
                           there is no HTTP+SSE transport";
            Refusal::new(StatusCode::NOT_FOUND, message).response(endpoint)
        }
    }
}
