//! Who a client is, where it may be redirected, and its dynamic registration.
//!
//! A registered client's id is its sealed registration, so nothing is stored for it.

use reqwest::Url;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{now, server::OAuthError};
use crate::{
    base::{crypto, excerpt},
    outbound::is_loopback,
    protocol::StateKeys,
    transport::http::auth::oauth::settings::is_secure,
};

const LONGEST_NAME: usize = 100;
const LONGEST_REDIRECT: usize = 512;
/// It must fit in a URL, beside the rest of an authorization request.
const LONGEST_ID: usize = 3000;
const BINDING: &str = "client";

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct OAuthClient {
    pub(super) name: Option<String>,
    redirects: Vec<String>,
    /// The digest of its secret, if it has asked for one.
    secret: Option<String>,
}

/// What a client says of itself, when it registers or in its metadata document.
#[derive(Deserialize)]
pub(super) struct ClientMetadata {
    pub(super) client_id: Option<String>,
    pub(super) client_name: Option<String>,
    redirect_uris: Option<Vec<String>>,
    pub(super) token_endpoint_auth_method: Option<String>,
    #[serde(default)]
    pub(super) token_endpoint_auth_methods_supported: Vec<String>,
}

impl OAuthClient {
    /// Redirects that are not allowed are left out, since some clients list one beside good ones.
    pub(super) fn of(metadata: &ClientMetadata) -> Result<Self, &'static str> {
        let listed = metadata.redirect_uris.iter().flatten();
        let redirects: Vec<_> =
            listed.filter(|uri| checked_redirect(uri).is_some()).cloned().collect();
        if redirects.is_empty() {
            return Err(
                "`redirect_uris` needs an `https` URL, or an `http` one on loopback, with no \
                        user or fragment and at most 512 bytes",
            );
        }
        let name = metadata.client_name.as_deref().map(plain_name).filter(|name| !name.is_empty());
        Ok(Self { name, redirects, secret: None })
    }

    /// Where the client's answer goes, if it has registered that. Only the port of a loopback address
    /// may differ, because a program on the user's machine takes whichever is free.
    pub(super) fn redirect<'a>(&'a self, asked: Option<&'a str>) -> Option<(&'a str, Url)> {
        let only = self.redirects.first().filter(|_| self.redirects.len() == 1);
        let asked = asked.or(only.map(String::as_str))?;
        let url = checked_redirect(asked)?;
        let is_same = |registered: &String| {
            registered == asked
                || is_loopback(&url) && without_port(registered) == without_port(asked)
        };
        self.redirects.iter().any(is_same).then_some((asked, url))
    }

    pub(super) fn accepts(&self, secret: Option<&str>) -> bool {
        self.secret.is_none() || self.secret == secret.map(crypto::sha256)
    }
}

/// Without what could hide or turn round the text beside it.
fn plain_name(name: &str) -> String {
    let is_direction = |letter| matches!(letter, '\u{61c}' | '\u{200e}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let letters =
        name.trim().chars().filter(|letter| !letter.is_control() && !is_direction(*letter));
    letters.take(LONGEST_NAME).collect()
}

fn checked_redirect(text: &str) -> Option<Url> {
    let is_plain = text.len() <= LONGEST_REDIRECT
        && text.bytes().all(|it| it.is_ascii_graphic() && it != b'\\');
    let url = Url::parse(text).ok().filter(|_| is_plain)?;
    let has_user = !url.username().is_empty() || url.password().is_some();
    (is_secure(&url) && !has_user && url.fragment().is_none()).then_some(url)
}

/// The text before and after the port. A parser would also let other spellings match.
fn without_port(uri: &str) -> (&str, &str) {
    let start = uri.find("//").map_or(0, |at| at + 2);
    let (origin, rest) =
        uri.split_at(uri[start..].find(['/', '?']).map_or(uri.len(), |at| start + at));
    let is_port = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    (
        origin.rsplit_once(':').filter(|(_, port)| is_port(port)).map_or(origin, |(host, _)| host),
        rest,
    )
}

/// Seals and opens registrations. Its key needs the app's secret alone, so clients outlast a restart
/// even without a store or a state key.
pub(super) struct Registrations(pub(super) StateKeys);

impl Registrations {
    pub(super) fn find(&self, id: &str) -> Option<OAuthClient> {
        self.0.open(BINDING, id)
    }

    /// The answer to a registration under RFC 7591.
    pub(super) fn register(&self, body: &[u8]) -> Result<Value, OAuthError> {
        let invalid = |why: &str| OAuthError::new("invalid_client_metadata", excerpt(why));
        let metadata: ClientMetadata =
            serde_json::from_slice(body).map_err(|error| invalid(&error.to_string()))?;
        let mut client = OAuthClient::of(&metadata)
            .map_err(|why| OAuthError::new("invalid_redirect_uri", why))?;
        let method = metadata.token_endpoint_auth_method.as_deref();
        let method =
            method.filter(|it| matches!(*it, "client_secret_basic" | "client_secret_post"));
        let secret = method.map(|_| crypto::random_id() + &crypto::random_id());
        client.secret = secret.as_deref().map(crypto::sha256);
        let id = self.0.seal(BINDING, &client)?;
        if id.len() > LONGEST_ID {
            return Err(invalid("`redirect_uris` is too long: register fewer"));
        }
        let mut answer = json!({
            "client_id": id,
            "client_id_issued_at": now() / 1000,
            "redirect_uris": client.redirects,
            "token_endpoint_auth_method": method.unwrap_or("none"),
            "grant_types": ["authorization_code", "refresh_token"],
            "response_types": ["code"],
        });
        if let Some(name) = client.name {
            answer["client_name"] = name.into();
        }
        if let Some(secret) = secret {
            answer["client_secret"] = secret.into();
            answer["client_secret_expires_at"] = 0.into();
        }
        Ok(answer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_client_id_of_format_1_opens() {
        let id = include_str!("samples/client-1.txt").trim_end();
        let client = Registrations(StateKeys::of_secret("the-secret")).find(id).unwrap();
        assert_eq!(client.name.as_deref(), Some("Editor"));
        assert_eq!(client.redirect(None).unwrap().0, "http://127.0.0.1/callback");
        assert!(client.accepts(Some("its-own-secret")) && !client.accepts(None));
    }
}
