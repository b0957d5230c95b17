//! The body of a response: some bytes, or server-sent events.
//!
//! What a client has not taken counts against the server's memory. A long body is handed over a
//! piece at a time, so that it can be given up if the client takes nothing, whoever owns the socket.

use std::{
    convert::Infallible,
    pin::Pin,
    sync::{Arc, Weak},
    task::{Context, Poll, ready},
    time::Duration,
};

use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};
use tokio::time::{Instant, Sleep, sleep};

use crate::{
    base::{AbortOnDrop, Holder, Lock, Permit, SMALL_MESSAGE, opaque_debug, spawn},
    protocol::trace::Direction,
    transport::TransportContext,
};

/// Proxies close a connection that is silent for about a minute.
const KEEP_ALIVE: Duration = Duration::from_secs(15);
const PIECE: usize = 256 * 1024;
/// hyper queues 16 pieces at most, so those of this size make no more than a small message.
const SMALL_PIECE: usize = SMALL_MESSAGE / 16;
pub(crate) const EVENT_START: &[u8] = b"event: message\ndata: ";
const COMMENT: &[u8] = b":\n\n";

/// Gives the JSON of one message after another.
type MessageSource = Box<dyn FnMut(&mut Context<'_>) -> Poll<Option<Vec<u8>>> + Send>;

/// The body of an [`HttpService`](crate::HttpService)'s response.
pub struct HttpBody(BodyKind);

enum BodyKind {
    Whole(Option<Bytes>),
    Paced {
        /// `None` once the client has been given up.
        unsent: Arc<Lock<Option<Unsent>>>,
        /// The bytes that are left, unless it is a stream.
        length: Option<usize>,
        _watchdog: AbortOnDrop,
    },
}

/// When a quiet stream next gets a comment.
type KeepAlive = Pin<Box<Sleep>>;

struct Unsent {
    bytes: Vec<u8>,
    taken: usize,
    permit: Permit,
    handed_over: HandedOver,
    source: Option<(MessageSource, KeepAlive)>,
    /// Since when the client has not come for more. `None` while it waits for the server.
    idle_since: Option<Instant>,
}

/// Counts the bytes that the connection has taken, until it drops them or the client is given up.
#[derive(Clone)]
struct HandedOver(Arc<Lock<Option<Permit>>>);

impl HandedOver {
    fn count(&self, bytes: Vec<u8>) -> Bytes {
        if let Some(permit) = &mut *self.0.lock() {
            permit.resize(permit.amount() + bytes.len());
        }
        Bytes::from_owner(CountedBytes { bytes, among: self.clone() })
    }
}

struct CountedBytes {
    bytes: Vec<u8>,
    among: HandedOver,
}

impl Drop for CountedBytes {
    fn drop(&mut self) {
        if let Some(permit) = &mut *self.among.0.lock() {
            permit.resize(permit.amount() - self.bytes.len());
        }
    }
}

impl AsRef<[u8]> for CountedBytes {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

pub(super) fn event(json: &[u8]) -> Vec<u8> {
    [EVENT_START, json, b"\n\n"].concat()
}

/// Makes the bodies for one caller.
#[derive(Clone, Copy)]
pub(crate) struct Bodies<'a> {
    pub(crate) server: &'a TransportContext,
    pub(crate) holder: &'a Holder,
}

impl Bodies<'_> {
    pub(crate) fn whole(self, bytes: Vec<u8>) -> HttpBody {
        match bytes.len() {
            ..=SMALL_MESSAGE => HttpBody::small(bytes),
            length if length <= PIECE => HttpBody::small(self.handed_over().count(bytes)),
            _ => self.paced(bytes, None),
        }
    }

    /// Without a first message it opens with a comment, which takes the headers through a proxy.
    pub(crate) fn events(
        self,
        first: Option<&[u8]>,
        mut rest: impl FnMut(&mut Context<'_>) -> Poll<Option<Vec<u8>>> + Send + 'static,
    ) -> HttpBody {
        let trace = Arc::clone(&self.server.trace);
        first.inspect(|message| trace.record(Direction::Out, message));
        let rest = move |cx: &mut Context<'_>| {
            let message = ready!(rest(cx));
            Poll::Ready(message.inspect(|message| trace.record(Direction::Out, message)))
        };
        self.paced(first.map_or_else(|| COMMENT.to_vec(), event), Some(Box::new(rest)))
    }

    fn handed_over(self) -> HandedOver {
        HandedOver(Arc::new(Lock::new(Some(self.server.memory.permit(self.holder)))))
    }

    fn paced(self, bytes: Vec<u8>, source: Option<MessageSource>) -> HttpBody {
        let length = source.is_none().then_some(bytes.len());
        let unsent = Arc::new(Lock::new(Some(Unsent {
            permit: self.server.memory.charge(bytes.len(), self.holder),
            handed_over: self.handed_over(),
            bytes,
            taken: 0,
            source: source.map(|source| (source, Box::pin(sleep(KEEP_ALIVE)))),
            idle_since: Some(Instant::now()),
        })));
        let watchdog = give_up_when_idle(Arc::downgrade(&unsent), self.server.limits.write_timeout);
        let watchdog = AbortOnDrop(spawn::future(watchdog).abort_handle());
        HttpBody(BodyKind::Paced { unsent, length, _watchdog: watchdog })
    }
}

async fn give_up_when_idle(unsent: Weak<Lock<Option<Unsent>>>, limit: Duration) {
    let mut wait = limit;
    loop {
        sleep(wait).await;
        let Some(unsent) = unsent.upgrade() else { return };
        let mut unsent = unsent.lock();
        let idle =
            unsent.as_ref().and_then(|unsent| unsent.idle_since).map(|since| since.elapsed());
        wait = limit.saturating_sub(idle.unwrap_or_default());
        if wait.is_zero() {
            tracing::info!("a response was given up, because its client took nothing of it");
            // A connection that is not ours may keep its last pieces for good.
            if let Some(unsent) = unsent.take() {
                *unsent.handed_over.0.lock() = None;
            }
            return;
        }
    }
}

impl Unsent {
    fn poll_piece(&mut self, cx: &mut Context<'_>) -> Poll<Option<Bytes>> {
        self.idle_since = None;
        if self.bytes.is_empty() {
            let Some((source, silence)) = &mut self.source else { return Poll::Ready(None) };
            self.bytes = match source(cx) {
                Poll::Ready(Some(message)) => event(&message),
                Poll::Ready(None) => return Poll::Ready(None),
                Poll::Pending => {
                    ready!(silence.as_mut().poll(cx));
                    silence.as_mut().reset(Instant::now() + KEEP_ALIVE);
                    COMMENT.to_vec()
                }
            };
        }
        let piece = if self.bytes.len() <= PIECE {
            std::mem::take(&mut self.bytes)
        } else {
            // A piece is a copy, so that it does not keep the whole alive.
            let rest = &self.bytes[self.taken..];
            rest[..rest.len().min(PIECE)].to_vec()
        };
        self.taken += piece.len();
        let piece =
            if piece.len() <= SMALL_PIECE { piece.into() } else { self.handed_over.count(piece) };
        if self.taken >= self.bytes.len() {
            self.bytes = Vec::new();
            self.taken = 0;
        }
        self.permit.resize(self.bytes.len());
        self.idle_since = Some(Instant::now());
        Poll::Ready(Some(piece))
    }
}

impl HttpBody {
    /// A body that is not counted, because the server wrote it for no client in particular.
    pub(crate) fn small(bytes: impl Into<Bytes>) -> Self {
        Self(BodyKind::Whole(Some(bytes.into()).filter(|bytes| !bytes.is_empty())))
    }
}

impl Body for HttpBody {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        let (data, is_last) = match &mut self.0 {
            BodyKind::Whole(bytes) => (bytes.take(), true),
            BodyKind::Paced { unsent, length, .. } => {
                let piece = ready!(
                    unsent
                        .lock()
                        .as_mut()
                        .map_or(Poll::Ready(None), |unsent| unsent.poll_piece(cx))
                );
                *length = length.map(|left| left - piece.as_ref().map_or(0, Bytes::len));
                let is_last = piece.is_none() || *length == Some(0);
                (piece, is_last)
            }
        };
        if is_last {
            self.0 = BodyKind::Whole(None);
        }
        Poll::Ready(data.map(|data| Ok(Frame::data(data))))
    }

    fn is_end_stream(&self) -> bool {
        matches!(self.0, BodyKind::Whole(None))
    }

    fn size_hint(&self) -> SizeHint {
        let length = match &self.0 {
            BodyKind::Whole(bytes) => Some(bytes.as_ref().map_or(0, Bytes::len)),
            BodyKind::Paced { length, .. } => *length,
        };
        length.map(|length| SizeHint::with_exact(length as u64)).unwrap_or_default()
    }
}

opaque_debug!(HttpBody);
