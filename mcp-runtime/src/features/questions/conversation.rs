//! What one request has asked and learnt, and the steps that are not repeated when its handler is run
//! again.

use std::{
    collections::{BTreeMap, HashMap},
    future::poll_fn,
    pin::pin,
    sync::Arc,
    task::Context,
};

use mcp_runtime_core::wire::Capability;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::value::RawValue;
use tokio::sync::oneshot;

use crate::{
    base::{BoxFuture, Error, Result, crypto},
    protocol::{json, writer},
    request::{Exchange, RequestContext},
};

/// A request to the client.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ServerRequest {
    pub(crate) method: String,
    pub(crate) params: Box<RawValue>,
    /// What a client must declare to be sent it.
    #[serde(skip)]
    pub(super) needs: Option<Capability>,
}

impl ServerRequest {
    pub(super) fn new(needs: Capability, method: &str, params: &impl Serialize) -> Result<Self> {
        let params = serde_json::value::to_raw_value(params)?;
        Ok(Self { method: method.to_owned(), params, needs: Some(needs) })
    }

    pub(crate) fn digest(&self) -> String {
        crypto::digest(&[&self.method, self.params.get()])
    }
}

/// What one run of a handler leaves for the next. It is a part of sealed states and stored records.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Transcript {
    pub(crate) answers: BTreeMap<String, RecordedAnswer>,
    /// The digests of the questions that are open.
    pub(crate) asked: BTreeMap<String, String>,
    /// The JSON of each `once` step.
    pub(crate) steps: BTreeMap<String, String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct RecordedAnswer {
    /// The digest of the question.
    pub(crate) question: String,
    pub(crate) answer: Box<RawValue>,
}

impl Transcript {
    /// The answer at `key`, if it was given to this very question.
    pub(crate) fn answer(&self, key: &str, digest: &str) -> Option<&RawValue> {
        self.answers.get(key).filter(|kept| kept.question == digest).map(|kept| &*kept.answer)
    }
}

/// Where the questions and steps of a handler go that has outlived its request.
pub(crate) trait Mailbox: Send + Sync {
    /// Leaves a question for the client to find, and waits for the answer.
    fn ask<'a>(
        &'a self,
        exchange: &'a Exchange,
        key: &'a str,
        question: &'a ServerRequest,
    ) -> BoxFuture<'a, Result<Box<RawValue>>>;

    /// Keeps the JSON of a `once` step, for whoever runs the handler again.
    fn keep_step<'a>(&'a self, key: &'a str, json: &'a str) -> BoxFuture<'a, Result<()>>;
}

/// The slot of this feature.
#[derive(Default)]
pub(crate) struct Conversation {
    pub(crate) transcript: Transcript,
    pub(crate) mailbox: Option<Arc<dyn Mailbox>>,
    /// The answers of a request without state, which no question of ours has asked for.
    pub(super) unasked: BTreeMap<String, Box<RawValue>>,
    /// The questions that have no answer yet.
    pub(super) open: BTreeMap<String, OpenQuestion>,
    /// What later rounds find the handler by, once it has been kept.
    pub(super) id: Option<String>,
    /// The id of the run that this one repeats.
    pub(super) earlier_id: Option<String>,
    /// What is wrong with this round's answers. It ends the round, and the handler goes on waiting.
    pub(super) objection: Option<Error>,
    pub(super) question_keys: KeyCounts,
    step_keys: KeyCounts,
}

pub(super) struct OpenQuestion {
    pub(super) request: ServerRequest,
    pub(super) asker: oneshot::Sender<Box<RawValue>>,
}

/// How often this run of the handler has used each key.
#[derive(Default)]
pub(super) struct KeyCounts(HashMap<String, u32>);

impl KeyCounts {
    /// A key that is used again, as in a loop, names something else.
    pub(super) fn unique(&mut self, key: &str) -> String {
        let count = self.0.entry(key.to_owned()).or_default();
        *count += 1;
        if *count == 1 { key.to_owned() } else { format!("{key}#{count}") }
    }
}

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
        let key = conversation.lock().step_keys.unique(key);
        let kept = conversation.lock().transcript.steps.get(&key).cloned();
        if let Some(kept) = kept {
            return Ok(serde_json::from_str(&kept).map_err(Error::from)?);
        }
        // The round must not end in mid-step, unless the step is itself waiting for an answer.
        let mut step = pin!(step);
        let mut hold = Some(exchange.hold());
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
        // Under one lock, so that a task that is starting either finds the step or is sent it.
        let mailbox = {
            let mut conversation = conversation.lock();
            conversation.transcript.steps.insert(key.clone(), kept.clone());
            conversation.mailbox.clone()
        };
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
