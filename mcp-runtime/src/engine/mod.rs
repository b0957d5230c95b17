//! From a decoded message to what a transport sends. Transports know bytes, and nothing of methods.
//!
//! `router` turns a message into a `job`. `admit` finds each request's revision and its entry in
//! the table of `methods`, `running` drives it, and `invoke` takes a call through `middleware` and
//! the hooks of each protocol `extension` to the `runner`. Whatever else reaches an author's
//! function passes the same middleware at the `gate`.

mod admit;
mod extension;
mod gate;
mod invoke;
mod job;
mod methods;
mod middleware;
mod read_check;
#[cfg(feature = "search")]
mod relay;
mod router;
mod runner;
mod running;
pub(crate) mod telemetry;
mod unblock;

use std::sync::{Arc, Once};

use crate::{
    base::{Limits, States},
    protocol::RpcRequest,
    request::Services,
};

pub(crate) use admit::{lacks_meta, unsupported_revision};
pub(crate) use extension::{CallHook, ProtocolExtension, TopicSource};
pub(crate) use gate::Stopped;
pub(crate) use invoke::Pipeline;
pub(crate) use job::Job;
pub(crate) use methods::{Era, MethodEntry, MethodTable};
pub(crate) use middleware::BoxedMiddleware;
pub use middleware::{Action, Call, Middleware, Next, Outcome};
pub(crate) use read_check::ReadCheck;
#[cfg(feature = "search")]
pub(crate) use relay::Relay;
pub(crate) use router::{Routed, Unroutable};
pub(crate) use runner::Runner;
pub(crate) use running::Running;

pub(crate) struct Engine {
    services: Arc<Services>,
    methods: MethodTable,
    pipeline: Arc<Pipeline>,
    extensions: Vec<Arc<dyn ProtocolExtension>>,
    limits: Arc<Limits>,
    started: Once,
}

impl Engine {
    pub(crate) fn new(
        mut services: Services,
        mut methods: MethodTable,
        pipeline: Arc<Pipeline>,
        extensions: Vec<Arc<dyn ProtocolExtension>>,
        limits: Arc<Limits>,
    ) -> Self {
        for extension in &extensions {
            extension.add_methods(&mut methods);
        }
        services.features.insert_shared(Arc::clone(&pipeline));
        let services = Arc::new(services);
        Self { services, methods, pipeline, extensions, limits, started: Once::new() }
    }

    /// Starts what the protocol extensions run beside the requests. It must be called within the
    /// runtime.
    pub(crate) fn start(self: &Arc<Self>) {
        let start = |extension: &Arc<dyn ProtocolExtension>| extension.start(Arc::downgrade(self));
        self.started.call_once(|| self.extensions.iter().for_each(start));
    }

    pub(crate) fn states(&self) -> &Arc<States> {
        &self.services.state
    }

    /// What a feature keeps for the whole server.
    pub(crate) fn service<T: Send + Sync + 'static>(&self) -> Option<Arc<T>> {
        self.services.features.get()
    }

    /// The entry of a request's method, if the server has one.
    pub(crate) fn method(&self, request: &RpcRequest) -> Option<&MethodEntry> {
        self.methods.find(request)
    }
}
