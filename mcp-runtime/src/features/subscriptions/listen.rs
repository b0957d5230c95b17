//! `subscriptions/listen`: a request that stays open, and carries the changes that it asked for.

use std::{collections::BTreeMap, sync::Arc};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json, value::RawValue};

use super::Subscriptions;
use crate::{
    base::{Error, Result},
    catalog::Offer,
    engine::TopicsById,
    protocol::{Payload, encode, json, meta_key},
    request::{Exchange, ExtensionTopic, Feed, RequestContext, Topic},
};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Filter {
    #[serde(skip_serializing_if = "Option::is_none")]
    tools_list_changed: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    prompts_list_changed: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    resources_list_changed: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    resource_subscriptions: Option<Vec<String>>,
    /// The ids of each topic source, by its key.
    #[serde(flatten, skip_deserializing)]
    of_extensions: BTreeMap<&'static str, Vec<String>>,
    /// Each topic source that is a list and is wanted, by its key.
    #[serde(flatten, skip_deserializing)]
    lists_of_extensions: BTreeMap<&'static str, bool>,
}

impl Subscriptions {
    pub(super) async fn listen(self: Arc<Self>, context: RequestContext) -> Result<Payload> {
        let exchange = context.exchange();
        if !exchange.origin.can_stream {
            return Err(Error::invalid_params("to listen, accept `text/event-stream`"));
        }
        exchange.claim_room()?;
        let wanted = self.filter(exchange)?;
        let _permit = self.hub.open_stream(exchange.holder())?;
        let feed = Feed::open(&self.hub, None).of(&exchange.origin.principal);
        let granted = self.grant(&context, wanted, &feed).await?;
        let check = self.pipeline.read_check(&context);
        check.read_new(&feed).await;

        let meta = json!({ meta_key::SUBSCRIPTION: exchange.request.id });
        let acknowledgement = json!({ "_meta": meta, "notifications": granted });
        let method = "notifications/subscriptions/acknowledged";
        exchange.send(encode::message(None, method, &acknowledgement)).await;

        let relay = async {
            loop {
                let change = tokio::select! {
                    biased;
                    change = check.next(&feed) => change,
                    () = exchange.origin.closed() => None,
                };
                let Some(change) = change else { break };
                let notification = if let Topic::Extension(topic) = &change.topic {
                    self.extension_notification(exchange, topic, &meta).await
                } else {
                    change.notification(json!({ "_meta": meta }))
                };
                if let Some(notification) = notification {
                    exchange.send(notification).await;
                }
            }
        };
        // These also end a send that waits for a client who has stopped reading.
        tokio::select! {
            biased;
            () = self.lifecycle.stopping() => {}
            () = exchange.origin.signed_out() => {}
            () = relay => {}
        }
        exchange.add_result_meta(meta_key::SUBSCRIPTION.to_owned(), json!(exchange.request.id));
        Ok(Payload::Empty)
    }

    fn filter(&self, exchange: &Exchange) -> Result<Filter> {
        #[derive(Deserialize)]
        struct Params {
            #[serde(deserialize_with = "json::object_or_empty")]
            notifications: Filter,
        }

        #[derive(Deserialize)]
        struct RawParams<'a> {
            #[serde(borrow)]
            notifications: &'a RawValue,
        }

        let mut filter = exchange.request.params::<Params>()?.notifications;
        let whole = exchange.request.params::<RawParams<'_>>()?.notifications;
        for source in &self.sources {
            let key = source.filter_key;
            let invalid = |error| {
                let (method, reason) = (exchange.request.method_name(), json::reason(&error));
                let place = format!("`{method}` at `notifications.{key}`");
                Error::invalid_params(format!("invalid parameters for {place}: {reason}"))
            };
            let member = json::member(whole.get(), key).unwrap_or("null");
            if source.by_id.is_none() {
                let flag: Option<bool> = json::parse(member).map_err(invalid)?;
                filter.lists_of_extensions.extend((flag == Some(true)).then_some((key, true)));
                continue;
            }
            let ids: Option<Vec<String>> = json::parse(member).map_err(invalid)?;
            filter.of_extensions.extend(ids.filter(|ids| !ids.is_empty()).map(|ids| (key, ids)));
        }
        Ok(filter)
    }

    /// Follows what the server can report of `wanted`, and says what that is.
    async fn grant(&self, context: &RequestContext, wanted: Filter, feed: &Feed) -> Result<Filter> {
        let exchange = context.exchange();
        let offers = self.registry.offers();
        let uris = wanted.resource_subscriptions.filter(|_| offers.resource_updates());
        let mut asked = Vec::new();
        for source in &self.sources {
            if wanted.lists_of_extensions.contains_key(source.filter_key) {
                feed.follow(Topic::extension(source.kind, ""));
            }
            if let Some(topics) = &source.by_id
                && let Some(ids) = wanted.of_extensions.get(source.filter_key)
            {
                topics.check_client(exchange)?;
                asked.push((source, topics, ids));
            }
        }
        self.check_count(uris.iter().chain(wanted.of_extensions.values()).map(Vec::len).sum())?;
        for uri in uris.iter().flatten() {
            if self.check_uri(context, uri).await? {
                feed.follow_resource(uri);
            }
        }
        let mut of_extensions = BTreeMap::new();
        for (source, topics, ids) in asked {
            let known = follow(source.kind, &**topics, exchange, ids, feed).await?;
            of_extensions.insert(source.filter_key, known);
        }
        let list = |is_wanted: Option<bool>, can_change: bool, topic| {
            (is_wanted == Some(true) && can_change).then(|| feed.follow(topic)).map(|()| true)
        };
        let has_catalog = offers.has(Offer::Catalog);
        Ok(Filter {
            tools_list_changed: list(wanted.tools_list_changed, has_catalog, Topic::Tools),
            prompts_list_changed: list(wanted.prompts_list_changed, has_catalog, Topic::Prompts),
            resources_list_changed: list(
                wanted.resources_list_changed,
                offers.resource_list_changes(exchange.revision),
                Topic::Resources,
            ),
            resource_subscriptions: uris,
            of_extensions,
            lists_of_extensions: wanted.lists_of_extensions,
        })
    }

    /// `None` if the thing has expired, or the store is away. When that is back, every topic counts
    /// as changed.
    async fn extension_notification(
        &self,
        exchange: &Exchange,
        topic: &ExtensionTopic,
        meta: &Value,
    ) -> Option<Vec<u8>> {
        let source = self.sources.iter().find(|source| source.kind == topic.kind)?;
        let failed = |error: &Error| tracing::warn!(%error, "a listener was not told of a change");
        let mut params = match &source.by_id {
            Some(topics) => {
                topics.describe(exchange, &topic.id).await.inspect_err(failed).ok()??
            }
            None => Map::new(),
        };
        params.insert("_meta".to_owned(), meta.clone());
        Some(encode::message(None, source.notification, &params))
    }
}

/// Follows those of `ids` that the request knows, and gives them.
async fn follow(
    kind: &str,
    topics: &dyn TopicsById,
    exchange: &Exchange,
    ids: &[String],
    feed: &Feed,
) -> Result<Vec<String>> {
    let mut known = Vec::new();
    for id in ids {
        match topics.describe(exchange, id).await {
            Ok(Some(_)) => {
                let topic = Topic::extension(kind, id);
                feed.follow(topic.clone());
                // It may have changed since the client last saw it.
                feed.mark(&topic);
                known.push(id.clone());
            }
            Ok(None) => {}
            Err(error) if error.is_unavailable() => return Err(error),
            Err(error) => tracing::warn!(%error, "a listener cannot follow something"),
        }
    }
    Ok(known)
}
