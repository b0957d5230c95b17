//! From a decoded message to what a transport sends. Transports know bytes, and nothing of methods.
//!
//! `router` turns a message into a `job`. `admit` finds each request's revision and its entry in
//! the table of `methods`, `running` drives it, and `invoke` takes a call through `middleware` and
//! the hooks of each protocol `extension` to the `runner`. Whatever else reaches an author's
//! function passes the same middleware at its gate.

mod admit;
mod extension;
mod invoke;
mod job;
mod list;
mod methods;
mod middleware;
mod observe;
mod read_check;
mod relayed;
mod router;
mod runner;
mod running;
pub(crate) mod telemetry;

use std::sync::Arc;

use crate::{
    base::{Limits, Lock, Quota, States},
    protocol::RpcRequest,
    request::Services,
};

pub(crate) use admit::{lacks_meta, unsupported_revision};
pub use extension::Items;
pub(crate) use extension::{
    CallHook, MoreInstructions, MoreValues, Starter, TopicSource, TopicsById,
};
pub use extension::{ProtocolExtension, Setup};
pub(crate) use invoke::Pipeline;
pub(crate) use job::Job;
pub(crate) use methods::{Era, MethodEntry, MethodTable};
pub(crate) use middleware::BoxedMiddleware;
pub use middleware::{Action, Call, Middleware, Next, Outcome};
pub(crate) use observe::Observer;
pub use observe::{Ending, Finished};
pub(crate) use read_check::ReadCheck;
pub(crate) use router::{Routed, Unroutable};
pub(crate) use runner::Runner;
pub(crate) use running::Running;

pub(crate) struct Engine {
    services: Arc<Services>,
    methods: MethodTable,
    pipeline: Arc<Pipeline>,
    limits: Arc<Limits>,
    starters: Lock<Vec<Starter>>,
}

impl Engine {
    /// Finishes `setup`, to which every feature has added its parts.
    pub(crate) fn new(
        setup: Setup,
        state: Arc<States>,
        memory: Arc<Quota>,
        limits: Arc<Limits>,
    ) -> Self {
        let Setup { pipeline, methods, services: features, hooks, sources, starters, .. } = setup;
        pipeline.hooks.get_or_init(|| hooks);
        pipeline.registry.set_sources(sources, pipeline.runner.timeout);
        let services = Arc::new(Services { state, features, memory });
        Self { services, methods, pipeline, limits, starters: Lock::new(starters) }
    }

    /// Starts what the protocol extensions run beside the requests, unless that has been done. It
    /// must be called within the runtime.
    pub(crate) fn start(self: &Arc<Self>) {
        for start in self.starters.lock().drain(..) {
            start(Arc::downgrade(self));
        }
    }

    pub(crate) fn states(&self) -> &Arc<States> {
        &self.services.state
    }

    /// What a feature keeps for the whole server.
    #[allow(dead_code, reason = "only an optional feature needs it")]
    pub(crate) fn service<T: Send + Sync + 'static>(&self) -> Option<Arc<T>> {
        self.services.features.get()
    }

    /// The entry of a request's method, if the server has one.
    pub(crate) fn method(&self, request: &RpcRequest) -> Option<&MethodEntry> {
        self.methods.find(request)
    }
}
