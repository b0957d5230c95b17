//! The server's and the builder's methods for HTTP.

use tokio::net::TcpListener;

use super::{Server, ServerBuilder, codegen::TakenBy};
use crate::{
    base::Result,
    transport::http::{
        Endpoint, HttpService, ListenAddress, address, auth::IntoVerifier, listener::HttpListener,
        routes::Routes,
    },
};

#[cfg(feature = "oauth")]
use crate::transport::http::auth::oauth::OAuth;
#[cfg(feature = "login")]
use crate::{
    app::codegen::LoginWith, request::user_token::Provider, transport::http::auth::login::Login,
};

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

    /// Requires a bearer token that `verifier` accepts on every HTTP request. It is a
    /// [`Verifier`](crate::Verifier), or an async function that may take `State<T>` after the token.
    pub fn verifier<V: IntoVerifier<Taken>, Taken: TakenBy<V, Items>>(
        self,
        verifier: V,
    ) -> ServerBuilder<Taken::AllNeeds, States> {
        self.set(|settings| settings.http.verifier = Some(verifier.into_verifier())).retyped()
    }

    /// Has users sign in through a provider, over HTTP. `MCP_LOGIN_PROVIDER` does the same without it.
    #[cfg(feature = "login")]
    pub fn login<P: Provider, Taken: TakenBy<Login<P>, Items>>(
        self,
        login: Login<P, Taken>,
    ) -> ServerBuilder<Taken::AllNeeds, (LoginWith<P>, States)> {
        self.set(|settings| settings.http.login = Some(login.settings)).retyped()
    }

    /// Gives every path that is not the server's own to a tower service, such as an axum `Router`,
    /// wherever the server listens by itself. No token is checked for those paths.
    ///
    /// The server's own are `/mcp`, `/health`, `/ready`, and those of its login.
    pub fn routes(self, routes: impl Routes) -> Self {
        self.set(|settings| settings.http.routes = Some(Box::new(routes)))
    }

    /// Lets webhooks go to these hosts, and clients' metadata documents come from them, although their
    /// addresses are not public: `hooks.internal` on any port, or `10.0.0.7:8443`. They still need
    /// `https`. `MCP_CALLBACK_HOSTS` overrides it.
    #[cfg(any(feature = "login", feature = "webhooks"))]
    pub fn allowed_callback_hosts(self, hosts: impl IntoIterator<Item: Into<String>>) -> Self {
        self.set(|settings| settings.callback_hosts.extend(hosts.into_iter().map(Into::into)))
    }

    /// Makes the server an OAuth 2.1 resource server over HTTP. `MCP_OAUTH_ISSUER` and
    /// `MCP_OAUTH_RESOURCE` do the same without it.
    #[cfg(feature = "oauth")]
    pub fn oauth(self, oauth: OAuth) -> Self {
        self.set(|settings| settings.http.oauth = Some(oauth))
    }

    /// Grants the `narrow` scopes to every caller who holds the `broad` one.
    pub fn scope_implies(self, broad: &str, narrow: impl IntoIterator<Item: Into<String>>) -> Self {
        let pairs = narrow.into_iter().map(|each| (broad.to_owned(), each.into()));
        self.set(|settings| settings.http.hierarchy.0.extend(pairs))
    }
}

impl Server {
    /// The MCP endpoint as a tower service, to mount in an axum app or any other. It answers at
    /// whatever path it is given. Call [`shutdown`](Self::shutdown) when the app stops, so that
    /// open streams end, and then await [`stopped`](Self::stopped). It also answers `/ready`, the
    /// metadata under `/.well-known/` and a login's paths under `/oauth/`, if they are routed to it.
    ///
    /// Fails if an item has `scopes` and the server has no verifier.
    pub fn http_service(&self) -> Result<HttpService> {
        Ok(HttpService(Endpoint::new(&self.http)?.into()))
    }

    /// Serves Streamable HTTP at `/mcp`, with `/health` and `/ready`, until SIGTERM or Ctrl-C.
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
            // A setting that would stop the start is found before anything listens.
            let endpoint = Endpoint::new(&server.http)?;
            let serving = async {
                let listener = HttpListener::bind(&endpoint, &address).await?;
                let announcement = listener.announcement(&server.info().name);
                endpoint.serve(listener, Some(announcement)).await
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
            let endpoint = Endpoint::new(&server.http)?;
            let listener = HttpListener::new(&endpoint, listener)?;
            endpoint.serve(listener, None).await
        }
    }
}
