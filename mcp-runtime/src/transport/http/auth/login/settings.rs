//! A login's settings, and their checks. An error names the variable that sets each.

use mcp_runtime_core::name::Scope;
use reqwest::Url;

use super::{
    admission::{AllowRules, NameCaller},
    provider::{App, ProviderClient},
};
use crate::{
    base::{Error, Result},
    request::user_token::ProviderKind,
    transport::http::auth::oauth::{
        ProtectedResource,
        settings::{RESOURCE, identifier},
    },
};

pub(crate) struct LoginSettings {
    pub(crate) provider: ProviderKind,
    pub(crate) provider_url: Option<String>,
    pub(crate) client_id: Option<String>,
    pub(crate) client_secret: Option<String>,
    pub(crate) resource: Option<String>,
    pub(super) provider_scopes: Vec<String>,
    pub(super) first_scopes: Option<Vec<String>>,
    pub(super) allow: Option<Vec<String>>,
    pub(crate) allow_by_variable: Option<Vec<String>>,
    pub(super) caller: Option<NameCaller>,
}

/// Settings that are whole, and have passed every check.
pub(super) struct CheckedSettings {
    pub(super) url: Url,
    pub(super) provider: ProviderClient,
    pub(super) client_secret: String,
    pub(super) rules: AllowRules,
    pub(super) caller: Option<NameCaller>,
}

impl LoginSettings {
    pub(crate) fn new(provider: ProviderKind) -> Self {
        Self {
            provider,
            provider_url: None,
            client_id: None,
            client_secret: None,
            resource: None,
            provider_scopes: Vec::new(),
            first_scopes: None,
            allow: None,
            allow_by_variable: None,
            caller: None,
        }
    }

    fn rules(&self) -> Result<AllowRules> {
        AllowRules::parse(self.allow.iter().chain(&self.allow_by_variable), self.provider)
    }

    /// What keeps the server from serving HTTP. Other commands need none of it, so it is no `Err`.
    pub(crate) fn lack(&self) -> Result<Option<Error>> {
        let is_unset =
            |value: &Option<String>| value.as_ref().is_none_or(|it| it.trim().is_empty());
        let missing = [
            (is_unset(&self.client_id), "`MCP_LOGIN_CLIENT_ID`, the id of the provider's app"),
            (is_unset(&self.client_secret), "`MCP_LOGIN_CLIENT_SECRET`, that app's secret"),
            (is_unset(&self.resource), "`MCP_OAUTH_RESOURCE`, this server's public URL"),
            (
                self.provider == ProviderKind::Oidc && is_unset(&self.provider_url),
                "`MCP_LOGIN_PROVIDER_URL`, the provider's issuer",
            ),
            (
                self.rules()?.is_empty() && self.caller.is_none(),
                "`MCP_LOGIN_ALLOW`, `Login::allow` or `Login::caller`, to say who may sign in: a \
                 rule such as `email:ada@example.com`, or `anyone`",
            ),
        ];
        let missing: Vec<_> = missing.iter().filter(|(is, _)| *is).map(|(_, what)| *what).collect();
        let lack = || Error::fault(format!("the login needs {}", missing.join("; and ")));
        Ok((!missing.is_empty()).then(lack))
    }

    /// Checks settings that [lack](Self::lack) nothing. Nothing is fetched yet, so a server starts
    /// while its provider is away.
    pub(super) fn check(self) -> Result<(CheckedSettings, ProtectedResource)> {
        let rules = self.rules()?;
        let resource = self.resource.unwrap_or_default();
        let url = identifier(&resource, "resource", RESOURCE)?;
        let origin = url.origin().ascii_serialization();
        let checked = |scopes: &[String]| -> Result<Vec<Scope>> {
            scopes.iter().map(|scope| Ok(Scope::new(scope)?)).collect()
        };
        checked(&self.provider_scopes)?;
        let first_scopes = self.first_scopes.as_deref().map(checked).transpose()?;
        // A secret that was read from a file ends in a line break.
        let client_secret = self.client_secret.unwrap_or_default().trim().to_owned();
        let app = App {
            id: self.client_id.unwrap_or_default().trim().to_owned(),
            secret: client_secret.clone(),
            callback: format!("{origin}/oauth/callback"),
        };
        let provider = ProviderClient::new(
            self.provider,
            self.provider_url,
            app,
            self.provider_scopes,
            &rules,
        )?;
        let metadata = ProtectedResource::new(
            resource,
            url.clone(),
            origin,
            None,
            first_scopes,
            String::new(),
        );
        Ok((CheckedSettings { url, provider, client_secret, rules, caller: self.caller }, metadata))
    }
}
