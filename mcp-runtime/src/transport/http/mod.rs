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
pub(crate) mod respond;
mod running;
mod session;
mod settings;
pub(crate) mod simulated;
mod socket;

use std::{
    any::Any,
    convert::Infallible,
    fmt,
    sync::{Arc, OnceLock},
    task::{Context, Poll},
};

use http::{HeaderValue, Method, Request, Response, StatusCode, header};
use http_body::Body;
use respond::Refusal;

use crate::{
    base::{BoxFuture, Error, Quota, Result},
    catalog::Registry,
    request::RequestContext,
    store::Records,
    transport::TransportContext,
};

pub use address::ListenAddress;
pub use body::HttpBody;
pub(crate) use settings::HttpSettings;

/// The methods of the endpoint.
const METHODS: HeaderValue = HeaderValue::from_static("GET, POST, DELETE");

/// A server's MCP endpoint as a tower service. See
/// [`Server::http_service`](crate::Server::http_service).
#[derive(Clone)]
pub struct HttpService(Arc<Endpoint>);

/// What the HTTP transport needs of its server.
#[derive(Clone)]
pub(crate) struct HttpContext {
    pub(crate) server: Arc<TransportContext>,
    pub(crate) settings: Arc<HttpSettings>,
    pub(crate) store: Arc<Records>,
    pub(crate) registry: Arc<Registry>,
}

impl HttpService {
    pub(crate) fn new(context: HttpContext) -> Result<Self> {
        Endpoint::new(context).map(Arc::new).map(Self)
    }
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
    pub(crate) fn new(
        HttpContext { server, settings, store, registry }: HttpContext,
    ) -> Result<Self> {
        if settings.verifier.is_none()
            && let Some(item) = registry.all_items().iter().find(|item| !item.scopes.is_empty())
        {
            return Err(Error::fault(format!(
                "{item} has `scopes`, but nothing verifies callers: set `MCP_OAUTH_ISSUER` and \
                 `MCP_OAUTH_RESOURCE`, or call `.verifier(…)`"
            )));
        }
        server.trace.open()?;
        let requests = Quota::new(server.limits.connections);
        Ok(Self { server, settings, store, registry, own_host: OnceLock::new(), requests })
    }

    async fn answer<B: Body<Error: fmt::Display>>(
        &self,
        request: Request<B>,
    ) -> Response<HttpBody> {
        self.server.start();
        #[cfg(feature = "oauth")]
        if let Some(response) = metadata::answer(self, &request) {
            return response.await;
        }
        let guard = &self.settings.guard;
        let origin = match guard.admit(&request, self.own_host.get().map(String::as_str)) {
            Ok(origin) => origin,
            Err(refusal) => return refusal.response(self),
        };
        let mut response = if request.method() == Method::OPTIONS {
            guard::preflight(request.headers(), METHODS)
        } else {
            self.route(request).await.unwrap_or_else(|refusal| refusal.response(self))
        };
        if let Some(origin) = origin {
            guard::share_with(origin, response.headers_mut());
        }
        response
    }

    async fn route<B: Body<Error: fmt::Display>>(
        &self,
        request: Request<B>,
    ) -> Result<Response<HttpBody>, Refusal> {
        let (mut parts, body) = request.into_parts();
        bearer::conceal(&mut parts.headers);
        if let Err(error) = self.server.engine.states().make().await {
            // The reason may name a host or an account, and the caller is not yet known.
            tracing::error!(%error, "the server's state cannot be made");
            return Err(Error::unavailable("the server cannot start: see its log").into());
        }
        let principal = bearer::authenticate(self, &parts.headers).await?;
        choice::read(&self.registry, &mut parts)
            .map_err(|error| Refusal::new(StatusCode::BAD_REQUEST, error.message()))?;
        match parts.method {
            Method::POST => post::post(self, parts, body, principal).await,
            Method::GET => Box::pin(session::stream(self, parts, &principal)).await,
            Method::DELETE => Box::pin(session::end(self, &parts.headers, &principal)).await,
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
        Box::pin(async move { Ok(endpoint.answer(request).await) })
    }
}

impl fmt::Debug for HttpService {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HttpService")
            .field("name", &self.0.server.info.name)
            .finish_non_exhaustive()
    }
}

impl RequestContext {
    /// The headers of the HTTP request. `None` on other transports.
    pub fn headers(&self) -> Option<&http::HeaderMap> {
        self.http_parts().map(|parts| &parts.headers)
    }

    pub(super) fn http_parts(&self) -> Option<&http::request::Parts> {
        let carrier: &dyn Any = self.exchange().origin.carrier.as_deref()?;
        carrier.downcast_ref().or_else(|| Some(&carrier.downcast_ref::<simulated::Simulated>()?.0))
    }
}
