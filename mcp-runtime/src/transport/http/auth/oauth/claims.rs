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

const LOGOUT_EVENT: &str = "http://schemas.openid.net/event/backchannel-logout";
/// The last is a grant, which a client must first exchange for an access token. It has scopes too.
const OTHER_MEDIA_TYPES: [&str; 4] =
    ["logout+jwt", "id_token+jwt", "secevent+jwt", "oauth-id-jag+jwt"];

/// Tells an access token from the other JWTs that an issuer signs with the same keys. Most issuers do
/// not label their access tokens, so a token is refused only for a sign that it is something else.
///
/// `media_type` is the `typ` of the header.
pub(super) fn may_be_for_access(media_type: Option<&str>, claims: &Object) -> bool {
    let has_any = |names: &[&str]| names.iter().any(|name| claims.contains_key(*name));
    let media_type = media_type.unwrap_or_default().to_ascii_lowercase();
    let media_type = media_type.trim_start_matches("application/");

    // `token_use` is Cognito's label, and the claim `typ` is Keycloak's.
    let is_labelled_otherwise = OTHER_MEDIA_TYPES.contains(&media_type)
        || matches!(text(claims, "token_use"), "id" | "refresh")
        || matches!(text(claims, "typ"), "ID" | "Logout" | "Refresh" | "Offline")
        || claims.get("events").is_some_and(|events| events.get(LOGOUT_EVENT).is_some());
    let is_labelled_for_access = media_type == "at+jwt"
        || text(claims, "token_use") == "access"
        || text(claims, "typ") == "Bearer";

    // Some issuers copy the nonce to access tokens, so it counts only where nothing is granted.
    let has_id_claims =
        has_any(&["at_hash", "c_hash"]) || has_any(&["nonce"]) && !has_any(&["scope", "scp"]);
    // Entra ID names the client in every access token. Its ID tokens may have no other sign, and
    // can hold the server's `aud` and the user's `roles`.
    let is_entra_id_token =
        has_any(&["tid"]) && has_any(&["uti"]) && !has_any(&["azp", "appid", "scp"]);

    !is_labelled_otherwise && (is_labelled_for_access || !(has_id_claims || is_entra_id_token))
}
