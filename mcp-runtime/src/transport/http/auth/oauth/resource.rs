//! The metadata and the scopes that lead clients to the issuer.

use std::{collections::BTreeSet, sync::Arc};

use mcp_runtime_core::name::Scope;
use reqwest::Url;
use serde::Serialize;

use super::stand_in::StandIn;
use crate::{base::Result, catalog::Registry, protocol::json};

const WELL_KNOWN: &str = "/.well-known/oauth-protected-resource";
const OF_ISSUER: &str = "/.well-known/oauth-authorization-server";

/// What a server says of itself under RFC 9728.
pub(crate) struct ProtectedResource {
    resource: String,
    issuer: String,
    stand_in: Option<Arc<StandIn>>,
    /// `None` stands for the scopes of all items.
    scopes: Option<Vec<Scope>>,
    scope_prefix: String,
    metadata_url: Url,
}

impl ProtectedResource {
    /// `url` is `resource`, parsed.
    pub(crate) fn new(
        resource: String,
        mut url: Url,
        issuer: String,
        stand_in: Option<Arc<StandIn>>,
        scopes: Option<Vec<Scope>>,
        scope_prefix: String,
    ) -> Self {
        url.set_path(&format!("{WELL_KNOWN}{}", url.path().trim_end_matches('/')));
        Self { resource, issuer, stand_in, scopes, scope_prefix, metadata_url: url }
    }

    pub(crate) fn host(&self) -> Option<&str> {
        self.metadata_url.host_str()
    }

    pub(crate) fn metadata_url(&self) -> &str {
        self.metadata_url.as_str()
    }

    /// Clients try the path that is made from the resource's, and then the bare one.
    pub(crate) fn has_metadata_at(&self, path: &str) -> bool {
        [self.metadata_url.path(), WELL_KNOWN].contains(&path.trim_end_matches('/'))
            || self.stand_in_at(path).is_some()
    }

    fn stand_in_at(&self, path: &str) -> Option<&Arc<StandIn>> {
        let rest = path.trim_end_matches('/').strip_prefix(OF_ISSUER)?;
        self.stand_in
            .as_ref()
            .filter(|_| self.metadata_url.path().strip_prefix(WELL_KNOWN) == Some(rest))
    }

    /// What the issuer puts before the name of a scope.
    pub(crate) fn scope_prefix(&self) -> &str {
        &self.scope_prefix
    }

    /// The scopes that a client without a token should ask for, as the issuer names them.
    pub(crate) fn first_scopes(&self, registry: &Registry) -> Vec<String> {
        let named = |scope: &str| format!("{}{scope}", self.scope_prefix);
        if let Some(chosen) = &self.scopes {
            return chosen.iter().map(Scope::as_str).map(named).collect();
        }
        registry.all_scopes().iter().map(String::as_str).map(named).collect()
    }

    /// The document at `path`, for the server called `name`.
    pub(crate) async fn metadata(
        &self,
        path: &str,
        name: &str,
        registry: &Registry,
    ) -> Result<String> {
        match self.stand_in_at(path) {
            Some(stand_in) => stand_in.metadata().await,
            None => Ok(self.own_metadata(name, registry)),
        }
    }

    fn own_metadata(&self, name: &str, registry: &Registry) -> String {
        #[derive(Serialize)]
        struct Metadata<'a> {
            resource: &'a str,
            resource_name: &'a str,
            authorization_servers: [&'a str; 1],
            bearer_methods_supported: [&'a str; 1],
            #[serde(skip_serializing_if = "BTreeSet::is_empty")]
            scopes_supported: BTreeSet<String>,
        }

        json::text(&Metadata {
            resource: &self.resource,
            resource_name: name,
            authorization_servers: [if self.stand_in.is_some() {
                &self.resource
            } else {
                &self.issuer
            }],
            bearer_methods_supported: ["header"],
            scopes_supported: self.first_scopes(registry).into_iter().collect(),
        })
    }
}
