//! Sign-in: the server as an OAuth 2.1 authorization server of its own, in front of a provider.
//!
//! A client is known by `clients` or `documents`. In `authorize` its user consents, goes to the
//! `provider` and comes back; until then only the `browser` keeps anything. `admission` decides who
//! the user is, and the sign-in becomes a `grant`, which `grants` keeps and `token_endpoint` gives
//! tokens for.

mod admission;
mod authorize;
mod browser;
mod callbacks;
mod clients;
mod documents;
mod grant;
mod grants;
mod pages;
mod profile;
mod provider;
mod server;
mod token_endpoint;

use std::{marker::PhantomData, time::Duration};

use admission::{AllowRules, NameCaller};

use crate::{
    base::{Error, Result, clock, opaque_debug},
    request::{
        Caller, StateFn,
        user_token::{Provider, ProviderKind},
    },
};

pub use profile::Profile;
pub(crate) use server::{AuthorizationServer, LoginServices, Route};

/// How users sign in. Give it to [`ServerBuilder::login`](crate::ServerBuilder::login).
///
/// To serve HTTP it needs the [app](Self::client) that is registered with the provider, the server's
/// [public URL](Self::resource), and a rule for [who may sign in](Self::allow). Each can come from a
/// variable, which overrides its method.
///
/// ```
/// use mcp_runtime::{
///     login::{GitHub, Login},
///     prelude::*,
/// };
///
/// let login = Login::new(GitHub).provider_scopes(["repo"]).allow(["org:acme"]);
/// let server = server![].login(login).build()?;
/// # Ok::<(), mcp_runtime::Error>(())
/// ```
#[must_use]
pub struct Login<P, Taken = ()> {
    pub(crate) settings: LoginSettings,
    types: PhantomData<fn(P, Taken)>,
}

impl<P: Provider> Login<P> {
    /// Sign-in with a provider.
    pub fn new(_provider: P) -> Self {
        Self { settings: LoginSettings::new(P::KIND), types: PhantomData }
    }

    /// Has `caller` say who a user is here, with which tenant and scopes. It runs at each sign-in and
    /// each refresh, after the rules of [`allow`](Self::allow), and may take `State<T>` too.
    ///
    /// It gives a [`Caller`], or an `Option` of one. `None` refuses the user, and so does an error
    /// that is meant for them, such as [`Error::unauthorized`](crate::Error::unauthorized), whose
    /// message they see. An `internal` or `unavailable` error signs nobody out.
    ///
    /// ```
    /// use mcp_runtime::{
    ///     Caller, Error, Result,
    ///     login::{Google, Login, Profile},
    /// };
    ///
    /// async fn staff(profile: Profile) -> Result<Caller> {
    ///     match profile.claim("hd").and_then(|domain| domain.as_str()) {
    ///         Some(domain) => Ok(profile.caller().with_tenant(domain).with_scopes(["notes:read"])),
    ///         None => Err(Error::unauthorized("Sign in with your work account.")),
    ///     }
    /// }
    ///
    /// let login = Login::new(Google).caller(staff);
    /// ```
    pub fn caller<Taken, C: Into<Option<Caller>> + 'static>(
        mut self,
        caller: impl StateFn<Profile, C, Taken>,
    ) -> Login<P, Taken> {
        self.settings.caller = Some(Box::new(move |profile, states| {
            let named = caller.start(profile, states)?;
            Ok(Box::pin(async { named.await.map(Into::into) }))
        }));
        Login { settings: self.settings, types: PhantomData }
    }
}

impl<P, Taken> Login<P, Taken> {
    /// Names the app that is registered with the provider, whose callback is `/oauth/callback` at the
    /// server's origin. The variables are `MCP_LOGIN_CLIENT_ID` and `MCP_LOGIN_CLIENT_SECRET`.
    pub fn client(mut self, id: impl Into<String>, secret: impl Into<String>) -> Self {
        self.settings.client_id = Some(id.into());
        self.settings.client_secret = Some(secret.into());
        self
    }

    /// Sets the URL at which clients reach the server, like `https://mcp.example.com/mcp`. It must be
    /// `https`, except on loopback. The variable is `MCP_OAUTH_RESOURCE`.
    pub fn resource(mut self, url: impl Into<String>) -> Self {
        self.settings.resource = Some(url.into());
        self
    }

    /// Names an OIDC issuer, or a GitHub Enterprise Server. The variable is `MCP_LOGIN_PROVIDER_URL`.
    pub fn provider_url(mut self, url: impl Into<String>) -> Self {
        self.settings.provider_url = Some(url.into());
        self
    }

    /// Asks the provider for these scopes, beside those that signing in needs.
    pub fn provider_scopes(mut self, scopes: impl IntoIterator<Item: Into<String>>) -> Self {
        self.settings.provider_scopes.extend(scopes.into_iter().map(Into::into));
        self
    }

    /// Lets in whoever meets one of these rules: `user:NAME`, `org:NAME`, `email:ADDRESS`,
    /// `domain:NAME`, `tenant:ID` or `anyone`. If `MCP_LOGIN_ALLOW` is set too, a user must meet one
    /// of each.
    pub fn allow(mut self, rules: impl IntoIterator<Item: Into<String>>) -> Self {
        self.settings.allow.get_or_insert_default().extend(rules.into_iter().map(Into::into));
        self
    }

    /// Sets the server's own scopes that clients are told to ask for at first. By default these are
    /// the scopes of all items. A user gets those that [`caller`](Login::caller) grants.
    pub fn scopes(mut self, scopes: impl IntoIterator<Item: Into<String>>) -> Self {
        self.settings.first_scopes = Some(scopes.into_iter().map(Into::into).collect());
        self
    }
}

opaque_debug!(Login<P, Taken>, provider: settings.provider);

/// What the builder and the variables have set. An error names the variable that sets each.
pub(crate) struct LoginSettings {
    pub(crate) provider: ProviderKind,
    pub(crate) provider_url: Option<String>,
    pub(crate) client_id: Option<String>,
    pub(crate) client_secret: Option<String>,
    pub(crate) resource: Option<String>,
    provider_scopes: Vec<String>,
    first_scopes: Option<Vec<String>>,
    pub(crate) allow: Option<Vec<String>>,
    pub(crate) allow_by_variable: Option<Vec<String>>,
    /// Without rules, a variable that may have been meant to give them.
    pub(crate) lost_rules: Option<String>,
    caller: Option<NameCaller>,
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
            lost_rules: None,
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
        let mut missing: Vec<_> =
            missing.iter().filter(|(is, _)| *is).map(|(_, what)| (*what).to_owned()).collect();
        // With `caller` alone, a slip in the rules' variable would let everybody in.
        missing.extend(self.lost_rules.iter().map(|name| {
            format!("its rules in `MCP_LOGIN_ALLOW`: `{name}` is set, and gives none")
        }));
        let lack = || Error::fault(format!("the login needs {}", missing.join("; and ")));
        Ok((!missing.is_empty()).then(lack))
    }
}

/// Milliseconds since 1970. Where a test has advanced tokio's clock, they are as far ahead.
fn now() -> u64 {
    let ahead =
        tokio::time::Instant::now().saturating_duration_since(std::time::Instant::now().into());
    clock::now() + clock::milliseconds(ahead)
}

fn from_now(length: Duration) -> u64 {
    now() + clock::milliseconds(length)
}
