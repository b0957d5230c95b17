//! What the transport knows about a request.

use std::{any::Any, future::pending, sync::Arc};

use super::{Choice, Exchange, Principal, Session, Storage};
use crate::base::{BoxFuture, Result};

#[derive(Clone)]
pub(crate) struct Origin {
    pub(crate) principal: Principal,
    pub(crate) session: Option<Arc<Session>>,
    /// Whether anything but the reply can reach the client.
    pub(crate) can_stream: bool,
    /// Whether the client is the user who started the process, and so may see what its log shows.
    pub(crate) is_local: bool,
    /// `None` on a transport that sends bare messages.
    pub(crate) carrier: Option<Arc<dyn Carrier>>,
}

impl Origin {
    pub(crate) fn new(principal: Principal, session: Option<Arc<Session>>) -> Self {
        let is_local = matches!(principal, Principal::Local);
        Self { principal, session, can_stream: true, is_local, carrier: None }
    }

    /// What events know the session by. Without one there is no request that a cancellation or an
    /// answer could be for.
    pub(crate) fn session_key(&self) -> Option<&str> {
        Some(self.session.as_ref().filter(|session| session.storage != Storage::None)?.key())
    }

    /// Completes when the connection wants its streams to end, and never without a session.
    pub(crate) async fn closed(&self) {
        match &self.session {
            Some(session) => session.closed.raised().await,
            None => pending().await,
        }
    }

    /// Completes when the caller's token has expired, or is no longer accepted.
    pub(crate) async fn signed_out(&self) {
        let revoked = self.carrier.as_ref().and_then(|carrier| carrier.revoked());
        tokio::select! {
            () = self.principal.expired() => {}
            () = revoked.unwrap_or_else(|| Box::pin(pending())) => {}
        }
    }
}

/// What a message came inside of, such as an HTTP request. Its transport knows the type.
pub(crate) trait Carrier: Any + Send + Sync {
    /// The name of its protocol, for telemetry.
    fn protocol(&self) -> &'static str;

    /// The version of that protocol, if it is known.
    fn protocol_version(&self) -> Option<&'static str> {
        None
    }

    /// The items that it asks for, if it asks.
    fn choice(&self) -> Option<&Choice>;

    /// For a stream with a token: completes when the token is no longer accepted.
    fn revoked(&self) -> Option<BoxFuture<'_, ()>> {
        None
    }

    /// Checks that what it repeats of a call's arguments agrees with them.
    fn check_mirrored(&self, exchange: &Exchange, mirrored: &[MirroredArgument]) -> Result<()>;
}

/// An argument that a client repeats in a header: the path to it, and the header. Each step of the
/// path is a name, followed by its aliases.
pub(crate) type MirroredArgument = (Vec<Vec<String>>, mcp_runtime_core::name::HeaderName);
