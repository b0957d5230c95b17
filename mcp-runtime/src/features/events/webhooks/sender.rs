//! One signed POST.

use std::{error::Error as StdError, io, time::Duration};

use reqwest::{StatusCode, Url, header::CONTENT_TYPE};
use serde::{Deserialize, Serialize};
use tokio::sync::OwnedSemaphorePermit;

use super::signature::Secret;
use crate::{
    base::{Error, Result, clock},
    outbound::{self, CallbackHosts, GuardedClient, Lanes, Slot},
};

pub(super) const TIMEOUT: Duration = Duration::from_secs(10);
const LONGEST_URL: usize = 2048;
/// Only the echo of a challenge is ever looked at.
const LARGEST_ANSWER: usize = 4096;
/// How many of one caller's messages may be on their way to one host.
const LANE_WIDTH: usize = 64;

/// Reads `delivery.url`. The errors do not quote it, because it may hold a token.
pub(super) fn parse_url(text: &str) -> Result<Url> {
    let refuse = |why: &str| Error::invalid_params(format!("`delivery.url` {why}"));
    if text.len() > LONGEST_URL {
        return Err(refuse(&format!("is over the limit of {LONGEST_URL} bytes")));
    }
    let url = Url::parse(text).map_err(|error| refuse(&format!("is not a URL: {error}")))?;
    if url.scheme() != "https" {
        return Err(refuse("must begin with `https://`"));
    }
    if !url.username().is_empty() || url.password().is_some() {
        return Err(refuse("cannot have a user or a password: the signature says who is sending"));
    }
    Ok(url)
}

/// All that a subscriber learns of a failure, so that it cannot use the server to probe others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Failure {
    ConnectionRefused,
    Timeout,
    TlsError,
    #[serde(rename = "http_4xx")]
    Http4xx,
    #[serde(rename = "http_5xx")]
    Http5xx,
    ChallengeFailed,
}

impl Failure {
    pub(crate) fn explanation(self) -> &'static str {
        match self {
            Self::ConnectionRefused => "it cannot be reached at a public address",
            Self::Timeout => "it did not answer in time",
            Self::TlsError => "TLS failed, as with a certificate that this server does not trust",
            Self::Http4xx => "it refused the request, or redirected it",
            Self::Http5xx => "it answered with a server error",
            Self::ChallengeFailed => "it did not echo the challenge",
        }
    }

    pub(super) fn of_status(status: StatusCode) -> Self {
        if status.is_server_error() { Self::Http5xx } else { Self::Http4xx }
    }

    fn of_error(error: &reqwest::Error) -> Self {
        fn cause<'a>(error: &&'a (dyn StdError + 'static)) -> Option<&'a (dyn StdError + 'static)> {
            // The `source` of an `io::Error` skips the error that it wraps.
            let wrapped = error.downcast_ref::<io::Error>().and_then(io::Error::get_ref);
            wrapped.map(|wrapped| wrapped as _).or_else(|| (*error).source())
        }

        if error.is_timeout() {
            Self::Timeout
        } else if std::iter::successors(error.source(), cause)
            .any(<dyn StdError>::is::<rustls::Error>)
        {
            Self::TlsError
        } else {
            Self::ConnectionRefused
        }
    }
}

pub(super) struct Post<'a> {
    pub(super) subscription: &'a str,
    pub(super) id: &'a str,
    pub(super) secrets: &'a [&'a Secret],
    pub(super) body: String,
}

/// What an endpoint answered.
pub(super) struct Receipt {
    pub(super) status: StatusCode,
    pub(super) retry_after: Option<Duration>,
    /// Its start, if it is long.
    pub(super) body: Vec<u8>,
}

pub(super) struct Sender {
    pub(super) client: GuardedClient,
    /// By caller and host, so that one caller's slow endpoint delays nobody else on that host.
    lanes: Lanes<(String, String)>,
}

/// Room for one POST to an endpoint.
pub(super) struct Opening<'a> {
    url: &'a Url,
    slot: Result<Slot>,
    _lane: OwnedSemaphorePermit,
}

impl Sender {
    pub(super) fn new(hosts: CallbackHosts) -> Self {
        Self { client: GuardedClient::new(hosts, TIMEOUT), lanes: Lanes::new(LANE_WIDTH) }
    }

    /// Waits until a message of the caller `owner` can be posted to `url`.
    pub(super) async fn opening<'a>(&self, owner: &str, url: &'a Url) -> Opening<'a> {
        let host = url.host_str().unwrap_or_default();
        let lane = self.lanes.enter((owner.to_owned(), host.to_owned())).await;
        Opening { url, slot: self.client.slot(url).await, _lane: lane }
    }
}

impl Opening<'_> {
    pub(super) async fn post(self, post: Post<'_>) -> Result<Receipt, Failure> {
        let Post { subscription, id, secrets, body } = post;
        let slot = self.slot.as_ref().map_err(|error| {
            tracing::error!(?error, "a webhook cannot be sent");
            if error.is_unavailable() { Failure::TlsError } else { Failure::ConnectionRefused }
        })?;
        let timestamp = (clock::now() / 1000).to_string();
        let signatures: Vec<_> =
            secrets.iter().map(|key| key.sign(id, &timestamp, &body)).collect();
        let request = slot
            .http
            .post(self.url.clone())
            .header(CONTENT_TYPE, "application/json")
            .header("webhook-id", id)
            .header("webhook-timestamp", timestamp)
            .header("webhook-signature", signatures.join(" "))
            .header("x-mcp-subscription-id", subscription);
        let sent = request.body(body).send().await;
        let mut response = sent.map_err(|error| Failure::of_error(&error))?;
        let mut body = Vec::new();
        // The status says whether the message was taken, even if the rest breaks off.
        drop(outbound::read(&mut response, &mut body, LARGEST_ANSWER).await);
        Ok(Receipt {
            status: response.status(),
            retry_after: outbound::retry_after(&response),
            body,
        })
    }
}
