//! From the claims of a signed token to a caller.

use jsonwebtoken::get_current_timestamp;
use mcp_runtime_core::wire::Object;
use serde_json::Value;

use super::{
    flaw::Flaw,
    tenants::{self, Tenants},
};
use crate::{base::excerpt, request::Caller};

/// For how many seconds after its `exp` a token is accepted.
const EXPIRY_LEEWAY: u64 = 5;
/// How many seconds ahead `nbf` may be. It is longer because a client uses a new token at once, so
/// a slow clock here would refuse every login.
const START_LEEWAY: u64 = 60;

pub(super) type NameCaller = Box<dyn Fn(&Object) -> Option<Caller> + Send + Sync>;

pub(super) struct Rules {
    /// If not, the tokens are ID tokens.
    pub(super) is_for_access: bool,
    pub(super) audiences: Vec<String>,
    pub(super) tenants: Option<Tenants>,
    pub(super) scope_claims: Vec<String>,
    pub(super) caller: Option<NameCaller>,
}

impl Rules {
    /// `issuer` is as the metadata has it. `key_issuer` is whom the signing key is limited to.
    pub(super) fn admit(
        &self,
        claims: Object,
        issuer: &str,
        key_issuer: Option<&str>,
    ) -> Result<Caller, Flaw> {
        check_times(&claims)?;
        let tenant = self.check_issuer(&claims, issuer, key_issuer)?;
        self.check_audience(&claims)?;
        let named = self.scope_claims.iter().flat_map(|name| scopes(find(&claims, name)));
        let more_scopes: Vec<_> = named.map(String::from).collect();
        let mut caller = match &self.caller {
            Some(name) => name(&claims).ok_or(Flaw::RefusedByAuthor)?,
            None => standard_caller(claims),
        };
        if caller.subject().is_empty() {
            return Err(Flaw::NoSubject);
        }
        for scope in more_scopes {
            if !caller.has_scope(&scope) {
                caller = caller.with_scopes([scope]);
            }
        }
        Ok(if tenant.is_some() { caller.in_tenant(tenant) } else { caller })
    }

    /// Gives the token's tenant, on a server that has tenants.
    fn check_issuer(
        &self,
        claims: &Object,
        issuer: &str,
        key_issuer: Option<&str>,
    ) -> Result<Option<String>, Flaw> {
        let wrong_issuer = || {
            if text(claims, "ver") == "1.0" && issuer.ends_with("/v2.0") {
                Flaw::EntraVersion
            } else {
                Flaw::Issuer(shown(claims.get("iss")))
            }
        };
        let Some(tenants) = &self.tenants else {
            let is_named = names(claims.get("iss")).any(|named| named == issuer);
            return if is_named { Ok(None) } else { Err(wrong_issuer()) };
        };
        let tenant = text(claims, "tid");
        if !tenants.contains(tenant) {
            return Err(Flaw::Tenant(shown(claims.get("tid"))));
        }
        let fits = |template| tenants::is_issuer_of(tenant, text(claims, "iss"), template);
        if !fits(issuer) {
            let is_named = text(claims, "iss") == issuer;
            return Err(if is_named { Flaw::TenantNotInIssuer } else { wrong_issuer() });
        }
        // One key set serves all tenants, and one tenant's key must not sign for another.
        if !key_issuer.is_none_or(fits) {
            return Err(Flaw::NoKeyFits);
        }
        Ok(Some(tenant.to_owned()))
    }

    fn check_audience(&self, claims: &Object) -> Result<(), Flaw> {
        let named = || names(claims.get("aud"));
        if named().any(|name| self.audiences.iter().any(|audience| audience == name)) {
            Ok(())
        } else if named().next().is_none() {
            Err(Flaw::NoAudience)
        } else {
            Err(Flaw::Audience(shown(claims.get("aud"))))
        }
    }
}

#[expect(clippy::cast_precision_loss, reason = "seconds since 1970 are far below 2^53")]
fn check_times(claims: &Object) -> Result<(), Flaw> {
    let now = get_current_timestamp();
    let expiry = claims.get("exp").and_then(Value::as_f64).ok_or(Flaw::NoExpiry)?;
    if expiry < now.saturating_sub(EXPIRY_LEEWAY) as f64 {
        return Err(Flaw::Expired);
    }
    if let Some(start) = claims.get("nbf").filter(|start| !start.is_null())
        && start.as_f64().ok_or(Flaw::Malformed)? > (now + START_LEEWAY) as f64
    {
        return Err(Flaw::NotYetValid);
    }
    Ok(())
}

fn standard_caller(claims: Object) -> Caller {
    let granted =
        scopes(claims.get("scope").filter(|scope| !scope.is_null()).or_else(|| claims.get("scp")));
    let caller = Caller::new(text(&claims, "sub")).with_scopes(granted);
    claims.into_iter().fold(caller, |caller, (name, value)| caller.with_claim(name, value))
}

/// The claim of this name, or else at this path. Any name on the way may be a URL or a host, which
/// has dots too.
fn find<'a>(claims: &'a Object, name: &str) -> Option<&'a Value> {
    claims.get(name).or_else(|| {
        name.match_indices('.')
            .find_map(|(dot, _)| find(claims.get(&name[..dot])?.as_object()?, &name[dot + 1..]))
    })
}

/// Empty unless the claim is a string.
fn text<'a>(claims: &'a Object, name: &str) -> &'a str {
    claims.get(name).and_then(Value::as_str).unwrap_or_default()
}

/// One string, or those of a list.
fn names(claim: Option<&Value>) -> impl Iterator<Item = &str> {
    let list = claim.and_then(Value::as_array).into_iter().flatten();
    claim.into_iter().chain(list).filter_map(Value::as_str)
}

/// The words of a string, or the strings of a list.
fn scopes(claim: Option<&Value>) -> Vec<&str> {
    match claim {
        Some(Value::String(words)) => words.split_ascii_whitespace().collect(),
        list => names(list).collect(),
    }
}

/// A claim for the log, as JSON so that it stays on one line.
fn shown(claim: Option<&Value>) -> String {
    claim.map_or_else(|| "missing".into(), |claim| excerpt(&claim.to_string()))
}
