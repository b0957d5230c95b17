//! The settings of the HTTP transport: its hosts, origins, login and further routes.

use std::sync::OnceLock;

use mcp_runtime_core::name::Scope;

#[cfg(feature = "login")]
use super::auth::login::{AuthorizationServer, LoginServices, LoginSettings};
#[cfg(feature = "oauth")]
use super::auth::oauth::{OAuth, ProtectedResource};
use super::{
    auth::{BoxedVerifier, Hierarchy},
    guard::Guard,
    routes::Routes,
};
#[cfg(feature = "oauth")]
use crate::base::Error;
#[cfg(feature = "login")]
use crate::request::user_token::UserTokens;
use crate::{base::Result, catalog::Registry};

#[derive(Default)]
pub(crate) struct HttpSettings {
    pub(crate) hosts: Vec<String>,
    pub(crate) origins: Vec<String>,
    pub(super) guard: Guard,
    pub(crate) verifier: Option<BoxedVerifier>,
    /// Whether the server may listen beyond loopback without a verifier. The flag is read last, so
    /// it cannot lift a variable's no.
    pub(crate) no_login: OnceLock<bool>,
    pub(crate) hierarchy: Hierarchy,
    pub(crate) routes: Option<Box<dyn Routes>>,
    /// Until the server is built, when it becomes the verifier and the resource.
    #[cfg(feature = "oauth")]
    pub(crate) oauth: Option<OAuth>,
    #[cfg(feature = "oauth")]
    pub(super) resource: Option<ProtectedResource>,
    /// Likewise. It also becomes the authorization server, or else the reason why there is none.
    #[cfg(feature = "login")]
    pub(crate) login: Option<LoginSettings>,
    #[cfg(feature = "login")]
    pub(super) authorization_server: Option<AuthorizationServer>,
    #[cfg(feature = "login")]
    pub(super) incomplete_login: Option<Error>,
}

impl HttpSettings {
    /// Sets up the login, if there is one, and gives what keeps its users' tokens.
    #[cfg(feature = "login")]
    pub(crate) fn set_up_login(
        &mut self,
        services: &LoginServices<'_>,
    ) -> Result<Option<UserTokens>> {
        let Some(login) = self.login.take() else { return Ok(None) };
        if self.verifier.is_some() || self.oauth.is_some() {
            return Err(Error::fault(
                "the server has both a login (`.login(…)` or `MCP_LOGIN_PROVIDER`), and `.verifier(…)` \
                 or OAuth (`.oauth(…)` or `MCP_OAUTH_ISSUER`): remove one",
            ));
        }
        self.incomplete_login = login.lack()?;
        if self.incomplete_login.is_some() {
            return Ok(None);
        }
        let (server, resource) = AuthorizationServer::new(login, &self.hierarchy, services)?;
        let grants = std::sync::Arc::clone(&server.grants);
        self.verifier = Some(BoxedVerifier::new(std::sync::Arc::clone(&grants)));
        self.resource = Some(resource);
        self.authorization_server = Some(server);
        Ok(Some(UserTokens(grants)))
    }

    /// Checks the settings, sets up OAuth if it is asked for, and allows the host at which clients
    /// reach the server.
    pub(crate) fn complete(&mut self) -> Result<()> {
        for (_, narrow) in &self.hierarchy.0 {
            Scope::new(narrow)?;
        }
        #[cfg(feature = "oauth")]
        if let Some(oauth) = self.oauth.take() {
            let (resource, verifier) = oauth.complete()?;
            if self.verifier.replace(verifier).is_some() {
                return Err(Error::fault(
                    "the server has both `.verifier(…)` and OAuth (`.oauth(…)` or \
                     `MCP_OAUTH_ISSUER`): remove one, or give the verifier to `OAuth::verifier`",
                ));
            }
            self.resource = Some(resource);
        }
        #[cfg(feature = "oauth")]
        self.hosts
            .extend(self.resource.as_ref().and_then(ProtectedResource::host).map(String::from));
        self.guard = Guard::new(&self.hosts, &self.origins)?;
        Ok(())
    }

    /// Whether callers are verified wherever HTTP is served.
    pub(crate) fn has_login(&self) -> bool {
        #[cfg(feature = "login")]
        if self.incomplete_login.is_some() {
            return true;
        }
        self.verifier.is_some()
    }
}

#[cfg_attr(not(feature = "oauth"), expect(unused_variables, clippy::unused_self))]
impl HttpSettings {
    /// What the issuer puts before the name of a scope, if the server has OAuth.
    pub(crate) fn scope_prefix(&self) -> Option<&str> {
        #[cfg(feature = "oauth")]
        if let Some(resource) = &self.resource {
            return Some(resource.scope_prefix());
        }
        #[cfg(feature = "login")]
        if self.incomplete_login.is_some() {
            return Some("");
        }
        None
    }

    /// The scopes that a client without a token should ask for.
    pub(super) fn first_scopes(&self, registry: &Registry) -> Vec<String> {
        #[cfg(feature = "oauth")]
        if let Some(resource) = &self.resource {
            return resource.first_scopes(registry);
        }
        Vec::new()
    }
}
