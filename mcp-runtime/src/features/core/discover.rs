//! How a server introduces itself: `initialize` and `server/discover`.

use std::sync::Arc;

use mcp_runtime_core::{
    revision::{self, Revision},
    wire::{Implementation, Object, internal},
};
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};

use super::CoreMethods;
use crate::{
    base::{Error, Result, SMALL_MESSAGE},
    catalog::Offer,
    protocol::{Payload, json},
    request::{Home, RequestContext, SessionRecord, Terms},
};

impl CoreMethods {
    pub(super) async fn initialize(self: Arc<Self>, context: RequestContext) -> Result<Payload> {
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
    pub(super) async fn discover(self: Arc<Self>, context: RequestContext) -> Result<Payload> {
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
