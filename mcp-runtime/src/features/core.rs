//! The methods that every server has, apart from the three that invoke an item.

use std::{collections::BTreeMap, sync::Arc};

use mcp_runtime_core::{
    revision::{self, Revision},
    rules::Address,
    wire::{Implementation, LogLevel, Object, internal},
};
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};

use crate::{
    base::{Error, Gather, Result, SMALL_MESSAGE, excerpt},
    catalog::{Access, Item, Offer, Registry, View, list_and_key},
    engine::{Action, Era, MethodTable, MoreInstructions, MoreValues, Pipeline, ProtocolExtension},
    protocol::{Completion, ItemKind, List, Payload, ServerInfo, json},
    request::{Exchange, Hub, RequestContext, SessionRecord, Storage, Terms},
    schema::Mismatch,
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
            let is_wanted = session.storage == Storage::Connection || self.keeps_capabilities;
            if let Some(whole) = whole.filter(|whole| is_wanted && !whole.is_empty()) {
                let keep = |record: &mut SessionRecord| {
                    record.declared.clone_from(&whole);
                    Ok(())
                };
                session.change(&self.store, keep).await?;
            }
            for topic in self.registry.offers().changing_lists(revision) {
                self.hub.follow(session.key(), &topic);
            }
        }
        let mut result = self.introduction(revision, exchange).await;
        result["protocolVersion"] = revision.as_str().into();
        result["serverInfo"] = serde_json::to_value(&*self.info)?;
        Ok(Payload::json(&result))
    }

    async fn discover(self: Arc<Self>, context: RequestContext) -> Result<Payload> {
        let mut result = self.introduction(context.revision(), context.exchange()).await;
        result["supportedVersions"] =
            Revision::ALL.iter().map(|revision| revision.as_str()).collect();
        Ok(Payload::Discovery(json::text(&result), self.registry.caching()))
    }

    async fn introduction(&self, revision: Revision, exchange: &Exchange) -> Value {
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
        let mut parts = Vec::from_iter(self.info.instructions.clone());
        if let Ok(more) = exchange.service::<MoreInstructions>() {
            parts.extend(more.0().await);
        }
        if !parts.is_empty() {
            result["instructions"] = parts.join("\n\n").into();
        }
        result
    }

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

/// The protocol allows no more values in one reply.
const MOST: usize = 100;

#[derive(Deserialize)]
struct CompleteParams {
    r#ref: Reference,
    argument: Typed,
    #[serde(default, deserialize_with = "json::optional_object")]
    context: Option<Filled>,
}

#[derive(Deserialize)]
struct Reference {
    r#type: String,
    name: Option<String>,
    uri: Option<String>,
}

#[derive(Deserialize)]
struct Typed {
    name: String,
    value: Option<String>,
}

#[derive(Deserialize)]
struct Filled {
    #[serde(default, deserialize_with = "json::optional_object")]
    arguments: Option<BTreeMap<String, Value>>,
}

impl CoreMethods {
    async fn complete(self: Arc<Self>, context: RequestContext) -> Result<Payload> {
        let exchange = context.exchange();
        self.require(Offer::Completions, exchange)?;
        let CompleteParams { r#ref, argument: Typed { name, value }, context: filled } =
            exchange.request.params()?;
        let kind = if r#ref.r#type == "ref/prompt" { ItemKind::Prompt } else { ItemKind::Resource };
        self.registry.consult(kind, None, &context).await?;
        let (item, access) = find(&self.registry.view(&context), &r#ref)?;
        let Some(argument) = item.signature.owner(&name).map(|at| &item.signature.arguments[at])
        else {
            let mismatch = Mismatch::unknown_key(&name, item.signature.names());
            return Err(Error::invalid_params(mismatch.describe("argument")));
        };
        let typed = value.unwrap_or_default();
        let gate = self.pipeline.gate(Action::Complete, &item, &context);
        let mut values = match &argument.complete {
            // Showing a scoped item for step-up must not give away its data.
            _ if access != Access::Full => Vec::new(),
            Some(completer) => {
                let filled = filled.and_then(|filled| filled.arguments).unwrap_or_default();
                let arguments =
                    filled.into_iter().map(|(key, value)| (key, json::plain(&value))).gather();
                gate.run(completer, Completion { typed, arguments }).await?
            }
            None => {
                gate.pass(async { Ok(()) }).await?;
                let typed = typed.to_lowercase();
                let all = argument.suggestions(&name).into_iter();
                all.filter(|choice| choice.to_lowercase().starts_with(&typed)).collect()
            }
        };
        let total = values.len();
        values.truncate(MOST);
        let mut completion = json!({ "values": values, "total": total, "hasMore": total > MOST });
        if let Some(more) = exchange.used_slot::<MoreValues>() {
            completion = json!({ "values": values, "hasMore": true });
            more.lock().total.into_iter().for_each(|total| completion["total"] = total.into());
        }
        Ok(Payload::json(&json!({ "completion": completion })))
    }
}

fn find(view: &View<'_>, reference: &Reference) -> Result<(Arc<Item>, Access)> {
    match (reference.r#type.as_str(), &reference.name, &reference.uri) {
        ("ref/prompt", Some(name), _) => {
            view.listed(List::Prompts, name).ok_or_else(|| view.unknown(List::Prompts, name))
        }
        ("ref/resource", _, Some(uri)) => Address::new(uri)
            .ok()
            .map(|address| list_and_key(&address))
            .and_then(|(list, key)| view.listed(list, &key))
            .ok_or_else(|| Error::invalid_params(format!("unknown template `{}`", excerpt(uri)))),
        _ => Err(Error::invalid_params(
            "`ref` must be a `ref/prompt` with a `name`, or a `ref/resource` with a `uri`",
        )),
    }
}
