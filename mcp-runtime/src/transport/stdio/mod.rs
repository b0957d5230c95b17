//! The stdio transport: one message to a line.
//!
//! A thread reads lines and polls each handler once on the spot, which is all that most need, and
//! writes the replies to one read in one go. A handler that has to wait goes on in the runtime.
//! One that blocks is left with its thread, and a watchdog starts another to read on.

mod connection;
pub(crate) mod descriptors;
mod jobs;
pub(crate) mod lines;
mod output;
mod reader;
mod turn;
mod wakeup;

use std::{
    io::{IsTerminal, Read},
    sync::Arc,
    time::Duration,
};

use connection::StdioConnection;
use output::Outlet;
use tokio::time::{sleep, timeout};

use crate::{
    base::{BoxFuture, Error, Result, workers},
    transport::TransportContext,
};

/// A client sends SIGTERM when it has waited enough, and SIGKILL soon after.
pub(crate) const GRACE_AFTER_SIGNAL: Duration = Duration::from_secs(2);

/// Serves the client that started this process.
pub(crate) async fn serve_descriptors(server: Arc<TransportContext>) -> Result<()> {
    if std::io::stdin().is_terminal() {
        let name = &server.info.name;
        let help =
            if cfg!(feature = "cli") { " Run it with --help to use it by hand." } else { "" };
        eprintln!("{name} is an MCP server, and waits for a client's JSON-RPC on stdin.{help}");
    }
    let input = descriptors::take_stdin()?;
    let output = descriptors::take_stdout()?;
    let closed = descriptors::closed(&output)?;
    serve_lines(server, Box::new(input), Box::new(output), Box::pin(closed)).await
}

/// Serves one client, until its input ends, `output_closed` completes, or the server stops.
///
/// The future is erased, so that it is compiled once for all callers.
#[inline(never)]
pub(crate) fn serve_lines(
    server: Arc<TransportContext>,
    input: Box<dyn Read + Send>,
    output: Box<dyn Outlet>,
    output_closed: BoxFuture<'static, ()>,
) -> BoxFuture<'static, Result<()>> {
    Box::pin(serve(server, input, output, output_closed))
}

async fn serve(
    server: Arc<TransportContext>,
    input: Box<dyn Read + Send>,
    output: Box<dyn Outlet>,
    output_closed: BoxFuture<'static, ()>,
) -> Result<()> {
    server.prepare().await?;
    server.start();
    let connection = Abandon(StdioConnection::open(&server, workers::runtime()?, input, output));
    let connection = &connection.0;
    let grace = server.limits.shutdown_grace;
    reader::spawn(connection)?;
    let served = async {
        tokio::select! {
            () = connection.session.hung_up.raised() => {}
            () = server.lifecycle.stopping() => connection.stop_reading(),
        }
        connection.drain(grace).await;
        if timeout(grace, server.lifecycle.idle()).await.is_err() {
            tracing::warn!("the server stopped before all of its work was done");
        }
    };
    let out_of_time = async {
        server.lifecycle.stopping().await;
        sleep(grace.min(GRACE_AFTER_SIGNAL)).await;
        connection.drain(Duration::ZERO).await;
    };
    let has_given_up = tokio::select! {
        () = served => connection.has_given_up_replies(),
        () = out_of_time => connection.has_given_up_replies(),
        () = connection.relay_changes() => false,
        () = connection.output.broken.raised() => false,
        () = output_closed => false,
    };
    server.flush().await;
    let given_up = || "some replies were given up, because the client did not read them".to_owned();
    let failure = connection.failure().or_else(|| has_given_up.then(given_up));
    failure.map_or(Ok(()), |why| Err(Error::fault(why)))
}

/// Ends a connection's work and threads, however its future ends.
struct Abandon(Arc<StdioConnection>);

impl Drop for Abandon {
    fn drop(&mut self) {
        self.0.abandon();
    }
}
