//! The bytes of a client's messages in, the bytes of the server's out.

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
    base::{Error, Result},
    engine::{Job, Routed, Unroutable},
    protocol::{RpcResponse, decode, json, meta_key, trace::Direction},
    request::{Carrier, Feed, Origin, OutboxReader, Principal, Session},
    transport::TransportContext,
};

/// What a client says of itself, and who it is.
#[derive(Clone, Debug)]
pub(crate) struct Profile {
    pub(crate) name: &'static str,
    pub(crate) revision: Revision,
    pub(crate) principal: Principal,
    /// Whether it is told of errors as a client on stdio is.
    pub(crate) is_local: bool,
    pub(crate) capabilities: Value,
    pub(crate) log_level: LogLevel,
}

impl Profile {
    /// A client of the newest revision that can do everything, for the user who holds every scope.
    pub(crate) fn new(name: &'static str) -> Self {
        let capabilities = json!({
            "elicitation": { "form": {}, "url": {} },
            "sampling": {},
            "roots": {},
            "extensions": { "io.modelcontextprotocol/tasks": {} },
        });
        let (revision, principal, log_level) = (LATEST, Principal::Local, LogLevel::Debug);
        Self { name, revision, principal, is_local: false, capabilities, log_level }
    }

    fn info(&self) -> Value {
        json!({ "name": self.name, "version": env!("CARGO_PKG_VERSION") })
    }
}

/// A request that has no id yet. Its members are JSON texts, so that numbers keep every digit.
#[derive(Clone, Debug)]
pub(crate) struct Draft {
    method: &'static str,
    members: Vec<(&'static str, String)>,
    pub(crate) meta: Object,
}

impl Draft {
    pub(crate) fn new(method: &'static str) -> Self {
        Self { method, members: Vec::new(), meta: Object::new() }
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
pub(crate) struct Aside {
    pub(crate) id: Option<String>,
    pub(crate) method: String,
    pub(crate) params: Box<RawValue>,
}

/// What the server sends while it serves a request.
pub(crate) enum Received {
    Aside(Aside),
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
    server: Arc<TransportContext>,
    profile: Profile,
    carrier: Option<Arc<dyn Carrier>>,
    session: Arc<Session>,
    /// What a handshake client hears of without a request.
    changes: Feed,
    requests: AtomicU64,
}

impl Connection {
    /// Connects, with the handshake if the revision has one.
    pub(crate) async fn open(
        server: &Arc<TransportContext>,
        profile: Profile,
        carrier: Option<Arc<dyn Carrier>>,
    ) -> Result<Arc<Self>> {
        server.trace.open()?;
        let session = Arc::new(Session::of_connection());
        let changes = Feed::open(&server.hub, Some(session.key()));
        let requests = AtomicU64::new(0);
        let this =
            Self { server: Arc::clone(server), profile, carrier, session, changes, requests };
        if !this.is_stateless() {
            let hello = Draft::new("initialize")
                .with("protocolVersion", this.profile.revision.as_str())
                .with("capabilities", &this.profile.capabilities)
                .with("clientInfo", &this.profile.info());
            this.fetch(&hello).await?;
            this.tell(
                json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }).to_string(),
            );
            this.fetch(&Draft::new("logging/setLevel").with("level", &this.profile.log_level))
                .await?;
        }
        Ok(Arc::new(this))
    }

    pub(crate) fn is_stateless(&self) -> bool {
        self.profile.revision.is_stateless()
    }

    pub(crate) fn send(&self, draft: &Draft) -> Result<RequestStream> {
        let id = self.requests.fetch_add(1, Relaxed).to_string();
        let mut meta = Object::new();
        if self.is_stateless() {
            let Profile { revision, capabilities, log_level, .. } = &self.profile;
            meta.insert(meta_key::VERSION.into(), revision.as_str().into());
            meta.insert(meta_key::CLIENT.into(), self.profile.info());
            meta.insert(meta_key::CAPABILITIES.into(), capabilities.clone());
            meta.insert(meta_key::LOG_LEVEL.into(), json!(log_level));
        }
        meta.extend(draft.meta.clone());
        let meta = (!meta.is_empty()).then(|| ("_meta", json::text(&meta)));
        let params = json::object(draft.members.iter().chain(&meta).map(|(k, v)| (*k, v.as_str())));
        let method = json::text(draft.method);
        let envelope =
            [("jsonrpc", r#""2.0""#), ("id", &id), ("method", &method), ("params", &params)];

        match self.route(json::object(envelope)) {
            Ok(job) => Ok(RequestStream::new(&self.server, job.ok_or_else(no_reply)?)),
            Err(refusal) => {
                outcome(&self.server, RpcResponse::One(refusal.into())).and(Err(no_reply()))
            }
        }
    }

    /// The result of a request that asks no questions.
    pub(crate) async fn fetch(&self, draft: &Draft) -> Result<Box<RawValue>> {
        let mut stream = self.send(draft)?;
        loop {
            if let Received::Result(result) = stream.next().await? {
                return Ok(result);
            }
        }
    }

    /// The next notification for a handshake client, until the server stops.
    pub(crate) async fn next_change(&self) -> Option<Vec<u8>> {
        let check = self.server.engine.read_check(self.origin());
        tokio::select! {
            biased;
            () = self.server.lifecycle.stopping() => None,
            notification = check.next_notification(&self.changes) => {
                notification.inspect(|message| self.server.trace.record(Direction::Out, message))
            }
        }
    }

    /// Answers a question that came as a request.
    pub(crate) fn answer(&self, id: &str, result: &Value) {
        self.tell(json!({ "jsonrpc": "2.0", "id": id, "result": result }).to_string());
    }

    /// Sends a message that has no reply.
    fn tell(&self, message: String) {
        if let Err(Unroutable { error, .. }) = self.route(message) {
            tracing::warn!(%error, "the server refused a message of its in-process client");
        }
    }

    fn origin(&self) -> Origin {
        let origin = Origin::new(self.profile.principal.clone(), Some(Arc::clone(&self.session)));
        Origin { carrier: self.carrier.clone(), is_local: self.profile.is_local, ..origin }
    }

    fn route(&self, message: String) -> Result<Option<Job>, Unroutable> {
        self.server.trace.record(Direction::In, message.as_bytes());
        let limits = &self.server.limits;
        let message = if message.len() > limits.message_bytes {
            decode::oversized(message.as_bytes(), &[], limits.message_bytes)
        } else {
            decode::message(message.into_bytes(), limits.nesting)
        };
        let Routed { job, events } = self.server.engine.route(message, self.origin())?;
        for event in &events {
            self.server.hub.deliver(event);
        }
        Ok(job)
    }
}

/// A request that runs in the task that polls this, so that dropping it cancels the request at once.
pub(crate) struct RequestStream {
    server: Arc<TransportContext>,
    messages: OutboxReader,
    /// `None` once it has ended.
    job: Option<Job>,
    response: Option<RpcResponse>,
}

impl RequestStream {
    fn new(server: &Arc<TransportContext>, job: Job) -> Self {
        Self {
            server: Arc::clone(server),
            messages: job.messages(),
            job: Some(job),
            response: None,
        }
    }

    /// A JSON-RPC error is an `Err` with its code.
    pub(crate) async fn next(&mut self) -> Result<Received> {
        // A handler that always has something to say must not keep this task from yielding.
        tokio::task::coop::consume_budget().await;
        let mut message = self.messages.take();
        if let (None, Some(job)) = (&message, &mut self.job) {
            tokio::select! {
                biased;
                response = self.server.workers.drive(job) => {
                    (self.job, self.response, message) = (None, response, self.messages.take());
                }
                next = self.messages.next() => message = Some(next),
            }
        }
        match message.inspect(|message| self.server.trace.record(Direction::Out, message)) {
            Some(message) => parse_message(&message).map(Received::Aside),
            None => outcome(&self.server, self.response.take().ok_or_else(no_reply)?)
                .map(Received::Result),
        }
    }
}

pub(crate) fn parse_message<'a, T: Deserialize<'a>>(message: &'a [u8]) -> Result<T> {
    Ok(json::parse(str::from_utf8(message).map_err(Error::internal)?)?)
}

fn outcome(server: &TransportContext, response: RpcResponse) -> Result<Box<RawValue>> {
    #[derive(Deserialize)]
    struct ResultOrError {
        result: Option<Box<RawValue>>,
        error: Option<RpcError>,
    }

    let mut reply = Vec::new();
    response.write(&server.info, &mut reply);
    server.trace.record(Direction::Out, &reply);
    let ResultOrError { result, error } = parse_message(&reply)?;
    result.ok_or_else(|| error.map_or_else(no_reply, Error::from))
}

fn no_reply() -> Error {
    Error::fault("the request ended without a reply")
}
