//! `POST`: reads the body within its limits, and acts on the message in it.

use std::{
    fmt,
    future::poll_fn,
    pin::{Pin, pin},
    sync::Arc,
};

use bytes::{Buf, BufMut};
use http::{HeaderMap, Response, StatusCode, header::CONTENT_TYPE, request::Parts};
use http_body::Body;
use mcp_runtime_core::{duration, revision::Revision};
use tokio::time::timeout;

use super::{
    Endpoint, HttpBody, Refusal,
    bearer::TokenWatch,
    mirror,
    respond::{self, AcceptedForms},
    running::HttpJob,
    session,
};
use crate::{
    base::{Error, Holder, Permit, Result, SMALL_MESSAGE},
    engine::{Job, Routed},
    protocol::{Incoming, Method, RpcReply, RpcResponse, decode, trace::Direction},
    request::{Origin, Principal, Session, out_of_memory},
};

pub(super) async fn post<B: Body<Error: fmt::Display>>(
    endpoint: &Endpoint,
    mut parts: Parts,
    body: B,
    principal: &Principal,
) -> Result<Response<HttpBody>, Refusal> {
    let server = &endpoint.server;
    let holder = principal.holder();
    check_content_type(&parts.headers)?;
    let accepts = AcceptedForms::of(&parts.headers)?;
    let (bytes, room) =
        read_at_most(server.limits.message_bytes, endpoint, holder, pin!(body)).await?;
    server.trace.record(Direction::In, &bytes);
    let message = decode::message(bytes, server.limits.nesting);
    let session = match session_of(endpoint, &parts.headers, principal, &message).await {
        Ok(session) => session.map(Arc::new),
        Err(refusal) => return Err(refusal.of_message(message)),
    };
    let is_initialize =
        matches!(&message, Incoming::Request(request) if request.method == Method::Initialize);
    let opened = session.clone().filter(|_| is_initialize);
    if let Incoming::Request(request) = &message
        && server.engine.method(request).is_some_and(|method| method.is_stream)
    {
        TokenWatch::add_to(&mut parts, endpoint, principal);
    }
    let origin = Origin {
        principal: principal.clone(),
        session,
        can_stream: accepts.events,
        is_local: false,
        carrier: Some(Arc::new(parts)),
    };
    let Routed { job, events } = server.engine.route(message, origin)?;
    for event in &events {
        server.hub.broadcast(event).await?;
    }
    let Some(job) = job else { return Ok(respond::empty(StatusCode::ACCEPTED)) };

    let permit = match admit(endpoint, &job, holder) {
        Ok(permit) => permit,
        Err(error) => return Ok(respond::whole(endpoint, holder, job.refuse(&error), accepts)),
    };
    // From here each request counts its own text, which a task keeps beyond this response.
    drop(room);
    job.contexts().for_each(|context| context.exchange().count_text());
    let mut job = HttpJob::new(server, job, permit);
    let Some(session) = opened else { return Ok(job.response(endpoint, holder, accepts).await) };
    let Some(reply) = job.finish().await else { return Ok(respond::empty(StatusCode::ACCEPTED)) };
    let is_agreed = matches!(reply, RpcResponse::One(RpcReply { outcome: Ok(_), .. }));
    let mut response = respond::whole(endpoint, holder, reply, accepts);
    if is_agreed {
        session::announce(&session, principal, response.headers_mut());
    }
    Ok(response)
}

/// Checks that the server has room for new work, and gives the job's place among running requests.
fn admit(endpoint: &Endpoint, job: &Job, holder: &Holder) -> Result<Permit> {
    let server = &endpoint.server;
    if server.memory.is_overdrawn(holder) && !job.is_urgent(&server.engine) {
        return Err(out_of_memory(&server.memory));
    }
    endpoint.requests.take(job.contexts().count(), holder).ok_or_else(|| {
        let limit = endpoint.requests.limit;
        Error::unavailable(format!("the server is at its limit of {limit} requests"))
    })
}

/// Checks the headers against the message, and finds or opens its session unless it has none.
async fn session_of(
    endpoint: &Endpoint,
    headers: &HeaderMap,
    principal: &Principal,
    message: &Incoming,
) -> Result<Option<Session>, Refusal> {
    match message {
        Incoming::Request(request) => {
            mirror::check(headers, request, endpoint.server.engine.method(request))?;
            if request.is_stateless() {
                return Ok(None);
            }
            if request.method == Method::Initialize {
                return Ok(Some(session::open(principal)));
            }
        }
        Incoming::Batch(_) => mirror::check_batch(headers)?,
        Incoming::Invalid(..) => return Ok(None),
        Incoming::Cancel(_) | Incoming::Answer(_) | Incoming::Ignored => {
            if mirror::revision(headers)?.is_some_and(Revision::is_stateless) {
                return Ok(None);
            }
        }
    }
    session::find(endpoint, headers, principal).await.map(Some)
}

/// A page on any origin can send a form or plain text without a preflight, but not JSON.
fn check_content_type(headers: &HeaderMap) -> Result<(), Refusal> {
    let given = headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()?.split(';').next());
    if given.is_some_and(|given| given.trim().eq_ignore_ascii_case("application/json")) {
        return Ok(());
    }
    Err(Refusal::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "send `Content-Type: application/json`"))
}

type BodyAndPermit = (Vec<u8>, Option<Permit>);

/// The body of a request from a caller who is not known.
pub(super) async fn read_small<B: Body<Error: fmt::Display>>(
    endpoint: &Endpoint,
    body: B,
) -> Result<Vec<u8>, Refusal> {
    Ok(read_at_most(SMALL_MESSAGE, endpoint, &Holder::NOBODY, pin!(body)).await?.0)
}

pub(crate) async fn read_at_most<B: Body<Error: fmt::Display>>(
    most_bytes: usize,
    endpoint: &Endpoint,
    holder: &Holder,
    body: Pin<&mut B>,
) -> Result<BodyAndPermit, Refusal> {
    let limit = endpoint.server.limits.read_timeout;
    timeout(limit, read(most_bytes, endpoint, holder, body)).await.unwrap_or_else(|_| {
        let message = format!("the body did not arrive within {}", duration::display(limit));
        Err(Refusal::new(StatusCode::REQUEST_TIMEOUT, message))
    })
}

async fn read<B: Body<Error: fmt::Display>>(
    limit: usize,
    endpoint: &Endpoint,
    holder: &Holder,
    mut body: Pin<&mut B>,
) -> Result<BodyAndPermit, Refusal> {
    let too_large = || {
        let message = format!("the message is over the limit of {limit} bytes");
        Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, message)
    };
    if body.size_hint().lower() > limit as u64 {
        return Err(too_large());
    }
    let mut bytes = Vec::new();
    let mut room = None;
    while let Some(frame) = poll_fn(|cx| body.as_mut().poll_frame(cx)).await {
        let broken =
            |error| Refusal::new(StatusCode::BAD_REQUEST, format!("a broken body: {error}"));
        let Ok(data) = frame.map_err(broken)?.into_data() else { continue };
        let length = bytes.len() + data.remaining();
        if length > limit {
            return Err(too_large());
        }
        // A small body always passes, so that answers and cancellations get through.
        let memory = &endpoint.server.memory;
        if length > SMALL_MESSAGE
            && !room.get_or_insert_with(|| memory.permit(holder)).try_grow_to(length)
        {
            return Err(out_of_memory(memory).into());
        }
        bytes.put(data);
    }
    Ok((bytes, room))
}
