//! The HTTP requests that the server itself makes: to an issuer, an API, or a subscriber's URL.
//!
//! A [`Client`] is for URLs that the author chose, and a [`GuardedClient`] for those that a caller
//! did. Both count their connections, so that the process keeps descriptors for its own clients.

mod address;
mod lanes;

use std::{
    collections::HashMap,
    net::IpAddr,
    sync::{LazyLock, OnceLock},
    time::{Duration, SystemTime},
};

pub(crate) use address::{CallbackHosts, GuardedClient};
pub(crate) use lanes::Lanes;
use reqwest::{ClientBuilder, Response, Url, header::RETRY_AFTER, redirect::Policy};
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit},
    time::Instant,
};

use crate::base::{Error, Lock, Result};

/// Firewalls refuse requests that have none.
const USER_AGENT: &str = concat!("mcp-runtime/", env!("CARGO_PKG_VERSION"));
const IDLE_TIMEOUT: Duration = Duration::from_secs(90);
const IDLE_PER_ORIGIN: usize = 64;

/// Apart, so that endpoints which callers chose cannot keep the server from its issuer or its API.
static FOR_THE_AUTHOR: LazyLock<Share> = LazyLock::new(|| Share::new(usize::MAX));
/// One occurrence can be due at a thousand URLs of one host. Its handshakes, all begun at once,
/// would slow each other until all timed out.
static FOR_CALLERS: LazyLock<Share> = LazyLock::new(|| Share::new(2 * IDLE_PER_ORIGIN));

/// A quarter of the process's descriptors, for open requests. One origin can have half at most.
struct Share {
    size: usize,
    all: Semaphore,
    by_origin: Lanes<String>,
}

impl Share {
    fn new(most_per_origin: usize) -> Self {
        const LARGEST: usize = 4096;

        #[cfg(unix)]
        let descriptors = rustix::process::getrlimit(rustix::process::Resource::Nofile).current;
        #[cfg(not(unix))]
        let descriptors: Option<u64> = None;
        let quarter = descriptors.and_then(|all| usize::try_from(all / 4).ok());
        let size = quarter.unwrap_or(LARGEST).clamp(2, LARGEST);
        Self {
            size,
            all: Semaphore::new(size),
            by_origin: Lanes::new(most_per_origin.min(size / 2)),
        }
    }
}

type Configure = dyn Fn(ClientBuilder) -> ClientBuilder + Send + Sync;

/// It follows no redirect and has no timeout, unless it is configured to.
pub(crate) struct Client {
    share: &'static LazyLock<Share>,
    configure: Box<Configure>,
    /// Making either reads the system's certificates, so that waits for its first request.
    keeping: OnceLock<Result<reqwest::Client>>,
    closing: OnceLock<Result<reqwest::Client>>,
    /// The origins to which connections are kept between requests, and when each was last used.
    /// reqwest bounds idle connections for each origin, and not in all.
    kept: Lock<HashMap<String, Instant>>,
}

/// Room for one connection, until this is dropped.
pub(crate) struct Slot {
    pub(crate) http: reqwest::Client,
    _of_origin: OwnedSemaphorePermit,
    _of_all: SemaphorePermit<'static>,
}

impl Client {
    /// A client for `base`. A small container has no certificates, so one for plain HTTP reads none.
    pub(crate) fn new(
        base: &Url,
        configure: impl Fn(ClientBuilder) -> ClientBuilder + Send + Sync + 'static,
    ) -> Self {
        let is_plain = base.scheme() == "http";
        Self::with_certificates(base, move |builder| {
            configure(if is_plain { builder.tls_certs_only([]) } else { builder })
        })
    }

    /// A client for `base`, and for what that leads to. It obeys the system's proxy settings.
    pub(crate) fn with_certificates(
        base: &Url,
        configure: impl Fn(ClientBuilder) -> ClientBuilder + Send + Sync + 'static,
    ) -> Self {
        let is_local = is_loopback(base);
        Self::sharing(&FOR_THE_AUTHOR, move |builder| {
            configure(if is_local { builder.no_proxy() } else { builder })
        })
    }

    fn sharing(
        share: &'static LazyLock<Share>,
        configure: impl Fn(ClientBuilder) -> ClientBuilder + Send + Sync + 'static,
    ) -> Self {
        Self {
            share,
            configure: Box::new(configure),
            keeping: OnceLock::new(),
            closing: OnceLock::new(),
            kept: Lock::default(),
        }
    }

    /// Waits until there is room for a request to `url`. Keep the slot until the answer is read.
    pub(crate) async fn slot(&self, url: &Url) -> Result<Slot> {
        let origin = url.origin().ascii_serialization();
        let of_origin = self.share.by_origin.enter(origin.clone()).await;
        let of_all = self.share.all.acquire().await.map_err(Error::internal)?;
        let http = if self.keeps_connections_to(origin) {
            self.keeping.get_or_init(|| self.build(IDLE_PER_ORIGIN))
        } else {
            self.closing.get_or_init(|| self.build(0))
        };
        Ok(Slot { http: http.clone()?, _of_origin: of_origin, _of_all: of_all })
    }

    fn keeps_connections_to(&self, origin: String) -> bool {
        let mut kept = self.kept.lock();
        if !kept.contains_key(&origin) {
            // The pool looks for idle connections once in each timeout.
            kept.retain(|_, used| used.elapsed() < IDLE_TIMEOUT * 3);
            if kept.len() >= self.share.size.div_ceil(2 * IDLE_PER_ORIGIN) {
                return false;
            }
        }
        kept.insert(origin, Instant::now());
        true
    }

    fn build(&self, idle_per_origin: usize) -> Result<reqwest::Client> {
        let builder = reqwest::Client::builder()
            .user_agent(USER_AGENT)
            .redirect(Policy::none())
            // It would repeat the query.
            .referer(false)
            .pool_idle_timeout(IDLE_TIMEOUT)
            .pool_max_idle_per_host(idle_per_origin);
        let built = (self.configure)(builder).build();
        built.map_err(|error| Error::unavailable("cannot set up TLS").with_source(error))
    }
}

/// Whether `url` names this machine.
pub(crate) fn is_loopback(url: &Url) -> bool {
    url.host_str() == Some("localhost") || address_of(url).is_some_and(|ip| ip.is_loopback())
}

/// The parser has turned every other spelling of an address into the usual one.
fn address_of(url: &Url) -> Option<IpAddr> {
    url.host_str()?.trim_matches(['[', ']']).parse().ok()
}

/// Reads to the end, or until `body` has more than `limit` bytes.
pub(crate) async fn read(
    response: &mut Response,
    body: &mut Vec<u8>,
    limit: usize,
) -> reqwest::Result<()> {
    while body.len() <= limit
        && let Some(chunk) = response.chunk().await?
    {
        body.extend_from_slice(&chunk);
    }
    Ok(())
}

/// How long the answer asks the client to wait.
pub(crate) fn retry_after(response: &Response) -> Option<Duration> {
    let text = response.headers().get(RETRY_AFTER)?.to_str().ok()?;
    let until = || httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).ok();
    text.parse().ok().map(Duration::from_secs).or_else(until)
}
