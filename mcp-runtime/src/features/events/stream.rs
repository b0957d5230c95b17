//! `events/stream`: a request that stays open, and carries one subscription's occurrences.

use std::{sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};
use serde_json::{
    json,
    value::{RawValue, to_raw_value},
};
use tokio::time::{Instant, sleep, sleep_until};

use super::{
    Events,
    channel::Start,
    cursor::{Cursor, Suggested},
    error,
    steps::{Step, Steps},
    subscriber::{AFTER_NO_VERDICT, BETWEEN_CHECKS, Subscriber},
    tail::Follower,
};
use crate::{
    base::{Error, Lock, Result, SMALL_MESSAGE, milliseconds},
    protocol::{Payload, encode, meta_key},
    request::RequestContext,
};

const DEFAULT_HEARTBEAT: Duration = Duration::from_secs(30);
const SHORTEST_HEARTBEAT: Duration = Duration::from_secs(1);
const LONGEST_HEARTBEAT: Duration = Duration::from_mins(1);

struct Stream {
    subscriber: Subscriber,
    /// The `_meta` of every notification.
    meta: Box<RawValue>,
    heartbeat: Duration,
    /// Every wanted occurrence up to here is in the outbox, or has left it.
    checked: Lock<Cursor>,
    last_sent: Lock<Instant>,
}

impl Events {
    pub(super) async fn stream(self: Arc<Self>, context: RequestContext) -> Result<Payload> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Params {
            heartbeat_ms: Option<Suggested>,
        }

        let exchange = context.exchange();
        if !exchange.origin.can_stream {
            return Err(Error::invalid_params("for a stream, accept `text/event-stream`"));
        }
        exchange.claim_room()?;
        let subscriber = Subscriber::new(&self, &context)?;
        let (replay, Params { heartbeat_ms }) =
            (exchange.request.params()?, exchange.request.params()?);
        let full = |why: Error| error::exhausted("streams", self.limits.streams, why.message());
        let _permit = self.hub.open_stream(exchange.holder()).map_err(full)?;
        subscriber.authorize().await?;

        let start = subscriber.channel.start(&replay).await?;
        let heartbeat = heartbeat_ms.map_or(DEFAULT_HEARTBEAT, |Suggested(time)| time);
        let stream = Stream {
            subscriber,
            meta: to_raw_value(&json!({ meta_key::SUBSCRIPTION: exchange.request.id }))?,
            heartbeat: heartbeat.clamp(SHORTEST_HEARTBEAT, LONGEST_HEARTBEAT),
            checked: Lock::new(start.cursor),
            last_sent: Lock::new(Instant::now()),
        };
        stream.announce(start).await;

        // After an end without a reason, a client opens the stream again: on another replica, or
        // with a new token.
        let reason = tokio::select! {
            biased;
            () = self.lifecycle.stopping() => None,
            () = exchange.origin.signed_out() => None,
            () = exchange.origin.closed() => None,
            reason = stream.deliver() => Some(reason),
            reason = stream.beat() => Some(reason),
        };
        if let Some(reason) = reason {
            let params = json!({ "error": error::to_json(&reason), "_meta": stream.meta });
            exchange.outbox().notify("notifications/events/terminated", &params);
        }
        exchange.add_result_meta(meta_key::SUBSCRIPTION.to_owned(), json!(exchange.request.id));
        Ok(Payload::Empty)
    }
}

impl Stream {
    /// A few messages wait together, so that the transport can write them together.
    async fn wait_for_reader(&self) {
        self.subscriber.context.exchange().drained_to(SMALL_MESSAGE).await;
    }

    async fn send(&self, method: &str, params: &impl Serialize) {
        self.wait_for_reader().await;
        let message = encode::message(None, method, params);
        self.subscriber.context.exchange().outbox().push(message);
        *self.last_sent.lock() = Instant::now();
    }

    /// Says that delivery goes on from `start`.
    async fn announce(&self, start: Start) {
        let params = json!({
            "cursor": start.cursor,
            "truncated": start.is_truncated,
            "heartbeatMs": milliseconds(self.heartbeat),
            "_meta": self.meta,
        });
        self.send("notifications/events/active", &params).await;
        *self.checked.lock() = start.cursor;
    }

    /// Gives the reason for which the subscription ends.
    async fn deliver(&self) -> Error {
        loop {
            let from = *self.checked.lock();
            let failure = tokio::select! {
                biased;
                failure = self.keep_checking() => failure,
                reason = self.relay(from) => return reason,
            };
            if !failure.is_transient() {
                return failure;
            }
            let params = json!({ "error": error::to_json(&failure), "_meta": self.meta });
            self.send("notifications/events/error", &params).await;
            loop {
                sleep(AFTER_NO_VERDICT).await;
                match self.subscriber.check_again().await {
                    Ok(()) => break,
                    Err(failure) if failure.is_transient() => {}
                    Err(reason) => return reason,
                }
            }
        }
    }

    async fn keep_checking(&self) -> Error {
        loop {
            sleep(BETWEEN_CHECKS).await;
            if let Err(reason) = self.subscriber.check_again().await {
                return reason;
            }
        }
    }

    async fn relay(&self, from: Cursor) -> Error {
        let (subscriber, meta) = (&self.subscriber, Some(&*self.meta));
        let mut follower = Follower::new(subscriber, from);
        loop {
            self.wait_for_reader().await;
            let batch = follower.next().await;
            if let Err(reason) = subscriber.check_view() {
                return reason;
            }
            let mut steps = Steps::new(subscriber, &batch);
            while let Some(step) = steps.next().await {
                match step {
                    Step::Occurrence(entry, occurrence) => {
                        let params = occurrence.sent(subscriber.name()).at(entry.cursor, meta);
                        self.send("notifications/events/event", &params).await;
                        *self.checked.lock() = entry.cursor;
                    }
                    Step::Gap(cursor) => self.announce(Start { cursor, is_truncated: true }).await,
                    Step::Nothing(cursor) => *self.checked.lock() = cursor,
                }
            }
        }
    }

    async fn beat(&self) -> Error {
        loop {
            let since = *self.last_sent.lock();
            sleep_until(since + self.heartbeat).await;
            if let Err(reason) = self.subscriber.check_view() {
                return reason;
            }
            if *self.last_sent.lock() != since {
                continue;
            }
            *self.last_sent.lock() = Instant::now();
            // One that waited for room would come after later occurrences, and take the cursor back.
            let mut outbox = self.subscriber.context.exchange().outbox();
            if outbox.is_empty() {
                let params = json!({ "cursor": *self.checked.lock(), "_meta": self.meta });
                outbox.notify("notifications/events/heartbeat", &params);
            }
        }
    }
}
