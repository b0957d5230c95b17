//! Steps that are not repeated when a handler is run again.

use std::{future::poll_fn, pin::pin, task::Context};

use serde::{Serialize, de::DeserializeOwned};

use super::Conversation;
use crate::{
    base::{Error, Result},
    protocol::{json, writer},
    request::RequestContext,
};

impl RequestContext {
    /// Runs `step`, and keeps its result for when the handler is run again.
    ///
    /// The result rides, encrypted, in the `requestState` that the client sends back. A client can
    /// replay an earlier state until it expires, so this does **not** promise at-most-once: a step
    /// that must never be repeated needs an idempotency key of its own. Fails if the value does not
    /// come back from its JSON as it was written, as with a NaN. A field that serde skips is not kept.
    pub async fn once<T>(&self, key: &str, step: impl Future<Output = T>) -> Result<T>
    where
        T: Serialize + DeserializeOwned,
    {
        let step = Box::pin(step);
        self.try_once(key, async { Ok(step.await) }).await
    }

    /// Like [`once`](Self::once), for a step that can fail. An `Err` is not kept, so the step is
    /// tried again if the handler goes on and is run again.
    pub async fn try_once<T, E>(
        &self,
        key: &str,
        step: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E>
    where
        T: Serialize + DeserializeOwned,
        E: From<Error>,
    {
        let exchange = self.exchange();
        if !exchange.revision.is_stateless() {
            return step.await;
        }
        let conversation = exchange.slot::<Conversation>();
        let (key, kept) = conversation.lock().step(key);
        if let Some(kept) = kept {
            return Ok(serde_json::from_str(&kept).map_err(Error::from)?);
        }
        // The round must not end in mid-step, unless the step is itself waiting for an answer.
        let (mut step, mut hold) = (pin!(step), Some(exchange.hold()));
        let poll = |cx: &mut Context<'_>| {
            let open_before = conversation.lock().open.len();
            let poll = step.as_mut().poll(cx);
            if conversation.lock().open.len() > open_before {
                hold = None;
            }
            poll
        };
        let value = poll_fn(poll).await?;
        let kept = round_trip(&value).map_err(|why| {
            Error::text(format!("the step `{key}` was run, but its result cannot be kept: {why}"))
        })?;
        let mailbox = conversation.lock().record_step(&key, &kept);
        drop(hold);
        if let Some(mailbox) = mailbox {
            mailbox.keep_step(&key, &kept).await?;
        }
        Ok(value)
    }
}

/// The JSON of `value`, if it reads back as a value that is written alike.
fn round_trip<T: Serialize + DeserializeOwned>(value: &T) -> Result<String> {
    let written = writer::to_json(value)?;
    let again = writer::to_json(&json::parse::<T>(&written)?)?;
    // The members of a hash map or a hash set may come in another order.
    let sorted = |text: &str| {
        let mut bytes = text.as_bytes().to_vec();
        bytes.sort_unstable();
        bytes
    };
    if written != again && sorted(&written) != sorted(&again) {
        return Err(Error::text("it reads back from JSON as another value"));
    }
    Ok(written)
}
