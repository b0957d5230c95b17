//! A provider on loopback, with the habits of GitHub, Google or Entra ID, or with none.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use aws_lc_rs::digest::{SHA256, digest};
use axum::{
    Router,
    http::{HeaderMap, StatusCode, Uri},
    response::{IntoResponse, Redirect, Response},
};
use base64::{
    Engine,
    engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD},
};
use jsonwebtoken::get_current_timestamp;
use serde_json::{Value, json};
use url::Url;

use crate::{app::mount, issuer::Key};

pub(super) const APP: &str = "the-app";
pub(super) const SECRET: &str = "the app's s3cret";

pub(super) type Pairs = HashMap<String, String>;

pub(super) fn pairs(text: &str) -> Pairs {
    url::form_urlencoded::parse(text.as_bytes()).into_owned().collect()
}

pub(super) fn s256(text: &str) -> String {
    URL_SAFE_NO_PAD.encode(digest(&SHA256, text.as_bytes()))
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Habits {
    GitHub,
    Google,
    Entra,
    Plain,
}

#[expect(clippy::struct_excessive_bools, reason = "a test sets each by itself")]
pub(super) struct Site {
    habits: Habits,
    origin: String,
    key: Key,
    /// Whoever signs in next: GitHub's user, or the claims of an ID token.
    pub(super) account: Value,
    pub(super) emails: Value,
    /// The state of the membership in each organization.
    pub(super) memberships: HashMap<&'static str, &'static str>,
    /// Without it, tokens never expire, and cannot be refreshed.
    pub(super) lifetime: Option<u64>,
    pub(super) is_away: bool,
    pub(super) is_rate_limited: bool,
    /// Whether its tokens are for another API than its user info, and come without an ID token when
    /// they are refreshed.
    pub(super) is_for_another_api: bool,
    /// Whether it has no user info, and gives no refresh token.
    pub(super) is_minimal: bool,
    /// How late its token endpoint answers.
    pub(super) delay: Duration,
    /// The error that the next user is sent back with.
    pub(super) error: Option<&'static str>,
    pub(super) authorization: Pairs,
    pub(super) access_tokens: Vec<String>,
    pub(super) refresh_tokens: Vec<String>,
    pub(super) issued: u32,
    pub(super) visits: usize,
}

#[derive(Clone)]
pub(super) struct MockProvider {
    pub(super) url: String,
    site: Arc<Mutex<Site>>,
}

impl MockProvider {
    pub(super) async fn start(habits: Habits) -> Self {
        let account = match habits {
            Habits::GitHub => json!({ "id": 1815, "login": "Ada", "name": "Ada Lovelace" }),
            Habits::Google => {
                json!({ "sub": "1815", "email": "ada@acme.test", "email_verified": true, "hd": "acme.test" })
            }
            Habits::Entra => {
                json!({ "sub": "pairwise", "oid": "1815", "tid": "t-acme", "email": "ada@acme.test" })
            }
            Habits::Plain => json!({ "sub": "1815", "preferred_username": "ada" }),
        };
        let site = Arc::new(Mutex::new(Site {
            habits,
            origin: String::new(),
            key: Key::new("only"),
            account,
            emails: json!([]),
            memberships: HashMap::new(),
            lifetime: (habits != Habits::GitHub).then_some(3600),
            is_away: false,
            is_rate_limited: false,
            is_for_another_api: false,
            is_minimal: false,
            delay: Duration::ZERO,
            error: None,
            authorization: Pairs::new(),
            access_tokens: Vec::new(),
            refresh_tokens: Vec::new(),
            issued: 0,
            visits: 0,
        }));
        let served = Arc::clone(&site);
        let page = move |uri: Uri, headers: HeaderMap, body: String| {
            let mut site = served.lock().unwrap();
            let response = site.visit(&uri, &headers, &body);
            let is_late = uri.path().ends_with("access_token") && !site.delay.is_zero();
            let delay = is_late.then(|| tokio::time::sleep(site.delay));
            async move {
                if let Some(delay) = delay {
                    delay.await;
                }
                response
            }
        };
        let origin = format!("http://{}", mount(Router::new().fallback(page)).await);
        site.lock().unwrap().origin.clone_from(&origin);
        let path = if habits == Habits::Entra { "/organizations/v2.0" } else { "" };
        Self { url: format!("{origin}{path}"), site }
    }

    pub(super) fn site(&self) -> MutexGuard<'_, Site> {
        self.site.lock().unwrap()
    }

    pub(super) async fn until(&self, holds: impl Fn(&Site) -> bool) {
        while !holds(&self.site()) {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    }
}

fn answer(status: u16, body: &Value) -> Response {
    (StatusCode::from_u16(status).unwrap(), body.to_string()).into_response()
}

impl Site {
    fn issuer(&self, tenant: &str) -> String {
        let origin = &self.origin;
        if self.habits == Habits::Entra {
            format!("{origin}/{tenant}/v2.0")
        } else {
            origin.clone()
        }
    }

    fn visit(&mut self, uri: &Uri, headers: &HeaderMap, body: &str) -> Response {
        self.visits += 1;
        let header = |name| headers.get(name).map_or("", |value| value.to_str().unwrap());
        let is_known =
            self.access_tokens.iter().any(|it| header("authorization") == format!("Bearer {it}"));
        match uri.path() {
            _ if self.is_away => answer(502, &json!("<html>")),
            "/login/oauth/authorize" => self.authorize(pairs(uri.query().unwrap())),
            "/login/oauth/access_token" => {
                assert_eq!(header("accept"), "application/json");
                self.token(&pairs(body), header("authorization"))
            }
            "/keys" => answer(200, &json!({ "keys": [self.key.public] })),
            path if path.ends_with("/.well-known/openid-configuration") => self.metadata(),
            _ if header("user-agent").is_empty() => answer(403, &json!({})),
            _ if !is_known => answer(401, &json!({ "message": "Bad credentials" })),
            "/api/v3/user" => answer(200, &self.account),
            "/userinfo" if self.is_for_another_api => answer(401, &json!({})),
            "/userinfo" if self.habits != Habits::Entra => answer(200, &self.account),
            _ if self.is_rate_limited => {
                answer(403, &json!({ "message": "API rate limit exceeded" }))
            }
            "/api/v3/user/emails" if self.authorization["scope"].contains("user:email") => {
                answer(200, &self.emails)
            }
            path => {
                let name = path.strip_prefix("/api/v3/user/memberships/orgs/").unwrap_or_default();
                let state = self
                    .memberships
                    .get(name)
                    .filter(|_| self.authorization["scope"].contains("read:org"));
                state.map_or_else(
                    || answer(404, &json!({})),
                    |state| answer(200, &json!({ "state": state })),
                )
            }
        }
    }

    fn metadata(&self) -> Response {
        let at = |path| format!("{}/{path}", self.origin);
        let offline =
            (self.habits != Habits::Google && !self.is_minimal).then_some("offline_access");
        let scopes: Vec<_> = ["openid", "profile", "email"].into_iter().chain(offline).collect();
        let metadata = json!({
            "issuer": self.issuer("{tenantid}"),
            "authorization_endpoint": at("login/oauth/authorize?policy=usual"),
            "token_endpoint": at("login/oauth/access_token"),
            "userinfo_endpoint": (!self.is_minimal).then(|| at("userinfo")),
            "jwks_uri": at("keys"),
            "scopes_supported": scopes,
        });
        answer(200, &metadata)
    }

    fn authorize(&mut self, query: Pairs) -> Response {
        assert_eq!(query["client_id"], APP);
        assert!(!query.contains_key("resource"), "Entra refuses it");
        assert!(self.habits == Habits::GitHub || query["policy"] == "usual");
        let mut back = Url::parse(&query["redirect_uri"]).unwrap();
        let outcome = self.error.take().map_or(("code", "the-code"), |error| ("error", error));
        back.query_pairs_mut().extend_pairs([outcome, ("state", &query["state"])]);
        self.authorization = query;
        Redirect::to(back.as_str()).into_response()
    }

    fn token(&mut self, form: &Pairs, login: &str) -> Response {
        let is_github = self.habits == Habits::GitHub;
        let refuse =
            |error: &str| answer(if is_github { 200 } else { 400 }, &json!({ "error": error }));
        let basic = format!("Basic {}", STANDARD.encode("the-app:the+app%27s+s3cret"));
        let is_app = match self.habits {
            Habits::Plain => login == basic,
            _ => form["client_id"] == APP && form["client_secret"] == SECRET,
        };
        if !is_app || self.habits == Habits::Entra && !form.contains_key("scope") {
            return refuse("invalid_client");
        }
        let is_refresh = form["grant_type"] == "refresh_token";
        if !is_refresh {
            assert_eq!(s256(&form["code_verifier"]), self.authorization["code_challenge"]);
        } else if !self.refresh_tokens.contains(&form["refresh_token"]) {
            return refuse(if is_github { "bad_refresh_token" } else { "invalid_grant" });
        } else if self.habits != Habits::Google {
            self.refresh_tokens.clear();
            self.access_tokens.clear();
        }
        self.issued += 1;
        let access = format!("provider-access-{}", self.issued);
        let mut tokens = json!({ "access_token": access, "expires_in": self.lifetime });
        self.access_tokens.push(access);
        if self.gives_refresh_token(is_refresh) {
            self.refresh_tokens.push(format!("provider-refresh-{}", self.issued));
            tokens["refresh_token"] = json!(self.refresh_tokens.last());
        }
        tokens["scope"] = "read:org,https://www.googleapis.com/auth/userinfo.email".into();
        if !(is_github || is_refresh && self.is_for_another_api) {
            tokens["id_token"] = self.id_token().into();
        }
        answer(200, &tokens)
    }

    fn gives_refresh_token(&self, is_refresh: bool) -> bool {
        let asked = |name: &str| self.authorization.get(name).map_or("", String::as_str);
        match self.habits {
            Habits::GitHub => self.lifetime.is_some(),
            Habits::Google => {
                !is_refresh && asked("access_type") == "offline" && asked("prompt") == "consent"
            }
            Habits::Entra | Habits::Plain => asked("scope").contains("offline_access"),
        }
    }

    fn id_token(&self) -> String {
        let mut claims = json!({
            "iss": self.issuer(self.account["tid"].as_str().unwrap_or_default()),
            "aud": APP,
            "exp": get_current_timestamp() + 600,
            "nonce": self.authorization["nonce"],
        });
        claims.as_object_mut().unwrap().extend(self.account.as_object().unwrap().clone());
        self.key.sign(&claims)
    }
}
