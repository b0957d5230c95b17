//! The proxy for HTTP. This process has the clients' connections, and a worker does all the rest:
//! guards, authorization and sessions too. Each request reaches its worker on a connection of its
//! own, so a slow client holds that worker back, and one that leaves is seen to leave.

use std::{
    collections::HashMap,
    future::poll_fn,
    net::Ipv4Addr,
    pin::{Pin, pin},
    sync::Arc,
    time::Duration,
};

use http::{HeaderValue, Method, Request, Response, StatusCode, header};
use http_body::Body;
use hyper::client::conn::http1;
use hyper_util::rt::TokioIo;
use tokio::{
    net::TcpStream,
    sync::{OnceCell, mpsc, watch},
    task::JoinSet,
    time::{sleep, timeout},
};

use super::{
    LOST, NO_WORKER,
    carried::{self, CarriedStream, TaskOwners, WorkerMessage},
    pool::{Pool, PoolEvent, WorkerId},
    refusal,
};
use crate::{
    app::Server,
    base::{Error, Holder, Lock, Result, spawn, stderr},
    protocol::{Incoming, RequestId, decode, trace::Direction},
    transport::{
        TransportContext,
        http::{
            Endpoint, HttpBody, address,
            body::{Bodies, EVENT_START},
            listener::{self, HttpListener, Router},
            post, respond,
            routes::AnyBody,
        },
    },
};

/// The wait before a worker is tried again, in which the pool can notice that it has ended.
const RETRY: Duration = Duration::from_millis(100);

pub(super) async fn serve(server: &Server, address: String) -> Result<()> {
    let transport = &server.transport;
    let endpoint = Endpoint::new(&server.http)?;
    let listener = HttpListener::bind(&endpoint, &address::resolvable(address)).await?;
    let mut pool = Pool::new(server, Some(listener.address), transport.limits.shutdown_grace)?;
    pool.start().await?;
    stderr::write_now(format_args!("{}", listener.announcement(&transport.info.name)));
    let proxy = Arc::new(HttpProxy {
        server: Arc::clone(transport),
        endpoint,
        current: watch::Sender::new(Current::Awaited),
        workers: Lock::default(),
        settings: Lock::default(),
        tasks: Lock::new(TaskOwners::new(transport.limits.task_ttl)),
    });
    tokio::join!(listener::listen(Arc::clone(&proxy), listener), proxy.follow(pool));
    Ok(())
}

struct HttpProxy {
    server: Arc<TransportContext>,
    endpoint: Endpoint,
    current: watch::Sender<Current>,
    workers: Lock<HashMap<WorkerId, Arc<WorkerPort>>>,
    /// The requests to send a new worker, by session and [`carried::setting`].
    settings: Lock<HashMap<(HeaderValue, String), Buffered>>,
    tasks: Lock<TaskOwners>,
}

/// Who takes new requests.
#[derive(Clone)]
enum Current {
    Worker(Arc<WorkerPort>),
    Awaited,
    Nobody,
}

/// A request, and what the proxy must know of it.
struct ProxiedRequest {
    request: Buffered,
    /// The JSON-RPC request that is owed a reply.
    owed: Option<RequestId>,
    /// It is kept under this name if it succeeds.
    setting: Option<String>,
    stream: Option<CarriedStream>,
}

impl Router for HttpProxy {
    fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }

    async fn respond(
        self: &Arc<Self>,
        request: Request<hyper::body::Incoming>,
    ) -> Response<AnyBody> {
        let (mut parts, body) = request.into_parts();
        let limit = self.server.limits.message_bytes;
        let read = post::read_at_most(limit, &self.endpoint, &Holder::NOBODY, pin!(body)).await;
        let (body, _room) = match read {
            Ok(read) => read,
            Err(refusal) => return refusal.response(&self.endpoint).map(AnyBody::Own),
        };
        // These are about the client's connection, and a body that is read by now.
        for name in [header::CONTENT_LENGTH, header::EXPECT, header::TRANSFER_ENCODING] {
            parts.headers.remove(name);
        }
        parts.headers.insert(header::CONNECTION, HeaderValue::from_static("close"));
        self.forward(Request::from_parts(parts, body)).await.map(AnyBody::Own)
    }
}

impl HttpProxy {
    /// Keeps track of the workers, until they have all ended.
    async fn follow(&self, mut pool: Pool) {
        while !pool.has_ended() {
            match pool.next().await {
                PoolEvent::Switched(id, Some(port)) => {
                    let worker = WorkerPort { id, port, prepared: OnceCell::new() };
                    self.workers.lock().insert(id, Arc::new(worker));
                }
                PoolEvent::Lost(id) => {
                    self.workers.lock().remove(&id);
                    self.tasks.lock().forget(id);
                }
                PoolEvent::Tick => {
                    self.tasks.lock().tidy();
                    pool.retire(|id| !self.needs(id));
                }
                PoolEvent::Switched(_, None) | PoolEvent::Line(..) => {}
            }
            self.current.send_replace(match pool.current().and_then(|id| self.worker(id)) {
                Some(worker) => Current::Worker(worker),
                None if pool.is_between_workers() => Current::Awaited,
                None => Current::Nobody,
            });
        }
    }

    fn needs(&self, id: WorkerId) -> bool {
        let is_held = self.workers.lock().get(&id).is_some_and(|it| Arc::strong_count(it) > 1);
        is_held || self.tasks.lock().has_any_on(id)
    }

    fn worker(&self, id: WorkerId) -> Option<Arc<WorkerPort>> {
        self.workers.lock().get(&id).cloned()
    }

    /// Connects to `wanted` if that is still there, and else to the current worker.
    async fn connect(&self, wanted: Option<WorkerId>) -> Option<(Arc<WorkerPort>, TcpStream)> {
        let mut current = self.current.subscribe();
        for _ in 0..50 {
            let now = current.wait_for(|now| !matches!(now, Current::Awaited)).await.ok()?.clone();
            let now = if let Current::Worker(worker) = now { Some(worker) } else { None };
            let worker = wanted.and_then(|id| self.worker(id)).or(now)?;
            worker.prepared.get_or_init(|| self.repeat_settings(&worker)).await;
            match worker.connect().await {
                Some(socket) => return Some((worker, socket)),
                None => sleep(RETRY).await,
            }
        }
        None
    }

    async fn repeat_settings(&self, worker: &WorkerPort) {
        let settings: Vec<_> = self.settings.lock().values().cloned().collect();
        for request in &settings {
            worker.tell(request).await;
        }
    }

    /// For what concerns a request or a session, wherever that is.
    async fn tell_others(&self, than: &WorkerPort, request: &Buffered) {
        let workers: Vec<_> = self.workers.lock().values().cloned().collect();
        for worker in workers.iter().filter(|worker| worker.id != than.id) {
            worker.tell(request).await;
        }
    }

    async fn forward(self: &Arc<Self>, request: Buffered) -> Response<HttpBody> {
        let is_mcp = request.uri().path().starts_with("/mcp");
        let trace = |direction, body: &[u8]| {
            if is_mcp && !body.is_empty() {
                self.server.trace.record(direction, body);
            }
        };
        trace(Direction::In, request.body());
        let message = decode::message(request.body().clone(), self.server.limits.nesting);
        let is_for_all = matches!(message, Incoming::Cancel(_) | Incoming::Answer(_));
        let mut proxied = ProxiedRequest { request, owed: None, setting: None, stream: None };
        let mut owner = None;
        if let Incoming::Request(message) = message {
            owner = self.tasks.lock().owner(&message);
            proxied.setting = carried::setting(&message).filter(|name| name != "initialize");
            proxied.stream = CarriedStream::of(&message);
            proxied.owed = Some(message.id);
        }

        let Some((worker, socket)) = self.connect(owner).await else {
            return self.refuse(proxied.owed, NO_WORKER);
        };
        if is_for_all {
            self.tell_others(&worker, &proxied.request).await;
        }
        let Ok(response) = send(socket, &proxied.request).await else {
            return self.refuse(proxied.owed, LOST);
        };
        let (mut head, body) = response.into_parts();
        head.headers.remove(header::CONNECTION);
        head.headers.remove(header::TRANSFER_ENCODING);
        let bodies = Bodies { server: &self.server, holder: &Holder::NOBODY };
        let body = WorkerBody::new(body);
        if head.headers.get(header::CONTENT_TYPE).is_some_and(|name| name == respond::EVENTS) {
            head.headers.remove(header::CONTENT_LENGTH);
            let (client, mut messages) = mpsc::channel(1);
            spawn::future(Arc::clone(self).relay(proxied, worker, body, client));
            return Response::from_parts(
                head,
                bodies.events(None, move |cx| messages.poll_recv(cx)),
            );
        }
        let Ok(whole) = body.whole().await else { return self.refuse(proxied.owed, LOST) };
        if proxied.request.method() == Method::DELETE && head.status.is_success() {
            self.keep("ended".to_owned(), &proxied.request, &worker).await;
        }
        self.note(&mut proxied, &worker, &String::from_utf8_lossy(&whole)).await;
        trace(Direction::Out, &whole);
        Response::from_parts(head, bodies.whole(whole))
    }

    fn refuse(&self, id: Option<RequestId>, why: &str) -> Response<HttpBody> {
        // A client takes any other status to be the transport's failure, and hides the message.
        let status = if id.is_some() { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
        let reply = refusal(&self.server.info, id, Error::unavailable(why));
        self.server.trace.record(Direction::Out, &reply);
        let body = Bodies { server: &self.server, holder: &Holder::NOBODY }.whole(reply);
        respond::typed(status, "application/json", body)
    }

    /// Notes the task that a worker's message is about, or the setting that it confirms.
    async fn note(&self, proxied: &mut ProxiedRequest, worker: &WorkerPort, text: &str) {
        for message in WorkerMessage::all_in(text) {
            self.tasks.lock().note(worker.id, &message);
            proxied.owed.take_if(|_| message.replies_to().is_some());
            if let Some(name) = proxied.setting.take_if(|_| message.is_result()) {
                self.keep(name, &proxied.request, worker).await;
            }
        }
    }

    /// Keeps a setting that `worker` has made, and gives it to the others.
    async fn keep(&self, name: String, request: &Buffered, worker: &WorkerPort) {
        let Some(session) = request.headers().get("mcp-session-id") else { return };
        {
            let mut settings = self.settings.lock();
            if request.method() == Method::DELETE {
                settings.retain(|(known, _), _| known != session);
            }
            let key = (session.clone(), name);
            if settings.contains_key(&key) || settings.len() < self.server.limits.sessions {
                settings.insert(key, request.clone());
            }
        }
        self.tell_others(worker, request).await;
    }

    /// Passes on a response that is a stream of events, at the client's pace.
    async fn relay(
        self: Arc<Self>,
        proxied: ProxiedRequest,
        worker: Arc<WorkerPort>,
        body: WorkerBody,
        client: mpsc::Sender<Vec<u8>>,
    ) {
        let is_lasting = proxied.stream.is_some() || proxied.request.method() == Method::GET;
        let relay = async {
            if is_lasting {
                self.relay_stream(proxied, worker, body, &client).await
            } else {
                self.relay_call(proxied, &worker, body, &client).await
            }
        };
        tokio::select! {
            _ = relay => {}
            () = client.closed() => {}
        }
    }

    async fn relay_call(
        &self,
        mut proxied: ProxiedRequest,
        worker: &WorkerPort,
        mut body: WorkerBody,
        client: &mpsc::Sender<Vec<u8>>,
    ) -> Option<()> {
        while let Ok(message) = body.next_message().await {
            let message = message?;
            self.note(&mut proxied, worker, &message).await;
            client.send(message.into()).await.ok()?;
        }
        let lost = refusal(&self.server.info, Some(proxied.owed?), Error::unavailable(LOST));
        client.send(lost).await.ok()
    }

    /// Opens the stream again on each new worker, and goes on reading those of the earlier ones.
    async fn relay_stream(
        &self,
        mut proxied: ProxiedRequest,
        mut worker: Arc<WorkerPort>,
        body: WorkerBody,
        client: &mpsc::Sender<Vec<u8>>,
    ) -> Option<()> {
        let (sender, mut received) = mpsc::channel(1);
        let mut readers = JoinSet::new();
        readers.spawn(body.read_into(sender.clone(), worker.id));
        let mut current = self.current.subscribe();
        loop {
            let latest = worker.id;
            let is_newer = |now: &Current| matches!(now, Current::Worker(it) if it.id != latest);
            let switched = async { drop(current.wait_for(is_newer).await) };
            let next = tokio::select! {
                next = received.recv() => next,
                () = switched => None,
            };
            match next {
                Some((from, Ok(Some(text)))) => {
                    for message in proxied.pass_on(&text, from, latest) {
                        client.send(message).await.ok()?;
                    }
                    continue;
                }
                Some((from, _)) if from != latest => continue,
                Some((_, Ok(None))) => return None,
                Some((_, Err(_))) => sleep(RETRY).await,
                None => {}
            }
            let body;
            (worker, body) = self.reopen(&mut proxied).await?;
            while readers.try_join_next().is_some() {}
            readers.spawn(body.read_into(sender.clone(), worker.id));
            for message in carried::list_changes().filter(|_| proxied.stream.is_none()) {
                client.send(message).await.ok()?;
            }
        }
    }

    /// `None` if the server stops or refuses. The client will then open the stream again, and see why.
    async fn reopen(&self, proxied: &mut ProxiedRequest) -> Option<(Arc<WorkerPort>, WorkerBody)> {
        if let Some(stream) = &proxied.stream {
            *proxied.request.body_mut() = stream.request.clone().into();
        }
        loop {
            if let Some((worker, socket)) = self.connect(None).await
                && let Ok(response) = send(socket, &proxied.request).await
            {
                let is_open = response.status().is_success();
                let body = WorkerBody::new(response.into_body());
                return is_open.then_some((worker, body));
            }
            timeout(RETRY, self.server.lifecycle.stopping()).await.err()?;
        }
    }
}

impl ProxiedRequest {
    /// What the client of a stream gets for a worker's message.
    fn pass_on(&mut self, text: &str, from: WorkerId, latest: WorkerId) -> Vec<Vec<u8>> {
        match (&mut self.stream, WorkerMessage::all_in(text).first()) {
            (Some(stream), Some(message)) if message.replies_to().is_none() => {
                stream.pass_on(text, message, from, latest)
            }
            (Some(_), _) if from != latest => Vec::new(),
            _ => vec![text.into()],
        }
    }
}

/// An exchange holds its worker, and a worker that is held is not retired.
struct WorkerPort {
    id: WorkerId,
    port: u16,
    /// Set once it has been sent the sessions' settings.
    prepared: OnceCell<()>,
}

type Buffered = Request<Vec<u8>>;

impl WorkerPort {
    async fn connect(&self) -> Option<TcpStream> {
        let socket = TcpStream::connect((Ipv4Addr::LOCALHOST, self.port)).await.ok()?;
        let _ = socket.set_nodelay(true);
        Some(socket)
    }

    /// Sends a request whose response nobody reads. A worker that hangs holds it up only briefly.
    async fn tell(&self, request: &Buffered) {
        let exchange = async { send(self.connect().await?, request).await.ok() };
        let _ = timeout(Duration::from_secs(2), exchange).await;
    }
}

async fn send(
    socket: TcpStream,
    request: &Buffered,
) -> hyper::Result<Response<hyper::body::Incoming>> {
    let (mut sender, connection) = http1::handshake(TokioIo::new(socket)).await?;
    spawn::future(async { drop(connection.await) });
    sender.send_request(request.clone().map(HttpBody::small)).await
}

/// The body of a worker's response. It fails if the worker ends before it does.
struct WorkerBody {
    body: hyper::body::Incoming,
    unread: Vec<u8>,
}

/// A message, the end of a stream, or its breaking off.
type NextMessage = hyper::Result<Option<String>>;

impl WorkerBody {
    fn new(body: hyper::body::Incoming) -> Self {
        Self { body, unread: Vec::new() }
    }

    /// Returns whether there was more.
    async fn fill(&mut self) -> hyper::Result<bool> {
        let Some(frame) = poll_fn(|cx| Pin::new(&mut self.body).poll_frame(cx)).await else {
            return Ok(false);
        };
        self.unread.extend_from_slice(&frame?.into_data().unwrap_or_default());
        Ok(true)
    }

    async fn whole(mut self) -> hyper::Result<Vec<u8>> {
        while self.fill().await? {}
        Ok(self.unread)
    }

    async fn next_message(&mut self) -> NextMessage {
        let mut searched = 0;
        loop {
            let Some(at) = memchr::memmem::find(&self.unread[searched..], b"\n\n") else {
                searched = self.unread.len().saturating_sub(1);
                if self.fill().await? {
                    continue;
                }
                return Ok(None);
            };
            let rest = self.unread.split_off(searched + at + 2);
            let event = std::mem::replace(&mut self.unread, rest);
            if let Some(message) = event.strip_prefix(EVENT_START) {
                return Ok(Some(String::from_utf8_lossy(message.trim_ascii_end()).into_owned()));
            }
            searched = 0;
        }
    }

    async fn read_into(mut self, sender: mpsc::Sender<(WorkerId, NextMessage)>, from: WorkerId) {
        loop {
            let next = self.next_message().await;
            let has_more = matches!(next, Ok(Some(_)));
            if sender.send((from, next)).await.is_err() || !has_more {
                return;
            }
        }
    }
}
