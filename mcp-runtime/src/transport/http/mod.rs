//! Streamable HTTP. Stateless requests and handshake sessions share one endpoint.
//!
//! A request passes `guard` (host, origin, CORS), `bearer` (the token), `post` (the body) and
//! `mirror` (the `Mcp-*` headers); `running` drives its job, and `respond` writes JSON or events.

pub(crate) mod address;
pub(crate) mod auth;
mod bearer;
pub(crate) mod body;
mod choice;
mod guard;
pub(crate) mod listener;
#[cfg(feature = "oauth")]
mod metadata;
mod mirror;
pub(crate) mod post;
mod probes;
pub(crate) mod respond;
pub(crate) mod routes;
mod running;
mod session;
mod settings;
mod socket;

use std::{
    any::Any,
    convert::Infallible,
    fmt,
    sync::{Arc, OnceLock},
    task::{Context, Poll},
    time::Instant,
};

use http::{HeaderMap, HeaderValue, Method, Request, Response, StatusCode, header, request::Parts};
use http_body::Body;
use respond::Refusal;

use crate::{
    base::{BoxFuture, Error, Quota, Result, opaque_debug},
    catalog::Registry,
    protocol::decode,
    request::{Principal, RequestContext},
    store::Records,
    transport::TransportContext,
};

pub use address::ListenAddress;
pub use body::HttpBody;
pub(crate) use choice::simulated_carrier;
pub(crate) use settings::HttpSettings;

/// The methods of the endpoint.
const METHODS: HeaderValue = HeaderValue::from_static("GET, POST, DELETE");

/// A server's MCP endpoint as a tower service. See
/// [`Server::http_service`](crate::Server::http_service).
#[derive(Clone)]
pub struct HttpService(pub(crate) Arc<Endpoint>);

/// What the HTTP transport needs of its server.
#[derive(Clone)]
pub(crate) struct HttpContext {
    pub(crate) server: Arc<TransportContext>,
    pub(crate) settings: Arc<HttpSettings>,
    pub(crate) store: Arc<Records>,
    pub(crate) registry: Arc<Registry>,
}

pub(crate) struct Endpoint {
    server: Arc<TransportContext>,
    settings: Arc<HttpSettings>,
    store: Arc<Records>,
    registry: Arc<Registry>,
    /// The address that is listened on, which is allowed as a host.
    own_host: OnceLock<String>,
    /// The requests that are running.
    requests: Arc<Quota>,
}

impl Endpoint {
    pub(crate) fn new(context: &HttpContext) -> Result<Self> {
        let HttpContext { server, settings, store, registry } = context.clone();
        #[cfg(feature = "login")]
        settings.incomplete_login.clone().map_or(Ok(()), Err)?;
        if settings.verifier.is_none() && !registry.all_scopes().is_empty() {
            let own = registry.all_items().into_iter().find(|item| !item.scopes.is_empty());
            let item = own.map_or("a mount or a source".to_owned(), |item| item.to_string());
            return Err(Error::fault(format!(
                "{item} has `scopes`, but nothing verifies callers: set `MCP_OAUTH_ISSUER` and \
                 `MCP_OAUTH_RESOURCE`, or call `.verifier(…)`"
            )));
        }
        server.trace.open()?;
        let requests = Quota::new(server.limits.connections);
        let endpoint =
            Self { server, settings, store, registry, own_host: OnceLock::new(), requests };
        #[cfg(feature = "login")]
        if let Some(login) = &endpoint.settings.authorization_server {
            login.warn(&endpoint);
        }
        Ok(endpoint)
    }

    /// Whether the request is not for the endpoint itself, but for what stands beside it.
    #[cfg_attr(not(feature = "oauth"), expect(clippy::unused_self))]
    fn is_beside<B>(&self, request: &Request<B>) -> bool {
        let path = request.uri().path();
        #[cfg(feature = "login")]
        if self.settings.authorization_server.is_some() && auth::login::Route::at(path).is_some() {
            return true;
        }
        #[cfg(feature = "oauth")]
        if self.settings.resource.as_ref().is_some_and(|resource| resource.has_metadata_at(path)) {
            return true;
        }
        path == "/ready"
    }

    /// Answers a request that [is beside](Self::is_beside) the endpoint. None of them needs a token.
    #[cfg_attr(not(feature = "oauth"), expect(unused_variables))]
    async fn answer_beside<B: Body<Error: fmt::Display>>(
        &self,
        request: Request<B>,
    ) -> Response<HttpBody> {
        #[cfg(feature = "login")]
        if let Some(login) = &self.settings.authorization_server
            && let Some(route) = auth::login::Route::at(request.uri().path())
        {
            self.server.start();
            return login.answer(self, route, request).await;
        }
        #[cfg(feature = "oauth")]
        if let Some(resource) = &self.settings.resource
            && resource.has_metadata_at(request.uri().path())
        {
            let (parts, _) = request.into_parts();
            return metadata::answer(self, resource, &parts).await;
        }
        probes::ready(self).await
    }

    async fn answer<B: Body<Error: fmt::Display>>(
        &self,
        request: Request<B>,
    ) -> Response<HttpBody> {
        self.server.start();
        let is_watched = self.server.engine.has_observers() && request.method() == Method::POST;
        let arrival = is_watched.then(Instant::now);
        let refuse = |refusal: Refusal, principal: &Principal| {
            if let Some(arrival) = arrival {
                let engine = &self.server.engine;
                engine.report_refusal(refusal.request(), principal.caller(), arrival.elapsed());
            }
            refusal.held_by(principal.holder()).response(self)
        };
        let guard = &self.settings.guard;
        let origin = match guard.admit(&request, self.own_host.get().map(String::as_str)) {
            Ok(origin) => origin,
            Err(refusal) => return refuse(refusal, &Principal::Anonymous),
        };
        let (mut parts, body) = request.into_parts();
        bearer::conceal(&mut parts.headers);
        let mut response = if parts.method == Method::OPTIONS {
            guard::preflight(&parts.headers, METHODS)
        } else {
            match self.identify(&parts.headers).await {
                Ok(principal) => {
                    let routed = self.route(parts, body, &principal).await;
                    routed.unwrap_or_else(|refusal| refuse(refusal, &principal))
                }
                Err(mut refusal) => {
                    // An observer is told what a stranger has tried, if that is short.
                    if is_watched && let Ok(bytes) = Box::pin(post::read_small(self, body)).await {
                        refusal =
                            refusal.of_message(decode::message(bytes, self.server.limits.nesting));
                    }
                    refuse(refusal, &Principal::Anonymous)
                }
            }
        };
        if let Some(origin) = origin {
            guard::share_with(origin, response.headers_mut());
        }
        response
    }

    async fn identify(&self, headers: &HeaderMap) -> Result<Principal, Refusal> {
        self.make_state().await?;
        bearer::authenticate(self, headers).await
    }

    async fn make_state(&self) -> Result<()> {
        self.server.engine.states().make().await.map_err(|error| {
            // The reason may name a host or an account, and the caller is not yet known.
            tracing::error!(%error, "the server's state cannot be made");
            Error::unavailable("the server cannot start: see its log")
        })
    }

    async fn route<B: Body<Error: fmt::Display>>(
        &self,
        mut parts: Parts,
        body: B,
        principal: &Principal,
    ) -> Result<Response<HttpBody>, Refusal> {
        choice::read(&self.registry, &mut parts)
            .map_err(|error| Refusal::new(StatusCode::BAD_REQUEST, error.message()))?;
        match parts.method {
            Method::POST => post::post(self, parts, body, principal).await,
            Method::GET => Box::pin(session::stream(self, parts, principal)).await,
            Method::DELETE => Box::pin(session::end(self, &parts.headers, principal)).await,
            _ => Err(Refusal::new(StatusCode::METHOD_NOT_ALLOWED, "send MCP messages with POST")
                .with_header(header::ALLOW, METHODS)),
        }
    }
}

impl<B> tower_service::Service<Request<B>> for HttpService
where
    B: Body<Data: Send, Error: fmt::Display + Send> + Send + 'static,
{
    type Response = Response<HttpBody>;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Self::Response, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        let endpoint = Arc::clone(&self.0);
        if endpoint.is_beside(&request) {
            return Box::pin(async move { Ok(endpoint.answer_beside(request).await) });
        }
        Box::pin(async move { Ok(endpoint.answer(request).await) })
    }
}

opaque_debug!(HttpService, name: 0.server.info.name);

impl RequestContext {
    /// The headers of the HTTP request. `None` on other transports.
    pub fn headers(&self) -> Option<&HeaderMap> {
        self.http_parts().map(|parts| &parts.headers)
    }

    pub(super) fn http_parts(&self) -> Option<&Parts> {
        let carrier: &dyn Any = self.exchange().origin.carrier.as_deref()?;
        carrier.downcast_ref().or_else(|| Some(&carrier.downcast_ref::<choice::Simulated>()?.0))
    }
}
