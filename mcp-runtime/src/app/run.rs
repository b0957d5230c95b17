//! A server as a process: its command line, and the signals that end it.

use std::{ffi::OsString, sync::Arc};

use super::Server;
use crate::base::{BoxFuture, Result, stderr};

impl Server {
    /// Does what the command line says. With no arguments it serves stdio, with `--http ADDR` it
    /// serves Streamable HTTP, and subcommands such as `list` and `call` use the server from a
    /// shell; `--help` lists them. It logs to stderr under `RUST_LOG`, unless there is a `tracing`
    /// subscriber already.
    ///
    /// A command that fails is an `Err`, so return it from `main` for a non-zero exit status.
    ///
    /// The command line is read by this call, before the future is polled. Without the `cli`
    /// feature it takes no subcommands, and sets up no log.
    pub fn run(&self) -> impl Future<Output = Result<()>> + Send + use<> {
        self.follow(std::env::args_os().collect())
    }

    /// Like [`run`](Self::run), with a command line of yours. The program's name comes first.
    ///
    /// ```no_run
    /// use mcp_runtime::prelude::*;
    ///
    /// // `mytool mcp …` is the server, and the rest of `mytool` is as it was.
    /// # #[mcp_runtime::main] async fn main() -> mcp_runtime::Result<()> {
    /// if std::env::args_os().nth(1).is_some_and(|word| word == "mcp") {
    ///     return server![].run_from(std::env::args_os().skip(1)).await;
    /// }
    /// # Ok(()) }
    /// ```
    pub fn run_from<A: IntoIterator<Item: Into<OsString>>>(
        &self,
        arguments: A,
    ) -> impl Future<Output = Result<()>> + Send + use<A> {
        self.follow(arguments.into_iter().map(Into::into).collect())
    }

    /// A future is compiled in the crate that polls or erases it. Erased here, the transports and
    /// commands are compiled once, and not with each build of the author's program.
    #[inline(never)]
    fn follow(&self, arguments: Vec<OsString>) -> BoxFuture<'static, Result<()>> {
        let server = self.clone();
        let plan = (arguments.len() > 1).then_some(arguments);
        #[cfg(feature = "cli")]
        let plan = plan.map(|arguments| super::cli::plan(self, arguments));
        let work = async move {
            #[cfg(feature = "cli")]
            super::cli::log_to_stderr();
            let Some(plan) = plan else { return server.serve_stdio().await };
            #[cfg(feature = "cli")]
            let command = super::cli::run(&server, plan);
            #[cfg(not(feature = "cli"))]
            let command = server.run_without_cli(plan);
            // Boxed, so that a server on stdio does not carry the commands in its future.
            Box::pin(command).await
        };
        let trace = Arc::clone(&self.transport.trace);
        Box::pin(async move {
            let outcome = work.await;
            trace.flush();
            stderr::flush();
            outcome
        })
    }

    #[cfg(not(feature = "cli"))]
    #[cfg_attr(not(feature = "http"), expect(clippy::unused_async))]
    async fn run_without_cli(&self, arguments: Vec<OsString>) -> Result<()> {
        let arguments = arguments.iter().skip(1).map(|word| word.to_string_lossy().into_owned());
        let arguments: Vec<_> = arguments.collect();
        let words: Vec<_> = arguments.iter().filter(|word| *word != "--no-login").collect();
        let address = match words[..] {
            [flag, address] if flag == "--http" => Some(address.as_str()),
            [flag] if flag == "--http" => {
                return Err(crate::base::Error::fault("`--http` needs an address, such as `8080`"));
            }
            [flag] => flag.strip_prefix("--http="),
            _ => None,
        };
        #[cfg(feature = "http")]
        if let Some(address) = address {
            if words.len() < arguments.len() {
                self.http.settings.no_login.get_or_init(|| true);
            }
            return self.serve_http(address).await;
        }
        let feature = if address.is_some() { "http" } else { "cli" };
        Err(super::settings::table::built_without(feature, &arguments.join(" ")))
    }

    /// Drives `serving`. The first SIGTERM or Ctrl-C shuts the server down, and a second one gives
    /// up on what is still running.
    pub(super) async fn until_signalled(&self, serving: BoxFuture<'_, Result<()>>) -> Result<()> {
        let mut signals = Signals::new()?;
        let signalled = async {
            signals.next().await;
            self.shutdown();
            signals.next().await;
        };
        let served = async {
            let result = serving.await;
            self.close_mounts().await;
            result
        };
        tokio::select! {
            result = served => result,
            () = signalled => Ok(()),
        }
    }
}

/// Awaits a command, unless SIGTERM or Ctrl-C comes first.
#[cfg(all(feature = "cli", feature = "mount"))]
pub(super) async fn unless_signalled(command: BoxFuture<'_, Result<()>>) -> Result<()> {
    let mut signals = Signals::new()?;
    tokio::select! {
        outcome = command => outcome,
        () = signals.next() => Err(crate::base::Error::fault("interrupted")),
    }
}

#[cfg(unix)]
struct Signals([tokio::signal::unix::Signal; 2]);

#[cfg(unix)]
impl Signals {
    fn new() -> std::io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        Ok(Self([signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?]))
    }

    async fn next(&mut self) {
        let [terminate, interrupt] = &mut self.0;
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    }
}

#[cfg(windows)]
struct Signals(tokio::signal::windows::CtrlC);

#[cfg(windows)]
impl Signals {
    fn new() -> std::io::Result<Self> {
        tokio::signal::windows::ctrl_c().map(Self)
    }

    async fn next(&mut self) {
        self.0.recv().await;
    }
}
