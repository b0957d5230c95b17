//! Responses: their forms, their statuses and their headers.

use http::{
    HeaderMap, HeaderName, HeaderValue, Response, StatusCode,
    header::{ACCEPT, CACHE_CONTROL, CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE},
};

use super::{
    Endpoint, HttpBody, bearer,
    body::{self, Bodies},
};
use crate::{
    base::{Cause, Error, Holder},
    engine::Unroutable,
    protocol::{Incoming, RequestId, RpcReply, RpcRequest, RpcResponse, trace::Direction},
};

pub(super) const JSON: &str = "application/json";
pub(crate) const EVENTS: &str = "text/event-stream";

/// The forms of response that a client takes.
#[derive(Clone, Copy)]
pub(super) struct AcceptedForms {
    pub(super) json: bool,
    pub(super) events: bool,
}

impl AcceptedForms {
    pub(super) fn of(headers: &HeaderMap) -> Result<Self, Refusal> {
        // For each form: how specific the range is that decides, and whether it accepts.
        let (mut verdicts, mut is_silent) = ([(0, false); 2], true);
        let values = headers.get_all(ACCEPT).iter().filter_map(|value| value.to_str().ok());
        for range in
            values.flat_map(|value| value.split(',')).filter(|range| !range.trim().is_empty())
        {
            let mut parts = range.split(';').map(str::trim_ascii);
            let name = parts.next().unwrap_or_default();
            let is_refused =
                parts.any(|part| part.strip_prefix("q=").is_some_and(|q| q.parse() == Ok(0.0)));
            let forms = [["*/*", "application/*", JSON], ["*/*", "text/*", EVENTS]];
            for (verdict, ranges) in verdicts.iter_mut().zip(forms) {
                if let Some(rank) =
                    ranges.iter().rposition(|known| known.eq_ignore_ascii_case(name))
                {
                    *verdict = (rank + 1, !is_refused).max(*verdict);
                }
            }
            is_silent = false;
        }
        let [(_, json), (_, events)] = verdicts;
        let accepts = Self { json: json || is_silent, events: events || is_silent };
        if accepts.json || accepts.events {
            return Ok(accepts);
        }
        Err(Refusal::new(StatusCode::NOT_ACCEPTABLE, format!("accept `{JSON}` or `{EVENTS}`")))
    }
}

/// An answer that no job gives.
pub(crate) struct Refusal(Box<RefusalParts>);

struct RefusalParts {
    status: Option<StatusCode>,
    id: Option<RequestId>,
    error: Error,
    header: Option<(HeaderName, HeaderValue)>,
    /// Whose memory the response takes, which may repeat a long id.
    holder: Holder,
    /// The request that is refused, if it was read, for observers.
    request: Option<RpcRequest>,
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self(Box::new(RefusalParts {
            status: None,
            id: None,
            error,
            header: None,
            holder: Holder::NOBODY,
            request: None,
        }))
    }
}

impl From<Unroutable> for Refusal {
    fn from(Unroutable { id, error }: Unroutable) -> Self {
        let mut refusal = Self::from(error);
        refusal.0.id = id;
        refusal
    }
}

impl Refusal {
    pub(super) fn new(status: StatusCode, message: impl Into<String>) -> Self {
        let mut refusal = Self::from(Error::new(Cause::InvalidRequest, message));
        refusal.0.status = Some(status);
        refusal
    }

    /// Says which message is refused.
    pub(super) fn of_message(mut self, message: Incoming) -> Self {
        if let Incoming::Request(request) = message {
            self.0.id = Some(request.id.clone());
            self.0.request = Some(request);
        }
        self
    }

    pub(super) fn request(&self) -> Option<&RpcRequest> {
        self.0.request.as_ref()
    }

    pub(super) fn held_by(mut self, holder: &Holder) -> Self {
        self.0.holder = holder.clone();
        self
    }

    pub(super) fn with_header(mut self, name: HeaderName, value: HeaderValue) -> Self {
        self.0.header = Some((name, value));
        self
    }

    pub(crate) fn response(self, endpoint: &Endpoint) -> Response<HttpBody> {
        let RefusalParts { status, id, error, header, holder, .. } = *self.0;
        // What the decoder and the header checks say may quote the body.
        let is_plain = status.is_some() || error.is_unavailable();
        let code = error.code();
        let reason = is_plain.then(|| error.message().to_owned());
        let reply = RpcResponse::One(RpcReply::refusal(id, error));
        let mut response =
            whole(endpoint, &holder, reply, AcceptedForms { json: true, events: false });
        if response.status().is_success() || status.is_some() {
            *response.status_mut() = status.unwrap_or(StatusCode::BAD_REQUEST);
        }
        response.headers_mut().extend(header);
        tracing::info!(status = response.status().as_u16(), code, reason, "refused");
        response
    }
}

pub(super) fn empty(status: StatusCode) -> Response<HttpBody> {
    let mut response = Response::new(HttpBody::small(""));
    *response.status_mut() = status;
    response
}

pub(crate) fn typed(
    status: StatusCode,
    content_type: &'static str,
    body: HttpBody,
) -> Response<HttpBody> {
    let mut response = Response::new(body);
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

pub(super) fn events(body: HttpBody) -> Response<HttpBody> {
    let mut response = typed(StatusCode::OK, EVENTS, body);
    response
        .headers_mut()
        .insert(CACHE_CONTROL, HeaderValue::from_static("no-cache, no-transform"));
    response.headers_mut().insert("x-accel-buffering", HeaderValue::from_static("no"));
    response
}

/// A handshake client reads 404 as "the session is gone", and other failures as the transport's.
fn status(error: &Error, is_stateless: bool) -> StatusCode {
    match error.cause() {
        Cause::Unauthorized => StatusCode::UNAUTHORIZED,
        Cause::InsufficientScope(_) => StatusCode::FORBIDDEN,
        Cause::Extension { scopes, .. } if !scopes.is_empty() => StatusCode::FORBIDDEN,
        Cause::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        Cause::RateLimited(_) if is_stateless => StatusCode::TOO_MANY_REQUESTS,
        Cause::UnknownMethod if is_stateless => StatusCode::NOT_FOUND,
        Cause::MissingCapability if is_stateless => StatusCode::BAD_REQUEST,
        Cause::Syntax
        | Cause::InvalidRequest
        | Cause::InvalidEnvelope
        | Cause::HeaderMismatch
        | Cause::UnsupportedRevision => StatusCode::BAD_REQUEST,
        Cause::RateLimited(_)
        | Cause::UnknownMethod
        | Cause::MissingCapability
        | Cause::InvalidParams
        | Cause::NotFound
        | Cause::Fault
        | Cause::Text
        | Cause::Internal
        | Cause::Extension { .. }
        | Cause::Custom(_) => StatusCode::OK,
    }
}

/// Whether a response has a status of its own, which it would lose inside a stream.
pub(super) fn needs_status(response: &RpcResponse) -> bool {
    matches!(response, RpcResponse::One(RpcReply { outcome: Err(error), revision, .. })
        if status(error, revision.is_stateless()) != StatusCode::OK)
}

pub(super) fn whole(
    endpoint: &Endpoint,
    holder: &Holder,
    reply: RpcResponse,
    accepts: AcceptedForms,
) -> Response<HttpBody> {
    let mut code = StatusCode::OK;
    let mut header = None;
    if let RpcResponse::One(RpcReply { outcome: Err(error), revision, .. }) = &reply {
        code = status(error, revision.is_stateless());
        header = match error.cause() {
            Cause::InsufficientScope(scopes) | Cause::Extension { scopes, .. }
                if !scopes.is_empty() =>
            {
                Some((WWW_AUTHENTICATE, bearer::step_up(endpoint, scopes)))
            }
            Cause::Unauthorized => {
                Some((WWW_AUTHENTICATE, bearer::sign_in(endpoint, holder.name().is_some())))
            }
            Cause::Unavailable => Some((RETRY_AFTER, HeaderValue::from_static("1"))),
            Cause::RateLimited(Some(wait)) => Some((
                RETRY_AFTER,
                wait.as_secs().saturating_add((wait.subsec_nanos() > 0).into()).into(),
            )),
            _ => None,
        };
    }
    let mut json = Vec::with_capacity(256);
    reply.write(&endpoint.server.info, &mut json);
    endpoint.server.trace.record(Direction::Out, &json);
    let bodies = Bodies { server: &endpoint.server, holder };
    let mut response = if accepts.json || code != StatusCode::OK {
        typed(code, JSON, bodies.whole(json))
    } else {
        events(bodies.whole(body::event(&json)))
    };
    response.headers_mut().extend(header);
    response
}
