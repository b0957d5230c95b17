//! A process that serves for the one that started it.

use std::{
    fmt, fs::File, io::Write, net::SocketAddr, os::unix::process::parent_id, process, sync::Arc,
};

use crate::{
    app::{Server, settings::table::variable},
    base::{Result, spawn},
    transport::stdio::{self, descriptors},
};

pub(super) const VARIABLE: &str = "MCP_RELOAD_WORKER";
/// The start of the line with which a worker says that its state is made. Its port follows, if it
/// serves HTTP. The number is that of the format, which two builds must share.
pub(super) const READY: &str = "mcp-runtime: ready to serve, format 2:";

/// What a pool tells its workers, in [`VARIABLE`].
pub(super) struct Inheritance {
    /// Seals `requestState`, so that one worker can go on with a call that another began.
    pub(super) key: String,
    /// Where HTTP clients connect.
    pub(super) address: Option<SocketAddr>,
}

impl Inheritance {
    /// `None` unless this process is a worker. A program that a worker starts has the variable too,
    /// and is none.
    pub(super) fn of_this_process() -> Option<Self> {
        let value = variable(VARIABLE)?;
        let mut words = value.strip_prefix(&format!("{} ", parent_id()))?.split(' ');
        let key = words.next()?.to_owned();
        Some(Self { key, address: words.next().and_then(|address| address.parse().ok()) })
    }
}

impl fmt::Display for Inheritance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", process::id(), self.key)?;
        self.address.map_or(Ok(()), |address| write!(f, " {address}"))
    }
}

/// Gives stdin and stdout, once the server is ready.
async fn prepare(server: &Server, port: impl fmt::Display) -> Result<(File, File)> {
    let input = descriptors::take_stdin()?;
    let mut output = descriptors::take_stdout()?;
    tokio::select! {
        prepared = server.transport.prepare() => prepared?,
        () = descriptors::closed(&output)? => {}
    }
    // `main` may have printed half a line.
    writeln!(output, "\n{READY}{port}")?;
    Ok((input, output))
}

pub(super) async fn serve_stdio(server: &Server) -> Result<()> {
    let (input, output) = prepare(server, "").await?;
    let closed = Box::pin(descriptors::closed(&output)?);
    let transport = Arc::clone(&server.transport);
    stdio::serve_lines(transport, Box::new(input), Box::new(output), closed).await
}

/// Serves on a port of loopback, until stdin ends and the work is done, or the pool is gone.
#[cfg(feature = "http")]
pub(super) async fn serve_http(server: &Server, public: SocketAddr) -> Result<()> {
    use crate::transport::http::{Endpoint, listener::HttpListener};

    let endpoint = Endpoint::new(&server.http)?;
    endpoint.allow_host(public);
    let listener = HttpListener::bind(&endpoint, "127.0.0.1:0").await?;
    let (mut input, output) = prepare(server, listener.address.port()).await?;
    let server = server.clone();
    spawn::thread("mcp-reload-reader", move || {
        let _ = std::io::copy(&mut input, &mut std::io::sink());
        server.shutdown();
    })?;
    tokio::select! {
        served = endpoint.serve(listener, None) => served,
        () = descriptors::closed(&output)? => Ok(()),
    }
}
