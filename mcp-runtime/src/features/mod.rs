//! What a server does: the protocol's core methods, and a folder for each thing beyond them.

mod apps;
pub(crate) mod core;
#[cfg(feature = "events")]
pub(crate) mod events;
#[cfg(feature = "openapi")]
pub(crate) mod openapi;
pub(crate) mod questions;
#[cfg(feature = "rate-limit")]
mod rate_limit;
#[cfg(feature = "search")]
pub(crate) mod search;
#[cfg(feature = "skills")]
mod skills;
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
pub(crate) struct ExtensionInputs<'a> {
    pub(crate) info: &'a Arc<ServerInfo>,
    pub(crate) limits: &'a Arc<Limits>,
    pub(crate) store: &'a Arc<Records>,
    pub(crate) backend: &'a Arc<dyn Backend>,
    pub(crate) hub: &'a Arc<Hub>,
    pub(crate) workers: &'a Arc<Workers>,
    pub(crate) lifecycle: &'a Arc<Lifecycle>,
    #[cfg(any(feature = "events", feature = "skills"))]
    pub(crate) page_size: Option<usize>,
    #[cfg(feature = "events")]
    pub(crate) has_verifier: bool,
    /// Whether a later build may take over this one's clients, with other items.
    #[cfg(feature = "events")]
    pub(crate) may_reload: bool,
    pub(crate) keys: &'a crate::protocol::StateKeys,
    #[cfg(feature = "webhooks")]
    pub(crate) callback_hosts: &'a crate::outbound::CallbackHosts,
}

/// Every protocol extension. Their hooks run in this order.
pub(crate) fn extensions(inputs: &ExtensionInputs<'_>) -> Vec<Arc<dyn ProtocolExtension>> {
    vec![
        Arc::new(tasks::TasksExtension::new(inputs)),
        Arc::new(apps::AppsExtension::default()),
        #[cfg(feature = "skills")]
        Arc::new(skills::SkillsExtension::new(inputs.page_size)),
        #[cfg(feature = "events")]
        Arc::new(events::EventsExtension::new(inputs)),
    ]
}
