//! The server's and the builder's methods for HTTP.

use tokio::net::TcpListener;

use super::{Server, ServerBuilder};
use crate::{
    base::Result,
    transport::http::{
        Endpoint, HttpService, ListenAddress, address, auth::Verifier, listener::HttpListener,
    },
};

#[cfg(feature = "oauth")]
use crate::transport::http::auth::oauth::OAuth;

/// # HTTP
impl<Items, States> ServerBuilder<Items, States> {
    /// Allows these values of `Host` beside loopback: `mcp.example.com` on any port,
    /// `mcp.example.com:8443`, or `*` for all. `MCP_ALLOWED_HOSTS` overrides it.
    pub fn allowed_hosts(self, hosts: impl IntoIterator<Item: Into<String>>) -> Self {
        self.set(|settings| settings.http.hosts.extend(hosts.into_iter().map(Into::into)))
    }

    /// Lets web pages from these origins use the server, beside those on loopback:
    /// `https://app.example.com`, or `*` for all. `MCP_ALLOWED_ORIGINS` overrides it.
    pub fn allowed_origins(self, origins: impl IntoIterator<Item: Into<String>>) -> Self {
        self.set(|settings| settings.http.origins.extend(origins.into_iter().map(Into::into)))
    }

    /// Lets a server that verifies no caller listen beyond loopback, as behind a proxy that has
    /// the login. `--no-login` and `MCP_NO_LOGIN=1` do the same. None of them switches a login off.
    pub fn without_login(self) -> Self {
        self.set(|settings| settings.http.no_login = true.into())
    }

    /// Requires a bearer token that `verifier` accepts on every HTTP request.
    pub fn verifier(self, verifier: impl Verifier) -> Self {
        self.set(|settings| settings.http.verifier = Some(Box::new(verifier)))
    }

    /// Makes the server an OAuth 2.1 resource server over HTTP. `MCP_OAUTH_ISSUER` and
    /// `MCP_OAUTH_RESOURCE` do the same without it.
    #[cfg(feature = "oauth")]
    pub fn oauth(self, oauth: OAuth) -> Self {
        self.set(|settings| settings.http.oauth = Some(oauth))
    }

    /// Grants the `narrow` scopes to every caller who holds the `broad` one.
    pub fn scope_implies(self, broad: &str, narrow: impl IntoIterator<Item: Into<String>>) -> Self {
        self.set(|settings| {
            narrow
                .into_iter()
                .for_each(|each| settings.http.hierarchy.add(broad.into(), each.into()));
        })
    }
}

impl Server {
    /// The MCP endpoint as a tower service, to mount in an axum app or any other. It answers at
    /// whatever path it is given. Call [`shutdown`](Self::shutdown) when the app stops, so that
    /// open streams end. With OAuth, route `/.well-known/oauth-protected-resource` and the paths
    /// under it to this service too.
    ///
    /// Fails if an item has `scopes` and the server has no verifier.
    pub fn http_service(&self) -> Result<HttpService> {
        HttpService::new(self.http())
    }

    /// Serves Streamable HTTP at `/mcp`, and `/health` for load balancers, until SIGTERM or Ctrl-C.
    ///
    /// `address` is like `0.0.0.0:8080`. A bare port, such as `8080`, is on loopback. Any
    /// other address needs a login, or [`without_login`](ServerBuilder::without_login).
    pub fn serve_http<A: ListenAddress>(
        &self,
        address: A,
    ) -> impl Future<Output = Result<()>> + Send + use<A> {
        let server = self.clone();
        let address = address::resolvable(address);
        async move {
            // What would stop the start is found before anything listens.
            let endpoint = Endpoint::new(server.http())?;
            let serving = async {
                server.transport().prepare().await?;
                let listener = HttpListener::bind(&endpoint, &address).await?;
                listener.announce(&server.info().name);
                endpoint.serve(listener).await
            };
            server.until_signalled(Box::pin(serving)).await
        }
    }

    /// Like [`serve_http`](Self::serve_http), on a listener of yours. It leaves signals alone, and
    /// serves until [`shutdown`](Self::shutdown).
    pub fn serve_listener(
        &self,
        listener: TcpListener,
    ) -> impl Future<Output = Result<()>> + Send + use<> {
        let server = self.clone();
        async move {
            let endpoint = Endpoint::new(server.http())?;
            let listener = HttpListener::new(&endpoint, listener)?;
            server.transport().prepare().await?;
            endpoint.serve(listener).await
        }
    }
}
