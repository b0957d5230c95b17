//! Change notifications: by `listen` for a stateless client, and by the subscriptions of a session
//! for a handshake client.

mod listen;
mod notifier;

use std::sync::Arc;

use crate::{
    base::{Error, Lifecycle, Result},
    catalog::{Registry, SubscriptionTarget},
    engine::{Action, Era, MethodTable, Pipeline, TopicSource},
    protocol::{ItemKind, Payload},
    request::{Event, Hub, RequestContext, SessionRecord, Storage},
    store::Records,
};

pub use notifier::Notifier;

pub(crate) struct Subscriptions {
    pub(crate) registry: Arc<Registry>,
    pub(crate) pipeline: Arc<Pipeline>,
    pub(crate) store: Arc<Records>,
    pub(crate) hub: Arc<Hub>,
    pub(crate) lifecycle: Arc<Lifecycle>,
    /// What the protocol extensions add.
    pub(crate) sources: Vec<TopicSource>,
    /// How many things one session or stream may follow.
    pub(crate) limit: usize,
}

impl Subscriptions {
    pub(crate) fn add_to(self, methods: &mut MethodTable) {
        let this = &Arc::new(self);
        methods.add("subscriptions/listen", Era::Stateless, this, Self::listen).stream();
        for (name, is_on) in [("resources/subscribe", true), ("resources/unsubscribe", false)] {
            let serve = move |this: Arc<Self>, context| this.subscribe(context, is_on);
            methods.add(name, Era::Handshake, this, serve).with_subject("uri");
        }
    }

    /// `resources/subscribe` and `resources/unsubscribe`.
    async fn subscribe(self: Arc<Self>, context: RequestContext, is_on: bool) -> Result<Payload> {
        let exchange = context.exchange();
        let session = exchange.require_session()?;
        if !self.registry.offers().resource_updates() {
            return Err(exchange.request.unknown_method());
        }
        let uri = &*exchange.request.string_param("uri")?;
        if is_on && !self.check_uri(&context, uri).await? {
            return Ok(Payload::Empty);
        }
        let topic = self.hub.topic_of(uri);
        let apply = |SessionRecord { subscriptions, .. }: &mut SessionRecord| {
            if !is_on {
                subscriptions.retain(|followed| self.hub.topic_of(followed) != topic);
            } else if subscriptions.iter().all(|followed| self.hub.topic_of(followed) != topic) {
                self.check_count(subscriptions.len() + 1)?;
                subscriptions.insert(uri.to_owned());
            }
            Ok(())
        };
        session.change(&self.store, apply).await?;
        let check = self.pipeline.read_check(&context);
        let event = Event::Subscribed {
            session: session.key().to_owned(),
            uri: uri.to_owned(),
            is_on,
            is_readable: if is_on { check.can_read(uri).await } else { None },
        };
        match session.storage {
            Storage::Store => self.hub.broadcast(&event).await?,
            Storage::Connection | Storage::None => drop(self.hub.deliver(&event)),
        }
        Ok(Payload::Empty)
    }

    /// Checks a subscription to `uri`, and says whether the request is to hear of changes there.
    async fn check_uri(&self, context: &RequestContext, uri: &str) -> Result<bool> {
        const LONGEST_URI: usize = 4096;
        if uri.len() > LONGEST_URI {
            let message = format!("a URI to subscribe to is over the limit of {LONGEST_URI} bytes");
            return Err(Error::invalid_params(message));
        }
        self.registry.consult(ItemKind::Resource, Some(uri), context).await?;
        let subscription = self.registry.view(context).subscription(uri)?;
        match subscription {
            SubscriptionTarget::To(item, captures) => {
                let gate = self.pipeline.gate(Action::Subscribe, &item, context).at(captures);
                match item.as_resource().and_then(|resource| resource.on_subscribe.as_ref()) {
                    Some(subscriber) => gate.run(subscriber, uri.to_owned()).await?,
                    None => gate.pass(async { Ok(()) }).await?,
                }
                Ok(true)
            }
            SubscriptionTarget::Vacant => Ok(true),
            SubscriptionTarget::Silent => Ok(false),
        }
    }

    fn check_count(&self, count: usize) -> Result<()> {
        let limit = self.limit;
        if count > limit {
            return Err(Error::invalid_params(format!("over the limit of {limit} subscriptions")));
        }
        Ok(())
    }
}
