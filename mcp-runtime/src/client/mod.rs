//! An MCP client that has no opinions, over any [`Transport`]. It does the handshake, and follows
//! pages, rounds of questions and tasks. The test client and the command line are built on it.

mod conversation;
pub(crate) mod messages;

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::Relaxed},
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
pub(crate) use messages::text_lines;
pub use messages::{Log, Progress, Question};

/// Carries the JSON of messages to one server, and back.
pub(crate) trait Transport: Send + Sync {
    /// Sends a request. To drop what it gives cancels the request.
    fn request(&self, id: u64, message: String) -> Result<Box<dyn ResponseMessages>>;

    /// Sends a notification, or the answer to a question.
    fn send(&self, message: String) -> BoxFuture<'_, Result<()>>;

    /// The next message that belongs to no request, until the connection ends.
    fn receive(&self) -> BoxFuture<'_, Option<Vec<u8>>>;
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
    pub(crate) log_level: LogLevel,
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
        Self { name, revision: LATEST, capabilities, log_level: LogLevel::Debug }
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
}

impl ClientRequest {
    pub(crate) fn new(method: &'static str) -> Self {
        Self { method, members: Vec::new(), meta: Object::new() }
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
#[derive(Deserialize)]
pub(crate) struct ServerMessage {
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
    Result(Box<RawValue>),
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
    transport: Box<dyn Transport>,
    profile: ClientProfile,
    requests: AtomicU64,
}

impl Connection {
    /// Connects, with the handshake if the revision has one.
    pub(crate) async fn open(
        transport: Box<dyn Transport>,
        profile: ClientProfile,
    ) -> Result<Arc<Self>> {
        let this = Self { transport, profile, requests: AtomicU64::new(0) };
        if !this.is_stateless() {
            let hello = ClientRequest::new("initialize")
                .with("protocolVersion", this.profile.revision.as_str())
                .with("capabilities", &this.profile.capabilities)
                .with("clientInfo", &this.profile.info());
            this.fetch(&hello).await?;
            let initialized = json!({ "jsonrpc": "2.0", "method": "notifications/initialized" });
            this.transport.send(initialized.to_string()).await?;
            this.fetch(
                &ClientRequest::new("logging/setLevel").with("level", &this.profile.log_level),
            )
            .await?;
        }
        Ok(Arc::new(this))
    }

    pub(crate) fn is_stateless(&self) -> bool {
        self.profile.revision.is_stateless()
    }

    pub(crate) fn send(&self, request: &ClientRequest) -> Result<ResponseStream> {
        let id = self.requests.fetch_add(1, Relaxed);
        let mut meta = Object::new();
        if self.is_stateless() {
            let ClientProfile { revision, capabilities, log_level, .. } = &self.profile;
            meta.insert(meta_key::VERSION.into(), revision.as_str().into());
            meta.insert(meta_key::CLIENT.into(), self.profile.info());
            meta.insert(meta_key::CAPABILITIES.into(), capabilities.clone());
            meta.insert(meta_key::LOG_LEVEL.into(), json!(log_level));
        }
        meta.extend(request.meta.clone());
        let meta = (!meta.is_empty()).then(|| ("_meta", json::text(&meta)));
        let params =
            json::object(request.members.iter().chain(&meta).map(|(k, v)| (*k, v.as_str())));
        let method = json::text(request.method);
        let number = id.to_string();
        let envelope =
            [("jsonrpc", r#""2.0""#), ("id", &number), ("method", &method), ("params", &params)];
        self.transport.request(id, json::object(envelope)).map(ResponseStream)
    }

    /// The result of a request that asks no questions.
    pub(crate) async fn fetch(&self, request: &ClientRequest) -> Result<Box<RawValue>> {
        let mut stream = self.send(request)?;
        loop {
            if let Received::Result(result) = stream.next().await? {
                return Ok(result);
            }
        }
    }

    /// The next notification for a handshake client, until the connection ends.
    pub(crate) async fn next_notification(&self) -> Option<ServerMessage> {
        parse(&self.transport.receive().await?).ok()
    }

    /// Answers a question that came as a request.
    pub(crate) async fn answer(&self, id: &Value, result: &Value) -> Result<()> {
        self.transport
            .send(json!({ "jsonrpc": "2.0", "id": id, "result": result }).to_string())
            .await
    }
}

/// A request that is under way. To drop it cancels the request.
pub(crate) struct ResponseStream(Box<dyn ResponseMessages>);

impl ResponseStream {
    /// A JSON-RPC error is an `Err` with its code.
    pub(crate) async fn next(&mut self) -> Result<Received> {
        #[derive(Deserialize)]
        struct ReplyMembers {
            result: Option<Box<RawValue>>,
            error: Option<RpcError>,
        }

        let no_reply = || Error::fault("the request ended without a reply");
        let message = self.0.next().await?.ok_or_else(no_reply)?;
        match parse(&message)? {
            ReplyMembers { result: Some(result), .. } => Ok(Received::Result(result)),
            ReplyMembers { error: Some(error), .. } => Err(error.into()),
            ReplyMembers { .. } => parse(&message).map(Received::Message),
        }
    }
}

fn parse<'a, T: Deserialize<'a>>(message: &'a [u8]) -> Result<T> {
    Ok(json::parse(str::from_utf8(message).map_err(Error::internal)?)?)
}
