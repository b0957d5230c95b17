//! The client's end of `events/stream`.

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::{
    base::{Error, Result},
    client::{ClientRequest, Connection, Received, ResponseStream, RpcError},
    protocol::json,
};

pub(crate) struct EventStream {
    stream: ResponseStream,
    /// The place after all that has been given out.
    pub(crate) cursor: Option<String>,
}

pub(crate) enum Streamed {
    /// The parameters of the notification.
    Occurrence(Box<RawValue>),
    /// The stream has opened, or goes on after a gap.
    Active { is_truncated: bool },
    /// The server has stopped, or the caller's token has expired.
    Ended,
}

impl EventStream {
    /// `subscription` is an `events/stream` without a cursor.
    pub(crate) fn open(
        connection: &Connection,
        subscription: ClientRequest,
        cursor: Option<String>,
    ) -> Result<Self> {
        Ok(Self { stream: connection.send(&subscription.with("cursor", &cursor))?, cursor })
    }

    /// A refusal, and the end of the subscription, are an `Err` with the server's code.
    pub(crate) async fn next(&mut self) -> Result<Streamed> {
        #[derive(Deserialize)]
        struct Params {
            cursor: Option<String>,
            #[serde(default)]
            truncated: bool,
            error: Option<RpcError>,
        }

        while let Received::Message(message) = self.stream.next().await? {
            let Params { cursor, truncated, error } = json::parse(message.params.get())?;
            self.cursor = cursor.or(self.cursor.take());
            match (message.method.as_str(), error) {
                ("notifications/events/event", _) => {
                    return Ok(Streamed::Occurrence(message.params));
                }
                ("notifications/events/active", _) => {
                    return Ok(Streamed::Active { is_truncated: truncated });
                }
                ("notifications/events/terminated", Some(error)) => return Err(Error::from(error)),
                _ => {}
            }
        }
        Ok(Streamed::Ended)
    }
}
