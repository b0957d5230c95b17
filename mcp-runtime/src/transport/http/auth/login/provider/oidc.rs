//! Providers with OIDC, and the habits of Google and Entra ID among them.

use http::StatusCode;
use mcp_runtime_core::wire::Object;
use reqwest::Url;
use serde::Deserialize;
use serde_json::Value;

use super::{
    super::{Profile, now, profile::domain_of},
    Endpoints, ProviderClient, ProviderTokens,
};
use crate::{
    base::{Error, Result},
    request::user_token::ProviderKind,
    transport::http::auth::oauth::{id_token::IdTokens, settings::is_secure},
};

pub(super) struct OidcApi {
    kind: ProviderKind,
    id_tokens: IdTokens,
}

#[derive(Deserialize)]
struct Discovery {
    authorization_endpoint: String,
    token_endpoint: String,
    userinfo_endpoint: Option<String>,
    scopes_supported: Option<Vec<String>>,
    token_endpoint_auth_methods_supported: Option<Vec<String>>,
}

impl OidcApi {
    pub(super) fn new(
        kind: ProviderKind,
        issuer: &str,
        url: &Url,
        client_id: &str,
    ) -> Result<Self> {
        let id_tokens = IdTokens::new(issuer, url.clone(), client_id, kind == ProviderKind::Entra)?;
        Ok(Self { kind, id_tokens })
    }

    pub(super) async fn endpoints(&self) -> Result<Endpoints> {
        let found: Discovery = self.id_tokens.metadata().await?;
        let secure = |text: &str| {
            let url = Url::parse(text).ok().filter(is_secure);
            url.ok_or_else(|| Error::fault("its metadata has an endpoint that is not `https`"))
        };
        let lists = |list: &Option<Vec<String>>, word: &str| {
            list.as_ref().map(|list| list.iter().any(|listed| listed == word))
        };
        let offers = |scope| lists(&found.scopes_supported, scope);
        let mut scopes = vec!["openid"];
        scopes
            .extend(["profile", "email"].into_iter().filter(|scope| offers(scope) != Some(false)));
        // Each has its own way to be asked for a refresh token.
        let (is_offline, parameters): (_, &[_]) = match self.kind {
            ProviderKind::Google => (false, &[("access_type", "offline"), ("prompt", "consent")]),
            ProviderKind::Entra => (true, &[]),
            _ if offers("offline_access") == Some(true) => (true, &[("prompt", "consent")]),
            _ => (false, &[]),
        };
        scopes.extend(is_offline.then_some("offline_access"));
        // Entra's is a part of Graph, which refuses a token for any other API.
        let user_info =
            found.userinfo_endpoint.as_deref().filter(|_| self.kind != ProviderKind::Entra);
        let has_basic = lists(&found.token_endpoint_auth_methods_supported, "client_secret_basic");
        Ok(Endpoints {
            authorization: secure(&found.authorization_endpoint)?,
            token: secure(&found.token_endpoint)?,
            user_info: user_info.map(secure).transpose()?,
            scopes: scopes.into_iter().map(String::from).collect(),
            parameters,
            uses_basic: self.kind == ProviderKind::Oidc && has_basic != Some(false),
        })
    }

    pub(super) async fn profile(
        &self,
        client: &ProviderClient,
        endpoints: &Endpoints,
        tokens: &ProviderTokens,
        kept: &mut Object,
        nonce: Option<&str>,
    ) -> Result<Option<Profile>> {
        if let Some(id_token) = &tokens.id_token {
            *kept = self.id_tokens.open(id_token).await?;
        }
        if nonce.is_some() && text(kept, "nonce") != nonce {
            return Err(Error::fault("it gave no ID token with the nonce of this sign-in"));
        }
        let mut claims = kept.clone();
        if let Some(url) = &endpoints.user_info {
            let answer = client.get(url.clone(), &tokens.access).await?;
            match answer.status {
                // A token that is meant for another API may be of no use here.
                StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN if tokens.are_new => {}
                StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => return Ok(None),
                _ => merge(&mut claims, answer.json("its user info")?)?,
            }
        } else if !tokens.are_new && tokens.expires.is_none() {
            // Nothing else would ever end this sign-in.
            let expires = kept.get("exp").and_then(Value::as_u64).unwrap_or_default();
            if expires <= now() / 1000 {
                return Ok(None);
            }
        }
        Ok(Some(self.read(claims)))
    }

    fn read(&self, claims: Object) -> Profile {
        let is_true =
            |name| claims.get(name).is_some_and(|it| *it == true || it == "true" || it == "1");
        let is_entra = self.kind == ProviderKind::Entra;
        let is_verified = is_true("email_verified") || is_entra && is_true("xms_edov");
        let email = text(&claims, "email").filter(|_| is_verified);
        // Anyone can open a private Google account under a work address, and keep it after leaving.
        let is_managed = |domain: &String| {
            self.kind != ProviderKind::Google
                || claims.contains_key("hd")
                || domain.eq_ignore_ascii_case("gmail.com")
        };
        // Entra's `sub` changes with the app's registration.
        let id = text(&claims, "oid").filter(|_| is_entra).or(text(&claims, "sub"));
        Profile {
            id: id.unwrap_or_default().to_owned(),
            username: text(&claims, "preferred_username").map(String::from),
            tenant: text(&claims, "tid").filter(|_| is_entra).map(String::from),
            emails: email.into_iter().map(String::from).collect(),
            domains: email.and_then(domain_of).into_iter().filter(is_managed).collect(),
            claims,
            ..Profile::default()
        }
    }
}

fn merge(claims: &mut Object, user_info: Object) -> Result<()> {
    if user_info.get("sub") != claims.get("sub") {
        return Err(Error::fault("its user info is of another `sub` than its ID token"));
    }
    if user_info.get("email").is_some_and(|email| Some(email) != claims.get("email")) {
        claims.remove("email_verified");
    }
    claims.extend(user_info);
    Ok(())
}

fn text<'a>(claims: &'a Object, name: &str) -> Option<&'a str> {
    claims.get(name).and_then(Value::as_str)
}
