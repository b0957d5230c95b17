//! Checks the OAuth settings. An error names the variable that sets each.

use mcp_runtime_core::name::Scope;
use reqwest::Url;

use super::{
    OAuth, ProtectedResource,
    claims::Rules,
    issuer::Issuer,
    jwt::Jwt,
    keys::KeyCache,
    stand_in::StandIn,
    tenants::{PLACEHOLDER, Tenants},
};
use crate::{
    base::{Error, Result, excerpt},
    outbound::is_loopback,
    transport::http::auth::BoxedVerifier,
};

pub(super) const ISSUER: &str = "MCP_OAUTH_ISSUER";
pub(crate) const RESOURCE: &str = "MCP_OAUTH_RESOURCE";
pub(super) const AUDIENCE: &str = "MCP_OAUTH_AUDIENCE";
pub(super) const TENANTS: &str = "MCP_OAUTH_TENANTS";
const SCOPE_PREFIX: &str = "MCP_OAUTH_SCOPE_PREFIX";
const SCOPE_CLAIMS: &str = "MCP_OAUTH_SCOPE_CLAIMS";

impl OAuth {
    /// Checks the settings. Nothing is fetched yet, so a server starts while its issuer is away.
    pub(crate) fn complete(self) -> Result<(ProtectedResource, BoxedVerifier)> {
        self.check()?;
        let Self { issuer, resource, mut audiences, scope_claims, caller, .. } = self;
        let issuer_url = identifier(&issuer, "issuer", ISSUER)?;
        let url = identifier(&resource, "resource", RESOURCE)?;
        let scopes = self.scopes.as_deref().map(checked_scopes).transpose()?;
        let has_tenants = self.tenants.is_some();
        let source = || Issuer::new(&issuer, issuer_url.clone(), has_tenants);
        let stand_in =
            self.assumes_pkce.then(|| StandIn::new(source(), resource.clone(), self.times));
        let verifier = if let Some(verifier) = self.verifier {
            verifier
        } else {
            // Clients that pass the resource through a URL parser give a bare host its slash.
            audiences.extend([resource.clone(), url.to_string()]);
            let tenants = self.tenants.map(Tenants::new).transpose()?;
            let rules = Rules { is_for_access: true, audiences, tenants, scope_claims, caller };
            BoxedVerifier::new(Jwt::new(KeyCache::new(source(), self.times)?, rules))
        };
        Ok((
            ProtectedResource::new(resource, url, issuer, stand_in, scopes, self.scope_prefix),
            verifier,
        ))
    }

    fn check(&self) -> Result<()> {
        let is_for_jwts =
            self.tenants.is_some() || self.caller.is_some() || !self.scope_claims.is_empty();
        let problem = if self.verifier.is_some() && is_for_jwts {
            format!(
                "`OAuth::verifier` replaces the check of JWTs, so `tenants` (`{TENANTS}`), \
                 `scope_claims` (`{SCOPE_CLAIMS}`) and `caller` would do nothing: remove them"
            )
        } else if self.issuer.contains(PLACEHOLDER) {
            format!(
                "the OAuth issuer (`{ISSUER}`) is where clients log in: write a name such as \
                 `organizations` for `{PLACEHOLDER}`, and list the tenants in `{TENANTS}`"
            )
        } else if !self.scope_prefix.is_empty() && Scope::new(&self.scope_prefix).is_err() {
            format!(
                "the OAuth scope prefix (`{SCOPE_PREFIX}`) must be visible ASCII without spaces, \
                 quotes or backslashes, like `api://notes/`: found `{}`",
                excerpt(&self.scope_prefix)
            )
        } else if self.scope_prefix.ends_with(|last: char| last.is_ascii_alphanumeric()) {
            format!(
                "the OAuth scope prefix (`{SCOPE_PREFIX}`) is put directly before each scope, so it \
                 must end in the issuer's separator, like `{}/`",
                excerpt(&self.scope_prefix)
            )
        } else if let Some(names) = self.scope_claims.iter().find(|name| name.contains(' ')) {
            format!(
                "the OAuth scope claims (`{SCOPE_CLAIMS}`) have commas between them, not spaces: \
                 found `{}`",
                excerpt(names)
            )
        } else {
            return Ok(());
        };
        Err(Error::fault(problem))
    }
}

pub(crate) fn checked_scopes(scopes: &[String]) -> Result<Vec<Scope>> {
    scopes.iter().map(|scope| Ok(Scope::new(scope)?)).collect()
}

/// Whether nobody on the way can read or change what is sent to `url`.
pub(crate) fn is_secure(url: &Url) -> bool {
    url.scheme() == "https" || url.scheme() == "http" && is_loopback(url)
}

/// The text is not repeated in the error, because it may hold a password.
pub(crate) fn identifier(text: &str, what: &str, variable: &str) -> Result<Url> {
    let refuse = |problem: &str| Error::fault(format!("the OAuth {what} (`{variable}`) {problem}"));
    let url = Url::parse(text)
        .map_err(|error| refuse(&format!("is not a URL like `https://example.com`: {error}")))?;
    if !is_secure(&url) {
        return Err(refuse("must begin with `https://`: plain `http` is for loopback only"));
    }
    let has_user = !url.username().is_empty() || url.password().is_some();
    if has_user || url.query().is_some() || url.fragment().is_some() {
        return Err(refuse("must have no user, query or fragment"));
    }
    Ok(url)
}
