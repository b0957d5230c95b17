//! The server as a client of the provider: the way there, its tokens, and its user's profile.

mod github;
mod oidc;

use std::time::Duration;

use base64::{Engine, prelude::BASE64_STANDARD};
use http::{
    HeaderMap, HeaderValue, Method, StatusCode,
    header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE},
};
use mcp_runtime_core::wire::Object;
use reqwest::{Request, Url};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;
use tokio::time::timeout;

use super::{Profile, admission::AllowRules, from_now};
use crate::{
    base::{Error, Result, crypto, excerpt, setting},
    outbound::{self, Client},
    request::user_token::ProviderKind,
    transport::http::auth::oauth::settings::identifier,
};

const TIMEOUT: Duration = Duration::from_secs(5);
/// An answer that is given up on may have had the only copy of a new refresh token.
const TOKEN_TIMEOUT: Duration = Duration::from_mins(1);
const LARGEST_ANSWER: usize = 256 * 1024;

/// Why a user is not let in, or on.
pub(super) enum Denial {
    /// For good, with a sentence for the user.
    Refused(String),
    /// There is no telling just now. The error is for the log.
    Undecided(Error),
}

impl From<Error> for Denial {
    fn from(error: Error) -> Self {
        Self::Undecided(error)
    }
}

/// The app that is registered with the provider.
pub(super) struct App {
    pub(super) id: String,
    pub(super) secret: String,
    pub(super) callback: String,
}

/// The provider's tokens for one sign-in.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct ProviderTokens {
    pub(super) access: String,
    pub(super) refresh: Option<String>,
    pub(super) expires: Option<u64>,
    /// Somewhat before it expires, so that a call does not start with a token that is about to.
    pub(super) refresh_at: Option<u64>,
    /// The scopes that the user has granted. A provider need not say, if those are all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    granted: Option<String>,
    /// It is checked at once, so it is not stored.
    #[serde(skip)]
    id_token: Option<String>,
    /// Whether they have just been issued, and not read from the store.
    #[serde(skip)]
    are_new: bool,
}

/// Where and how the provider is asked.
pub(super) struct Endpoints {
    authorization: Url,
    token: Url,
    user_info: Option<Url>,
    pub(super) scopes: Vec<String>,
    /// What the authorization request needs beside the usual.
    parameters: &'static [(&'static str, &'static str)],
    /// Whether the secret goes in a header, and not in the form.
    uses_basic: bool,
}

/// What ties the provider's answer to one browser's visit.
#[derive(Serialize, Deserialize)]
pub(super) struct Proofs {
    pub(super) state: String,
    verifier: String,
    pub(super) nonce: String,
}

impl Proofs {
    pub(super) fn new() -> Self {
        let verifier = crypto::random_id() + &crypto::random_id();
        Self { state: crypto::random_id(), verifier, nonce: crypto::random_id() }
    }
}

pub(super) struct ProviderClient {
    pub(super) kind: ProviderKind,
    /// Whose users, names and tokens these are.
    pub(super) realm: String,
    app: App,
    /// Those that the author asks for.
    scopes: Vec<String>,
    api: ProviderApi,
    http: Client,
}

enum ProviderApi {
    GitHub(Box<github::GitHubApi>),
    Oidc(Box<oidc::OidcApi>),
}

struct ProviderAnswer {
    status: StatusCode,
    headers: HeaderMap,
    body: Vec<u8>,
}

impl ProviderAnswer {
    fn json<T: DeserializeOwned>(&self, what: &str) -> Result<T> {
        // The parser's message could quote a token.
        let parsed = serde_json::from_slice(&self.body).ok().filter(|_| self.status.is_success());
        parsed
            .ok_or_else(|| Error::fault(format!("{what} gave no usable answer ({})", self.status)))
    }
}

impl ProviderClient {
    pub(super) fn new(
        kind: ProviderKind,
        url: Option<String>,
        app: App,
        scopes: Vec<String>,
        rules: &AllowRules,
    ) -> Result<Self> {
        let text = url.unwrap_or_else(|| match kind {
            ProviderKind::GitHub => github::PUBLIC.to_owned(),
            ProviderKind::Google => "https://accounts.google.com".to_owned(),
            // An app that is registered for one tenant is refused at the address of all.
            ProviderKind::Entra | ProviderKind::Oidc => {
                let tenant = rules.only_tenant().unwrap_or("organizations");
                format!("https://login.microsoftonline.com/{tenant}/v2.0")
            }
        });
        let url = identifier(&text, "provider", "MCP_LOGIN_PROVIDER_URL")?;
        let api = match kind {
            ProviderKind::GitHub => {
                ProviderApi::GitHub(github::GitHubApi::new(&url, &scopes, rules).into())
            }
            _ => ProviderApi::Oidc(oidc::OidcApi::new(kind, &text, &url, &app.id)?.into()),
        };
        let http = Client::new(&url, |builder| builder);
        // Entra's URL changes with the rules, and its users and tokens do not.
        let is_entra = kind == ProviderKind::Entra;
        let realm = if is_entra { url.origin().ascii_serialization() } else { url.into() };
        Ok(Self { kind, realm, app, scopes, api, http })
    }

    pub(super) async fn endpoints(&self) -> Result<Endpoints> {
        let mut endpoints = match &self.api {
            ProviderApi::GitHub(github) => github.endpoints(),
            ProviderApi::Oidc(oidc) => oidc.endpoints().await?,
        };
        for scope in &self.scopes {
            if !endpoints.scopes.contains(scope) {
                endpoints.scopes.push(scope.clone());
            }
        }
        Ok(endpoints)
    }

    /// Where the browser is sent. The client's `resource` and scopes are ours, so they do not go.
    pub(super) fn authorization_url(&self, endpoints: &Endpoints, proofs: &Proofs) -> Url {
        let mut url = endpoints.authorization.clone();
        url.query_pairs_mut().extend_pairs(endpoints.parameters).extend_pairs([
            ("response_type", "code"),
            ("client_id", &self.app.id),
            ("redirect_uri", &self.app.callback),
            ("scope", &endpoints.scopes.join(" ")),
            ("state", &proofs.state),
            ("nonce", &proofs.nonce),
            ("code_challenge", &crypto::sha256(&proofs.verifier)),
            ("code_challenge_method", "S256"),
        ]);
        url
    }

    pub(super) async fn redeem(
        &self,
        endpoints: &Endpoints,
        code: &str,
        proofs: &Proofs,
    ) -> Result<ProviderTokens, Denial> {
        let form = [
            ("grant_type", "authorization_code"),
            ("code", code),
            ("redirect_uri", &self.app.callback),
            ("code_verifier", &proofs.verifier),
        ];
        self.request_tokens(endpoints, &form).await
    }

    pub(super) async fn refresh(
        &self,
        endpoints: &Endpoints,
        old: &ProviderTokens,
    ) -> Result<ProviderTokens, Denial> {
        let token = old.refresh.as_deref().ok_or_else(|| self.ended())?;
        let form = [("grant_type", "refresh_token"), ("refresh_token", token)];
        let mut new = self.request_tokens(endpoints, &form).await?;
        new.refresh.get_or_insert_with(|| token.to_owned());
        new.granted = new.granted.or_else(|| old.granted.clone());
        Ok(new)
    }

    /// Whether only a refresh tells how things stand with a user. One at GitHub would end the token
    /// that running calls have.
    pub(super) fn checks_by_refresh(&self) -> bool {
        matches!(self.api, ProviderApi::Oidc(_))
    }

    /// The user's profile, or `None` if the access token is refused. `claims` are those of the last
    /// ID token, and are brought up to date.
    pub(super) async fn profile(
        &self,
        endpoints: &Endpoints,
        tokens: &ProviderTokens,
        claims: &mut Object,
        nonce: Option<&str>,
    ) -> Result<Option<Profile>> {
        let profile = match &self.api {
            ProviderApi::GitHub(github) => github.profile(self, &tokens.access).await?,
            ProviderApi::Oidc(oidc) => oidc.profile(self, endpoints, tokens, claims, nonce).await?,
        };
        let provider_scopes = match &tokens.granted {
            Some(granted) => setting::list(granted).map(String::from).collect(),
            None => endpoints.scopes.clone(),
        };
        Ok(profile.map(|it| Profile { token: tokens.access.clone(), provider_scopes, ..it }))
    }

    pub(super) fn ended(&self) -> Denial {
        Denial::Refused(format!("The sign-in with {} has ended. Sign in again.", self.kind))
    }

    async fn request_tokens(
        &self,
        endpoints: &Endpoints,
        form: &[(&str, &str)],
    ) -> Result<ProviderTokens, Denial> {
        #[derive(Deserialize)]
        struct TokenError {
            error: String,
        }

        #[derive(Deserialize)]
        struct Success {
            access_token: String,
            refresh_token: Option<String>,
            id_token: Option<String>,
            /// A number, or its digits.
            expires_in: Option<Value>,
            /// Text, or at a few providers a list.
            scope: Option<Value>,
        }

        const ENDED: [&str; 5] = [
            "invalid_grant",
            "bad_refresh_token",
            "bad_verification_code",
            "interaction_required",
            "consent_required",
        ];
        const LONGEST_MARGIN: Duration = Duration::from_mins(5);

        let answer = self.send(self.token_request(endpoints, form)?, TOKEN_TIMEOUT).await?;
        // GitHub's errors come with the status 200.
        if let Ok(TokenError { error }) = serde_json::from_slice(&answer.body) {
            if ENDED.contains(&&*error) && !answer.status.is_server_error() {
                return Err(self.ended());
            }
            let advice = "check the app's id, secret and callback";
            let message = format!("its token endpoint answered `{}`: {advice}", excerpt(&error));
            return Err(Error::fault(message).into());
        }
        let given: Success = answer.json("its token endpoint")?;
        let seconds =
            given.expires_in.and_then(|it| it.as_u64().or_else(|| it.as_str()?.parse().ok()));
        let lifetime = seconds.filter(|seconds| *seconds > 0).map(Duration::from_secs);
        Ok(ProviderTokens {
            access: given.access_token,
            refresh: given.refresh_token.filter(|token| !token.is_empty()),
            expires: lifetime.map(from_now),
            refresh_at: lifetime.map(|it| from_now(it.saturating_sub(LONGEST_MARGIN.min(it / 2)))),
            granted: given.scope.as_ref().and_then(scope_text),
            id_token: given.id_token,
            are_new: true,
        })
    }

    fn token_request(&self, endpoints: &Endpoints, fields: &[(&str, &str)]) -> Result<Request> {
        let mut request = Request::new(Method::POST, endpoints.token.clone());
        let mut form = form_urlencoded::Serializer::new(String::new());
        form.extend_pairs(fields);
        if self.kind == ProviderKind::Entra {
            form.append_pair("scope", &endpoints.scopes.join(" "));
        }
        if endpoints.uses_basic {
            let escaped =
                |it: &str| form_urlencoded::byte_serialize(it.as_bytes()).collect::<String>();
            let login = format!("{}:{}", escaped(&self.app.id), escaped(&self.app.secret));
            authorize(&mut request, &format!("Basic {}", BASE64_STANDARD.encode(login)))?;
        } else {
            form.append_pair("client_id", &self.app.id)
                .append_pair("client_secret", &self.app.secret);
        }
        let form_type = HeaderValue::from_static("application/x-www-form-urlencoded");
        request.headers_mut().insert(CONTENT_TYPE, form_type);
        *request.body_mut() = Some(form.finish().into());
        Ok(request)
    }

    async fn get(&self, url: Url, token: &str) -> Result<ProviderAnswer> {
        let mut request = Request::new(Method::GET, url);
        authorize(&mut request, &format!("Bearer {token}"))?;
        self.send(request, TIMEOUT).await
    }

    async fn send(&self, mut request: Request, limit: Duration) -> Result<ProviderAnswer> {
        // Without it, GitHub answers with a form.
        request.headers_mut().insert(ACCEPT, HeaderValue::from_static("application/json"));
        let failed = |error: reqwest::Error| Error::other(error.without_url());
        let exchange = async {
            let slot = self.http.slot(request.url()).await?;
            let mut response = slot.http.execute(request).await.map_err(failed)?;
            let mut body = Vec::new();
            outbound::read(&mut response, &mut body, LARGEST_ANSWER).await.map_err(failed)?;
            Ok(ProviderAnswer {
                status: response.status(),
                headers: response.headers().clone(),
                body,
            })
        };
        timeout(limit, exchange).await.map_err(|_| Error::fault("it did not answer in time"))?
    }
}

fn scope_text(scope: &Value) -> Option<String> {
    match scope {
        Value::Array(all) => {
            Some(all.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(" "))
        }
        scope => scope.as_str().map(String::from),
    }
}

fn authorize(request: &mut Request, credentials: &str) -> Result<()> {
    let mut value = HeaderValue::try_from(credentials).map_err(Error::other)?;
    value.set_sensitive(true);
    request.headers_mut().insert(AUTHORIZATION, value);
    Ok(())
}
