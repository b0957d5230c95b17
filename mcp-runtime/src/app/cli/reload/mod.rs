//! `--reload`: this process keeps the client, and worker processes do the serving.
//!
//! The `pool` starts a `worker` whenever the `program` is rebuilt, and makes it the current one once
//! it is ready. A worker is an ordinary server, on its stdio or on a port of loopback. A proxy, for
//! `stdio` or `http`, takes each new request to the current worker, and gives that worker what the
//! client has `carried` over: its settings and its open streams. An earlier worker ends when its
//! calls and tasks have.

mod carried;
#[cfg(feature = "http")]
mod http;
mod pool;
mod process;
mod program;
mod stdio;
mod worker;

use crate::{
    app::Server,
    base::{BoxFuture, Error, Result},
    catalog::Offer,
    protocol::{RequestId, RpcReply, RpcResponse, ServerInfo},
};

use worker::Inheritance;

/// Leaves the state to the workers, and the trace to the process that has the client.
pub(super) fn prepare(server: &Server) {
    if is_worker() {
        server.transport.trace.send_to(None);
        // Clients are to know that any list can change, and to cache none.
        server.registry.offers().add(Offer::Catalog);
    } else {
        server.states().withhold(true);
    }
}

pub(crate) fn is_worker() -> bool {
    inherited_key().is_some()
}

pub(crate) fn inherited_key() -> Option<String> {
    Inheritance::of_this_process().map(|inherited| inherited.key)
}

pub(super) fn stdio(server: &Server) -> BoxFuture<'_, Result<()>> {
    if is_worker() { Box::pin(worker::serve_stdio(server)) } else { Box::pin(stdio::serve(server)) }
}

#[cfg(feature = "http")]
pub(super) fn http(server: &Server, address: String) -> BoxFuture<'_, Result<()>> {
    match Inheritance::of_this_process().and_then(|inherited| inherited.address) {
        Some(public) => Box::pin(worker::serve_http(server, public)),
        None => Box::pin(http::serve(server, address)),
    }
}

/// For a request that no worker can take.
const NO_WORKER: &str = "the server's program is not running: see its log";
/// For a request whose worker has ended.
const LOST: &str = "the server's program ended before this request was done: see its log";

fn refusal(info: &ServerInfo, id: Option<RequestId>, error: Error) -> Vec<u8> {
    let mut reply = Vec::new();
    RpcResponse::One(RpcReply::refusal(id, error)).write(info, &mut reply);
    reply
}
