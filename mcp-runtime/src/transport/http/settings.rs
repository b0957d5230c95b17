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
    /// Checks the settings. The lists from the environment replace those of the builder.
    pub(crate) fn complete(
        &mut self,
        hosts: Option<String>,
        origins: Option<String>,
    ) -> Result<()> {
        let list = |text: String| {
            text.split([',', ' ']).filter(|entry| !entry.is_empty()).map(String::from).collect()
        };
        let hosts: Vec<_> = hosts.map_or_else(|| self.hosts.clone(), list);
        let origins: Vec<_> = origins.map_or_else(|| self.origins.clone(), list);
        #[cfg(feature = "oauth")]
        let hosts = [hosts, self.protect()?.map(String::from).into_iter().collect()].concat();
        self.guard = Guard::new(&hosts, &origins)?;
        Ok(())
    }

    /// Sets up OAuth if it is asked for, and gives the host at which clients reach the server.
    #[cfg(feature = "oauth")]
    fn protect(&mut self) -> Result<Option<&str>> {
        let Some(oauth) = OAuth::with_environment(self.oauth.take())? else { return Ok(None) };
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
