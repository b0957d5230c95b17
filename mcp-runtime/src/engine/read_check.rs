//! Keeps a verified subscriber from hearing of a resource that it may not read.
//!
//! Only a handler knows whose note number 7 is. So at each change the resource is read as the
//! subscriber, who is told if that succeeds, or did last time: the second is how it hears of a
//! deletion.

use std::{sync::Arc, time::Duration};

use mcp_runtime_core::wire::Object;
use tokio::time::timeout;

use super::{Engine, Pipeline, extension::own_request};
use crate::{
    base::OnDrop,
    protocol::{ItemKind, RpcRequest},
    request::{Changed, Feed, Origin, Principal, RequestContext, Topic},
};

const LONGEST_READ: Duration = Duration::from_secs(30);

pub(crate) struct ReadCheck {
    pipeline: Arc<Pipeline>,
    subscriber: RequestContext,
}

impl Engine {
    /// The check for the notifications of a session, which come outside any request.
    pub(crate) fn read_check(&self, origin: Origin) -> ReadCheck {
        let request = RpcRequest::new("resources/subscribe", "{}").expect("it is well formed");
        self.pipeline.read_check(&self.context(request, origin))
    }
}

impl Pipeline {
    pub(crate) fn read_check(self: &Arc<Self>, subscriber: &RequestContext) -> ReadCheck {
        ReadCheck { pipeline: Arc::clone(self), subscriber: subscriber.clone() }
    }
}

impl ReadCheck {
    /// The next change that the subscriber may hear of, or `None` once the feed was closed. None is
    /// lost if this is dropped.
    pub(crate) async fn next(&self, feed: &Feed) -> Option<Changed> {
        loop {
            let change = feed.next().await?;
            if !matches!(change.topic, Topic::Resource(_)) || !self.applies() {
                return Some(change);
            }
            let undecided = OnDrop::new(|| feed.mark(&change.topic));
            let is_readable = self.can_read(&change.uri).await;
            undecided.disarm();
            if feed.note_read(&change.topic, is_readable) || is_readable == Some(true) {
                return Some(change);
            }
        }
    }

    /// The next notification for a handshake client, or `None` once the feed was closed.
    pub(crate) async fn next_notification(&self, feed: &Feed) -> Option<Vec<u8>> {
        loop {
            if let Some(notification) = self.next(feed).await?.notification(Object::new().into()) {
                return Some(notification);
            }
        }
    }

    /// Reads each resource that the feed has begun to follow.
    pub(crate) async fn read_new(&self, feed: &Feed) {
        if !self.applies() {
            return;
        }
        for Changed { topic, uri } in feed.never_read() {
            let is_readable = self.can_read(&uri).await;
            feed.note_read(&topic, is_readable);
        }
    }

    fn applies(&self) -> bool {
        let is_local = matches!(self.subscriber.exchange().origin.principal, Principal::Local);
        !is_local && self.pipeline.registry.has_verifier()
    }

    /// `None` if there is no telling just now.
    pub(crate) async fn can_read(&self, uri: &str) -> Option<bool> {
        if !self.applies() {
            return Some(true);
        }
        let subscriber = self.subscriber.exchange();
        let exchange =
            subscriber.beside(own_request(subscriber, "resources/read", Some(uri)).ok()?);
        exchange.make_trial();
        let read = Arc::clone(&self.pipeline).invoke_alone(ItemKind::Resource, exchange);
        match timeout(LONGEST_READ, read).await.ok()? {
            Ok(_) => Some(true),
            Err(error) if error.is_transient() => None,
            Err(_) => Some(false),
        }
    }
}
