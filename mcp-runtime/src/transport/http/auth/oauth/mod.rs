//! An OAuth 2.1 resource server, and what its author can set.

mod claims;
mod flaw;
#[cfg(feature = "login")]
pub(super) mod id_token;
mod issuer;
mod jwt;
mod keys;
mod resource;
pub(super) mod settings;
mod stand_in;
mod tenants;

use std::time::Duration;

use claims::NameCaller;
use keys::KeyTimes;
use serde_json::{Map, Value};

use crate::{
    base::opaque_debug,
    request::Caller,
    transport::http::auth::{BoxedVerifier, Verifier},
};

pub(crate) use resource::ProtectedResource;

/// Whose tokens a server accepts. Give it to [`ServerBuilder::oauth`](crate::ServerBuilder::oauth).
///
/// Every HTTP request then needs a JWT that the issuer has signed for this resource, with an expiry
/// and a subject. The keys come from the issuer's metadata, when the first token does.
///
/// ```
/// use mcp_runtime::{OAuth, prelude::*};
///
/// let oauth = OAuth::new("https://login.example.com", "https://mcp.example.com/mcp");
/// let server = server![].oauth(oauth.scopes(["notes:read"])).build()?;
/// # Ok::<(), mcp_runtime::Error>(())
/// ```
#[must_use]
pub struct OAuth {
    pub(crate) issuer: String,
    pub(crate) resource: String,
    pub(crate) audiences: Vec<String>,
    scopes: Option<Vec<String>>,
    pub(crate) scope_prefix: String,
    pub(crate) scope_claims: Vec<String>,
    pub(crate) tenants: Option<Vec<String>>,
    pub(crate) assumes_pkce: bool,
    caller: Option<NameCaller>,
    times: KeyTimes,
    verifier: Option<BoxedVerifier>,
}

impl OAuth {
    /// `issuer` is exactly the `iss` of the tokens. `resource` is the URL at which clients reach
    /// this server, and the `aud` of the tokens. Both must be `https`, except on loopback.
    /// `MCP_OAUTH_ISSUER` and `MCP_OAUTH_RESOURCE` override them.
    pub fn new(issuer: impl Into<String>, resource: impl Into<String>) -> Self {
        Self {
            issuer: issuer.into(),
            resource: resource.into(),
            audiences: Vec::new(),
            scopes: None,
            scope_prefix: String::new(),
            scope_claims: Vec::new(),
            tenants: None,
            assumes_pkce: false,
            caller: None,
            times: KeyTimes::default(),
            verifier: None,
        }
    }

    /// Accepts this `aud` too, for an issuer that has its own name for the server.
    /// `MCP_OAUTH_AUDIENCE` replaces all that are added here.
    pub fn audience(mut self, audience: impl Into<String>) -> Self {
        self.audiences.push(audience.into());
        self
    }

    /// Sets the scopes that clients are told to ask for at first. By default these are the scopes
    /// of all items.
    pub fn scopes(mut self, scopes: impl IntoIterator<Item: Into<String>>) -> Self {
        self.scopes = Some(scopes.into_iter().map(Into::into).collect());
        self
    }

    /// Puts `prefix` before every scope that clients are told to ask for, and takes it off a
    /// token's scopes that have it. It is for issuers that want `api://notes/read` where an item
    /// says `read`, and must end in a separator, such as that slash. `MCP_OAUTH_SCOPE_PREFIX`
    /// overrides it.
    pub fn scope_prefix(mut self, prefix: impl Into<String>) -> Self {
        self.scope_prefix = prefix.into();
        self
    }

    /// Names more claims that hold scopes, such as `roles` or `permissions`. One inside another is
    /// written `realm_access.roles`. `MCP_OAUTH_SCOPE_CLAIMS` overrides them.
    pub fn scope_claims(mut self, claims: impl IntoIterator<Item: Into<String>>) -> Self {
        self.scope_claims.extend(claims.into_iter().map(Into::into));
        self
    }

    /// Names the tenants that may stand for `{tenantid}` in the issuer's metadata. There is no
    /// wildcard. `MCP_OAUTH_TENANTS` overrides them.
    ///
    /// A token's `tid` must be one of these, and its `iss` must hold that `tid`. What a caller
    /// stores is then bound to tenant and subject.
    pub fn tenants(mut self, tenants: impl IntoIterator<Item: Into<String>>) -> Self {
        self.tenants.get_or_insert_default().extend(tenants.into_iter().map(Into::into));
        self
    }

    /// Says that the issuer has PKCE, though its metadata leaves that out, as those of Entra ID and
    /// Cognito do. `MCP_OAUTH_ASSUME_PKCE` overrides it.
    ///
    /// A client must refuse such an issuer. So the server names itself as the authorization server,
    /// and serves a copy of the issuer's metadata with `S256` added. Logins still go to the issuer.
    pub fn assume_pkce(mut self) -> Self {
        self.assumes_pkce = true;
        self
    }

    /// Has `caller` say who holds a token, from its claims, or refuse it with `None` (401).
    ///
    /// It sees only tokens that have passed every other check, and they need no `sub`. The caller
    /// has the subject, scopes and claims that it gives, and the scopes in any
    /// [`scope_claims`](Self::scope_claims).
    ///
    /// ```
    /// use mcp_runtime::{Caller, OAuth};
    ///
    /// let oauth = OAuth::new("https://login.example.com", "https://mcp.example.com/mcp");
    /// let oauth = oauth.caller(|claims| {
    ///     let user = Caller::new(claims.get("uid")?.as_str()?);
    ///     (claims.get("department")? == "support").then(|| user.with_scopes(["notes:read"]))
    /// });
    /// ```
    pub fn caller(
        mut self,
        caller: impl Fn(&Map<String, Value>) -> Option<Caller> + Send + Sync + 'static,
    ) -> Self {
        self.caller = Some(Box::new(caller));
        self
    }

    /// Sets how long fetched keys are trusted. They are fetched again after a tenth of it, so the
    /// rest is how long the issuer can be away. Default: 1 hour.
    pub fn key_lifetime(mut self, lifetime: Duration) -> Self {
        self.times.lifetime = lifetime;
        self
    }

    /// Sets the least time between two fetches of the keys, however many tokens match none of them.
    /// Default: 10 seconds.
    pub fn fetch_interval(mut self, interval: Duration) -> Self {
        self.times.interval = interval;
        self
    }

    /// Has `verifier` check the tokens, for an issuer whose tokens are not JWTs. It must check the
    /// audience and the expiry itself.
    pub fn verifier(mut self, verifier: impl Verifier) -> Self {
        self.verifier = Some(BoxedVerifier::new(verifier));
        self
    }
}

opaque_debug!(OAuth, issuer: issuer, resource: resource);
