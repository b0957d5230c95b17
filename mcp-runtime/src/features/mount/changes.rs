//! What a remote says has changed, and the subscriptions that have it say so.

use std::{
    collections::BTreeSet,
    sync::{Arc, Weak},
    time::Duration,
};

use serde_json::json;
use tokio::{sync::Mutex, time::sleep};

use super::link::MountLink;
use crate::{
    base::{AbortOnDrop, Error, Lock, OnDrop, Result},
    client::{ClientRequest, Connection, Received, ResponseStream, ServerMessage},
    protocol::{List, json},
    request::{Event, Topic},
};

#[derive(Default)]
pub(super) struct Subscribed {
    uris: Lock<BTreeSet<String>>,
    /// Held while the remote is told of them.
    turn: Mutex<()>,
    /// What reads a stateless remote's `subscriptions/listen`.
    listening: Lock<Option<AbortOnDrop>>,
}

impl Subscribed {
    pub(super) fn any(&self) -> bool {
        !self.uris.lock().is_empty()
    }

    pub(super) fn stop(&self) {
        self.listening.lock().take();
    }
}

impl MountLink {
    pub(super) fn announce(&self, topic: Topic) {
        self.mount.hub.publish(&match &self.party {
            Some(party) => Event::ChangedForParty { party: party.clone(), topic },
            None => Event::Changed(topic),
        });
    }

    /// For after a time in which changes may have been missed.
    pub(super) fn announce_everything(&self) {
        let uris = self.subscribed.uris.lock().clone();
        let resources = uris.iter().map(|uri| self.mount.hub.topic_of(uri));
        let lists = [Topic::Tools, Topic::Prompts, Topic::Resources];
        lists.into_iter().chain(resources).for_each(|topic| self.announce(topic));
    }

    fn pass_on(&self, ServerMessage { method, params, .. }: &ServerMessage) {
        let list = match method.as_str() {
            "notifications/tools/list_changed" => List::Tools,
            "notifications/prompts/list_changed" => List::Prompts,
            "notifications/resources/list_changed" => List::Resources,
            "notifications/resources/updated" => {
                let uri = json::member(params.get(), "uri").and_then(json::string);
                let topic = uri.map(|uri| self.mount.hub.topic_of(&uri));
                // It has no say over the resources of others.
                let uris = self.subscribed.uris.lock().clone();
                let is_wanted =
                    |topic: &Topic| uris.iter().any(|uri| self.mount.hub.topic_of(uri) == *topic);
                return topic.filter(is_wanted).into_iter().for_each(|topic| self.announce(topic));
            }
            _ => return,
        };
        self.lists.note_change(list.kind());
        self.announce(list.into());
    }

    /// Ends with the connection.
    pub(super) async fn pass_on_changes(&self, connection: &Connection) {
        while let Some(message) = connection.transport.receive().await {
            if let Ok(Ok(message)) = str::from_utf8(&message).map(json::parse) {
                self.pass_on(&message);
            }
        }
    }

    /// Has the remote tell of changes to a resource, if it can.
    pub(super) async fn subscribe(self: &Arc<Self>, uri: String) -> Result<()> {
        let connection = self.connection().await?;
        if connection.introduction.capabilities["resources"]["subscribe"] != true {
            return Ok(());
        }
        let _turn = self.subscribed.turn.lock().await;
        let mut uris = self.subscribed.uris.lock().clone();
        if uris.contains(&uri) {
            return Ok(());
        }
        let limit = self.mount.peer.limits.subscriptions;
        if uris.len() >= limit {
            let hub = &self.mount.hub;
            let idle: Vec<_> =
                uris.extract_if(.., |uri| !hub.is_followed(&hub.topic_of(uri))).collect();
            for uri in idle.iter().filter(|_| !connection.is_stateless()) {
                connection
                    .fetch(&ClientRequest::new("resources/unsubscribe").with("uri", uri))
                    .await?;
            }
        }
        if uris.len() >= limit {
            return Err(self
                .mount
                .peer
                .failure(format_args!("is at its limit of {limit} subscriptions")));
        }
        uris.insert(uri.clone());
        // Before the remote knows, so that its first notification is wanted.
        let before = std::mem::replace(&mut *self.subscribed.uris.lock(), uris);
        let unconfirmed = OnDrop::new(|| *self.subscribed.uris.lock() = before);
        if connection.is_stateless() {
            self.listen(&connection).await?;
        } else {
            connection.fetch(&ClientRequest::new("resources/subscribe").with("uri", &uri)).await?;
        }
        unconfirmed.disarm();
        Ok(())
    }

    /// Tells a new connection what the last one knew.
    pub(super) async fn resume_subscriptions(
        self: &Arc<Self>,
        connection: &Arc<Connection>,
    ) -> Result<()> {
        let declared = &connection.introduction.capabilities;
        let tells = ["tools", "prompts", "resources"]
            .iter()
            .any(|kind| declared[kind]["listChanged"] == true);
        let uris = self.subscribed.uris.lock().clone();
        if connection.is_stateless() {
            return if tells || !uris.is_empty() { self.listen(connection).await } else { Ok(()) };
        }
        for uri in &uris {
            connection.fetch(&ClientRequest::new("resources/subscribe").with("uri", uri)).await?;
        }
        Ok(())
    }

    /// Opens a stream for all that is wanted now, and only then ends the one before.
    async fn listen(self: &Arc<Self>, connection: &Arc<Connection>) -> Result<()> {
        let wanted = json!({
            "toolsListChanged": true,
            "promptsListChanged": true,
            "resourcesListChanged": true,
            "resourceSubscriptions": *self.subscribed.uris.lock(),
        });
        let request = ClientRequest::new("subscriptions/listen").with("notifications", &wanted);
        let stream = open(connection, &request).await?;
        let reading =
            tokio::spawn(read(Arc::downgrade(self), Arc::clone(connection), request, stream));
        *self.subscribed.listening.lock() = Some(AbortOnDrop(reading.abort_handle()));
        Ok(())
    }
}

/// A stream that the remote has acknowledged.
async fn open(connection: &Connection, request: &ClientRequest) -> Result<ResponseStream> {
    let mut stream = connection.send(request)?;
    match stream.next().await? {
        Received::Message(_) => Ok(stream),
        Received::Result(_) => Err(Error::unavailable("the subscription ended at once")),
    }
}

/// Passes on what `stream` brings, and opens it again whenever it ends.
async fn read(
    link: Weak<MountLink>,
    connection: Arc<Connection>,
    request: ClientRequest,
    mut stream: ResponseStream,
) {
    loop {
        while let Ok(Received::Message(message)) = stream.next().await {
            link.upgrade().inspect(|link| link.pass_on(&message));
        }
        let mut pause = Duration::from_millis(500);
        stream = loop {
            sleep(pause).await;
            match open(&connection, &request).await {
                Ok(stream) => break stream,
                Err(_) => pause = (pause * 2).min(Duration::from_secs(30)),
            }
        };
        link.upgrade().inspect(|link| link.announce_everything());
    }
}
