//! The methods that every server has, apart from the three that invoke an item.

mod complete;

use std::sync::Arc;

use mcp_runtime_core::{
    revision::{self, Revision},
    wire::{Implementation, LogLevel, Object, internal},
};
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};

use crate::{
    base::{Error, Result, SMALL_MESSAGE},
    catalog::{Offer, Registry},
    engine::{Era, MethodTable, Pipeline, ProtocolExtension},
    protocol::{List, Payload, ServerInfo, json},
    request::{Exchange, Home, Hub, RequestContext, SessionRecord, Terms},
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

impl CoreMethods {
    async fn initialize(self: Arc<Self>, context: RequestContext) -> Result<Payload> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Params<'a> {
            protocol_version: String,
            #[serde(borrow)]
            capabilities: Option<&'a RawValue>,
            client_info: Option<Implementation>,
        }

        let exchange = context.exchange();
        let params = exchange.request.params::<Params<'_>>()?;
        let revision = revision::negotiate(&params.protocol_version);
        if params.capabilities.is_some_and(|raw| raw.get().len() > SMALL_MESSAGE) {
            let message = format!("`capabilities` is over the limit of {SMALL_MESSAGE} bytes");
            return Err(Error::invalid_params(message));
        }
        let declared =
            internal::declared(params.capabilities.map_or("{}", RawValue::get), revision);
        let invalid = |error| format!("invalid `capabilities`: {}", json::reason(&error));
        let declared = declared.map_err(|error| Error::invalid_params(invalid(error)))?;
        if let Some(session) = exchange.session() {
            session.agree(Terms { revision, capabilities: declared, client: params.client_info });
            let whole = params.capabilities.and_then(|raw| json::parse::<Object>(raw.get()).ok());
            let is_wanted = session.home == Home::Connection || self.keeps_capabilities;
            if let Some(whole) = whole.filter(|whole| is_wanted && !whole.is_empty()) {
                let keep = |record: &mut SessionRecord| {
                    record.declared.clone_from(&whole);
                    Ok(())
                };
                session.change(&self.store, keep).await?;
            }
            for topic in self.registry.offers().changing_lists(revision) {
                self.hub.follow(session.key(), topic);
            }
        }
        let mut result = self.introduction(revision);
        result["protocolVersion"] = revision.as_str().into();
        result["serverInfo"] = serde_json::to_value(&*self.info)?;
        Ok(Payload::json(&result))
    }

    #[expect(clippy::unused_async, reason = "the table of methods takes futures")]
    async fn discover(self: Arc<Self>, context: RequestContext) -> Result<Payload> {
        let mut result = self.introduction(context.revision());
        result["supportedVersions"] =
            Revision::ALL.iter().map(|revision| revision.as_str()).collect();
        Ok(Payload::Discovery(json::text(&result), self.registry.caching()))
    }

    fn introduction(&self, revision: Revision) -> Value {
        let offers = self.registry.offers();
        let mut all = json!({});
        for (offer, key) in [
            (Offer::Tools, "tools"),
            (Offer::Resources, "resources"),
            (Offer::Prompts, "prompts"),
            (Offer::Completions, "completions"),
            (Offer::Logging, "logging"),
        ] {
            if offers.has(offer) {
                all[key] = json!({});
            }
        }
        if offers.has(Offer::Catalog) {
            all["tools"]["listChanged"] = true.into();
            all["prompts"]["listChanged"] = true.into();
        }
        if offers.resource_list_changes(revision) {
            all["resources"]["listChanged"] = true.into();
        }
        if offers.resource_updates() {
            all["resources"]["subscribe"] = true.into();
        }
        for extension in &self.extensions {
            if let Some(declared) = extension.capabilities(revision) {
                all["extensions"][extension.id()] = declared.into();
            }
        }
        let mut result = json!({ "capabilities": all });
        if let Some(instructions) = &self.info.instructions {
            result["instructions"] = instructions.as_str().into();
        }
        result
    }
}

impl CoreMethods {
    async fn set_level(self: Arc<Self>, context: RequestContext) -> Result<Payload> {
        #[derive(Deserialize)]
        struct Params {
            level: LogLevel,
        }

        let exchange = context.exchange();
        let Params { level } = exchange.request.params()?;
        let set = |record: &mut SessionRecord| {
            record.log_level = Some(level);
            Ok(())
        };
        exchange.require_session()?.change(&self.store, set).await?;
        Ok(Payload::Empty)
    }
}
