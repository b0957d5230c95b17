//! Drives one request: polls its handler, and acts on what interrupts it.

use std::{
    any::Any,
    panic::{AssertUnwindSafe, catch_unwind},
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use mcp_runtime_core::wire::Object;
use tokio::sync::oneshot::Sender;

use super::{Ending, Engine, admit::admit, invoke, methods::Dispatch, observe::Watch};
use crate::{
    base::{BoxFuture, Error, Masking, Result, States},
    engine::telemetry::Trace,
    protocol::{Payload, RpcReply, RpcRequest},
    request::{Exchange, Interrupt, Keep, Origin, Parked, Remainder, RequestContext},
};

type Handler = BoxFuture<'static, Result<Payload>>;

/// A future of the reply, which a cancelled request does not have. To drop it stops the handler.
pub(crate) struct Running {
    context: RequestContext,
    /// `None` once the request is over.
    handler: Option<Handler>,
    trace: Trace,
    watch: Option<Box<Watch>>,
    masking: Masking,
}

impl Engine {
    /// Admits `request`. None of the author's code runs before the first poll.
    pub(crate) fn begin(&self, mut request: RpcRequest, origin: Origin) -> Running {
        for hook in self.pipeline.hooks() {
            hook.redirect(&mut request);
        }
        let method = self.method(&request);
        request.is_stream = method.is_some_and(|method| method.is_stream);
        let (revision, admitted) = admit(&request, method, &origin);
        let capabilities = admitted.as_ref().map(|(_, declared)| *declared).unwrap_or_default();
        let services = Arc::clone(&self.services);
        let exchange = Exchange::new(services, request, origin, revision, capabilities);
        let trace = Trace::begin(&exchange, method, &self.pipeline.registry);
        let context = RequestContext::new(exchange);
        let mut handler: Handler = match admitted.map(|(method, _)| &method.dispatch) {
            Ok(Dispatch::Invoke(kind)) => {
                Box::pin(invoke::invoke(Arc::clone(&self.pipeline), *kind, context.clone()))
            }
            Ok(Dispatch::Dynamic(serve)) => serve(context.clone()),
            Err(error) => Box::pin(std::future::ready(Err(error))),
        };
        #[cfg(feature = "login")]
        if context.has_signed_in() {
            handler = Box::pin(context.clone().watch_for_challenge(handler));
        }
        if !self.states().are_made() {
            handler = Box::pin(after_state(Arc::clone(self.states()), context.clone(), handler));
        }
        let masking = self.pipeline.masking(context.exchange());
        let watch = Watch::begin(&self.pipeline, &context, method);
        Running { context, handler: Some(handler), trace, watch, masking }
    }

    /// The context of a request that is not run.
    pub(crate) fn context(&self, request: RpcRequest, origin: Origin) -> RequestContext {
        let (revision, admitted) = admit(&request, self.method(&request), &origin);
        let capabilities = admitted.map(|(_, declared)| declared).unwrap_or_default();
        let services = Arc::clone(&self.services);
        RequestContext::new(Exchange::new(services, request, origin, revision, capabilities))
    }
}

/// Runs a request once the author's late state is made. A recovered task has no client that could
/// try again, so it does that itself.
async fn after_state(
    states: Arc<States>,
    context: RequestContext,
    handler: Handler,
) -> Result<Payload> {
    while let Err(error) = states.make().await {
        if !context.exchange().is_detached() {
            return Err(Error::unavailable(format!("the server cannot start: {error}")));
        }
        tracing::error!(%error, "recovered work waits for the server's state");
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    handler.await
}

impl Running {
    /// A request of the server's own, which has no span and no line in the log.
    pub(super) fn unobserved(context: RequestContext, handler: Handler, masking: Masking) -> Self {
        Self { context, handler: Some(handler), trace: Trace::none(), watch: None, masking }
    }

    pub(crate) fn context(&self) -> &RequestContext {
        &self.context
    }

    pub(super) fn is_over(&self) -> bool {
        self.handler.is_none()
    }

    /// Answers with `error`, without running the request.
    pub(super) fn refuse(mut self, error: &Error) -> RpcReply {
        let exchange = self.context.exchange();
        self.trace.end(exchange, &Err(error.clone()));
        exchange.report_as(Ending::Refused);
        RpcReply::refusal(Some(exchange.request.id.clone()), error.clone())
    }

    fn finish(&mut self, outcome: Result<Payload>) -> Option<RpcReply> {
        let exchange = self.context.exchange();
        exchange.close();
        discard(self.handler.take());
        if exchange.is_cancelled() {
            self.watch = None;
            return None;
        }
        if let Some(mut outbox) = exchange.used_outbox() {
            outbox.conclude();
        }
        let outcome = outcome.map_err(|error| self.masking.apply(error));
        if let Some(_reports_now) = self.watch.take() {
            exchange.report_as(Ending::of(&outcome, exchange));
        }
        self.trace.end(exchange, &outcome);
        Some(reply(exchange, outcome, exchange.take_result_meta()))
    }

    /// Takes the handler out of this request, which is to be answered without it.
    fn remainder(&mut self, trace: Trace) -> Remainder {
        self.context.exchange().outbox().conclude();
        let handler = self.handler.take();
        let watch = self.watch.take();
        let context = self.context.clone();
        Box::pin(Self { context, handler, trace, watch, masking: self.masking })
    }

    /// Leaves the rest of the work to a worker, and gives the reply that stands for it.
    fn hand_over(&mut self, payload: Payload, worker: Sender<Remainder>) -> RpcReply {
        let trace = std::mem::replace(&mut self.trace, Trace::none());
        // Without a worker the runtime is shutting down, and the handler is dropped here.
        drop(worker.send(self.remainder(trace)));
        reply(self.context.exchange(), Ok(payload), Object::new())
    }

    /// Has the handler kept for a later request, and gives the reply that ends this one.
    fn suspend(&mut self, keep: Keep) -> RpcReply {
        let remainder = self.remainder(Trace::none());
        let outcome = keep(&self.context, remainder);
        let exchange = self.context.exchange();
        self.trace.end(exchange, &outcome);
        reply(exchange, outcome, Object::new())
    }

    fn abandon(&mut self) {
        if !self.is_over() {
            self.context.exchange().stop();
            discard(self.handler.take());
            self.watch = None;
        }
    }
}

impl Future for Running {
    type Output = Option<RpcReply>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<RpcReply>> {
        let this = self.get_mut();
        let exchange = this.context.exchange();
        let Some(handler) = this.handler.as_mut().filter(|_| !exchange.is_cancelled()) else {
            this.abandon();
            return Poll::Ready(None);
        };
        let poll = AssertUnwindSafe(|| this.trace.span.in_scope(|| handler.as_mut().poll(cx)));
        let outcome = match catch_unwind(poll) {
            Ok(Poll::Ready(outcome)) => outcome,
            Err(panic) => {
                exchange.report_as(Ending::Panicked);
                Err(panicked(&exchange.request, &*panic))
            }
            Ok(Poll::Pending) => loop {
                match exchange.park(cx.waker()) {
                    Parked::Waiting => return Poll::Pending,
                    Parked::Cancelled => {
                        this.abandon();
                        return Poll::Ready(None);
                    }
                    Parked::Interrupted(Interrupt::Detach { reply, worker }) => {
                        if exchange.detach() {
                            return Poll::Ready(Some(this.hand_over(reply, worker)));
                        }
                    }
                    Parked::Suspended(keep) => return Poll::Ready(Some(this.suspend(keep))),
                    Parked::Interrupted(Interrupt::Refuse(error)) => {
                        exchange.stop();
                        break invoke::refusal(exchange, error);
                    }
                }
            },
        };
        Poll::Ready(this.finish(outcome))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.abandon();
    }
}

fn reply(exchange: &Exchange, outcome: Result<Payload>, meta: Object) -> RpcReply {
    RpcReply { id: Some(exchange.request.id.clone()), revision: exchange.revision, outcome, meta }
}

/// Drops a handler, whose destructors are the author's code too.
fn discard(handler: Option<Handler>) {
    if catch_unwind(AssertUnwindSafe(|| drop(handler))).is_err() {
        tracing::error!("a handler panicked while it was dropped");
    }
}

fn panicked(request: &RpcRequest, panic: &(dyn Any + Send)) -> Error {
    let owned = panic.downcast_ref::<String>().map(String::as_str);
    let message = owned.or_else(|| panic.downcast_ref::<&str>().copied());
    let (method, name) = (request.method_name(), request.subject().ok());
    tracing::error!(method, name, panic = message, "a handler panicked");
    Error::fault("internal error: the handler panicked; see the server's log")
}
