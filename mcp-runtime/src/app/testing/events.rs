//! Subscribing to events.

use std::sync::Arc;

use mcp_runtime_core::wire::Object;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::value::RawValue;

use super::{Client, Listed, written};
use crate::{
    app::event_stream::{EventStream, Streamed},
    base::{Error, Result, opaque_debug},
    client::{ClientRequest, Connection},
    protocol::{List, json},
};

impl Client {
    /// The events, from every page. A client of a revision before 2026-07-28 has none.
    pub async fn events(&self) -> Result<Vec<Listed>> {
        self.list(List::Events).await
    }

    /// Subscribes to an event from now on. Its arguments are given like a tool's. A refusal is an
    /// `Err` whose [`code`](crate::Error::code) is the one on the wire.
    ///
    /// # Panics
    ///
    /// If `arguments` has no JSON form.
    pub async fn subscribe(&self, event: &str, arguments: impl Serialize) -> Result<Subscription> {
        let mut subscription = Subscription {
            arguments: written(&arguments).unwrap_or_else(|| "{}".to_owned()),
            connection: Arc::clone(self.connection().await?),
            event: event.to_owned(),
            meta: self.meta.clone(),
            cursor: None,
            stream: None,
            has_gap: false,
        };
        subscription.receive().await?;
        Ok(subscription)
    }
}

/// What has happened since [`Client::subscribe`]. Each occurrence is given once, by either method.
pub struct Subscription {
    connection: Arc<Connection>,
    event: String,
    arguments: String,
    meta: Object,
    cursor: Option<String>,
    /// `None` after a poll, which has moved the cursor.
    stream: Option<EventStream>,
    has_gap: bool,
}

impl Subscription {
    /// Waits for the next occurrence, on a stream. It is an `Err` once the server has ended the
    /// subscription.
    pub async fn next(&mut self) -> Result<Occurrence> {
        loop {
            if let Some(occurrence) = self.receive().await? {
                return Ok(occurrence);
            }
        }
    }

    /// The occurrences that are there now, by polling. One that a handler emitted is there by the
    /// time of its reply, so this can also show that there was none.
    pub async fn take(&mut self) -> Result<Vec<Occurrence>> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct PollResult {
            events: Vec<Occurrence>,
            cursor: Option<String>,
            truncated: bool,
            has_more: bool,
        }

        self.stream = None;
        let mut occurrences = Vec::new();
        loop {
            let poll = self.request("events/poll").with("cursor", &self.cursor);
            let polled: PollResult = json::parse(&self.connection.fetch(&poll).await?)?;
            self.cursor = polled.cursor;
            self.has_gap |= polled.truncated;
            occurrences.extend(polled.events);
            if !polled.has_more {
                return Ok(occurrences);
            }
        }
    }

    /// Whether the server has said that occurrences were skipped.
    pub fn has_gap(&self) -> bool {
        self.has_gap
    }

    fn request(&self, method: &'static str) -> ClientRequest {
        let request = ClientRequest::new(method).with_meta(&self.meta).with("name", &self.event);
        request.with_json("arguments", self.arguments.clone())
    }

    /// The next message of the stream, if that is an occurrence.
    async fn receive(&mut self) -> Result<Option<Occurrence>> {
        let stream = if let Some(stream) = &mut self.stream {
            stream
        } else {
            let request = self.request("events/stream");
            let cursor = self.cursor.clone();
            self.stream.insert(EventStream::open(&self.connection, request, cursor)?)
        };
        let streamed = stream.next().await?;
        self.cursor.clone_from(&stream.cursor);
        match streamed {
            Streamed::Occurrence(params) => Ok(Some(json::parse(params.get())?)),
            Streamed::Active { is_truncated } => {
                self.has_gap |= is_truncated;
                Ok(None)
            }
            Streamed::Ended => Err(Error::unavailable("the server has ended the stream")),
        }
    }
}

opaque_debug!(Subscription, event: event);

/// Something that has happened.
#[derive(Clone, Debug, Deserialize)]
pub struct Occurrence {
    #[serde(rename = "eventId")]
    id: String,
    data: Box<RawValue>,
}

impl Occurrence {
    /// Its `eventId`.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Its payload: as the event's own type, or as a `Value`.
    pub fn data<T: DeserializeOwned>(&self) -> Result<T> {
        Ok(json::parse(self.data.get())?)
    }
}
