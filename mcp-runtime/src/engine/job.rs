//! What a transport runs: one request, or a batch of them.

use std::{
    pin::Pin,
    task::{Context, Poll},
};

use super::{Engine, Running};
use crate::{
    base::Error,
    protocol::{RpcReply, RpcResponse},
    request::{OutboxReader, RequestContext},
};

/// A future of the response, which a cancelled request does not have. What the requests send
/// before that waits in their outboxes, so the job never depends on whoever reads it.
pub(crate) enum Job {
    One(Running),
    Batch { members: Vec<Running>, replies: Vec<RpcReply> },
}

impl Job {
    pub(crate) fn is_batch(&self) -> bool {
        matches!(self, Self::Batch { .. })
    }

    /// Whether it is served even when the server holds too much memory.
    pub(crate) fn is_urgent(&self, engine: &Engine) -> bool {
        self.contexts().all(|context| {
            engine.method(&context.exchange().request).is_some_and(|method| method.is_urgent)
        })
    }

    pub(crate) fn contexts(&self) -> impl Iterator<Item = &RequestContext> {
        let members = match self {
            Self::One(running) => std::slice::from_ref(running),
            Self::Batch { members, .. } => members,
        };
        members.iter().map(Running::context)
    }

    /// The next notification or question, if one is waiting. They go before the response.
    pub(crate) fn take_message(&self) -> Option<Vec<u8>> {
        self.contexts().find_map(|context| context.exchange().take_message())
    }

    /// A way to wait for messages, for a job that does not end in its first poll.
    pub(crate) fn messages(&self) -> OutboxReader {
        OutboxReader::new(self.contexts().cloned().collect())
    }

    /// Answers each request with `error`, without running it.
    pub(crate) fn refuse(self, error: &Error) -> RpcResponse {
        match self {
            Self::One(running) => RpcResponse::One(running.refuse(error)),
            Self::Batch { members, mut replies } => {
                replies.extend(members.into_iter().map(|member| member.refuse(error)));
                RpcResponse::Many(replies)
            }
        }
    }
}

impl Future for Job {
    type Output = Option<RpcResponse>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let (members, replies) = match self.get_mut() {
            Self::One(running) => {
                return Pin::new(running).poll(cx).map(|reply| reply.map(RpcResponse::One));
            }
            Self::Batch { members, replies } => (members, replies),
        };
        for member in members.iter_mut().filter(|member| !member.is_over()) {
            if let Poll::Ready(reply) = Pin::new(member).poll(cx) {
                replies.extend(reply);
            }
        }
        if !members.iter().all(Running::is_over) {
            return Poll::Pending;
        }
        Poll::Ready((!replies.is_empty()).then(|| RpcResponse::Many(std::mem::take(replies))))
    }
}
