//! Change notifications, by `subscriptions/listen` or by the subscriptions of a session.

use std::{
    pin::pin,
    sync::Arc,
    task::{Context, Poll, Waker},
};

use serde_json::{Value, json};

use crate::{
    base::{Error, Result, opaque_debug},
    client::{ClientRequest, Connection, Received, ResponseStream},
    protocol::json,
};

/// Something that the server says has changed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Change {
    /// The list of tools.
    Tools,
    /// The list of prompts.
    Prompts,
    /// The list of resources.
    Resources,
    /// The resource at this URI.
    Resource(String),
}

/// The notifications since [`Client::listen`](super::Client::listen). As on the wire, several
/// changes to one thing that have not been picked up yet are one notification.
pub struct Changes {
    connection: Arc<Connection>,
    /// A stateless client's open request.
    stream: Option<ResponseStream>,
}

impl Changes {
    pub(super) async fn open(connection: Arc<Connection>, uris: Vec<String>) -> Result<Self> {
        if !connection.is_stateless() {
            for uri in &uris {
                connection
                    .fetch(&ClientRequest::new("resources/subscribe").with("uri", uri))
                    .await?;
            }
            return Ok(Self { connection, stream: None });
        }
        let wanted = json!({
            "toolsListChanged": true,
            "promptsListChanged": true,
            "resourcesListChanged": true,
            "resourceSubscriptions": uris,
        });
        let mut stream = connection
            .send(&ClientRequest::new("subscriptions/listen").with("notifications", &wanted))?;
        if let Received::Message(acknowledgement) = stream.next().await? {
            let granted = &json::parse::<Value>(acknowledgement.params.get())?["notifications"];
            if !uris.is_empty() && granted["resourceSubscriptions"].is_null() {
                let why = "the server takes no subscriptions: nothing in it holds a `Notifier`";
                return Err(Error::fault(why));
            }
        }
        Ok(Self { connection, stream: Some(stream) })
    }

    /// Waits for the next notification. `None` means that the server has ended the subscription.
    pub async fn next(&mut self) -> Option<Change> {
        loop {
            let message = if let Some(stream) = &mut self.stream {
                let Ok(Received::Message(message)) = stream.next().await else { return None };
                message
            } else {
                self.connection.next_notification().await?
            };
            return Some(match message.method.as_str() {
                "notifications/tools/list_changed" => Change::Tools,
                "notifications/prompts/list_changed" => Change::Prompts,
                "notifications/resources/list_changed" => Change::Resources,
                "notifications/resources/updated" => {
                    let params: Value = json::parse(message.params.get()).ok()?;
                    Change::Resource(params["uri"].as_str()?.to_owned())
                }
                _ => continue,
            });
        }
    }

    /// The notifications that are there now, without waiting. A change that a handler announced is
    /// there by the time of its reply, so this can also show that there was none.
    pub fn take(&mut self) -> Vec<Change> {
        let mut cx = Context::from_waker(Waker::noop());
        let next = || match pin!(tokio::task::unconstrained(self.next())).poll(&mut cx) {
            Poll::Ready(change) => change,
            Poll::Pending => None,
        };
        std::iter::from_fn(next).collect()
    }
}

opaque_debug!(Changes);
