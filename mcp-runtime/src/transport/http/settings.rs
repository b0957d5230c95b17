//! The settings of the HTTP transport: its hosts, origins and login.

use std::sync::OnceLock;

#[cfg(feature = "oauth")]
use super::auth::oauth::{OAuth, ProtectedResource};
use super::guard::Guard;
use crate::{
    base::Result,
    transport::http::auth::{Hierarchy, Verify},
};

#[derive(Default)]
pub(crate) struct HttpSettings {
    pub(crate) hosts: Vec<String>,
    pub(crate) origins: Vec<String>,
    pub(super) guard: Guard,
    pub(crate) verifier: Option<Box<dyn Verify>>,
    /// Whether the server may listen beyond loopback without a verifier. The flag is read last, so
    /// it cannot lift a variable's no.
    pub(crate) no_login: OnceLock<bool>,
    pub(crate) hierarchy: Hierarchy,
    /// Until the server is built, when it becomes the verifier and the resource.
    #[cfg(feature = "oauth")]
    pub(crate) oauth: Option<OAuth>,
    #[cfg(feature = "oauth")]
    pub(super) resource: Option<ProtectedResource>,
}

impl HttpSettings {
    /// Checks the settings.
    pub(crate) fn complete(&mut self) -> Result<()> {
        #[cfg(feature = "oauth")]
        if let Some(host) = self.protect()?.map(String::from) {
            self.hosts.push(host);
        }
        self.guard = Guard::new(&self.hosts, &self.origins)?;
        Ok(())
    }

    /// Sets up OAuth if it is asked for, and gives the host at which clients reach the server.
    #[cfg(feature = "oauth")]
    fn protect(&mut self) -> Result<Option<&str>> {
        let Some(oauth) = self.oauth.take() else { return Ok(None) };
        let (resource, verifier) = oauth.complete()?;
        if self.verifier.replace(verifier).is_some() {
            return Err(crate::base::Error::fault(
                "the server has both `.verifier(…)` and OAuth (`.oauth(…)` or `MCP_OAUTH_ISSUER`): \
                 remove one, or give the verifier to `OAuth::verifier`",
            ));
        }
        Ok(self.resource.insert(resource).host())
    }
}
