//! How the proxy for HTTP talks to a worker.

use std::{future::poll_fn, net::Ipv4Addr, pin::Pin, time::Duration};

use http::{Request, Response};
use http_body::Body;
use hyper::{body::Incoming, client::conn::http1};
use hyper_util::rt::TokioIo;
use tokio::{
    net::TcpStream,
    sync::{OnceCell, mpsc},
    time::timeout,
};

use super::pool::WorkerId;
use crate::transport::http::{HttpBody, body::EVENT_START};

/// An exchange holds its worker, and a worker that is held is not retired.
pub(super) struct WorkerPort {
    pub(super) id: WorkerId,
    pub(super) port: u16,
    /// Set once it has been sent the sessions' settings.
    pub(super) prepared: OnceCell<()>,
}

pub(super) type Buffered = Request<Vec<u8>>;

impl WorkerPort {
    pub(super) async fn connect(&self) -> Option<TcpStream> {
        let socket = TcpStream::connect((Ipv4Addr::LOCALHOST, self.port)).await.ok()?;
        let _ = socket.set_nodelay(true);
        Some(socket)
    }

    /// Sends a request whose response nobody reads. A worker that hangs holds it up only briefly.
    pub(super) async fn tell(&self, request: &Buffered) {
        let exchange = async { send(self.connect().await?, request).await.ok() };
        let _ = timeout(Duration::from_secs(2), exchange).await;
    }
}

pub(super) async fn send(
    socket: TcpStream,
    request: &Buffered,
) -> hyper::Result<Response<Incoming>> {
    let (mut sender, connection) = http1::handshake(TokioIo::new(socket)).await?;
    tokio::spawn(connection);
    sender.send_request(request.clone().map(HttpBody::small)).await
}

/// The body of a worker's response. It fails if the worker ends before it does.
pub(super) struct WorkerBody {
    body: Incoming,
    unread: Vec<u8>,
}

/// A message, the end of a stream, or its breaking off.
pub(super) type NextMessage = hyper::Result<Option<String>>;

impl WorkerBody {
    pub(super) fn new(body: Incoming) -> Self {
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

    pub(super) async fn whole(mut self) -> hyper::Result<Vec<u8>> {
        while self.fill().await? {}
        Ok(self.unread)
    }

    pub(super) async fn next_message(&mut self) -> NextMessage {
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

    pub(super) async fn read_into(
        mut self,
        sender: mpsc::Sender<(WorkerId, NextMessage)>,
        from: WorkerId,
    ) {
        loop {
            let next = self.next_message().await;
            let has_more = matches!(next, Ok(Some(_)));
            if sender.send((from, next)).await.is_err() || !has_more {
                return;
            }
        }
    }
}
