//! Takes each message of a server to the request that it belongs to.
//!
//! On stdio, and on a session's own stream, a question or a log message names no request. It goes to a
//! call only if no other could be meant.

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock},
    time::Duration,
};

use serde_json::{Value, json};
use tokio::{
    sync::{Mutex, mpsc, oneshot},
    time::Instant,
};

use super::{
    super::{ResponseMessages, WrittenRequest, refusal},
    Peer,
};
use crate::{
    base::{BoxFuture, Error, Holder, Lock, Permit, Result, Signal, excerpt},
    protocol::{json, meta_key},
};

/// Past this many for one reader, notifications are dropped and questions refused.
const MOST_QUEUED: usize = 256;
/// How long a server may be taken to go on with a call that was cancelled.
const AFTERMATH: Duration = Duration::from_mins(10);

/// A message, and its part of the budget.
type Counted = (Vec<u8>, Permit);

pub(super) struct Router {
    pub(super) peer: Peer,
    requests: Lock<OpenRequests>,
    notifications: (mpsc::Sender<Counted>, Mutex<mpsc::Receiver<Counted>>),
    why_closed: OnceLock<Error>,
    closed: Signal,
}

#[derive(Default)]
struct OpenRequests {
    by_id: HashMap<u64, OpenRequest>,
    /// The last two parties that have cancelled a call, and when the server is taken to have dropped it.
    cancelled: Vec<(String, Instant)>,
    first_party: Option<String>,
    /// Whether there has been another. A log message may then be about a call that has ended.
    is_shared: bool,
}

struct OpenRequest {
    messages: mpsc::Sender<Counted>,
    reply: oneshot::Sender<Result<Counted>>,
    progress_token: Option<Value>,
    party: Option<String>,
    is_listening: bool,
}

impl OpenRequests {
    /// The one call that the server can be working on.
    fn only_call(&self) -> Option<&OpenRequest> {
        let mut calls = self.by_id.values().filter(|request| request.party.is_some());
        let call = calls.next().filter(|_| calls.next().is_none())?;
        let is_rival = |(party, until): &(String, Instant)| {
            Some(party) != call.party.as_ref() && Instant::now() < *until
        };
        (!self.cancelled.iter().any(is_rival)).then_some(call)
    }
}

impl Router {
    pub(super) fn new(peer: &Peer) -> Arc<Self> {
        let (sender, receiver) = mpsc::channel(MOST_QUEUED);
        Arc::new(Self {
            peer: peer.clone(),
            requests: Lock::default(),
            notifications: (sender, Mutex::new(receiver)),
            why_closed: OnceLock::new(),
            closed: Signal::default(),
        })
    }

    /// Opens a request. `on_end` is told whether it was dropped before its reply.
    pub(super) fn open(
        self: &Arc<Self>,
        request: &WrittenRequest<'_>,
        on_end: impl FnOnce(bool) + Send + 'static,
    ) -> Result<Box<dyn ResponseMessages>> {
        let (messages, queued) = mpsc::channel(MOST_QUEUED);
        let (reply, replied) = oneshot::channel();
        let open = OpenRequest {
            messages,
            reply,
            progress_token: request.parts.meta.get(meta_key::PROGRESS_TOKEN).cloned(),
            party: request.parts.party.clone(),
            is_listening: request.parts.method == "subscriptions/listen",
        };
        let mut requests = self.requests.lock();
        self.why_closed.get().cloned().map_or(Ok(()), Err)?;
        if let Some(party) = &open.party {
            requests.is_shared |=
                requests.first_party.get_or_insert_with(|| party.clone()) != party;
        }
        requests.by_id.insert(request.id, open);
        Ok(Box::new(RoutedMessages {
            router: Arc::clone(self),
            id: request.id,
            queued,
            replied: Some(replied),
            on_end: Some(Box::new(on_end)),
        }))
    }

    pub(super) fn is_open(&self, id: u64) -> bool {
        self.requests.lock().by_id.contains_key(&id)
    }

    /// Ends a request with the JSON of its reply, or without one.
    pub(super) fn finish(&self, id: u64, reply: Result<Vec<u8>>) {
        let Some(request) = self.requests.lock().by_id.remove(&id) else { return };
        let count = |reply: Vec<u8>| {
            let permit = self.peer.memory.charge(reply.len(), &Holder::NOBODY);
            (reply, permit)
        };
        drop(request.reply.send(reply.map(count)));
    }

    /// Fails every request, now and later.
    pub(super) fn close(&self, why: Error) {
        let mut requests = self.requests.lock();
        let why = self.why_closed.get_or_init(|| why);
        requests.by_id.drain().for_each(|(_, request)| drop(request.reply.send(Err(why.clone()))));
        self.closed.raise();
    }

    /// Fails every later request. Each open one has a stream of its own, and hears for itself.
    pub(super) fn mark_closed(&self, why: Error) {
        self.why_closed.get_or_init(|| why);
        self.closed.raise();
    }

    pub(super) fn is_closed(&self) -> bool {
        self.closed.is_raised()
    }

    pub(super) async fn closed(&self) -> Error {
        loop {
            match self.why_closed.get() {
                Some(why) => return why.clone(),
                None => self.closed.raised().await,
            }
        }
    }

    pub(super) async fn next_notification(&self) -> Option<Vec<u8>> {
        let mut notifications = self.notifications.1.lock().await;
        tokio::select! {
            biased;
            counted = notifications.recv() => Some(counted?.0),
            () = self.closed.raised() => None,
        }
    }

    /// Takes in a message, which came on the stream of the request `within` if that is known. Gives
    /// what must be sent back.
    pub(super) fn deliver(&self, message: Vec<u8>, within: Option<u64>) -> Option<String> {
        let text = str::from_utf8(&message).unwrap_or_default();
        let Some(members) = json::members(text) else {
            let text = excerpt(&String::from_utf8_lossy(&message[..message.len().min(1024)]));
            tracing::warn!(text, "{} sent what is no message", self.peer.label);
            let id = within.or_else(|| reply_id(&message, &message))?;
            self.finish(id, Err(self.peer.failure("gave a reply that is not valid JSON")));
            return None;
        };
        let member = |name| members.iter().find(|(key, _)| key == name).map(|(_, value)| *value);
        // What is passed on is parsed with no limit of depth.
        let is_too_deep = json::is_deeper_than(text, self.peer.limits.nesting);
        let Some(method) = member("method").and_then(json::string) else {
            let named = || match member("id")? {
                // It could not read a request.
                "null" => self.only_request(),
                id => id.trim_matches('"').parse().ok(),
            };
            let id = within.or_else(named)?;
            let too_deep = || self.peer.failure("sent a message that nests too deep");
            self.finish(id, if is_too_deep { Err(too_deep()) } else { Ok(message) });
            return None;
        };
        if is_too_deep {
            return None;
        }
        let id: Option<Value> = member("id").and_then(|id| json::parse(id).ok()?);
        if method == "ping" {
            return Some(json!({ "jsonrpc": "2.0", "id": id?, "result": {} }).to_string());
        }
        let params = member("params").unwrap_or("{}");
        let reader = self.reader(&method, params, id.is_some(), within);
        if reader.is_none() && method == "notifications/message" {
            tracing::debug!(params = excerpt(params), "{} logs", self.peer.label);
        }
        let permit = self.peer.memory.take(message.len(), &Holder::NOBODY);
        let room = reader.zip(permit);
        let is_taken =
            room.is_some_and(|(reader, permit)| reader.try_send((message, permit)).is_ok());
        let why = "the question cannot be told to belong to one call, so no user was asked";
        id.filter(|_| !is_taken).map(|id| refusal(&id, why))
    }

    fn only_request(&self) -> Option<u64> {
        let requests = self.requests.lock();
        let mut ids = requests.by_id.iter().filter(|(_, it)| !it.is_listening).map(|(id, _)| *id);
        ids.next().filter(|_| ids.next().is_none())
    }

    fn reader(
        &self,
        method: &str,
        params: &str,
        is_question: bool,
        within: Option<u64>,
    ) -> Option<mpsc::Sender<Counted>> {
        let subscription =
            || json::member(json::member(params, "_meta")?, meta_key::SUBSCRIPTION)?.parse().ok();
        let within = within.or_else(subscription);
        let token: Option<Value> =
            json::member(params, meta_key::PROGRESS_TOKEN).and_then(|it| json::parse(it).ok());
        let requests = self.requests.lock();
        let named = within.map(|id| requests.by_id.get(&id));
        let request = match named {
            Some(Some(request)) if request.is_listening && !is_question => Some(request),
            None if method == "notifications/message" && requests.is_shared => None,
            _ if is_question || method == "notifications/message" => {
                named.unwrap_or_else(|| requests.only_call()).filter(|it| it.party.is_some())
            }
            _ if method == "notifications/progress" => {
                requests.by_id.values().find(|it| token.is_some() && it.progress_token == token)
            }
            _ => return Some(self.notifications.0.clone()),
        };
        request.map(|request| request.messages.clone())
    }
}

struct RoutedMessages {
    router: Arc<Router>,
    id: u64,
    queued: mpsc::Receiver<Counted>,
    replied: Option<oneshot::Receiver<Result<Counted>>>,
    on_end: Option<Box<dyn FnOnce(bool) + Send>>,
}

impl ResponseMessages for RoutedMessages {
    fn next(&mut self) -> BoxFuture<'_, Result<Option<Vec<u8>>>> {
        Box::pin(async {
            // The queue is closed as the reply is sent.
            if let Some((message, _)) = self.queued.recv().await {
                return Ok(Some(message));
            }
            let Some(replied) = &mut self.replied else { return Ok(None) };
            let reply = replied.await;
            self.replied = None;
            Ok(reply.ok().transpose()?.map(|(reply, _)| reply))
        })
    }
}

impl Drop for RoutedMessages {
    fn drop(&mut self) {
        let mut requests = self.router.requests.lock();
        let open = requests.by_id.remove(&self.id);
        let was_open = open.is_some();
        if let Some(party) = open.and_then(|open| open.party) {
            requests.cancelled.retain(|(earlier, _)| *earlier != party);
            requests.cancelled.insert(0, (party, Instant::now() + AFTERMATH));
            requests.cancelled.truncate(2);
        }
        drop(requests);
        self.on_end.take().into_iter().for_each(|on_end| on_end(was_open));
    }
}

/// The notification that cancels a request, unless it is one that must not be cancelled.
pub(super) fn cancellation(
    request: &WrittenRequest<'_>,
) -> impl FnOnce() -> Option<String> + use<> {
    let id =
        (!matches!(request.parts.method, "initialize" | "server/discover")).then_some(request.id);
    move || {
        let params = json!({ "requestId": id? });
        let method = "notifications/cancelled";
        Some(json!({ "jsonrpc": "2.0", "method": method, "params": params }).to_string())
    }
}

/// The id of a reply that cannot be read, from its two ends. It comes before the result, or is the last member.
pub(super) fn reply_id(start: &[u8], end: &[u8]) -> Option<u64> {
    let start = String::from_utf8_lossy(&start[..start.len().min(256)]);
    let end = String::from_utf8_lossy(&end[end.len().saturating_sub(256)..]);
    let (before, _) = start.split_once(r#""result""#).or_else(|| start.split_once(r#""error""#))?;
    let (_, rest) = before.split_once(r#""id""#).or_else(|| end.rsplit_once(r#""id""#))?;
    rest.trim_start_matches([':', ' ']).split([',', '}', ' ']).next()?.parse().ok()
}
