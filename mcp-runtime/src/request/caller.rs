//! Who is calling, and what they may use.

use std::{
    collections::BTreeMap,
    fmt,
    future::pending,
    sync::Arc,
    time::{Duration, SystemTime},
};

use mcp_runtime_core::{name::Scope, wire::Object};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::time::sleep;

use crate::base::{Holder, clock, crypto};

/// The verified identity behind a request.
///
/// Sessions, tasks, subscriptions and `requestState` belong to the caller's subject, within its
/// tenant if the server has tenants. A caller never holds the token that it was verified by.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Caller(Arc<Identity>);

/// A caller as it is stored. Whoever stores it must seal it, or take its `secrets` out.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Identity {
    subject: String,
    /// The subjects of different tenants may coincide.
    tenant: Option<String>,
    scopes: Vec<String>,
    claims: Object,
    #[serde(default)]
    pub(crate) secrets: Secrets,
}

impl Identity {
    pub(crate) fn of(caller: &Caller) -> Self {
        Self::clone(&caller.0)
    }

    pub(crate) fn restore(self) -> Caller {
        Caller(Arc::new(self))
    }
}

/// Credentials by name. `Debug` shows only the names.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Secrets(pub(crate) BTreeMap<String, String>);

impl fmt::Debug for Secrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}

impl Caller {
    /// A caller without scopes. `subject` must name one user or program, and stay the same.
    pub fn new(subject: impl Into<String>) -> Self {
        Self(Arc::new(Identity { subject: subject.into(), ..Identity::default() }))
    }

    /// Grants scopes.
    #[must_use]
    pub fn with_scopes(mut self, scopes: impl IntoIterator<Item: Into<String>>) -> Self {
        Arc::make_mut(&mut self.0).scopes.extend(scopes.into_iter().map(Into::into));
        self
    }

    /// Adds something else that is known of the caller, for handlers to read.
    #[must_use]
    pub fn with_claim(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        Arc::make_mut(&mut self.0).claims.insert(name.into(), value.into());
        self
    }

    /// Adds a credential, such as the caller's own token for the API behind the server. Unlike a
    /// claim it is never printed, and a task that can be run again stores it encrypted.
    #[must_use]
    pub fn with_secret(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        Arc::make_mut(&mut self.0).secrets.0.insert(name.into(), value.into());
        self
    }

    /// Says which organization the caller belongs to. Two tenants may have the same subjects, and a
    /// [`Notifier`](crate::Notifier) that one's request has taken tells no other.
    #[must_use]
    pub fn with_tenant(self, tenant: impl Into<String>) -> Self {
        self.in_tenant(Some(tenant.into()))
    }

    /// Says when the caller's token expires, as the claim `exp`. Its notification streams and webhooks
    /// end then.
    #[must_use]
    pub fn with_expiry(self, time: SystemTime) -> Self {
        let since_1970 = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        self.with_claim("exp", since_1970.as_secs())
    }

    /// The caller's organization, on a server that has several.
    pub fn tenant(&self) -> Option<&str> {
        self.0.tenant.as_deref()
    }

    /// Who the caller is.
    pub fn subject(&self) -> &str {
        &self.0.subject
    }

    /// The scopes that were granted.
    pub fn scopes(&self) -> impl Iterator<Item = &str> {
        self.0.scopes.iter().map(String::as_str)
    }

    /// Whether `scope` was granted.
    pub fn has_scope(&self, scope: &str) -> bool {
        self.scopes().any(|granted| granted == scope)
    }

    /// A claim of the token, or one that a verifier added.
    pub fn claim(&self, name: &str) -> Option<&Value> {
        self.0.claims.get(name)
    }

    /// A credential that [`with_secret`](Self::with_secret) added.
    pub fn secret(&self, name: &str) -> Option<&str> {
        self.0.secrets.0.get(name).map(String::as_str)
    }

    #[cfg(feature = "login")]
    pub(crate) fn claims(&self) -> &Object {
        &self.0.claims
    }

    pub(crate) fn in_tenant(mut self, tenant: Option<String>) -> Self {
        Arc::make_mut(&mut self.0).tenant = tenant;
        self
    }

    /// A digest of `salt` and of who the caller is. Stored ids depend on it, so it must not change.
    pub(crate) fn digest(&self, salt: Option<&str>) -> String {
        let parts = [salt, Some(self.subject()), self.tenant()];
        crypto::digest(&parts.into_iter().flatten().collect::<Vec<_>>())
    }

    /// Takes away every scope that is not among `asked`.
    #[cfg(feature = "login")]
    pub(crate) fn within_scopes(mut self, asked: &[String]) -> Self {
        Arc::make_mut(&mut self.0).scopes.retain(|scope| asked.contains(scope));
        self
    }

    pub(crate) fn without_scope_prefix(mut self, prefix: &str) -> Self {
        if !prefix.is_empty() {
            let scopes = Arc::make_mut(&mut self.0).scopes.iter_mut();
            for scope in scopes.filter(|scope| scope.starts_with(prefix)) {
                scope.drain(..prefix.len());
            }
        }
        self
    }
}

/// On whose behalf a request runs.
#[derive(Clone, Debug)]
pub(crate) enum Principal {
    /// The user who started the process, who holds every scope.
    Local,
    /// Anyone who reaches an HTTP server without a token. On one that has a login, that is a guest.
    Anonymous,
    /// Made by [`verified`](Self::verified).
    Verified(Caller, Holder),
}

impl Principal {
    pub(crate) fn verified(caller: Caller) -> Self {
        let holder = Holder::new(&caller.digest(None));
        Self::Verified(caller, holder)
    }

    pub(crate) fn caller(&self) -> Option<&Caller> {
        match self {
            Self::Verified(caller, _) => Some(caller),
            Self::Local | Self::Anonymous => None,
        }
    }

    /// Whose share of each limit the caller's requests count against.
    pub(crate) fn holder(&self) -> &Holder {
        static NOBODY: Holder = Holder::NOBODY;
        match self {
            Self::Local | Self::Anonymous => &NOBODY,
            Self::Verified(_, holder) => holder,
        }
    }

    /// The caller's `exp` claim, as the time since 1970.
    pub(crate) fn expiry(&self) -> Option<Duration> {
        Duration::try_from_secs_f64(self.caller()?.claim("exp")?.as_f64()?.max(0.0)).ok()
    }

    /// Completes at the time of the caller's `exp` claim, and never if there is none.
    pub(crate) async fn expired(&self) {
        match self.expiry() {
            Some(expiry) => sleep(expiry.saturating_sub(Duration::from_millis(clock::now()))).await,
            None => pending().await,
        }
    }

    /// What stored things are bound to.
    pub(crate) fn fingerprint(&self) -> String {
        self.holder().name().unwrap_or_default().to_owned()
    }

    pub(crate) fn holds(&self, scopes: &[Scope]) -> bool {
        match self {
            Self::Local => true,
            Self::Anonymous => scopes.is_empty(),
            Self::Verified(caller, _) => {
                scopes.iter().all(|scope| caller.has_scope(scope.as_str()))
            }
        }
    }
}
