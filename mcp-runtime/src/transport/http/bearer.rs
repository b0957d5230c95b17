//! Bearer tokens, and the challenges of RFC 6750. No token is ever put in a message or a log.

use std::{sync::Arc, time::Duration};

use http::{
    HeaderMap, HeaderValue, StatusCode,
    header::{AUTHORIZATION, WWW_AUTHENTICATE},
    request::Parts,
};
use mcp_runtime_core::name::Scope;
use tokio::time::{sleep, timeout};

use super::{Endpoint, HttpSettings, Refusal};
use crate::{
    base::{Error, States},
    catalog::Offer,
    request::{Caller, Principal},
};

/// Keeps the token out of the `Debug` output of the headers, which handlers can see.
pub(super) fn conceal(headers: &mut HeaderMap) {
    if headers.contains_key(AUTHORIZATION) {
        let values = headers.iter_mut().filter(|(name, _)| *name == AUTHORIZATION);
        values.for_each(|(_, value)| value.set_sensitive(true));
    }
}

pub(super) async fn authenticate(
    endpoint: &Endpoint,
    headers: &HeaderMap,
) -> Result<Principal, Refusal> {
    let settings = &endpoint.settings;
    let Some(verifier) = &settings.verifier else { return Ok(Principal::Anonymous) };
    let refuse = |message: &str, had_token: bool| {
        Refusal::new(StatusCode::UNAUTHORIZED, message)
            .with_header(WWW_AUTHENTICATE, sign_in(endpoint, had_token))
    };
    if !headers.contains_key(AUTHORIZATION) && endpoint.registry.offers().has(Offer::Guests) {
        return Ok(Principal::Anonymous);
    }
    let Some(token) = token(headers) else {
        return Err(refuse("this server needs `Authorization: Bearer <token>`", false));
    };
    let limit = endpoint.server.limits.read_timeout;
    let verdict = timeout(limit, verifier.check(token, endpoint.server.engine.states())).await;
    match verdict.unwrap_or_else(|elapsed| Err(Error::internal(elapsed))) {
        Ok(Some(caller)) => Ok(Principal::verified(with_our_scopes(settings, caller))),
        Ok(None) => Err(refuse("the token is not valid", true)),
        Err(error) => {
            let error = error.message().replace(token, "<token>");
            tracing::error!(error, "a token could not be verified");
            Err(Error::unavailable("the token cannot be verified just now: try again").into())
        }
    }
}

fn with_our_scopes(settings: &HttpSettings, caller: Caller) -> Caller {
    settings
        .hierarchy
        .widen(caller.without_scope_prefix(settings.scope_prefix().unwrap_or_default()))
}

/// Verifies a stream's token again for as long as the stream lasts.
#[derive(Clone)]
pub(super) struct TokenWatch {
    settings: Arc<HttpSettings>,
    states: Arc<States>,
    caller: Caller,
}

impl TokenWatch {
    /// Puts a watch on a request that has a verified caller.
    pub(super) fn add_to(parts: &mut Parts, endpoint: &Endpoint, principal: &Principal) {
        if let Some(caller) = principal.caller().cloned() {
            let settings = Arc::clone(&endpoint.settings);
            let states = Arc::clone(endpoint.server.engine.states());
            parts.extensions.insert(Self { settings, states, caller });
        }
    }

    /// Completes when the token is refused or has lost a scope, or when a minute has nearly passed
    /// with no verdict.
    pub(super) async fn revoked(&self, headers: &HeaderMap) {
        const BETWEEN_CHECKS: Duration = Duration::from_secs(25);
        const LONGEST_DOUBT: Duration = Duration::from_secs(55);

        let (Some(verifier), Some(token)) = (&self.settings.verifier, token(headers)) else {
            return;
        };
        let next_verdict = || async {
            loop {
                sleep(BETWEEN_CHECKS).await;
                if let Ok(verdict) = verifier.check(token, &self.states).await {
                    return verdict;
                }
            }
        };
        while let Ok(Some(now)) = timeout(LONGEST_DOUBT, next_verdict()).await {
            let now = with_our_scopes(&self.settings, now);
            let is_same = now.digest(None) == self.caller.digest(None);
            if !is_same || !self.caller.scopes().all(|scope| now.has_scope(scope)) {
                return;
            }
        }
    }
}

fn token(headers: &HeaderMap) -> Option<&str> {
    let mut values = headers.get_all(AUTHORIZATION).iter();
    let only = values.next().filter(|_| values.next().is_none())?;
    let (scheme, token) = only.to_str().ok()?.split_once(' ')?;
    Some(token.trim()).filter(|token| scheme.eq_ignore_ascii_case("bearer") && !token.is_empty())
}

/// The challenge that goes with a 401.
pub(super) fn sign_in(endpoint: &Endpoint, had_token: bool) -> HeaderValue {
    let scopes = endpoint.settings.first_scopes(&endpoint.registry);
    challenge(endpoint, if had_token { "invalid_token" } else { "" }, &scopes)
}

/// The challenge that goes with a refusal for lack of scopes.
pub(super) fn step_up(endpoint: &Endpoint, scopes: &[Scope]) -> HeaderValue {
    let prefix = endpoint.settings.scope_prefix().unwrap_or_default();
    let scopes: Vec<_> = scopes.iter().map(|scope| format!("{prefix}{}", scope.as_str())).collect();
    challenge(endpoint, "insufficient_scope", &scopes)
}

/// The values are constants, checked scopes and a parsed URL, which need no escapes.
#[cfg_attr(not(feature = "oauth"), expect(unused_variables))]
fn challenge(endpoint: &Endpoint, error: &str, scopes: &[String]) -> HeaderValue {
    let scopes = scopes.join(" ");
    let parameters = [
        ("error", error),
        ("scope", &scopes),
        #[cfg(feature = "oauth")]
        (
            "resource_metadata",
            endpoint.settings.resource.as_ref().map_or("", |resource| resource.metadata_url()),
        ),
    ];
    let parameters = parameters.iter().filter(|(_, value)| !value.is_empty());
    let parameters = parameters.map(|(name, value)| format!(r#" {name}="{value}""#));
    let challenge = format!("Bearer{}", parameters.collect::<Vec<_>>().join(","));
    HeaderValue::try_from(challenge).unwrap_or(HeaderValue::from_static("Bearer"))
}
