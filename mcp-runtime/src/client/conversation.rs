//! From a request to its final result: through pages, questions, rounds and a task.

use std::{collections::BTreeMap, sync::Arc};

use mcp_runtime_core::wire::Object;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json, value::RawValue};
use tokio::runtime::Handle;

use super::{ClientRequest, Connection, Log, Progress, Received, RpcError, ServerMessage};
use crate::{
    base::{Error, OnDrop, Result, crypto},
    protocol::{json, meta_key},
};

/// A question whose words change is asked again, and `--yes` would answer it for ever.
const MOST_ROUNDS: usize = 256;

/// The client's side of a conversation: a script, or a person at a terminal.
pub(crate) trait ClientHandler: Send {
    fn progress(&mut self, progress: Progress);
    fn log(&mut self, log: Log);
    /// The `statusMessage` of a task that is still at work.
    fn status(&mut self, _message: &str) {}
    /// The result for a question. An `Err` abandons the request.
    fn answer(&mut self, question: &ServerMessage) -> impl Future<Output = Result<Value>> + Send;
}

/// How a conversation ended.
pub(crate) struct Conclusion {
    pub(crate) result: Box<RawValue>,
    pub(crate) was_task: bool,
}

/// The members of any result that say what comes next.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct NextStep {
    #[serde(default)]
    input_requests: BTreeMap<String, ServerMessage>,
    request_state: Option<String>,
    task_id: Option<String>,
    status: Option<ReportedStatus>,
    status_message: Option<String>,
    result: Option<Box<RawValue>>,
    error: Option<RpcError>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum ReportedStatus {
    Working,
    InputRequired,
    Completed,
    Failed,
    Cancelled,
}

impl Connection {
    /// The entries of `member` in every page of the result.
    pub(crate) async fn pages<T: DeserializeOwned>(
        &self,
        mut request: ClientRequest,
        member: &str,
    ) -> Result<Vec<T>> {
        const UNKNOWN_METHOD: i32 = -32601;
        let mut entries = Vec::new();
        loop {
            let page = match self.fetch(&request).await {
                // For a stateless client, a server without such items has no such method.
                Err(error) if error.code() == UNKNOWN_METHOD => return Ok(entries),
                page => page?,
            };
            let page: BTreeMap<&str, &RawValue> = json::parse(page.get())?;
            let listed = page.get(member).map_or("null", |raw| raw.get());
            entries.extend(json::parse::<Vec<T>>(listed)?);
            let Some(cursor) = page.get("nextCursor") else { return Ok(entries) };
            request = request.with("cursor", cursor);
        }
    }

    /// Sends a request as often as it takes, and follows the task that it may become.
    pub(crate) async fn converse(
        self: &Arc<Self>,
        mut request: ClientRequest,
        handler: &mut impl ClientHandler,
    ) -> Result<Conclusion> {
        request.meta.entry(meta_key::PROGRESS_TOKEN).or_insert_with(|| crypto::random_id().into());
        for _ in 0..MOST_ROUNDS {
            let result = self.round(&request, handler).await?;
            let step: NextStep = json::parse(result.get())?;
            if let Some(id) = step.task_id {
                return Ok(Conclusion { result: self.follow(&id, handler).await?, was_task: true });
            }
            let Some(state) = step.request_state else {
                return Ok(Conclusion { result, was_task: false });
            };
            let answers = answers(step.input_requests, handler).await?;
            request = request.with("inputResponses", &answers).with("requestState", &state);
        }
        Err(Error::fault(format!("the server still asks after {MOST_ROUNDS} rounds")))
    }

    async fn round(
        &self,
        request: &ClientRequest,
        handler: &mut impl ClientHandler,
    ) -> Result<Box<RawValue>> {
        let mut stream = self.send(request)?;
        loop {
            let message = match stream.next().await? {
                Received::Result(result) => return Ok(result),
                Received::Message(message) => message,
            };
            match (&message.id, message.method.as_str()) {
                (Some(id), _) => self.answer(id, &handler.answer(&message).await?).await?,
                (None, "notifications/progress") => {
                    handler.progress(json::parse(message.params.get())?);
                }
                (None, "notifications/message") => handler.log(json::parse(message.params.get())?),
                _ => {}
            }
        }
    }

    /// Follows a task to its result. It is cancelled if nobody waits any more, as a request would be.
    async fn follow(
        self: &Arc<Self>,
        id: &str,
        handler: &mut impl ClientHandler,
    ) -> Result<Box<RawValue>> {
        let request = |method| ClientRequest::new(method).with("taskId", id);
        let cancellation = OnDrop::new(|| {
            if let Ok(runtime) = Handle::try_current() {
                let connection = Arc::clone(self);
                let cancel = request("tasks/cancel");
                runtime.spawn(async move { connection.fetch(&cancel).await });
            }
        });
        let wanted = json!({ "taskIds": [id] });
        let mut changes =
            self.send(&ClientRequest::new("subscriptions/listen").with("notifications", &wanted))?;
        // The first message is the acknowledgement, so no change after the first look is missed.
        while let Received::Message(_) = changes.next().await? {
            let task = self.fetch(&request("tasks/get")).await?;
            let step: NextStep = json::parse(task.get())?;
            match step.status {
                Some(ReportedStatus::Working) => {
                    if let Some(message) = &step.status_message {
                        handler.status(message);
                    }
                }
                Some(ReportedStatus::InputRequired) => {
                    let answers = answers(step.input_requests, handler).await?;
                    let update = request("tasks/update").with("inputResponses", &answers);
                    self.fetch(&update).await?;
                }
                Some(
                    ReportedStatus::Completed | ReportedStatus::Failed | ReportedStatus::Cancelled,
                )
                | None => {
                    cancellation.disarm();
                    let cancelled = || Error::fault("the task was cancelled");
                    return step
                        .result
                        .ok_or_else(|| step.error.map_or_else(cancelled, Error::from));
                }
            }
        }
        Err(Error::fault("the server stopped before the task was done"))
    }
}

async fn answers(
    questions: BTreeMap<String, ServerMessage>,
    handler: &mut impl ClientHandler,
) -> Result<Object> {
    let mut answers = Object::new();
    for (key, question) in questions {
        answers.insert(key, handler.answer(&question).await?);
    }
    Ok(answers)
}
