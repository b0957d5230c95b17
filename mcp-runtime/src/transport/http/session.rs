//! Handshake sessions over HTTP: their ids, their notification stream, and their end.
//!
//! An id is `random.revision.capabilities.caller.client`. It carries all that was agreed, so an idle
//! session needs no table, and survives a restart. It grants nothing: a client could have declared
//! any of it, and state is kept under the random part and the verified caller.

use std::{
    sync::Arc,
    task::{Poll, ready},
    time::Duration,
};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use http::{
    HeaderMap, HeaderName, HeaderValue, Response, StatusCode, header::ALLOW, request::Parts,
};
use mcp_runtime_core::{
    revision::{LATEST_HANDSHAKE, Revision, UNNAMED_OVER_HTTP},
    wire::{Implementation, internal},
};
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep_until};

use super::{
    Endpoint, HttpBody, Refusal,
    bearer::TokenWatch,
    body::Bodies,
    mirror,
    respond::{self, AcceptedForms},
};
use crate::{
    base::{BoxFuture, Limits, Permit, Result, crypto},
    catalog::Offer,
    engine::ReadCheck,
    request::{Event, Feed, Origin, Principal, Session, SessionRecord, Storage, Terms},
    store::{Records, Stored, Table, WhenFull},
    transport::TransportContext,
};

pub(super) const SESSION_ID: HeaderName = HeaderName::from_static("mcp-session-id");
/// How many characters an id keeps of the client's name, and of its version.
const LONGEST_LABEL: usize = 48;

#[derive(Serialize, Deserialize)]
struct EndedSession {
    /// For a guest's session, the fingerprint of the user who has taken it over.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    heir: Option<String>,
}

impl Stored for EndedSession {
    const TABLE: Table =
        Table { name: "ended", noun: "ended sessions", when_full: WhenFull::Evict };

    fn ttl(&self, limits: &Limits) -> Duration {
        limits.session_ttl
    }
}

/// A session for `initialize` to fill in.
pub(super) fn open(principal: &Principal) -> Session {
    let key = key(&crypto::random_id(), principal);
    Session::new(key, Storage::Store, Terms::of(LATEST_HANDSHAKE), SessionRecord::default())
}

/// Gives the client the id of the session that it has opened.
pub(super) fn announce(session: &Session, principal: &Principal, response: &mut HeaderMap) {
    let (random, _) = session.key().split_once('.').unwrap_or_default();
    let (revision, capabilities) = session.terms();
    let short =
        |text: &str| text.chars().filter(|c| *c != '\n').take(LONGEST_LABEL).collect::<String>();
    let client = session
        .client()
        .map(|client| format!("{}\n{}", short(&client.name), short(&client.version)));
    let bits = internal::bits(capabilities);
    let client = URL_SAFE_NO_PAD.encode(client.unwrap_or_default());
    let id = format!("{random}.{revision}.{bits}.{}.{client}", tag(random, principal));
    response.extend(HeaderValue::try_from(id).map(|id| (SESSION_ID, id)));
}

/// Tells the session's own caller from any other, and nothing of who that is.
fn tag(random: &str, principal: &Principal) -> String {
    let tag = principal.caller().map(|caller| caller.digest(Some(random)));
    tag.map(|tag| tag[..12].to_owned()).unwrap_or_default()
}

/// The random part and the terms that an id stands for, if `principal` has opened it.
fn parse<'a>(id: &'a str, principal: &Principal) -> Option<(&'a str, Terms)> {
    let mut parts = id.split('.');
    let mut next = || parts.next();
    let (random, revision, bits, caller, client) = (next()?, next()?, next()?, next()?, next()?);
    let is_callers = URL_SAFE_NO_PAD.decode_slice(random, &mut [0; 18]) == Ok(16)
        && caller == tag(random, principal);
    let revision =
        revision.parse().ok().filter(|named: &Revision| is_callers && !named.is_stateless())?;
    let client = String::from_utf8(URL_SAFE_NO_PAD.decode(client).ok()?).ok()?;
    let client = client.split_once('\n').map(|(name, version)| {
        let mut client = Implementation::default();
        name.clone_into(&mut client.name);
        version.clone_into(&mut client.version);
        client
    });
    let capabilities = internal::from_bits(bits.parse().ok()?, revision);
    Some((random, Terms { revision, capabilities, client }))
}

fn key(random: &str, principal: &Principal) -> String {
    format!("{random}.{}", principal.fingerprint())
}

fn gone() -> Refusal {
    Refusal::new(StatusCode::NOT_FOUND, "no such session: send `initialize` again")
}

/// The session that the headers name, in one trip to the store.
pub(super) async fn find(
    endpoint: &Endpoint,
    headers: &HeaderMap,
    principal: &Principal,
) -> Result<Session, Refusal> {
    let named = mirror::revision(headers)?;
    let Some(id) = headers.get(&SESSION_ID) else {
        let terms =
            Terms::of(named.filter(|named| !named.is_stateless()).unwrap_or(UNNAMED_OVER_HTTP));
        return Ok(Session::new(String::new(), Storage::None, terms, SessionRecord::default()));
    };
    let id = id.to_str().map_err(|_| gone())?;
    let (random, terms) = match parse(id, principal) {
        Some(own) => own,
        None => Box::pin(take_over(endpoint, id, principal)).await?,
    };
    let key = key(random, principal);
    let (ended, record) = endpoint.store.load_both::<EndedSession, SessionRecord>(&key).await?;
    if ended.is_some() {
        return Err(gone());
    }
    Ok(Session::new(key, Storage::Store, terms, record.unwrap_or_default()))
}

/// Makes a guest's session that of the first user who brings a token to it. The id alone then opens
/// nothing.
async fn take_over<'a>(
    endpoint: &Endpoint,
    id: &'a str,
    principal: &Principal,
) -> Result<(&'a str, Terms), Refusal> {
    let has_guests = endpoint.registry.offers().has(Offer::Guests);
    let (random, terms) =
        parse(id, &Principal::Anonymous).filter(|_| has_guests).ok_or_else(gone)?;
    let store = &endpoint.store;
    let guests_key = key(random, &Principal::Anonymous);
    let heir = Some(principal.fingerprint());
    let (ended, record) = store.load_both::<EndedSession, SessionRecord>(&guests_key).await?;
    if let Some(ended) = ended {
        return if ended.heir == heir { Ok((random, terms)) } else { Err(gone()) };
    }
    if record.is_some() {
        store.update(&key(random, principal), |own| Ok(own.or(record.clone()))).await?;
    }
    let end = |ended: Option<EndedSession>| Ok(ended.or(Some(EndedSession { heir: heir.clone() })));
    if store.update(&guests_key, end).await?.is_none_or(|ended| ended.heir != heir) {
        return Err(gone());
    }
    // The client opens its stream again, with the token.
    endpoint.server.hub.broadcast(&Event::StreamOpened { session: guests_key }).await?;
    Ok((random, terms))
}

async fn require(
    endpoint: &Endpoint,
    headers: &HeaderMap,
    principal: &Principal,
) -> Result<Session, Refusal> {
    let is_stateless = mirror::revision(headers)?.is_some_and(Revision::is_stateless);
    if is_stateless || !headers.contains_key(&SESSION_ID) {
        let message = "this server speaks Streamable HTTP, and not HTTP+SSE: send MCP messages with \
                       POST; GET and DELETE need an `Mcp-Session-Id`";
        let refusal = Refusal::new(StatusCode::METHOD_NOT_ALLOWED, message);
        return Err(refusal.with_header(ALLOW, HeaderValue::from_static("POST")));
    }
    find(endpoint, headers, principal).await
}

/// `DELETE`.
pub(super) async fn end(
    endpoint: &Endpoint,
    headers: &HeaderMap,
    principal: &Principal,
) -> Result<Response<HttpBody>, Refusal> {
    let session = require(endpoint, headers, principal).await?;
    endpoint.store.update(session.key(), |_| Ok(Some(EndedSession { heir: None }))).await?;
    endpoint.store.remove::<SessionRecord>(session.key(), principal.holder()).await?;
    endpoint.server.hub.broadcast(&Event::Ended { session: session.key().to_owned() }).await?;
    Ok(respond::empty(StatusCode::OK))
}

/// `GET`: the stream of the session's notifications.
pub(super) async fn stream(
    endpoint: &Endpoint,
    mut parts: Parts,
    principal: &Principal,
) -> Result<Response<HttpBody>, Refusal> {
    let session = require(endpoint, &parts.headers, principal).await?;
    let key = session.key().to_owned();
    let (revision, _) = session.terms();
    if !AcceptedForms::of(&parts.headers)?.events {
        return Err(Refusal::new(StatusCode::NOT_ACCEPTABLE, "accept `text/event-stream`"));
    }
    let holder = principal.holder();
    let permit = endpoint.server.hub.open_stream(holder)?;
    endpoint.server.hub.broadcast(&Event::StreamOpened { session: key.clone() }).await?;
    let feed = Feed::open(&endpoint.server.hub, Some(&key)).of(principal);
    endpoint.registry.offers().changing_lists(revision).for_each(|topic| feed.follow(topic));
    let server = Arc::clone(&endpoint.server);
    let store = Arc::clone(&endpoint.store);
    TokenWatch::add_to(&mut parts, endpoint, principal);
    let origin = Origin::new(principal.clone(), Some(Arc::new(session)));
    let origin = Origin { carrier: Some(Arc::new(parts)), ..origin };
    let mut source = SessionStream {
        check: server.engine.read_check(origin.clone()),
        signed_out: Box::pin(async move { origin.signed_out().await }),
        server,
        store,
        key,
        feed,
        renew_at: Instant::now(),
        _permit: permit,
    };
    // Only now that the feed is open can no subscription slip between the record and the events.
    source.renew().await?;
    let bodies = Bodies { server: &endpoint.server, holder };
    let mut next = Box::pin(source.next());
    Ok(respond::events(bodies.events(None, move |cx| {
        Poll::Ready(ready!(next.as_mut().poll(cx)).map(|(message, source)| {
            next.set(source.next());
            message
        }))
    })))
}

struct SessionStream {
    server: Arc<TransportContext>,
    store: Arc<Records>,
    key: String,
    feed: Feed,
    renew_at: Instant,
    check: ReadCheck,
    signed_out: BoxFuture<'static, ()>,
    _permit: Permit,
}

impl SessionStream {
    /// Follows the record's subscriptions, and puts off its expiry.
    async fn renew(&mut self) -> Result<()> {
        let ttl = self.server.limits.session_ttl;
        self.renew_at =
            Instant::now() + (ttl / 4).clamp(Duration::from_millis(100), Duration::from_mins(1));
        let rewrite = async {
            let record: Option<SessionRecord> = self.store.update(&self.key, Ok).await?;
            Ok(record.unwrap_or_default().subscriptions)
        };
        self.feed.follow_stored(rewrite).await?;
        self.check.read_new(&self.feed).await;
        Ok(())
    }

    async fn next(mut self) -> Option<(Vec<u8>, Self)> {
        loop {
            let notification = tokio::select! {
                biased;
                () = self.server.lifecycle.stopping() => return None,
                () = &mut self.signed_out => return None,
                () = sleep_until(self.renew_at) => None,
                notification = self.check.next_notification(&self.feed) => Some(notification?),
            };
            if let Some(notification) = notification {
                return Some((notification, self));
            }
            if let Err(error) = self.renew().await {
                tracing::warn!(%error, "a session could not be renewed; it will be tried again");
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::EndedSession;
    use crate::store::{envelope, open_envelope};

    #[test]
    fn a_mark_of_format_1_is_read_and_written_alike() {
        for sample in [r#"{"format":1,"record":{}}"#, r#"{"format":1,"record":{"heir":"ada"}}"#] {
            assert_eq!(envelope(&open_envelope::<EndedSession>(sample).unwrap()), sample);
        }
    }
}
