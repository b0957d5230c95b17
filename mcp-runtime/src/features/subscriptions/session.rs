//! `resources/subscribe` and `resources/unsubscribe`.

use std::sync::Arc;

use super::Subscriptions;
use crate::{
    base::Result,
    protocol::Payload,
    request::{Event, RequestContext, SessionRecord, Storage},
};

impl Subscriptions {
    pub(super) async fn subscribe(
        self: Arc<Self>,
        context: RequestContext,
        is_on: bool,
    ) -> Result<Payload> {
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
}
