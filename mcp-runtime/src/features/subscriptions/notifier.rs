//! How an author tells of a change.

use std::sync::Arc;

use crate::{
    base::{Result, opaque_debug},
    catalog::{Offer, Registry},
    request::{Caller, FromContext, Hub, RequestContext, Requirement, Topic},
};

/// Tells clients that a resource has changed.
///
/// Take it as a parameter, or get it from [`Server::notifier`](crate::Server::notifier) for a
/// background task. It never waits: a listener that is slow gets one notification for many changes.
///
/// One that is taken in the request of a caller with a [tenant](Caller::tenant) tells only that
/// tenant's clients. The server's own tells all.
///
/// ```
/// use std::sync::Mutex;
///
/// use mcp_runtime::{Notifier, prelude::*};
///
/// /// Set the message of the day.
/// #[tool]
/// fn set_motd(text: String, motd: State<Mutex<String>>, notifier: Notifier) {
///     *motd.lock().unwrap() = text;
///     notifier.resource_updated("site://motd");
/// }
/// ```
#[derive(Clone)]
pub struct Notifier {
    registry: Arc<Registry>,
    hub: Arc<Hub>,
    /// In an access check, a change would bring about another check.
    is_muted: bool,
    tenant: Option<String>,
}

impl Notifier {
    pub(crate) fn new(registry: Arc<Registry>, hub: Arc<Hub>) -> Self {
        let items = Arc::downgrade(&registry);
        hub.normalize_with(Box::new(move |uri| items.upgrade()?.normal_uri(uri)));
        Self { registry, hub, is_muted: false, tenant: None }
    }

    /// A handle for an author. From now on the server says that its resources can be subscribed to.
    pub(crate) fn hand_out(&self) -> Self {
        self.registry.offers().add(Offer::Notifier);
        self.clone()
    }

    /// Tells the clients that subscribed to `uri` to read it again.
    pub fn resource_updated(&self, uri: impl AsRef<str>) {
        if !self.is_muted && !self.registry.local_view().is_switched_off(uri.as_ref()) {
            self.hub.announce_to(self.tenant.as_deref(), self.hub.topic_of(uri.as_ref()));
        }
    }

    /// Tells clients that `resources/list` would now give something else.
    pub fn resource_list_changed(&self) {
        self.hub.announce_to(self.tenant.as_deref(), Topic::Resources);
    }
}

impl FromContext for Notifier {
    fn from_context(ctx: &RequestContext) -> Result<Self> {
        Ok(Self {
            is_muted: ctx.is_access_check(),
            tenant: ctx.caller().and_then(Caller::tenant).map(String::from),
            ..ctx.exchange().service::<Self>()?.hand_out()
        })
    }

    fn requirement() -> Requirement {
        Requirement::Notifier
    }
}

opaque_debug!(Notifier);
