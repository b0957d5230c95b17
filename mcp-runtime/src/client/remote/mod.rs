//! Transports to a server in another process, which is not trusted.

mod child;
mod child_stdin;
mod http;
mod router;

use std::sync::Arc;

pub(crate) use child::Program;
use mcp_runtime_core::revision::Revision;

pub(crate) use self::http::Endpoint;
use super::{ClientProfile, Connection};
use crate::base::{Error, Limits, Quota, Result};

#[derive(Clone)]
pub(crate) enum Location {
    Child(Program),
    Http(Endpoint),
}

/// What a server is called, and what its messages count against.
#[derive(Clone)]
pub(crate) struct Peer {
    /// The subject of a sentence, which a client may be shown.
    pub(crate) label: Arc<str>,
    pub(crate) limits: Arc<Limits>,
    pub(crate) memory: Arc<Quota>,
}

impl Peer {
    pub(crate) fn failure(&self, predicate: impl std::fmt::Display) -> Error {
        Error::unavailable(format!("{} {predicate}", self.label))
    }

    fn oversized(&self) -> Error {
        self.failure(format_args!("sent a message of over {} bytes", self.limits.message_bytes))
    }
}

impl Location {
    /// Starts the child or finds the server, and offers it `revision`, or else the newest that it has.
    pub(crate) async fn connect(
        &self,
        peer: &Peer,
        profile: ClientProfile,
        revision: Option<Revision>,
    ) -> Result<Arc<Connection>> {
        let profile = ClientProfile { polls_tasks: true, ..profile };
        let program = match self {
            Self::Http(endpoint) => {
                return Connection::negotiate(endpoint.open(peer), profile, revision).await;
            }
            Self::Child(program) => program,
        };
        match Connection::negotiate(program.start(peer)?, profile.clone(), revision).await {
            // Some older servers die of a method that they do not know.
            Err(error) if revision.is_none() && error.is_unavailable() => {
                let older = Some(mcp_runtime_core::revision::LATEST_HANDSHAKE);
                Connection::negotiate(program.start(peer)?, profile, older).await
            }
            connected => connected,
        }
    }
}
