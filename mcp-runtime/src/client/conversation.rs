//! From a request to its final result: through pages, questions, rounds and a task.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    pin::pin,
    sync::Arc,
    time::Duration,
};

use mcp_runtime_core::wire::Object;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json, value::RawValue};
use tokio::{runtime::Handle, time::sleep};

use super::{
    ClientRequest, Connection, Log, Progress, Received, ResponseStream, RpcError, ServerMessage,
    messages::read_member, refusal,
};
use crate::{
    base::{Cause, Error, OnDrop, Result, crypto, spawn},
    protocol::{json, meta_key},
};

/// A question whose words change is asked again, and `--yes` would answer it for ever.
pub(crate) const MOST_ROUNDS: usize = 256;

/// The client's side of a conversation: a script, a person at a terminal, or another client.
pub(crate) trait ClientHandler: Send {
    fn progress(&mut self, progress: Progress);

    fn log(&mut self, log: Log);

    /// The `statusMessage` of a task that is still at work.
    fn status(&mut self, _message: &str) {}

    /// The result for a question. An `Err` abandons the request, but a server that waits for the
    /// answer is told of a missing capability, and may go on.
    fn answer(&mut self, question: &ServerMessage) -> impl Future<Output = Result<Value>> + Send;

    /// The results for questions that came together, by their keys.
    fn answer_all(
        &mut self,
        questions: BTreeMap<String, ServerMessage>,
    ) -> impl Future<Output = Result<Object>> + Send {
        async {
            let mut answers = Object::new();
            for (key, question) in questions {
                answers.insert(key, self.answer(&question).await?);
            }
            Ok(answers)
        }
    }
}

/// How a conversation ended.
pub(crate) struct Conclusion {
    pub(crate) result: String,
    pub(crate) was_task: bool,
}

/// What one request of a conversation has given.
pub(crate) enum RoundEnd {
    Result(String),
    InputRequired(InputRequired),
    /// Its id.
    Task(String),
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct InputRequired {
    input_requests: Option<BTreeMap<String, ServerMessage>>,
    request_state: Option<String>,
}

impl InputRequired {
    /// The `first` request again, with the answers of `handler`.
    pub(crate) async fn answered(
        self,
        first: &ClientRequest,
        handler: &mut impl ClientHandler,
    ) -> Result<ClientRequest> {
        let answers = handler.answer_all(self.input_requests.unwrap_or_default()).await?;
        let request = first.clone().with("inputResponses", &answers);
        Ok(self.request_state.iter().fold(request, |it, state| it.with("requestState", state)))
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ReportedTask {
    status: ReportedStatus,
    status_message: Option<String>,
    poll_interval_ms: Option<u64>,
    input_requests: Option<BTreeMap<String, ServerMessage>>,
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
        request: ClientRequest,
        member: &str,
    ) -> Result<Vec<T>> {
        self.pages_within(request, member, usize::MAX).await
    }

    /// The same, unless the pages have more than `most_bytes` together.
    pub(crate) async fn pages_within<T: DeserializeOwned>(
        &self,
        mut request: ClientRequest,
        member: &str,
        most_bytes: usize,
    ) -> Result<Vec<T>> {
        const UNKNOWN_METHOD: i32 = -32601;
        /// So that empty pages do not go on for ever.
        const SMALLEST_PAGE: usize = 1024;

        let mut entries = Vec::new();
        let mut bytes = 0;
        loop {
            let page = match self.fetch(&request).await {
                // For a stateless client, a server without such items has no such method.
                Err(error) if error.code() == UNKNOWN_METHOD => return Ok(entries),
                page => page?,
            };
            bytes += page.len().max(SMALLEST_PAGE);
            if bytes > most_bytes {
                return Err(Error::fault(format!("its `{member}` are over {most_bytes} bytes")));
            }
            entries.extend(read_member::<Option<Vec<T>>>(&page, member)?.unwrap_or_default());
            match read_member::<Option<String>>(&page, "nextCursor")? {
                Some(cursor) if !cursor.is_empty() => request = request.with("cursor", &cursor),
                _ => return Ok(entries),
            }
        }
    }

    /// Sends a request as often as it takes, and follows the task that it may become.
    pub(crate) async fn converse(
        self: &Arc<Self>,
        mut first: ClientRequest,
        handler: &mut impl ClientHandler,
    ) -> Result<Conclusion> {
        first.meta.entry(meta_key::PROGRESS_TOKEN).or_insert_with(|| crypto::random_id().into());
        first.party.get_or_insert_default();
        let mut later = None;
        for _ in 0..MOST_ROUNDS {
            match self.round(later.as_ref().unwrap_or(&first), handler).await? {
                RoundEnd::Result(result) => return Ok(Conclusion { result, was_task: false }),
                RoundEnd::InputRequired(asked) => {
                    later = Some(asked.answered(&first, handler).await?);
                }
                RoundEnd::Task(id) => {
                    let result = self.follow(id, async {}, handler).await?;
                    return Ok(Conclusion { result, was_task: true });
                }
            }
        }
        Err(Error::fault(format!("the server still asks after {MOST_ROUNDS} rounds")))
    }

    pub(crate) async fn round(
        &self,
        request: &ClientRequest,
        handler: &mut impl ClientHandler,
    ) -> Result<RoundEnd> {
        let mut stream = self.send(request)?;
        let mut unread = VecDeque::new();
        let result = loop {
            let received = match unread.pop_front() {
                Some(received) => received,
                None => stream.next().await?,
            };
            let message = match received {
                Received::Result(result) => break result,
                Received::Message(message) => message,
            };
            let params = message.params.get();
            match (&message.id, message.method.as_str()) {
                (Some(id), _) => {
                    // Boxed, because few requests have a question.
                    let answer = stream.unless_over(handler.answer(&message), &mut unread);
                    let answer = Box::pin(answer).await?;
                    self.reply(id, answer).await?;
                }
                (None, "notifications/progress") => {
                    json::parse(params).into_iter().for_each(|report| handler.progress(report));
                }
                (None, "notifications/message") => {
                    json::parse(params).into_iter().for_each(|log| handler.log(log));
                }
                _ => {}
            }
        };
        let is_stateless = self.is_stateless();
        match is_stateless.then(|| json::member(&result, "resultType")).flatten() {
            Some(r#""input_required""#) => Ok(RoundEnd::InputRequired(json::parse(&result)?)),
            Some(r#""task""#) => read_member(&result, "taskId").map(RoundEnd::Task),
            _ => Ok(RoundEnd::Result(result)),
        }
    }

    async fn reply(&self, id: &Value, answer: Option<Result<Value>>) -> Result<()> {
        match answer {
            None => Ok(()),
            Some(Err(error)) if *error.cause() == Cause::MissingCapability => {
                self.transport.send(refusal(id, error.message())).await
            }
            Some(answer) => self.answer(id, &answer?).await,
        }
    }

    /// Follows a task to its result, once `first` is done. It is cancelled if nobody waits any more,
    /// as a request would be.
    pub(crate) async fn follow(
        self: &Arc<Self>,
        id: String,
        first: impl Future<Output = ()>,
        handler: &mut impl ClientHandler,
    ) -> Result<String> {
        const SHORTEST_PAUSE: Duration = Duration::from_millis(25);

        let request = |method| ClientRequest::new(method).with("taskId", &id);
        let cancellation = OnDrop::new(|| {
            if let Ok(runtime) = Handle::try_current() {
                let connection = Arc::clone(self);
                let cancel = request("tasks/cancel");
                spawn::future_on(&runtime, async move { drop(connection.fetch(&cancel).await) });
            }
        });
        first.await;
        let wanted = json!({ "taskIds": [id] });
        let listen = ClientRequest::new("subscriptions/listen").with("notifications", &wanted);
        let mut changes = (!self.profile.polls_tasks).then(|| self.send(&listen)).transpose()?;
        let mut answered = BTreeSet::new();
        let mut pause = SHORTEST_PAUSE;
        loop {
            // The first message is the acknowledgement, so no change after the first look is missed.
            if let Some(changes) = &mut changes
                && let Received::Result(_) = changes.next().await?
            {
                return Err(Error::fault("the server stopped before the task was done"));
            }
            let task: ReportedTask = json::parse(&self.fetch(&request("tasks/get")).await?)?;
            match task.status {
                ReportedStatus::Working => {
                    task.status_message.iter().for_each(|message| handler.status(message));
                }
                ReportedStatus::InputRequired => {
                    let mut questions = task.input_requests.unwrap_or_default();
                    // A server may take a while to note an answer.
                    questions.retain(|key, _| changes.is_some() || answered.insert(key.clone()));
                    if !questions.is_empty() {
                        let answers = handler.answer_all(questions).await?;
                        self.fetch(&request("tasks/update").with("inputResponses", &answers))
                            .await?;
                        pause = SHORTEST_PAUSE;
                    }
                }
                ReportedStatus::Completed | ReportedStatus::Failed | ReportedStatus::Cancelled => {
                    cancellation.disarm();
                    let cancelled = || Error::fault("the task was cancelled");
                    return task
                        .result
                        .map(|result| Box::<str>::from(result).into())
                        .ok_or_else(|| task.error.map_or_else(cancelled, Error::from));
                }
            }
            if changes.is_none() {
                sleep(pause).await;
                let wanted = Duration::from_millis(task.poll_interval_ms.unwrap_or(1000));
                pause = (pause * 2).min(wanted).max(SHORTEST_PAUSE);
            }
        }
    }
}

impl ResponseStream {
    /// Awaits `answer`, unless the server ends the request meanwhile. What it sends goes to `unread`.
    async fn unless_over<T>(
        &mut self,
        answer: impl Future<Output = T>,
        unread: &mut VecDeque<Received>,
    ) -> Result<Option<T>> {
        const MOST_UNREAD: usize = 64;

        let mut answer = pin!(answer);
        while !matches!(unread.back(), Some(Received::Result(_))) {
            tokio::select! {
                biased;
                answer = &mut answer => return Ok(Some(answer)),
                received = self.next(), if unread.len() < MOST_UNREAD => unread.push_back(received?),
            }
        }
        Ok(None)
    }
}
