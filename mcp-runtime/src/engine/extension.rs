//! The seam for protocol extensions. A new one is a folder in `features` that implements
//! [`ProtocolExtension`], and a line in `features::extensions`.

use std::sync::{Arc, Weak};

use mcp_runtime_core::{revision::Revision, wire::Object};

use super::{Call, Engine, MethodTable};
use crate::{
    base::{BoxFuture, Result, TypeMap},
    catalog::ItemHook,
    protocol::Payload,
    request::Exchange,
};

pub(crate) trait ProtocolExtension: ItemHook {
    /// Its key in the `extensions` of capabilities.
    fn id(&self) -> &'static str;

    /// What the server declares of it to a client of `revision`. `None` leaves it out.
    fn capabilities(&self, revision: Revision) -> Option<Object>;

    fn add_methods(&self, _methods: &mut MethodTable) {}

    /// Adds what its extractors and the server's methods need, once every listed item is known.
    fn add_services(&self, _services: &mut TypeMap) -> Result<()> {
        Ok(())
    }

    fn call_hook(&self) -> Option<Arc<dyn CallHook>> {
        None
    }

    /// What it adds to `subscriptions/listen`.
    fn topics(&self) -> Option<Arc<dyn TopicSource>> {
        None
    }

    /// Starts what it runs beside the requests. It is called once, within the runtime.
    fn start(&self, _engine: Weak<Engine>) {}
}

/// A feature's part in a call, a read or a prompt. Each step runs for every hook before the next
/// step runs for any.
pub(crate) trait CallHook: Send + Sync {
    /// What must be done before the middleware, if anything. If that gives a payload or an `Err`, it
    /// is the answer.
    fn admit<'a>(&'a self, _call: &'a Call) -> Option<BoxFuture<'a, Result<Option<Payload>>>> {
        None
    }

    /// Runs once the arguments are read. An `Err` refuses the request, whatever middleware says.
    fn check(&self, _call: &Call) -> Result<()> {
        Ok(())
    }

    /// What must be done before the body starts, if anything. An `Err` counts as the body's.
    fn before<'a>(&'a self, call: &'a Call) -> Option<BoxFuture<'a, Result<()>>>;
}

/// Things with ids that a listener can follow.
pub(crate) trait TopicSource: Send + Sync {
    /// The [kind](crate::request::ExtensionTopic::kind) of its topics.
    fn kind(&self) -> &'static str;

    /// The member of a listener's filter that lists ids.
    fn filter_key(&self) -> &'static str;

    /// Whether it is one list. Its member of a filter is then `true`, and its id is empty.
    fn is_list(&self) -> bool {
        false
    }

    /// The method of its notifications.
    fn notification(&self) -> &'static str;

    /// Checks that the request's client may follow any at all.
    fn check_client(&self, exchange: &Exchange) -> Result<()>;

    /// A notification's parameters as they are now. `None` if the request knows no such id.
    fn describe<'a>(
        &'a self,
        exchange: &'a Exchange,
        id: &'a str,
    ) -> BoxFuture<'a, Result<Option<Object>>>;
}
