//! Tells the author's observers of each request that has ended.
//!
//! A request's [`Watch`] stays with its handler, so a call that goes on in later rounds or as a task
//! is reported once, by whatever ends it.

use std::{
    fmt,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
    time::{Duration, Instant},
};

use mcp_runtime_core::{template::Captures, wire::Object};

use super::{Call, Engine, MethodEntry, Pipeline};
use crate::{
    base::{Cause, Result},
    catalog::{Arguments, Item},
    protocol::{Payload, RpcRequest, json},
    request::{Caller, Exchange, RequestContext},
};

pub(crate) type Observer = Box<dyn Fn(&Finished) + Send + Sync>;

/// What became of a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Ending {
    /// It has a result, which is no tool error. A notification stream that is closed ends so too.
    Succeeded,
    /// Its handler, or the server, gave an error.
    Failed,
    /// It was turned away: for its token, its scopes, its name or its arguments, by middleware or a
    /// limit, or because the user did not confirm it.
    Refused,
    /// The client cancelled it, hung up or never answered its question, or the server stopped.
    Cancelled,
    /// Its handler panicked.
    Panicked,
}

impl Ending {
    pub(super) fn of(outcome: &Result<Payload>, exchange: &Exchange) -> Self {
        let failure = if exchange.has_begun_body() { Self::Failed } else { Self::Refused };
        match outcome {
            Ok(payload) if payload.is_tool_error() => failure,
            Ok(_) => Self::Succeeded,
            // A task has been accepted, and its client sees no challenge.
            Err(error) if error.is_challenge() && !exchange.is_detached() => Self::Refused,
            Err(error) => match error.cause() {
                Cause::Fault | Cause::Text | Cause::Internal => Self::Failed,
                _ => failure,
            },
        }
    }
}

/// A request that has ended, as [`observe`](crate::ServerBuilder::observe) sees it.
pub struct Finished<'a> {
    request: Option<&'a RpcRequest>,
    /// The use of an item, if the request got that far.
    call: Option<Call>,
    subject: Option<&'a str>,
    caller: Option<&'a Caller>,
    duration: Duration,
    ending: Ending,
}

impl Finished<'_> {
    /// The method, such as `tools/call`. It is empty if the request was refused unread.
    pub fn method(&self) -> &str {
        self.request.map_or("", RpcRequest::method_name)
    }

    /// The name of the tool or the prompt, or the resource's URI in its normal form. If the request
    /// reached no item, it is the start of what the client sent.
    pub fn name(&self) -> Option<&str> {
        self.call.as_ref().map(|call| call.uri().unwrap_or(call.name())).or(self.subject)
    }

    /// Who was calling, if that is known.
    pub fn caller(&self) -> Option<&Caller> {
        self.caller
    }

    /// The time from its arrival to its end, with all its rounds or its task.
    pub fn duration(&self) -> Duration {
        self.duration
    }

    /// The arguments as the handler got them, like [`Call::arguments`]. If they were refused, or the
    /// request reached no item, they are as the client sent them.
    pub fn arguments(&self) -> Object {
        let sent = || json::parse(&json::object(self.request?.arguments())).ok();
        self.call.as_ref().and_then(|call| call.arguments().ok()).or_else(sent).unwrap_or_default()
    }

    /// What became of it.
    pub fn ending(&self) -> Ending {
        self.ending
    }
}

impl fmt::Debug for Finished<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Finished");
        fields.field("method", &self.method()).field("name", &self.name());
        fields.field("ending", &self.ending).finish_non_exhaustive()
    }
}

/// What is noted of a request while it runs. It is this module's slot.
#[derive(Default)]
struct ReportNotes {
    item: Option<(Arc<Item>, Captures)>,
    ending: Option<Ending>,
    is_omitted: bool,
}

impl Exchange {
    /// Says that another request is reported in this one's place, or takes that back.
    pub(crate) fn omit_report(&self, is_omitted: bool) {
        if let Some(notes) = self.used_slot::<ReportNotes>() {
            notes.lock().is_omitted = is_omitted;
        }
    }

    /// Says how the request has ended, unless that has been said.
    pub(crate) fn report_as(&self, ending: Ending) {
        if let Some(notes) = self.used_slot::<ReportNotes>() {
            notes.lock().ending.get_or_insert(ending);
        }
    }
}

impl Call {
    /// Keeps what observers need to see the call as its handler does.
    pub(super) fn note_for_observers(&self) {
        if let Some(notes) = self.context.exchange().used_slot::<ReportNotes>() {
            notes.lock().item = Some((Arc::clone(&self.item.0), self.captures.clone()));
            Arguments::resolve_once(&self.context);
        }
    }
}

/// Reports its request when it is dropped.
pub(super) struct Watch {
    pipeline: Arc<Pipeline>,
    context: RequestContext,
    subject: Option<String>,
    started: Instant,
}

impl Watch {
    /// `None` on a server without observers.
    pub(super) fn begin(
        pipeline: &Arc<Pipeline>,
        context: &RequestContext,
        method: Option<&MethodEntry>,
    ) -> Option<Box<Self>> {
        if pipeline.observers.is_empty() {
            return None;
        }
        context.exchange().slot::<ReportNotes>();
        Some(Box::new(Self {
            pipeline: Arc::clone(pipeline),
            context: context.clone(),
            subject: method.and_then(|method| method.logged_subject(&context.exchange().request)),
            started: Instant::now(),
        }))
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let exchange = self.context.exchange();
        let notes = std::mem::take(&mut *exchange.slot::<ReportNotes>().lock());
        if notes.is_omitted {
            return;
        }
        let call = |(item, captures)| {
            Call::new(Arc::clone(&self.pipeline), self.context.clone(), item, captures)
        };
        let unanswered =
            if exchange.request.is_stream { Ending::Succeeded } else { Ending::Cancelled };
        self.pipeline.report(&Finished {
            request: Some(&exchange.request),
            call: notes.item.map(call),
            subject: self.subject.as_deref(),
            caller: self.context.caller(),
            duration: self.started.elapsed(),
            ending: notes.ending.unwrap_or(unanswered),
        });
    }
}

impl Pipeline {
    fn report(&self, finished: &Finished) {
        for observer in &self.observers {
            if catch_unwind(AssertUnwindSafe(|| observer(finished))).is_err() {
                tracing::error!("an observer panicked");
            }
        }
    }
}

impl Engine {
    pub(crate) fn has_observers(&self) -> bool {
        !self.pipeline.observers.is_empty()
    }

    /// Reports a request that its transport has turned away, as far as that was read.
    pub(crate) fn report_refusal(
        &self,
        request: Option<&RpcRequest>,
        caller: Option<&Caller>,
        duration: Duration,
    ) {
        let subject = request.and_then(|request| self.method(request)?.logged_subject(request));
        let subject = subject.as_deref();
        let ending = Ending::Refused;
        self.pipeline.report(&Finished { request, call: None, subject, caller, duration, ending });
    }
}
