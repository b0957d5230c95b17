//! The one way in: what to do about a decoded message, from any transport.

use mcp_runtime_core::revision::Feature;

use super::{Engine, Job};
use crate::{
    base::{Cause, Error, Result},
    protocol::{Batch, Incoming, RequestId, RpcReply, json},
    request::{Event, Origin},
};

/// What a message asks of its transport.
#[derive(Default)]
pub(crate) struct Routed {
    pub(crate) job: Option<Job>,
    /// Cancellations and answers, for the hub to take to requests that are running. In a batch they
    /// may concern the job, so they come after it.
    pub(crate) events: Vec<Event>,
}

/// A message that cannot be served at all.
pub(crate) struct Unroutable {
    /// Absent if the message has none, or it could not be read.
    pub(crate) id: Option<RequestId>,
    pub(crate) error: Error,
}

impl From<Unroutable> for RpcReply {
    fn from(Unroutable { id, error }: Unroutable) -> Self {
        Self::refusal(id, error)
    }
}

impl Engine {
    pub(crate) fn route(&self, message: Incoming, origin: Origin) -> Result<Routed, Unroutable> {
        let mut routed = Routed::default();
        match message {
            Incoming::Request(request) => routed.job = Some(Job::One(self.begin(request, origin))),
            Incoming::Batch(batch) => {
                self.check_batch(&batch, &origin)
                    .map_err(|error| Unroutable { id: None, error })?;
                return Ok(self.route_batch(&batch, &origin));
            }
            Incoming::Invalid(id, error) => return Err(Unroutable { id, error }),
            Incoming::Cancel(id) => {
                let cancelled = |session| Event::Cancelled { session, request: json::text(&id) };
                routed.events.extend(origin.session_key().map(String::from).map(cancelled));
            }
            Incoming::Answer(answer) => {
                let answered = |session| Event::Answered { session, answer };
                routed.events.extend(origin.session_key().map(String::from).map(answered));
            }
            Incoming::Ignored => {}
        }
        Ok(routed)
    }

    fn check_batch(&self, batch: &Batch, origin: &Origin) -> Result<()> {
        let revision = origin.session.as_ref().map(|session| session.terms().0);
        if !revision.is_some_and(|revision| Feature::Batches.is_in(revision)) {
            return Err(invalid("only revision 2025-03-26 has batches: send each message alone"));
        }
        let limit = self.limits.requests_in_flight;
        if batch.length > limit {
            return Err(invalid(format!("the batch is over the limit of {limit} messages")));
        }
        Ok(())
    }

    fn route_batch(&self, batch: &Batch, origin: &Origin) -> Routed {
        let (mut members, mut refusals, mut events) = (Vec::new(), Vec::new(), Vec::new());
        for message in batch.messages(self.limits.nesting) {
            match message {
                Incoming::Request(request) if request.is_stateless() => {
                    let error = invalid("a stateless request cannot be in a batch");
                    refusals.push(RpcReply::refusal(Some(request.id), error));
                }
                Incoming::Request(request) => members.push(self.begin(request, origin.clone())),
                Incoming::Batch(_) => {
                    refusals.push(RpcReply::refusal(None, invalid("batches do not nest")));
                }
                Incoming::Invalid(..)
                | Incoming::Cancel(_)
                | Incoming::Answer(_)
                | Incoming::Ignored => match self.route(message, origin.clone()) {
                    Ok(routed) => events.extend(routed.events),
                    Err(refusal) => refusals.push(refusal.into()),
                },
            }
        }
        // A batch of only notifications and answers gets no response.
        let has_replies = !members.is_empty() || !refusals.is_empty();
        Routed { job: has_replies.then_some(Job::Batch { members, replies: refusals }), events }
    }
}

fn invalid(reason: impl Into<String>) -> Error {
    Error::new(Cause::InvalidRequest, reason)
}
