//! What a client can do with a task: `tasks/get`, `tasks/update`, `tasks/cancel`, and listen.

use std::{collections::BTreeMap, sync::Arc};

use mcp_runtime_core::wire::Object;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{TaskRecord, Tasks, require_capability};
use crate::{
    base::{BoxFuture, Error, Result, SMALL_MESSAGE, excerpt},
    engine::TopicsById,
    features::questions::RecordedAnswer,
    protocol::{Payload, json},
    request::{Exchange, RequestContext, out_of_memory},
};

type Responses = BTreeMap<String, Box<RawValue>>;

impl Tasks {
    pub(super) async fn get(self: Arc<Self>, context: RequestContext) -> Result<Payload> {
        let exchange = context.exchange();
        let task = self.named(exchange).await?.wire();
        // Many requests may have been admitted while the store was read.
        if task.len() > SMALL_MESSAGE && exchange.memory().is_overdrawn(exchange.holder()) {
            return Err(out_of_memory(exchange.memory()));
        }
        Ok(Payload::Json(task.into(), None))
    }

    pub(super) async fn update(self: Arc<Self>, context: RequestContext) -> Result<Payload> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Params {
            #[serde(deserialize_with = "crate::protocol::json::object_or_empty")]
            input_responses: Responses,
        }

        let id = self.named(context.exchange()).await?.id;
        let responses = context.exchange().request.params::<Params>()?.input_responses;
        let is_asked =
            |record: &TaskRecord| responses.keys().any(|key| record.questions.contains_key(key));
        self.change(&id, is_asked, |record| answer(record, &responses)).await?;
        Ok(Payload::Empty)
    }

    pub(super) async fn cancel(self: Arc<Self>, context: RequestContext) -> Result<Payload> {
        let id = self.named(context.exchange()).await?.id;
        if self.change(&id, TaskRecord::is_running, TaskRecord::cancel).await?.is_none() {
            // This may be the retry of a cancellation whose replica died before it told the worker.
            self.conclude(&id).await;
        }
        Ok(Payload::Empty)
    }

    /// The task that a request names.
    async fn named(&self, exchange: &Exchange) -> Result<TaskRecord> {
        if !self.offered.is_raised() {
            return Err(exchange.request.unknown_method());
        }
        require_capability(exchange)?;
        let id = exchange.request.string_param("taskId")?;
        let unknown = || format!("unknown task `{}`: it may have expired", excerpt(&id));
        self.load(exchange, &id).await?.ok_or_else(|| Error::invalid_params(unknown()))
    }

    /// Another caller's task is like one that does not exist.
    async fn load(&self, exchange: &Exchange, id: &str) -> Result<Option<TaskRecord>> {
        const LONGEST_ID: usize = 64;
        if id.len() > LONGEST_ID {
            return Ok(None);
        }
        let record = self.store.load::<TaskRecord>(id).await?;
        Ok(record.filter(|record| record.owner == exchange.origin.principal.fingerprint()))
    }
}

impl TopicsById for Tasks {
    fn check_client(&self, exchange: &Exchange) -> Result<()> {
        require_capability(exchange)
    }

    fn describe<'a>(
        &'a self,
        exchange: &'a Exchange,
        id: &'a str,
    ) -> BoxFuture<'a, Result<Option<Object>>> {
        Box::pin(async {
            let record = self.load(exchange, id).await?;
            Ok(record.map(|record| json::parse(&record.wire())).transpose()?)
        })
    }
}

/// Takes the responses to the questions that are open, and ignores any other.
fn answer(record: &mut TaskRecord, responses: &Responses) {
    for (key, answer) in responses {
        if let Some(question) = record.withdraw(key) {
            let recorded = RecordedAnswer { question, answer: answer.clone() };
            record.transcript.answers.insert(key.clone(), recorded);
        }
    }
}
