//! An MCP client that has no opinions, over any [`Transport`]. It does the handshake, and follows
//! pages, rounds of questions and tasks. The test client, the command line and mounts are built on it.

mod conversation;
mod handshake;
pub(crate) mod messages;
#[cfg(feature = "mount")]
pub(crate) mod remote;

use std::{
    future::{pending, ready},
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use mcp_runtime_core::{
    revision::{LATEST, Revision},
    wire::{LogLevel, Object},
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json, value::RawValue};

use crate::{
    base::{BoxFuture, Error, Result},
    protocol::{json, meta_key},
};

pub(crate) use conversation::ClientHandler;
#[cfg(feature = "mount")]
pub(crate) use conversation::{InputRequired, MOST_ROUNDS, RoundEnd};
use handshake::Introduction;
pub(crate) use messages::text_lines;
pub use messages::{Log, Progress, Question};

/// Carries the JSON of messages to one server, and back.
pub(crate) trait Transport: Send + Sync {
    /// Sends a request. To drop what it gives cancels the request.
    fn request(&self, request: WrittenRequest<'_>) -> Result<Box<dyn ResponseMessages>>;

    /// Sends a notification, or the answer to a question.
    fn send(&self, message: String) -> BoxFuture<'_, Result<()>>;

    /// The next message that belongs to no request, until the connection ends.
    fn receive(&self) -> BoxFuture<'_, Option<Vec<u8>>>;

    /// Notes the revision that the server has answered `initialize` with.
    fn agree(&self, _revision: Revision) {}

    /// After a handshake, opens the way for messages that belong to no request.
    fn listen(&self) -> BoxFuture<'_, ()> {
        Box::pin(ready(()))
    }

    /// Completes when nothing more can be sent, and says why.
    fn closed(&self) -> BoxFuture<'_, Error> {
        Box::pin(pending())
    }

    /// Lets the server end in its own time, within a few seconds.
    fn close(&self) -> BoxFuture<'_, ()> {
        Box::pin(ready(()))
    }
}

pub(crate) struct WrittenRequest<'a> {
    pub(crate) id: u64,
    pub(crate) revision: Revision,
    pub(crate) parts: &'a ClientRequest,
    pub(crate) message: String,
}

/// What a server sends for one request: notifications and questions, and then the reply.
pub(crate) trait ResponseMessages: Send {
    /// No message is lost if the future is dropped.
    fn next(&mut self) -> BoxFuture<'_, Result<Option<Vec<u8>>>>;
}

/// What a client says of itself.
#[derive(Clone, Debug)]
pub(crate) struct ClientProfile {
    pub(crate) name: &'static str,
    pub(crate) revision: Revision,
    pub(crate) capabilities: Value,
    /// Without one, a stateless client asks for log messages in each request that wants them.
    pub(crate) log_level: Option<LogLevel>,
    /// Whether it polls a task, as any server allows, or listens for its changes.
    pub(crate) polls_tasks: bool,
}

impl ClientProfile {
    /// A client of the newest revision that can do everything.
    pub(crate) fn new(name: &'static str) -> Self {
        let capabilities = json!({
            "elicitation": { "form": {}, "url": {} },
            "sampling": {},
            "roots": {},
            "extensions": { "io.modelcontextprotocol/tasks": {} },
        });
        Self {
            name,
            revision: LATEST,
            capabilities,
            log_level: Some(LogLevel::Debug),
            polls_tasks: false,
        }
    }

    fn info(&self) -> Value {
        json!({ "name": self.name, "version": env!("CARGO_PKG_VERSION") })
    }
}

/// A request that has no id yet. Its members are JSON texts, so that numbers keep every digit.
#[derive(Clone, Debug)]
pub(crate) struct ClientRequest {
    method: &'static str,
    members: Vec<(&'static str, String)>,
    pub(crate) meta: Object,
    /// Whom it is made for, if the server may ask them questions and send them log messages.
    pub(crate) party: Option<String>,
    /// The arguments that are repeated in headers: the end of each header's name, and its text.
    pub(crate) mirrored: Vec<(String, String)>,
}

impl ClientRequest {
    pub(crate) fn new(method: &'static str) -> Self {
        Self { method, members: Vec::new(), meta: Object::new(), party: None, mirrored: Vec::new() }
    }

    pub(crate) fn with_meta(mut self, meta: &Object) -> Self {
        self.meta.clone_from(meta);
        self
    }

    pub(crate) fn with(self, key: &'static str, value: &(impl Serialize + ?Sized)) -> Self {
        self.with_json(key, json::text(value))
    }

    pub(crate) fn with_json(mut self, key: &'static str, json: String) -> Self {
        self.members.retain(|(name, _)| *name != key);
        self.members.push((key, json));
        self
    }
}

/// A notification, or with an id a question.
#[derive(Serialize, Deserialize)]
pub(crate) struct ServerMessage {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) id: Option<Value>,
    pub(crate) method: String,
    #[serde(default = "no_params")]
    pub(crate) params: Box<RawValue>,
}

fn no_params() -> Box<RawValue> {
    RawValue::from_string("{}".to_owned()).unwrap_or_default()
}

/// What the server sends while it serves a request.
pub(crate) enum Received {
    Message(ServerMessage),
    /// Its JSON.
    Result(String),
}

/// A JSON-RPC error.
#[derive(Deserialize)]
pub(crate) struct RpcError {
    code: i32,
    message: String,
    data: Option<Value>,
}

impl From<RpcError> for Error {
    fn from(RpcError { code, message, data }: RpcError) -> Self {
        data.into_iter().fold(Self::custom(code, message), Self::with_data)
    }
}

pub(crate) struct Connection {
    pub(crate) transport: Box<dyn Transport>,
    profile: ClientProfile,
    /// The profile as JSON, for the `_meta` of each stateless request.
    stamps: Vec<(&'static str, String)>,
    pub(crate) introduction: Introduction,
    requests: AtomicU64,
}

impl Connection {
    pub(crate) fn revision(&self) -> Revision {
        self.profile.revision
    }

    pub(crate) fn is_stateless(&self) -> bool {
        self.profile.revision.is_stateless()
    }

    pub(crate) fn send(&self, request: &ClientRequest) -> Result<ResponseStream> {
        self.send_as(self.profile.revision, request)
    }

    fn send_as(&self, revision: Revision, request: &ClientRequest) -> Result<ResponseStream> {
        let id = self.requests.fetch_add(1, Relaxed);
        let version = (meta_key::VERSION, json::text(revision.as_str()));
        let stamps = self.stamps.iter().chain([&version]).map(|(key, json)| (*key, json.as_str()));
        let stamps =
            stamps.filter(|(key, _)| revision.is_stateless() && !request.meta.contains_key(*key));
        let own: Vec<_> =
            request.meta.iter().map(|(key, value)| (key, json::text(value))).collect();
        let meta =
            json::object(stamps.chain(own.iter().map(|(key, json)| (key.as_str(), json.as_str()))));
        let meta = (meta != "{}").then_some(("_meta", meta));
        let params =
            json::object(request.members.iter().chain(&meta).map(|(k, v)| (*k, v.as_str())));
        let method = json::text(request.method);
        let number = id.to_string();
        let envelope =
            [("jsonrpc", r#""2.0""#), ("id", &number), ("method", &method), ("params", &params)];
        let message = json::object(envelope);
        self.transport
            .request(WrittenRequest { id, revision, parts: request, message })
            .map(ResponseStream)
    }

    /// The JSON of the result of a request that asks no questions.
    pub(crate) async fn fetch(&self, request: &ClientRequest) -> Result<String> {
        self.send(request)?.result().await
    }

    /// The next notification for a handshake client, until the connection ends.
    pub(crate) async fn next_notification(&self) -> Option<ServerMessage> {
        let message = self.transport.receive().await?;
        json::parse(str::from_utf8(&message).ok()?).ok()
    }

    /// Answers a question that came as a request.
    pub(crate) async fn answer(&self, id: &Value, result: &Value) -> Result<()> {
        self.transport
            .send(json!({ "jsonrpc": "2.0", "id": id, "result": result }).to_string())
            .await
    }
}

/// The message that says why a question is not answered.
fn refusal(id: &Value, why: &str) -> String {
    json!({ "jsonrpc": "2.0", "id": id, "error": { "code": -32603, "message": why } }).to_string()
}

/// A request that is under way. To drop it cancels the request.
pub(crate) struct ResponseStream(Box<dyn ResponseMessages>);

impl ResponseStream {
    async fn result(mut self) -> Result<String> {
        loop {
            if let Received::Result(result) = self.next().await? {
                return Ok(result);
            }
        }
    }

    /// A JSON-RPC error is an `Err` with its code.
    pub(crate) async fn next(&mut self) -> Result<Received> {
        let no_reply = || Error::fault("the request ended without a reply");
        let message = self.0.next().await?.ok_or_else(no_reply)?;
        let text = str::from_utf8(&message).map_err(Error::internal)?;
        let members = json::members(text).unwrap_or_default();
        let member = |name| {
            let mut given = members.iter().filter(|(key, value)| key == name && *value != "null");
            match (given.next(), given.next()) {
                (_, Some(_)) => Err(Error::fault(format!("the reply has `{name}` twice"))),
                (only, None) => Ok(only.map(|(_, value)| *value)),
            }
        };
        if let Some(result) = member("result")? {
            Ok(Received::Result(result.to_owned()))
        } else if let Some(error) = member("error")? {
            Err(json::parse::<RpcError>(error)?.into())
        } else {
            Ok(Received::Message(json::parse(text)?))
        }
    }
}
