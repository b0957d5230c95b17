//! What a handler can learn about its request, and send while it runs.

use std::{fmt, sync::Arc};

use mcp_runtime_core::{
    name::MetaKey,
    revision::Revision,
    wire::{ClientCapabilities, Implementation, Object},
};
use serde::Serialize;
use serde_json::Value;

use super::{Caller, Exchange, FromContext, Requirement, State};
use crate::{
    base::{Gather, Result},
    protocol::{Quirk, json, meta_key, writer},
};

/// The request that a handler is serving. Take it as a parameter; it is cheap to clone.
///
/// ```
/// use mcp_runtime::{LogLevel, prelude::*};
///
/// /// Index the archive.
/// #[tool]
/// fn index(ctx: RequestContext) -> String {
///     ctx.log(LogLevel::Info, "starting");
///     for done in 1..=100 {
///         if ctx.is_cancelled() {
///             break;
///         }
///         ctx.progress(f64::from(done), 100.0);
///     }
///     format!("indexed for session {:?}", ctx.meta().get("session_id"))
/// }
/// ```
#[derive(Clone)]
pub struct RequestContext(pub(super) Arc<Exchange>);

/// The `_meta` of a request's result.
#[derive(Default)]
struct ResultMeta(Object);

impl Exchange {
    pub(crate) fn add_result_meta(&self, key: String, value: Value) {
        self.slot::<ResultMeta>().lock().0.insert(key, value);
    }

    pub(crate) fn take_result_meta(&self) -> Object {
        let slot = self.used_slot::<ResultMeta>();
        slot.map(|meta| std::mem::take(&mut meta.lock().0)).unwrap_or_default()
    }
}

impl RequestContext {
    pub(crate) fn new(exchange: Exchange) -> Self {
        Self(Arc::new(exchange))
    }

    pub(crate) fn exchange(&self) -> &Exchange {
        &self.0
    }

    /// Does what extractors with these requirements would have to wait for. Returns whether what
    /// they took before is out of date.
    #[cfg_attr(not(feature = "login"), expect(clippy::unused_async, unused_variables))]
    pub(crate) async fn provide(&self, requirements: &[Requirement]) -> Result<bool> {
        #[cfg(feature = "login")]
        if requirements.contains(&Requirement::UserToken) {
            return Box::pin(self.fetch_token()).await;
        }
        Ok(false)
    }

    /// The exchange, if nothing else holds it.
    pub(crate) fn into_exchange(self) -> Option<Exchange> {
        Arc::into_inner(self.0)
    }

    /// The request's whole `_meta` object, which is empty if there was none.
    pub fn meta(&self) -> &Object {
        self.0.meta.get_or_init(|| {
            // Only a number too large for an `f64`, or half a surrogate pair, fails to parse.
            let value = |raw: &str| json::parse(raw).unwrap_or_else(|_| raw.into());
            self.0.request.meta().map(|(key, raw)| (key.to_owned(), value(raw))).gather()
        })
    }

    /// Adds an entry to the `_meta` of the result. Fails if the key is malformed or reserved, or
    /// if the value has no JSON form.
    pub fn set_result_meta(&self, key: &str, value: impl Serialize) -> Result<()> {
        let key = MetaKey::new(key)?;
        // `to_value` would make a NaN `null`.
        writer::to_json(&value)?;
        self.0.add_result_meta(key.to_string(), serde_json::to_value(value)?);
        Ok(())
    }

    /// What `.state(value)` was given. A [`State<T>`] parameter is checked at compile time; this
    /// fails at run time if there is no `T`.
    pub fn state<T: Send + Sync + 'static>(&self) -> Result<State<T>> {
        State::from_context(self)
    }

    /// The revision of the protocol that the client speaks.
    pub fn revision(&self) -> Revision {
        self.0.revision
    }

    /// The name and version that the client gives itself.
    pub fn client_info(&self) -> Option<Implementation> {
        match self.0.request.meta_json(meta_key::CLIENT) {
            Some(raw) => json::parse(raw).ok(),
            None => self.0.session()?.client(),
        }
    }

    pub(crate) fn client_has(&self, quirk: Quirk<'_>) -> bool {
        quirk.clients().any(|name| match self.0.request.meta_json(meta_key::CLIENT) {
            // Every call comes this way, so other clients are told apart without parsing.
            Some(raw) => raw.contains(name) && self.client_info().is_some_and(|is| is.name == name),
            None => self.0.session().is_some_and(|session| session.client_is(name)),
        })
    }

    /// What the client can be asked.
    pub fn client_capabilities(&self) -> ClientCapabilities {
        self.0.round().map_or(self.0.capabilities, |round| round.0.capabilities)
    }

    /// The client's whole `capabilities` object, with those that the framework does not know. Of a
    /// handshake client over HTTP, it is kept only by a server that has an
    /// [extension](crate::ServerBuilder::extension) or a [source](crate::ServerBuilder::source).
    pub fn declared_capabilities(&self) -> Object {
        match (self.0.session(), self.0.request.meta_json(meta_key::CAPABILITIES)) {
            (Some(session), _) => session.declared(),
            (None, declared) => declared.and_then(|raw| json::parse(raw).ok()).unwrap_or_default(),
        }
    }

    /// Who is calling. `None` over stdio, and over HTTP without a verifier.
    pub fn caller(&self) -> Option<&Caller> {
        self.0.origin.principal.caller()
    }

    /// Whether this is no client's read, but the server's own check that a subscriber may read the
    /// resource. Nobody gets what it gives, so a handler whose read has effects should skip them.
    pub fn is_access_check(&self) -> bool {
        self.0.is_trial()
    }

    /// Whether the work is no longer wanted: the client cancelled it, or its time ran out.
    ///
    /// An `async fn` is then dropped at its next await. A plain `fn` runs on unless it checks this.
    pub fn is_cancelled(&self) -> bool {
        self.0.is_stopped()
    }

    /// Completes when [`is_cancelled`](Self::is_cancelled) becomes true or the request has been
    /// answered. It is for work that the handler has spawned.
    pub async fn cancelled(&self) {
        self.0.ended().await;
    }
}

impl fmt::Debug for RequestContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RequestContext")
            .field("method", &self.0.request.method_name())
            .field("revision", &self.0.revision)
            .finish_non_exhaustive()
    }
}
