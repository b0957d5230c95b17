//! `events/subscribe` and `events/unsubscribe`.

use std::{sync::Arc, time::Duration};

use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Webhooks, Worker,
    record::{DeliveryState, WebhookRecord, WebhookTerms},
    sender::parse_url,
    signature::Secret,
};
use crate::{
    base::{Cause, Error, Result, clock, crypto, excerpt, milliseconds},
    features::events::{cursor::Suggested, error, occurrence::timestamp, subscriber::Subscriber},
    protocol::{Payload, json},
    request::{Caller, Exchange, Origin, Principal, RequestContext},
    schema::{Policy, Reading, Shape},
};

const SHORTEST_GRANT: Duration = Duration::from_secs(1);
/// A client finds out only at its next refresh that a restart has lost its subscription.
const LONGEST_GRANT_IN_MEMORY: Duration = Duration::from_hours(1);
/// How long a secret that was replaced still signs.
const ROTATION: Duration = Duration::from_mins(5);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Params {
    delivery: Delivery,
    /// `null` asks for no expiry, and gets the longest grant, as does saying nothing.
    ttl_ms: Option<Suggested>,
}

#[derive(Deserialize)]
#[serde(expecting = "an object with a `url`")]
struct Delivery {
    mode: Option<String>,
    url: String,
    secret: Option<String>,
}

impl Webhooks {
    pub(super) async fn subscribe(self: Arc<Self>, context: RequestContext) -> Result<Payload> {
        let exchange = context.exchange();
        let request = &exchange.request;
        let caller = self.require_caller(exchange)?;
        let subscriber =
            self.end_if_refused(exchange, Subscriber::new(&self.events, &context)).await?;
        let Params { delivery, ttl_ms } = request.params()?;
        let replay = request.params()?;
        if let Some(mode) = delivery.mode.as_deref().filter(|mode| *mode != "webhook") {
            let message = "`events/subscribe` is only for the mode `webhook`";
            return Err(error::unsupported_mode(&excerpt(mode), message));
        }
        let url = parse_url(&delivery.url)?;
        if self.sender.client.rules_out(&url) {
            return Err(Error::invalid_params(
                "`delivery.url` has an address that is not public, and this server's \
                 `MCP_CALLBACK_HOSTS` does not name it",
            ));
        }
        let secret = Secret::parse(delivery.secret.as_deref().unwrap_or_default())?;
        self.end_if_refused(exchange, subscriber.authorize().await).await?;
        let terms = WebhookTerms::new(request, caller, url.as_str(), secret)?;
        self.check_deliverable(&terms)?;

        let id = subscription_id(exchange)?;
        let mut lease = None;
        if self.store.load::<WebhookRecord>(&id).await?.is_none() {
            self.verify(exchange.holder(), &id, &url, &terms.secret).await?;
            lease = Some(self.leases.acquire(&id).await?);
        }
        let start = subscriber.channel.start(&replay).await?;
        let fresh = WebhookRecord {
            owner: exchange.origin.principal.fingerprint(),
            salt: crypto::random_id(),
            worker: crypto::random_id(),
            expires: self.grant(ttl_ms, &exchange.origin.principal)?,
            refreshes: 0,
            sealed: terms.seal(&self.keys, &id)?,
            progress: DeliveryState {
                watermark: start.cursor,
                last_delivery: None,
                failing: None,
                suspended_at: None,
            },
        };
        let upsert = |live: Option<WebhookRecord>| match live {
            Some(live) => self.refreshed(&id, live, &fresh).map(Some),
            None => Ok(Some(fresh.clone())),
        };
        let record = self.store.update(&id, upsert).await?.unwrap_or(fresh);

        let DeliveryState { watermark, last_delivery, failing, suspended_at } = record.progress;
        let mut result = json!({
            "id": id,
            "refreshBefore": timestamp(record.expires),
            "cursor": watermark,
            "truncated": record.refreshes == 0 && start.is_truncated,
        });
        let Some(before) = record.refreshes.checked_sub(1) else {
            let lease = lease.unwrap_or_else(|| self.leases.hold(&id));
            tokio::spawn(Worker::new(&self, id, &record).run(lease, true));
            return Ok(Payload::json(&result));
        };
        let (failure, since) = failing.unzip();
        let mut status = json!({ "active": suspended_at != Some(before), "lastError": failure });
        for (key, time) in [("lastDeliveryAt", last_delivery), ("failedSince", since)] {
            if let Some(time) = time {
                status[key] = json!(timestamp(time));
            }
        }
        result["deliveryStatus"] = status;
        Ok(Payload::json(&result))
    }

    pub(super) async fn unsubscribe(self: Arc<Self>, context: RequestContext) -> Result<Payload> {
        let exchange = context.exchange();
        self.require_caller(exchange)?;
        // A caller who can no longer see the event may still end their subscription to it.
        if let Err(error) = Subscriber::new(&self.events, &context)
            && !matches!(error.cause(), Cause::Extension { .. })
        {
            return Err(error);
        }
        let id = subscription_id(exchange)?;
        if !self.store.remove::<WebhookRecord>(&id, exchange.holder()).await? {
            let message = "this caller has no subscription with this name, arguments and URL";
            return Err(error::not_found("subscription", message));
        }
        Ok(Payload::Empty)
    }

    /// A refusal also ends the subscription that the request would have refreshed, so that nothing
    /// more is sent to a caller who is known to have lost access. Asking for scopes is no refusal.
    async fn end_if_refused<T>(
        self: &Arc<Self>,
        exchange: &Exchange,
        verdict: Result<T>,
    ) -> Result<T> {
        if let Err(reason) = &verdict
            && matches!(reason.cause(), Cause::Extension { scopes, .. } if scopes.is_empty())
            && let Ok(id) = subscription_id(exchange)
        {
            self.terminate(&id, reason).await?;
        }
        verdict
    }

    fn require_caller<'a>(&self, exchange: &'a Exchange) -> Result<&'a Caller> {
        let nobody = || error::forbidden(&Error::fault("a webhook needs a verified caller"));
        let caller = exchange.origin.principal.caller().ok_or_else(nobody)?;
        if self.events.has_webhooks { Ok(caller) } else { Err(error::no_webhooks()) }
    }

    /// The subscriber as any replica knows them, without the request that they came in.
    pub(super) fn subscriber(&self, terms: &WebhookTerms) -> Result<Subscriber> {
        let origin = Origin::new(Principal::verified(terms.caller()), None);
        let context = self.engine()?.context(terms.request()?, origin);
        context.exchange().detach();
        context.exchange().outbox().discard();
        Subscriber::new(&self.events, &context)
    }

    /// An extractor that needs the HTTP request would fail for every occurrence.
    fn check_deliverable(&self, terms: &WebhookTerms) -> Result<()> {
        self.subscriber(terms)?.prepare().map(drop).map_err(|why| {
            let message = format!("this event needs the request, which a webhook outlasts: {why}");
            error::unsupported_mode("webhook", message)
        })
    }

    /// When a subscription that is made now ends.
    fn grant(&self, ttl: Option<Suggested>, principal: &Principal) -> Result<u64> {
        let mut longest = self.events.limits.webhook_ttl;
        if !self.events.backend.outlives_process() {
            longest = longest.min(LONGEST_GRANT_IN_MEMORY);
        }
        let length = ttl.map_or(longest, |Suggested(ttl)| ttl.max(SHORTEST_GRANT).min(longest));
        let now = clock::now();
        match principal.expiry().map(milliseconds) {
            Some(expiry) if expiry <= now => {
                Err(error::forbidden(&Error::fault("the caller's token has expired")))
            }
            expiry => Ok((now + milliseconds(length)).min(expiry.unwrap_or(u64::MAX))),
        }
    }

    /// `live` with the terms and the grant of `fresh`. Its place in the log stays.
    fn refreshed(
        &self,
        id: &str,
        live: WebhookRecord,
        fresh: &WebhookRecord,
    ) -> Result<WebhookRecord> {
        let open = |record: &WebhookRecord| WebhookTerms::open(&self.keys, id, &record.sealed);
        let Some((old, mut new)) = open(&live).zip(open(fresh)) else { return Ok(fresh.clone()) };
        new.retiring = if old.secret == new.secret {
            old.retiring.filter(|(_, until)| clock::now() < *until)
        } else {
            Some((old.secret, clock::now() + milliseconds(ROTATION)))
        };
        let sealed = new.seal(&self.keys, id)?;
        Ok(WebhookRecord { expires: fresh.expires, refreshes: live.refreshes + 1, sealed, ..live })
    }
}

/// A digest of who asks, for what, and where to. Stored records have it, so it must not change.
fn subscription_id(exchange: &Exchange) -> Result<String> {
    let request = &exchange.request;
    let url = parse_url(&request.params::<Params>()?.delivery.url)?;
    let tree = Reading::new(Policy::PLAIN).tree(Shape::any(), &json::object(request.arguments()));
    let mut tree = tree.map_err(|mismatch| Error::invalid_params(mismatch.describe("argument")))?;
    tree.sort_all_objects();
    unify_numbers(&mut tree);
    let owner = exchange.origin.principal.fingerprint();
    let name = request.string_param("name")?;
    let digest = crypto::digest(&[&owner, url.as_str(), &name, &tree.to_string()]);
    Ok(format!("sub_{}", &digest[..22]))
}

/// In canonical JSON, 2.0 is 2.
fn unify_numbers(tree: &mut Value) {
    match tree {
        Value::Number(number) if number.is_f64() => {
            if let Some(Ok(whole)) = number.as_f64().map(|float| float.to_string().parse::<i64>()) {
                *number = whole.into();
            }
        }
        Value::Array(items) => items.iter_mut().for_each(unify_numbers),
        Value::Object(members) => members.values_mut().for_each(unify_numbers),
        _ => {}
    }
}
