//! The methods that every server has, apart from the three that invoke an item.

mod complete;
mod discover;
mod logging;

use std::sync::Arc;

use crate::{
    base::Result,
    catalog::{Offer, Registry},
    engine::{Era, MethodTable, Pipeline, ProtocolExtension},
    protocol::{List, Payload, ServerInfo},
    request::{Exchange, Hub, RequestContext},
    store::Records,
};

pub(crate) struct CoreMethods {
    pub(crate) info: Arc<ServerInfo>,
    pub(crate) registry: Arc<Registry>,
    pub(crate) pipeline: Arc<Pipeline>,
    pub(crate) store: Arc<Records>,
    pub(crate) hub: Arc<Hub>,
    pub(crate) extensions: Vec<Arc<dyn ProtocolExtension>>,
    /// Whether anything may ask what a client of a session over HTTP has declared.
    pub(crate) keeps_capabilities: bool,
}

impl CoreMethods {
    pub(crate) fn add_to(self, methods: &mut MethodTable) {
        let core = &Arc::new(self);
        for list in List::CORE {
            methods
                .add(list.method(), Era::Both, core, move |core, context| core.list(context, list));
        }
        methods.add("completion/complete", Era::Both, core, Self::complete);
        methods.add("server/discover", Era::Stateless, core, Self::discover);
        methods.add("initialize", Era::Handshake, core, Self::initialize);
        methods.add("logging/setLevel", Era::Handshake, core, Self::set_level);
        methods.add("ping", Era::Handshake, core, |_, _| async { Ok(Payload::Empty) }).urgent();
    }

    async fn list(self: Arc<Self>, context: RequestContext, list: List) -> Result<Payload> {
        if let Some(offer) = Offer::of(list.kind()) {
            self.require(offer, context.exchange())?;
        }
        self.pipeline.list(list, &context).await
    }

    /// For a stateless client, a method exists only if the server has declared its capability.
    fn require(&self, offer: Offer, exchange: &Exchange) -> Result<()> {
        if exchange.revision.is_stateless() && !self.registry.offers().has(offer) {
            return Err(exchange.request.unknown_method());
        }
        Ok(())
    }
}
