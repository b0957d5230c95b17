//! A transport without a pipe, from the client layer straight to the engine.

use std::{future::ready, sync::Arc};

use super::TransportContext;
use crate::{
    base::{BoxFuture, Result},
    client::{ResponseMessages, Transport, WrittenRequest},
    engine::{Job, Routed, Unroutable},
    protocol::{RpcResponse, decode, trace::Direction},
    request::{Feed, Origin, OutboxReader, Session},
};

pub(crate) struct InProcess {
    server: Arc<TransportContext>,
    origin: Origin,
    /// What a handshake client hears of without a request.
    changes: Feed,
}

impl InProcess {
    /// Opens a session for the client that `origin` describes.
    pub(crate) fn open(server: &Arc<TransportContext>, mut origin: Origin) -> Result<Box<Self>> {
        server.trace.open()?;
        let session = origin.session.insert(Arc::new(Session::of_connection()));
        let changes = Feed::open(&server.hub, Some(session.key())).of(&origin.principal);
        Ok(Box::new(Self { server: Arc::clone(server), origin, changes }))
    }

    fn route(&self, message: String) -> Result<Option<Job>, Unroutable> {
        self.server.trace.record(Direction::In, message.as_bytes());
        let limits = &self.server.limits;
        let message = if message.len() > limits.message_bytes {
            decode::oversized(message.as_bytes(), &[], limits.message_bytes)
        } else {
            decode::message(message.into_bytes(), limits.nesting)
        };
        let Routed { job, events } = self.server.engine.route(message, self.origin.clone())?;
        for event in &events {
            self.server.hub.deliver(event);
        }
        Ok(job)
    }
}

impl Transport for InProcess {
    fn request(&self, request: WrittenRequest<'_>) -> Result<Box<dyn ResponseMessages>> {
        let (job, response) = match self.route(request.message) {
            Ok(job) => (job, None),
            Err(refusal) => (None, Some(RpcResponse::One(refusal.into()))),
        };
        let messages = job.as_ref().map(Job::messages);
        Ok(Box::new(PolledJob { server: Arc::clone(&self.server), messages, job, response }))
    }

    fn send(&self, message: String) -> BoxFuture<'_, Result<()>> {
        Box::pin(ready(self.route(message).map(drop).map_err(|refusal| refusal.error)))
    }

    fn receive(&self) -> BoxFuture<'_, Option<Vec<u8>>> {
        Box::pin(async {
            let check = self.server.engine.read_check(self.origin.clone());
            let notification = tokio::select! {
                biased;
                () = self.server.lifecycle.stopping() => None,
                notification = check.next_notification(&self.changes) => notification,
            };
            notification.inspect(|message| self.server.trace.record(Direction::Out, message))
        })
    }
}

/// A request that runs in the task that polls this, so that dropping it cancels the request at once.
struct PolledJob {
    server: Arc<TransportContext>,
    messages: Option<OutboxReader>,
    /// `None` once it has ended.
    job: Option<Job>,
    response: Option<RpcResponse>,
}

impl PolledJob {
    /// The next message before the reply.
    async fn next_message(&mut self) -> Option<Vec<u8>> {
        // A handler that always has something to say must not keep this task from yielding.
        tokio::task::coop::consume_budget().await;
        let messages = self.messages.as_mut()?;
        if let Some(message) = messages.take() {
            return Some(message);
        }
        tokio::select! {
            biased;
            response = self.server.workers.drive(self.job.as_mut()?) => self.response = response,
            message = messages.next() => return Some(message),
        }
        self.job = None;
        messages.take()
    }

    fn take_reply(&mut self) -> Option<Vec<u8>> {
        let mut reply = Vec::new();
        self.response.take()?.write(&self.server.info, &mut reply);
        Some(reply)
    }
}

impl ResponseMessages for PolledJob {
    fn next(&mut self) -> BoxFuture<'_, Result<Option<Vec<u8>>>> {
        Box::pin(async {
            let message = self.next_message().await.or_else(|| self.take_reply());
            Ok(message.inspect(|message| self.server.trace.record(Direction::Out, message)))
        })
    }
}
