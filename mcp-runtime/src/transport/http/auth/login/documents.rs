//! Client ID Metadata Documents: a client's id is the URL of its description.
//!
//! Anyone can have one fetched, so a fetch reaches only public addresses, and is bounded in time, in
//! size and in number.

use std::{collections::HashMap, time::Duration};

use http::{
    HeaderMap, StatusCode,
    header::{ACCEPT, CACHE_CONTROL},
};
use reqwest::Url;
use tokio::{
    sync::Semaphore,
    time::{Instant, timeout},
};

use super::clients::{ClientMetadata, OAuthClient};
use crate::{
    base::Lock,
    outbound::{self, CallbackHosts, GuardedClient},
};

const TIMEOUT: Duration = Duration::from_secs(5);
const LONGEST_URL: usize = 512;
const LARGEST_DOCUMENT: usize = 16 * 1024;
const MOST_FETCHES: usize = 16;
const MOST_KEPT: usize = 1000;
const USUAL_AGE: Duration = Duration::from_mins(5);
/// Also how long the last good copy stands in for a document that cannot be had.
const GREATEST_AGE: Duration = Duration::from_hours(24);

pub(super) struct Documents {
    http: GuardedClient,
    fetches: Semaphore,
    kept: Lock<HashMap<String, KeptDocument>>,
}

#[derive(Clone)]
struct KeptDocument {
    client: OAuthClient,
    fetched: Instant,
    max_age: Duration,
}

pub(super) enum FetchFailure {
    /// Too many are being fetched.
    Busy,
    /// The document has been withdrawn, or now says something else.
    Final(String),
    Passing(String),
}

/// The URL, if `id` is one that a document may be at.
pub(super) fn url_of(id: &str) -> Option<Url> {
    let url = Url::parse(id).ok().filter(|url| id.len() <= LONGEST_URL && url.as_str() == id)?;
    let is_plain =
        url.username().is_empty() && url.password().is_none() && url.fragment().is_none();
    (url.scheme() == "https" && url.path() != "/" && is_plain).then_some(url)
}

impl Documents {
    pub(super) fn new(hosts: CallbackHosts) -> Self {
        let http = GuardedClient::new(hosts, TIMEOUT);
        Self { http, fetches: Semaphore::new(MOST_FETCHES), kept: Lock::default() }
    }

    /// The client, or why its document cannot be used.
    pub(super) async fn find(&self, url: &Url) -> Result<OAuthClient, FetchFailure> {
        let kept = self.kept.lock().get(url.as_str()).cloned();
        let younger_than = |age| kept.as_ref().filter(|kept| kept.fetched.elapsed() < age);
        if let Some(fresh) = kept.as_ref().and_then(|kept| younger_than(kept.max_age)) {
            return Ok(fresh.client.clone());
        }
        let late = || FetchFailure::Passing("it did not arrive in time".to_owned());
        match timeout(TIMEOUT, self.fetch(url)).await.unwrap_or_else(|_| Err(late())) {
            Ok(document) => {
                let client = document.client.clone();
                self.keep(url, document);
                Ok(client)
            }
            Err(failure @ FetchFailure::Final(_)) => {
                self.kept.lock().remove(url.as_str());
                Err(failure)
            }
            Err(failure) => {
                younger_than(GREATEST_AGE).map(|stale| stale.client.clone()).ok_or(failure)
            }
        }
    }

    fn keep(&self, url: &Url, document: KeptDocument) {
        let mut kept = self.kept.lock();
        if kept.len() >= MOST_KEPT
            && let Some(oldest) =
                kept.iter().min_by_key(|(_, it)| it.fetched).map(|(url, _)| url.clone())
        {
            kept.remove(&oldest);
        }
        kept.insert(url.to_string(), document);
    }

    async fn fetch(&self, url: &Url) -> Result<KeptDocument, FetchFailure> {
        let passing = |why: &str| FetchFailure::Passing(why.to_owned());
        let unreachable = || passing("it cannot be fetched from a public address");
        let _turn = self.fetches.try_acquire().map_err(|_| FetchFailure::Busy)?;
        let slot = self.http.slot(url).await.map_err(|_| unreachable())?;
        let request = slot.http.get(url.clone()).header(ACCEPT, "application/json");
        let mut response = request.send().await.map_err(|_| unreachable())?;
        match response.status() {
            StatusCode::OK => {}
            StatusCode::GONE => {
                return Err(FetchFailure::Final("it has been withdrawn".to_owned()));
            }
            status => return Err(passing(&format!("its host answered {status}"))),
        }
        let mut body = Vec::new();
        outbound::read(&mut response, &mut body, LARGEST_DOCUMENT)
            .await
            .map_err(|_| unreachable())?;
        if body.len() > LARGEST_DOCUMENT {
            return Err(passing(&format!("it is over the limit of {LARGEST_DOCUMENT} bytes")));
        }
        let metadata =
            serde_json::from_slice(&body).map_err(|_| passing("it is not a client's JSON"))?;
        let client = check(url, &metadata).map_err(|why| FetchFailure::Final(why.to_owned()))?;
        Ok(KeptDocument { client, fetched: Instant::now(), max_age: max_age(response.headers()) })
    }
}

fn check(url: &Url, metadata: &ClientMetadata) -> Result<OAuthClient, &'static str> {
    if metadata.client_id.as_deref() != Some(url.as_str()) {
        return Err("its `client_id` is not its own URL");
    }
    if metadata.client_name.is_none() {
        return Err("it has no `client_name`");
    }
    let may_be_public = metadata.token_endpoint_auth_method.as_ref().is_none_or(|it| it == "none")
        || metadata.token_endpoint_auth_methods_supported.iter().any(|it| it == "none");
    if !may_be_public {
        return Err("it does not offer the `token_endpoint_auth_method` `none`");
    }
    OAuthClient::of(metadata)
}

fn max_age(headers: &HeaderMap) -> Duration {
    let values = headers.get_all(CACHE_CONTROL).iter().filter_map(|value| value.to_str().ok());
    let ages = values.flat_map(|value| value.split(',')).filter_map(|directive| match &*directive
        .trim()
        .to_ascii_lowercase()
    {
        "no-store" | "no-cache" => Some(0),
        other => other.strip_prefix("max-age=")?.parse().ok(),
    });
    ages.min().map_or(USUAL_AGE, Duration::from_secs).min(GREATEST_AGE)
}
