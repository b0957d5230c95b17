//! A job that is answered over HTTP: with JSON if it ends quickly and quietly, and else with a
//! stream of events.
//!
//! Until the response begins, nothing is written, so the request's own future drives the job. From
//! then on it runs as a tokio task, and a client that stops reading cannot hold it up.

use std::{
    future::poll_fn,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use http::{Response, StatusCode};
use tokio::{runtime::Handle, sync::oneshot, time::sleep};
use tracing::Instrument;

use super::{
    Endpoint, HttpBody,
    body::Bodies,
    respond::{self, AcceptedForms},
};
use crate::{
    base::{Holder, Permit, spawn},
    engine::Job,
    protocol::RpcResponse,
    request::{OutboxReader, Tracked},
    transport::TransportContext,
};

/// After this long without a reply, a stream begins, so that proxies see signs of life.
const STREAM_AFTER: Duration = Duration::from_secs(3);

/// The JSON of a response that waits for its stream, and counts meanwhile.
type LastMessage = Option<(Vec<u8>, Permit)>;

pub(super) struct HttpJob {
    server: Arc<TransportContext>,
    /// `None` once it has ended, or has been moved to a task.
    running: Option<RunningJob>,
}

/// A job, and what it holds for as long as it runs.
struct RunningJob {
    job: Job,
    /// For a handshake client, a lost connection is no cancellation.
    outlives_client: bool,
    _tracked: Vec<Tracked>,
    _permit: Permit,
}

impl HttpJob {
    pub(super) fn new(server: &Arc<TransportContext>, job: Job, permit: Permit) -> Self {
        let in_session = || job.contexts().filter(|context| !context.revision().is_stateless());
        let tracked: Vec<_> = in_session().map(|context| server.hub.track(context)).collect();
        let outlives_client = !tracked.is_empty();
        let running = RunningJob { job, outlives_client, _tracked: tracked, _permit: permit };
        Self { server: Arc::clone(server), running: Some(running) }
    }

    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<Option<RpcResponse>> {
        let Some(RunningJob { job, .. }) = &mut self.running else { return Poll::Ready(None) };
        self.server.workers.watch(|| Pin::new(job).poll(cx))
    }

    /// Drives the job to its end, and drops what it sends on the way.
    pub(super) async fn finish(&mut self) -> Option<RpcResponse> {
        // The outboxes keep nothing once their reader is gone.
        drop(self.running.as_ref().map(|running| running.job.messages()));
        let response = poll_fn(|cx| self.poll(cx)).await;
        self.running = None;
        response
    }

    pub(super) async fn response(
        mut self,
        endpoint: &Endpoint,
        holder: &Holder,
        accepts: AcceptedForms,
    ) -> Response<HttpBody> {
        let whole = |response: Option<RpcResponse>| match response {
            Some(response) => respond::whole(endpoint, holder, response, accepts),
            // A request that was cancelled has no reply.
            None if accepts.events => respond::events(HttpBody::small("")),
            None => respond::empty(StatusCode::ACCEPTED),
        };
        if !accepts.events {
            return whole(self.finish().await);
        }
        let mut outcome = poll_fn(|cx| Poll::Ready(self.poll(cx))).await;
        let Some(RunningJob { job, .. }) = &self.running else { return whole(None) };
        let mut first = job.take_message();
        if let (Poll::Ready(response), None) = (&mut outcome, &first) {
            self.running = None;
            return whole(response.take());
        }
        let mut messages = job.messages();
        if outcome.is_pending() && first.is_none() {
            tokio::select! {
                biased;
                response = poll_fn(|cx| self.poll(cx)) => {
                    outcome = Poll::Ready(response);
                    first = messages.take();
                }
                message = messages.next() => first = Some(message),
                () = sleep(STREAM_AFTER) => {}
            }
        }
        let (sender, response) = oneshot::channel();
        match outcome {
            Poll::Ready(response) => {
                self.running = None;
                if first.is_none() || response.as_ref().is_some_and(respond::needs_status) {
                    return whole(response);
                }
                drop(sender.send(last_message(&self.server, holder, response)));
            }
            Poll::Pending => self.spawn(sender),
        }
        let stream = job_stream(messages, response);
        respond::events(Bodies { server: &self.server, holder }.events(first.as_deref(), stream))
    }

    /// Moves the job to a task, which cancels it if the receiver goes and the job may not outlive it.
    fn spawn(&mut self, mut response: oneshot::Sender<LastMessage>) {
        let (Some(mut running), Ok(runtime)) = (self.running.take(), Handle::try_current()) else {
            return;
        };
        let server = Arc::clone(&self.server);
        let busy = self.server.lifecycle.busy();
        let holder = running.job.contexts().next().map(|first| first.exchange().holder().clone());
        let drive = async move {
            let outcome = tokio::select! {
                biased;
                () = response.closed(), if !running.outlives_client => None,
                outcome = server.workers.drive(&mut running.job) => outcome,
            };
            // First, so that a client that has its reply finds the room that the job has left.
            drop(running);
            drop(response.send(last_message(&server, &holder.unwrap_or_default(), outcome)));
            drop(busy);
        };
        spawn::future_on(&runtime, drive.in_current_span());
    }
}

fn last_message(
    server: &TransportContext,
    holder: &Holder,
    response: Option<RpcResponse>,
) -> LastMessage {
    let mut json = Vec::new();
    response?.write(&server.info, &mut json);
    let permit = server.memory.charge(json.len(), holder);
    Some((json, permit))
}

impl Drop for HttpJob {
    /// The client has left before the response began.
    fn drop(&mut self) {
        if self.running.as_ref().is_some_and(|running| running.outlives_client) {
            drop(self.running.as_ref().map(|running| running.job.messages()));
            self.spawn(oneshot::channel().0);
        }
    }
}

/// What a job sends, and last of all its response.
fn job_stream(
    mut messages: OutboxReader,
    response: oneshot::Receiver<LastMessage>,
) -> impl FnMut(&mut Context<'_>) -> Poll<Option<Vec<u8>>> {
    let mut awaited = Some(response);
    let mut last = None;
    move |cx| {
        if let Some(response) = &mut awaited {
            let Poll::Ready(response) = Pin::new(response).poll(cx) else {
                return messages.poll_next(cx).map(Some);
            };
            awaited = None;
            last = response.ok().flatten();
        }
        Poll::Ready(messages.take().or_else(|| Some(last.take()?.0)))
    }
}
