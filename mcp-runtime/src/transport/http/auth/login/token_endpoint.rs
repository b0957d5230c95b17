//! Where a client gets tokens for a code or a refresh token, and gives them up.

use std::sync::Arc;

use base64::{Engine, prelude::BASE64_STANDARD};
use http::{HeaderMap, StatusCode, header::AUTHORIZATION};

use super::{
    authorize::{CODE, Code},
    documents,
    grant::Issued,
    now,
    provider::Denial,
    server::{AuthorizationServer, OAuthError, Parameters},
};
use crate::base::crypto;

fn invalid_grant(why: impl Into<String>) -> OAuthError {
    OAuthError::new("invalid_grant", why)
}

impl From<Denial> for OAuthError {
    fn from(denial: Denial) -> Self {
        match denial {
            Denial::Refused(why) => invalid_grant(why),
            Denial::Undecided(error) => error.into(),
        }
    }
}

impl AuthorizationServer {
    /// `POST /oauth/token`. A refresh keeps the grant's scopes, which its answer names.
    pub(super) async fn token(
        &self,
        form: &Parameters,
        headers: &HeaderMap,
    ) -> Result<Issued, OAuthError> {
        let grant_type = form.require("grant_type")?;
        if !matches!(grant_type, "authorization_code" | "refresh_token") {
            let offered = "`grant_type` must be `authorization_code` or `refresh_token`";
            return Err(OAuthError::new("unsupported_grant_type", offered));
        }
        let client = self.authenticate(form, headers)?;
        self.check_resource(form)?;
        if grant_type == "refresh_token" {
            let token = form.require("refresh_token")?.to_owned();
            // Version 1 of the TypeScript SDK meets a 403 with a refresh, which can add no scope. It
            // asks its user only after this error, or one that would sign other clients out.
            if self.grants.take_step_up(&token).await? {
                return Err(OAuthError::new(
                    "server_error",
                    "more scopes need a new authorization",
                ));
            }
            return Ok(Arc::clone(&self.grants).refresh(token, client).await?);
        }
        let sealed = form.require("code")?;
        let verifier = form.require("code_verifier")?;
        let code = self.keys.open::<Code>(&self.binding(CODE, ""), sealed);
        let code = code.filter(|code| now() < code.expires && code.client == client);
        let code =
            code.ok_or_else(|| invalid_grant("the code has expired, or is not this client's"))?;
        if crypto::sha256(verifier) != code.challenge {
            return Err(invalid_grant("`code_verifier` does not fit the `code_challenge`"));
        }
        if form.get("redirect_uri")?.is_some_and(|uri| uri != code.redirect) {
            return Err(invalid_grant("`redirect_uri` is not that of the authorization request"));
        }
        Ok(self.grants.redeem(&code.family, sealed).await?)
    }

    /// `POST /oauth/revoke`, which under RFC 7009 succeeds for a token that is not known.
    pub(super) async fn revoke(
        &self,
        form: &Parameters,
        headers: &HeaderMap,
    ) -> Result<(), OAuthError> {
        let client = self.authenticate(form, headers)?;
        Ok(self.grants.revoke(form.require("token")?, &client).await?)
    }

    /// The digest of the client's id. One with a document has no secret, so nothing is fetched.
    fn authenticate(&self, form: &Parameters, headers: &HeaderMap) -> Result<String, OAuthError> {
        let basic = basic_login(headers);
        let (id, secret) = match &basic {
            Some((id, secret)) => (id.as_str(), Some(secret.as_str())),
            None => (form.require("client_id")?, form.get("client_secret")?),
        };
        let why = match self.registrations.find(id) {
            Some(client) if !client.accepts(secret) => "the client's secret is missing or wrong",
            None if documents::url_of(id).is_none() => "the client is not known: register again",
            _ => return Ok(crypto::sha256(id)),
        };
        Err(OAuthError {
            status: StatusCode::UNAUTHORIZED,
            ..OAuthError::new("invalid_client", why)
        })
    }
}

/// A registered client's id and secret have no character that would have been escaped.
fn basic_login(headers: &HeaderMap) -> Option<(String, String)> {
    let (scheme, encoded) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    let bytes = BASE64_STANDARD
        .decode(encoded.trim())
        .ok()
        .filter(|_| scheme.eq_ignore_ascii_case("basic"))?;
    let (id, secret) = str::from_utf8(&bytes).ok()?.split_once(':')?;
    Some((id.to_owned(), secret.to_owned()))
}
