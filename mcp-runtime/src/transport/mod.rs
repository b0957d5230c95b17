//! The ways in which messages reach the engine: stdio, HTTP, and calls within the process.

#[cfg(feature = "http")]
pub(crate) mod http;
pub(crate) mod in_process;
mod passed;
pub(crate) mod stdio;

use std::sync::Arc;

use crate::{
    base::{Lifecycle, Limits, Quota, Result, Workers, stderr},
    engine::Engine,
    protocol::{ServerInfo, trace::Trace},
    request::Hub,
};

/// What every transport needs of its server.
pub(crate) struct TransportContext {
    pub(crate) info: Arc<ServerInfo>,
    pub(crate) limits: Arc<Limits>,
    pub(crate) engine: Arc<Engine>,
    pub(crate) hub: Arc<Hub>,
    pub(crate) workers: Arc<Workers>,
    /// The bytes that the server holds for its clients.
    pub(crate) memory: Arc<Quota>,
    pub(crate) lifecycle: Arc<Lifecycle>,
    pub(crate) trace: Arc<Trace>,
}

impl TransportContext {
    /// Opens the trace and makes the author's late state, unless the server is stopped first.
    pub(crate) async fn prepare(&self) -> Result<()> {
        self.trace.open()?;
        tokio::select! {
            biased;
            made = self.engine.states().make() => made,
            () = self.lifecycle.stopping() => Ok(()),
        }
    }

    /// Starts what runs beside the requests. It must be called within the runtime.
    pub(crate) fn start(&self) {
        stderr::guard_panic_reports();
        self.start_in_process();
    }

    /// Like [`Self::start`], for a test, whose own panics are to be reported as ever.
    pub(crate) fn start_in_process(&self) {
        self.hub.start();
        self.engine.start();
    }

    /// Waits for running work, for as long as a stopping server may, and then flushes.
    pub(crate) async fn drain(&self) {
        if tokio::time::timeout(self.limits.shutdown_grace, self.lifecycle.idle()).await.is_err() {
            tracing::warn!("the server stopped before all of its work was done");
        }
        self.flush().await;
    }

    /// Sends what is queued for the other replicas and for the log, before this process ends.
    pub(crate) async fn flush(&self) {
        self.hub.flush().await;
        self.trace.flush();
        stderr::flush();
    }
}
