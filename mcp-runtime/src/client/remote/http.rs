//! A server on Streamable HTTP.

use std::{
    num::NonZeroUsize,
    sync::{Arc, OnceLock},
    time::Duration,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use http::{
    HeaderMap, HeaderValue, Method, StatusCode,
    header::{ACCEPT, CONTENT_TYPE},
};
use mcp_runtime_core::revision::Revision;
use reqwest::{RequestBuilder, Response, Url, redirect::Policy};
use sse_core::{SseDecoder, SseEvent};
use tokio::{
    runtime::Handle,
    sync::{Semaphore, oneshot},
    time::{sleep, timeout},
};

use super::{
    super::{ResponseMessages, Transport, WrittenRequest},
    Peer,
    router::{Router, cancellation},
};
use crate::{
    base::{AbortOnDrop, BoxFuture, Cause, Error, Holder, Lock, Result},
    outbound::{self, Client, Slot},
    protocol::json,
};

const SESSION: &str = "mcp-session-id";
const VERSION: &str = "mcp-protocol-version";
/// For a message that has no reply.
const BRIEF: Duration = Duration::from_secs(5);
/// Before a stream that has ended is opened again.
const PAUSE: Duration = Duration::from_secs(1);
/// At one server. A call may wait for a user, so others are refused and not queued behind it.
const MOST_CALLS: usize = 256;

#[derive(Clone)]
pub(crate) struct Endpoint {
    url: Url,
    pub(crate) headers: HeaderMap,
    client: Arc<Client>,
    calls: Arc<Semaphore>,
}

impl Endpoint {
    pub(crate) fn new(url: &str) -> Result<Self> {
        let url =
            Url::parse(url.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| Error::fault("a remote's URL must be `http:` or `https:`"))?;
        let origin = url.origin();
        let client = Client::new(&url, move |builder| {
            let origin = origin.clone();
            // Some servers add a slash to their path this way. Credentials go to no other origin.
            builder.redirect(Policy::custom(move |attempt| {
                let keeps_body = matches!(attempt.status().as_u16(), 307 | 308);
                if keeps_body && attempt.url().origin() == origin && attempt.previous().len() < 4 {
                    attempt.follow()
                } else {
                    attempt.stop()
                }
            }))
        });
        Ok(Self {
            url,
            headers: HeaderMap::new(),
            client: Arc::new(client),
            calls: Arc::new(Semaphore::new(MOST_CALLS)),
        })
    }

    pub(super) fn open(&self, peer: &Peer) -> Box<dyn Transport> {
        let session = HttpSession {
            endpoint: self.clone(),
            router: Router::new(peer),
            id: OnceLock::new(),
            revision: OnceLock::new(),
        };
        Box::new(HttpTransport { session: Arc::new(session), listening: Lock::default() })
    }
}

struct HttpSession {
    endpoint: Endpoint,
    router: Arc<Router>,
    /// Both are set by a handshake.
    id: OnceLock<HeaderValue>,
    revision: OnceLock<Revision>,
}

impl HttpSession {
    /// Keep the slot while the answer is read, unless it stays open: the number of those has a
    /// bound of its own, and they must not keep calls waiting.
    async fn exchange(
        &self,
        method: Method,
        complete: impl FnOnce(RequestBuilder) -> RequestBuilder,
    ) -> Result<(Response, Slot)> {
        let Endpoint { url, headers, client, .. } = &self.endpoint;
        let mut headers = headers.clone();
        headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        if method == Method::POST {
            headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        }
        if let Some(id) = self.id.get() {
            headers.insert(SESSION, id.clone());
        }
        if let Some(revision) = self.revision.get() {
            headers.insert(VERSION, HeaderValue::from_static(revision.as_str()));
        }
        let slot = client.slot(url).await?;
        let request = complete(slot.http.request(method, url.clone()).headers(headers));
        Ok((request.send().await.map_err(|error| self.broken(error))?, slot))
    }

    fn broken(&self, error: reqwest::Error) -> Error {
        let predicate =
            if error.is_connect() { "cannot be reached" } else { "broke off, and may have acted" };
        self.router.peer.failure(predicate).with_source(error.without_url())
    }

    async fn tell(&self, message: String) -> Result<()> {
        let sent =
            timeout(BRIEF, self.exchange(Method::POST, |request| request.body(message))).await;
        let (response, _) = sent.map_err(|_| self.router.peer.failure("does not answer"))??;
        if response.status().is_success() { Ok(()) } else { Err(self.refused(response.status())) }
    }

    fn refused(&self, status: StatusCode) -> Error {
        let is_login = matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN);
        let advice = if is_login { ": it refuses the credentials that it was given" } else { "" };
        self.router.peer.failure(format_args!("answered {status}{advice}"))
    }

    /// The error says that the request was not served, and can be sent again in a new session.
    fn forgotten(&self) -> Error {
        Error::not_found(format!("{} has forgotten its session", self.router.peer.label))
    }

    async fn post(&self, id: u64, method: &str, headers: HeaderMap, body: String) -> Result<()> {
        let had_session = self.id.get().is_some();
        let is_stateless = headers.contains_key(VERSION) && method != "server/discover";
        let (response, slot) =
            self.exchange(Method::POST, |request| request.headers(headers).body(body)).await?;
        let status = response.status();
        if let Some(session) = response.headers().get(SESSION).filter(|_| method == "initialize") {
            self.id.get_or_init(|| session.clone());
        }
        if status.is_success() && is_stream(&response) {
            drop(slot);
            return self.read_resuming(response, id).await;
        }
        let body = self.read_whole(response).await?;
        let error = str::from_utf8(&body).ok().and_then(|body| json::member(body, "error"));
        let code = error.and_then(|error| json::member(error, "code"));
        match status.as_u16() {
            404 if had_session => return Err(self.forgotten()),
            // As the TypeScript SDK's examples say it.
            400 if had_session && code == Some("-32000") => return Err(self.forgotten()),
            400 if is_stateless && matches!(code, Some("-32000" | "-32022" | "-32600")) => {
                let why = self.router.peer.failure("no longer takes its revision: try again");
                self.router.mark_closed(why.clone());
                return Err(why);
            }
            400 if had_session && code == Some("-32022") => return Err(self.forgotten()),
            401 | 403 => return Err(self.refused(status)),
            _ if code.is_none() && !status.is_success() => return Err(self.refused(status)),
            _ => {}
        }
        self.deliver(body, Some(id)).await;
        Ok(())
    }

    async fn read_whole(&self, mut response: Response) -> Result<Vec<u8>> {
        let peer = &self.router.peer;
        let limit = peer.limits.message_bytes;
        let announced = response.content_length().and_then(|length| usize::try_from(length).ok());
        let _permit = peer.memory.charge(announced.unwrap_or_default().min(limit), &Holder::NOBODY);
        let mut body = Vec::new();
        outbound::read(&mut response, &mut body, limit).await.map_err(|it| self.broken(it))?;
        if body.len() > limit { Err(peer.oversized()) } else { Ok(body) }
    }

    fn decoder(&self) -> SseDecoder {
        let limit = NonZeroUsize::new(self.router.peer.limits.message_bytes);
        SseDecoder::with_limit(limit.unwrap_or(NonZeroUsize::MIN))
    }

    /// A server with a handshake may end a request's stream early, to be asked for the rest.
    async fn read_resuming(&self, mut response: Response, id: u64) -> Result<()> {
        let mut decoder = self.decoder();
        loop {
            let outcome = self.read_events(response, &mut decoder, Some(id)).await;
            let last = decoder.last_event_id().filter(|_| self.router.is_open(id)).cloned();
            let Some(last) = last.filter(|_| self.id.get().is_some()) else { return outcome };
            outcome?;
            sleep(PAUSE).await;
            decoder.reconnect();
            (response, _) =
                self.exchange(Method::GET, |it| it.header("last-event-id", &*last)).await?;
            if !is_stream(&response) {
                return Ok(());
            }
        }
    }

    async fn read_events(
        &self,
        mut response: Response,
        decoder: &mut SseDecoder,
        within: Option<u64>,
    ) -> Result<()> {
        let peer = &self.router.peer;
        let mut permit = peer.memory.permit(&Holder::NOBODY);
        let mut unfinished = 0;
        while let Some(mut chunk) = response.chunk().await.map_err(|error| self.broken(error))? {
            unfinished = peer.limits.message_bytes.min(unfinished + chunk.len());
            while let Some(event) = decoder.next(&mut chunk) {
                unfinished = chunk.len();
                if let SseEvent::Message(event) = event.map_err(|_| peer.oversized())?
                    && !event.data.is_empty()
                {
                    self.deliver(event.data.into_bytes(), within).await;
                }
            }
            permit.resize(unfinished);
        }
        Ok(())
    }

    async fn deliver(&self, mut message: Vec<u8>, within: Option<u64>) {
        // It may be passed on to stdio. In JSON, a line break can only be white space.
        if memchr::memchr2(b'\n', b'\r', &message).is_some() {
            message
                .iter_mut()
                .filter(|byte| matches!(byte, b'\n' | b'\r'))
                .for_each(|byte| *byte = b' ');
        }
        if let Some(reply) = self.router.deliver(message, within)
            && let Err(error) = self.tell(reply).await
        {
            tracing::debug!(%error, "a question was not refused");
        }
        tokio::task::coop::consume_budget().await;
    }

    /// Keeps the session's own stream open, if the server has one. `opened` is dropped after one try.
    async fn listen(&self, opened: oneshot::Sender<()>) {
        let mut opened = Some(opened);
        let mut pause = PAUSE;
        loop {
            let response = self.exchange(Method::GET, |request| request).await.map(|(it, _)| it);
            let is_first = opened.take().is_some();
            match response {
                Ok(response) if response.status().is_success() && is_stream(&response) => {
                    let _ = self.read_events(response, &mut self.decoder(), None).await;
                    pause = PAUSE;
                }
                Ok(_) if is_first => return,
                Ok(response) if matches!(response.status().as_u16(), 400 | 404) => {
                    return self.router.mark_closed(self.forgotten());
                }
                _ => pause = (pause * 2).min(PAUSE * 30),
            }
            sleep(pause).await;
        }
    }

    async fn end(&self) {
        if self.id.get().is_some() {
            // The server ends it by itself in time.
            let _ = timeout(PAUSE, self.exchange(Method::DELETE, |request| request)).await;
        }
        self.router.close(self.router.peer.failure("is no longer connected"));
    }
}

fn is_stream(response: &Response) -> bool {
    let media_type = response.headers().get(CONTENT_TYPE);
    media_type
        .is_some_and(|it| it.as_bytes().to_ascii_lowercase().starts_with(b"text/event-stream"))
}

/// The headers in which a stateless request repeats parts of its body.
fn mirrors(request: &WrittenRequest<'_>) -> Result<HeaderMap> {
    let mut headers = HeaderMap::new();
    if !request.revision.is_stateless() {
        return Ok(headers);
    }
    let parts = request.parts;
    let subject = parts.members.iter().find(|(key, _)| matches!(*key, "name" | "uri" | "taskId"));
    let subject = subject.and_then(|(_, value)| json::string(value));
    let mut insert = |name: &str, text: &str| {
        let is_plain = text.bytes().all(|byte| matches!(byte, b' '..=b'~'))
            && text.trim() == text
            && !text.starts_with("=?base64?");
        let encoded = (!is_plain).then(|| format!("=?base64?{}?=", BASE64_STANDARD.encode(text)));
        let value =
            HeaderValue::try_from(encoded.as_deref().unwrap_or(text)).map_err(Error::other)?;
        headers.insert(http::HeaderName::try_from(name).map_err(Error::other)?, value);
        Ok::<_, Error>(())
    };
    insert(VERSION, request.revision.as_str())?;
    insert("mcp-method", parts.method)?;
    subject.iter().try_for_each(|subject| insert("mcp-name", subject))?;
    parts
        .mirrored
        .iter()
        .try_for_each(|(name, text)| insert(&format!("mcp-param-{name}"), text))?;
    Ok(headers)
}

struct HttpTransport {
    session: Arc<HttpSession>,
    listening: Lock<Option<AbortOnDrop>>,
}

impl Transport for HttpTransport {
    fn request(&self, request: WrittenRequest<'_>) -> Result<Box<dyn ResponseMessages>> {
        let headers = mirrors(&request)?;
        let is_call = request.parts.party.is_some();
        let turn = is_call.then(|| Arc::clone(&self.session.endpoint.calls).try_acquire_owned());
        let full = |_| {
            self.session.router.peer.failure(format_args!("has {MOST_CALLS} open calls: try later"))
        };
        let turn = turn.transpose().map_err(full)?;
        let (ended, on_end) = oneshot::channel();
        let messages = self.session.router.open(&request, |was_open| {
            let _ = ended.send(was_open);
        })?;
        // A stateless request is cancelled by the end of its stream.
        let cancellation = (!request.revision.is_stateless()).then(|| cancellation(&request));
        let (id, method, body) = (request.id, request.parts.method, request.message);
        let session = Arc::clone(&self.session);
        tokio::spawn(async move {
            let _turn = turn;
            let router = &session.router;
            let mut post = std::pin::pin!(session.post(id, method, headers, body));
            let was_open = tokio::select! {
                outcome = &mut post => {
                    let silent = || router.peer.failure("ended a request with no reply, and may have acted");
                    let error = outcome.err();
                    if error.as_ref().is_some_and(|it| *it.cause() == Cause::NotFound) {
                        router.mark_closed(session.forgotten());
                    }
                    if router.is_open(id) {
                        router.finish(id, Err(error.unwrap_or_else(silent)));
                    }
                    return;
                }
                was_open = on_end => was_open,
            };
            match (was_open, cancellation) {
                (Ok(true), Some(cancellation)) => {
                    if let Some(cancellation) = cancellation() {
                        let _ = session.tell(cancellation).await;
                    }
                }
                // The connection can be used again once the rest of the answer has been read.
                (Ok(false), _) => drop(timeout(PAUSE, post).await),
                _ => {}
            }
        });
        Ok(messages)
    }

    fn send(&self, message: String) -> BoxFuture<'_, Result<()>> {
        Box::pin(self.session.tell(message))
    }

    fn receive(&self) -> BoxFuture<'_, Option<Vec<u8>>> {
        Box::pin(self.session.router.next_notification())
    }

    fn agree(&self, revision: Revision) {
        self.session.revision.get_or_init(|| revision);
    }

    fn listen(&self) -> BoxFuture<'_, ()> {
        let (opened, on_open) = oneshot::channel();
        let session = Arc::clone(&self.session);
        let listening = tokio::spawn(async move { session.listen(opened).await });
        *self.listening.lock() = Some(AbortOnDrop(listening.abort_handle()));
        // A server may hold its headers back until it has something to say.
        Box::pin(async { drop(timeout(PAUSE, on_open).await) })
    }

    fn closed(&self) -> BoxFuture<'_, Error> {
        Box::pin(self.session.router.closed())
    }

    fn close(&self) -> BoxFuture<'_, ()> {
        Box::pin(self.session.end())
    }
}

impl Drop for HttpTransport {
    fn drop(&mut self) {
        if let Ok(runtime) = Handle::try_current()
            && !self.session.router.is_closed()
        {
            let session = Arc::clone(&self.session);
            runtime.spawn(async move { session.end().await });
        }
    }
}
