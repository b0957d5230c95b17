//! What a server does: the protocol's core methods, and a folder for each thing beyond them.

mod apps;
pub(crate) mod core;
#[cfg(feature = "events")]
pub(crate) mod events;
#[cfg(feature = "mount")]
pub(crate) mod mount;
#[cfg(feature = "openapi")]
pub(crate) mod openapi;
pub(crate) mod questions;
#[cfg(feature = "rate-limit")]
mod rate_limit;
#[cfg(feature = "search")]
mod search;
#[cfg(feature = "skills")]
pub(crate) mod skills;
pub(crate) mod subscriptions;
mod tasks;

use std::sync::Arc;

use crate::{
    base::{Lifecycle, Limits, Workers},
    engine::ProtocolExtension,
    protocol::ServerInfo,
    request::Hub,
    store::{Backend, Records},
};

#[cfg(feature = "rate-limit")]
pub use rate_limit::RateLimit;

/// What a protocol extension may be built from. Each keeps only what it uses.
#[allow(clippy::struct_excessive_bools, reason = "each is for another extension")]
pub(crate) struct ExtensionInputs<'a> {
    pub(crate) info: &'a Arc<ServerInfo>,
    pub(crate) limits: &'a Arc<Limits>,
    pub(crate) store: &'a Arc<Records>,
    pub(crate) backend: &'a Arc<dyn Backend>,
    pub(crate) hub: &'a Arc<Hub>,
    pub(crate) workers: &'a Arc<Workers>,
    pub(crate) lifecycle: &'a Arc<Lifecycle>,
    /// Whether items of other servers will come, which may have tasks and views.
    pub(crate) has_mounts: bool,
    #[cfg(feature = "search")]
    pub(crate) has_search: bool,
    /// What `server![…]` lists.
    #[cfg(feature = "skills")]
    pub(crate) items: crate::catalog::Entry,
    #[cfg(feature = "events")]
    pub(crate) has_verifier: bool,
    /// Whether a later build may take over this one's clients, with other items.
    #[cfg(feature = "events")]
    pub(crate) may_reload: bool,
    pub(crate) keys: &'a crate::protocol::StateKeys,
    #[cfg(feature = "webhooks")]
    pub(crate) callback_hosts: &'a crate::outbound::CallbackHosts,
}

/// The framework's own protocol extensions. Their hooks run in this order.
pub(crate) fn extensions(inputs: &ExtensionInputs<'_>) -> Vec<Arc<dyn ProtocolExtension>> {
    let all: Vec<Option<Arc<dyn ProtocolExtension>>> = vec![
        Some(Arc::new(tasks::Tasks::new(inputs))),
        Some(Arc::new(apps::AppsExtension { is_offered: inputs.has_mounts.into() })),
        #[cfg(feature = "skills")]
        Some(Arc::new(skills::SkillsExtension::new(inputs.items))),
        #[cfg(feature = "events")]
        Some(Arc::new(events::EventsExtension::new(inputs))),
        #[cfg(feature = "search")]
        inputs.has_search.then(|| Arc::new(search::SearchExtension) as _),
    ];
    all.into_iter().flatten().collect()
}
