//! What one request has asked, and what it has learnt.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use mcp_runtime_core::wire::Capability;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tokio::sync::oneshot;

use crate::{
    base::{BoxFuture, Error, Result, crypto},
    request::Exchange,
};

/// A request to the client.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ClientRequest {
    pub(crate) method: String,
    pub(crate) params: Box<RawValue>,
    /// What a client must declare to be sent it.
    #[serde(skip)]
    pub(super) needs: Option<Capability>,
}

impl ClientRequest {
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
        question: &'a ClientRequest,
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
    question_keys: KeyCounts,
    step_keys: KeyCounts,
}

pub(super) struct OpenQuestion {
    pub(super) request: ClientRequest,
    pub(super) asker: oneshot::Sender<Box<RawValue>>,
}

/// How often this run of the handler has used each key.
#[derive(Default)]
struct KeyCounts(HashMap<String, u32>);

impl KeyCounts {
    /// A key that is used again, as in a loop, names something else.
    fn unique(&mut self, key: &str) -> String {
        let count = self.0.entry(key.to_owned()).or_default();
        *count += 1;
        if *count == 1 { key.to_owned() } else { format!("{key}#{count}") }
    }
}

impl Conversation {
    pub(super) fn question_key(&mut self, key: &str) -> String {
        self.question_keys.unique(key)
    }

    /// A step's key, and its result if an earlier run finished it.
    pub(super) fn step(&mut self, key: &str) -> (String, Option<String>) {
        let key = self.step_keys.unique(key);
        let kept = self.transcript.steps.get(&key).cloned();
        (key, kept)
    }

    /// Notes a step's result, and gives the mailbox that must keep it too.
    pub(super) fn record_step(&mut self, key: &str, json: &str) -> Option<Arc<dyn Mailbox>> {
        self.transcript.steps.insert(key.to_owned(), json.to_owned());
        self.mailbox.clone()
    }
}
