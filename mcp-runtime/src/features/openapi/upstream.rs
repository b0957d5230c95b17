//! The API that a document describes: where it is, and how to sign in to it.

use std::{fmt, marker::PhantomData, sync::Arc, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use http::{
    HeaderMap, HeaderName, HeaderValue, Method,
    header::{CONTENT_LENGTH, CONTENT_TYPE},
    request::Parts,
};
use percent_encoding::percent_decode_str;
use reqwest::Url;

use super::{
    address,
    body::Payload,
    exchange,
    request::Request,
    response::{Answer, Reader},
    secrets::{Given, Secrets},
    style::joined,
};
use crate::{
    base::{BoxFuture, Error, Result},
    outbound::Client,
    request::RequestContext,
};

/// The API behind the set `S` that [`openapi!`](crate::openapi) has made. Give it to the server as
/// state; leaving it out does not compile.
///
/// What is set here wins over an argument. Nothing of the client's own request is passed on, and a
/// redirect is followed only within one origin.
///
/// ```
/// use std::time::Duration;
///
/// use mcp_runtime::Upstream;
///
/// # struct Pets;
/// let upstream = Upstream::<Pets>::new("https://pets.example/v3")?
///     .bearer("secret")
///     .header("X-Api-Version", "2026-01-01")
///     .timeout(Duration::from_secs(10));
/// # Ok::<(), mcp_runtime::Error>(())
/// ```
#[must_use]
pub struct Upstream<S> {
    pub(super) api: Arc<Api>,
    set: PhantomData<fn() -> S>,
}

type Hook = dyn Fn(Parts, RequestContext) -> BoxFuture<'static, Result<Parts>> + Send + Sync;

/// An [`Upstream`] of any set.
#[derive(Clone)]
pub(super) struct Api {
    base: Url,
    headers: HeaderMap,
    timeout: Duration,
    hooks: Vec<Arc<Hook>>,
    is_as_user: bool,
    /// A header that could not be set. No request is sent without it.
    mistake: Option<Error>,
    /// Made for the first call, because loading the system's certificates would slow the start.
    client: Arc<Client>,
}

impl<S> Upstream<S> {
    /// The API at `url`, after which each operation's path is put. A query in `url` goes with every
    /// request, and so do a user and a password, as Basic authentication. Fails unless it is an
    /// `http:` or `https:` URL.
    pub fn new(url: impl AsRef<str>) -> Result<Self> {
        Ok(Self { api: Arc::new(Api::new(url.as_ref())?), set: PhantomData })
    }

    /// Sends `Authorization: Bearer <token>`.
    pub fn bearer(self, token: impl AsRef<str>) -> Self {
        self.header("Authorization", format!("Bearer {}", token.as_ref().trim()))
    }

    /// Sends each user's own [token](crate::login::Token) at the provider `P`, as a bearer token. If
    /// the API answers 401, that is an [`Error::unauthorized`].
    #[cfg(feature = "login")]
    pub fn as_user<P: crate::request::user_token::Provider>(mut self) -> Self {
        Arc::make_mut(&mut self.api).is_as_user = true;
        self.prepare(|mut request, context| async move {
            let token = match context.token::<P>().await {
                Ok(token) => token,
                Err(error) if error.is_unavailable() => {
                    return Err(context.exchange().refuse(error).await);
                }
                Err(error) => return Err(error),
            };
            let bearer = HeaderValue::try_from(format!("Bearer {}", token.secret()));
            let mut bearer = bearer.map_err(Error::other)?;
            bearer.set_sensitive(true);
            request.headers.insert(http::header::AUTHORIZATION, bearer);
            Ok(request)
        })
    }

    /// Sends this header with every request. If it is not a valid one, each call fails and says so.
    pub fn header(mut self, name: impl AsRef<str>, value: impl AsRef<str>) -> Self {
        Arc::make_mut(&mut self.api).set_header(name.as_ref(), value.as_ref());
        self
    }

    /// Sets how long the API may take to give its whole answer. Default: 30 seconds.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        Arc::make_mut(&mut self.api).timeout = timeout;
        self
    }

    /// Has `hook` change each request before it is sent, as for a caller's own credentials. It runs
    /// after the other settings, and after any earlier hook. An `Err` fails the call.
    ///
    /// ```
    /// use mcp_runtime::{Error, Upstream};
    ///
    /// # struct Pets;
    /// let upstream = Upstream::<Pets>::new("https://pets.example/v3")?.prepare(
    ///     |mut request, ctx| async move {
    ///         let key = ctx.caller().and_then(|caller| caller.secret("pets"));
    ///         let key = key.ok_or_else(|| Error::invalid_params("sign in first"))?;
    ///         request.headers.insert("x-api-key", key.parse().map_err(Error::other)?);
    ///         Ok(request)
    ///     },
    /// );
    /// # Ok::<(), Error>(())
    /// ```
    pub fn prepare<F, Fut>(mut self, hook: F) -> Self
    where
        F: Fn(Parts, RequestContext) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = Result<Parts>> + Send + 'static,
    {
        let hook: Arc<Hook> = Arc::new(move |parts, context| Box::pin(hook(parts, context)));
        Arc::make_mut(&mut self.api).hooks.push(hook);
        self
    }
}

impl<S> Clone for Upstream<S> {
    fn clone(&self) -> Self {
        Self { api: Arc::clone(&self.api), set: PhantomData }
    }
}

/// Shows no query and no header, which may be credentials.
impl<S> fmt::Debug for Upstream<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Upstream")
            .field("origin", &self.api.base.origin().ascii_serialization())
            .field("path", &self.api.base.path())
            .finish_non_exhaustive()
    }
}

impl Api {
    fn new(url: &str) -> Result<Self> {
        let refuse = |why: &dyn fmt::Display| {
            Error::fault(format!("the upstream's URL is not like `https://api.example/v1`: {why}"))
        };
        let mut base = Url::parse(url).map_err(|why| refuse(&why))?;
        if !matches!(base.scheme(), "http" | "https") {
            return Err(refuse(&"it must begin with `https://` or `http://`"));
        }
        if url.split('?').next().is_some_and(|address| address.contains(['{', '}'])) {
            return Err(refuse(&"fill in its `{variable}`"));
        }
        let login = format!("{}:{}", base.username(), base.password().unwrap_or_default());
        base.set_username("").and_then(|()| base.set_password(None)).ok();
        base.set_fragment(None);
        let mut api = Self {
            client: Arc::new(client(&base)),
            base,
            headers: HeaderMap::new(),
            timeout: Duration::from_secs(30),
            hooks: Vec::new(),
            is_as_user: false,
            mistake: None,
        };
        if login != ":" {
            let login = BASE64_STANDARD.encode(percent_decode_str(&login).collect::<Vec<_>>());
            api.set_header("Authorization", &format!("Basic {login}"));
        }
        Ok(api)
    }

    fn set_header(&mut self, name: &str, value: &str) {
        // A secret that was read from a file ends in a line break.
        let problem = match (HeaderName::try_from(name), HeaderValue::try_from(value.trim())) {
            (Ok(_), _) if !value.is_ascii() => {
                format!("the value of the header `{name}` is not ASCII")
            }
            (Ok(name), Ok(mut value)) => {
                value.set_sensitive(true);
                self.headers.insert(name, value);
                return;
            }
            (Ok(_), Err(_)) => format!("the header `{name}` has a control character in its value"),
            (Err(_), _) => "a header's name has more than letters, digits and `-`".to_owned(),
        };
        let mistake = Error::fault(format!("the server's `Upstream` is wrong: {problem}"));
        tracing::error!("{mistake}");
        self.mistake = Some(mistake);
    }

    /// `limit` is the most that is read of the answer.
    pub(super) async fn send(
        &self,
        mut given: Request,
        context: RequestContext,
        limit: usize,
    ) -> Result<Answer> {
        self.mistake.clone().map_or(Ok(()), Err)?;
        let operation = given.operation;
        let method = Method::try_from(operation.method).map_err(Error::other)?;
        match &given.body {
            Some(Payload { media_type, .. }) => {
                given.headers.insert(CONTENT_TYPE, media_type.parse().map_err(Error::other)?);
            }
            // Some servers refuse these without a length.
            None if matches!(method, Method::POST | Method::PUT | Method::PATCH) => {
                given.headers.insert(CONTENT_LENGTH, 0.into());
            }
            None => {}
        }
        let mut request = reqwest::Request::new(method, address::url(&self.base, &mut given)?);
        *request.headers_mut() = address::headers(&self.headers, &mut given)?;
        *request.body_mut() = given.body.map(|payload| payload.bytes.into());
        let unfit = |error: reqwest::Error| Error::other(error.without_url());
        for hook in &self.hooks {
            let (parts, body) = http::Request::try_from(request).map_err(unfit)?.into_parts();
            let parts = hook(parts, context.clone()).await?;
            request = http::Request::from_parts(parts, body).try_into().map_err(unfit)?;
        }
        address::check_presets(operation, &request)?;
        let query = format!("{}&{}", operation.query, joined(&given.query, "&"));
        let given = Given { path: &given.path, query: &query, headers: &given.headers };
        let secrets = Secrets::of(&request, &given, operation.secret_keys);
        let reader = Reader {
            operation,
            secrets,
            limit,
            is_as_user: self.is_as_user,
            permit: context.exchange().memory().permit(context.exchange().holder()),
        };
        exchange::run(&self.client, request, &query, reader, self.timeout).await
    }
}

/// It undoes no compression, whichever features the program turns on.
fn client(base: &Url) -> Client {
    Client::new(base, |builder| builder.no_gzip().no_deflate().no_brotli().no_zstd())
}
