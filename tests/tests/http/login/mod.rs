//! Sign-in through a provider: a server, a browser and a client, with a mock as the provider.

mod admission;
mod consent;
mod provider;
mod tokens;

use std::{net::SocketAddr, time::Duration};

use mcp_runtime::{
    Caller, Error, Result, Upstream,
    login::{GitHub, Login, Profile, Provider, Token},
    prelude::*,
};
use provider::{APP, Habits, MockProvider, Pairs, SECRET, pairs, s256};
use reqwest::{Method, header::HeaderMap, redirect::Policy};
use serde_json::{Value, json};
use tests::STATELESS;

use crate::{
    app::{Served, app, serve},
    client::{Client, Reply, soon},
    issuer::RESOURCE,
};

/// The browser takes this name for the server's address on loopback.
const ORIGIN: &str = "https://mcp.example.com";
const REDIRECT: &str = "http://127.0.0.1:7777/callback";
const VERIFIER: &str = "a-verifier-of-at-least-forty-three-characters";

mcp_runtime::openapi!(Api = "documents/user.yaml");

/// Show the user's token.
#[tool]
fn show_token(token: Token<GitHub>) -> String {
    token.secret().to_owned()
}

/// Show the token, if the user agrees.
#[tool(confirm = "Delete it?")]
fn delete(token: Token<GitHub>) -> String {
    token.secret().to_owned()
}

/// Say that the provider refuses the token.
#[tool]
fn rejected(_token: Token<GitHub>) -> anyhow::Result<String> {
    Err(Error::unauthorized("GitHub has refused the token").into())
}

/// Name the caller's tenant and address.
#[tool]
fn details(caller: Caller) -> String {
    format!("{:?} {:?}", caller.tenant(), caller.claim("email").and_then(Value::as_str))
}

/// Write.
#[tool(scopes = ["write"])]
fn write() -> &'static str {
    "written"
}

async fn reader_and_writer(profile: Profile) -> Result<Caller> {
    Ok(profile.caller().with_scopes(["read", "write"]))
}

fn login<P: Provider>(kind: P, provider: &MockProvider) -> Login<P> {
    Login::new(kind).client(APP, SECRET).resource(RESOURCE).provider_url(&provider.url)
}

/// A builder of a server with a GitHub login.
macro_rules! with_github {
    ($provider:expr, $login:expr) => {{
        use $crate::login::{Api, delete, details, rejected, show_token, write};
        let api = mcp_runtime::Upstream::<Api>::new(&$provider.url).unwrap();
        $crate::app::app!(show_token, delete, rejected, details, write, Api)
            .state(api.as_user::<mcp_runtime::login::GitHub>())
            .login($login)
    }};
}
use with_github;

/// Moves the server's clock. It needs a runtime of one thread.
async fn pass(time: Duration) {
    tokio::time::pause();
    tokio::time::advance(time).await;
    tokio::time::resume();
}

struct Page {
    status: u16,
    headers: HeaderMap,
    text: String,
}

impl Page {
    fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    #[track_caller]
    fn location(&self) -> &str {
        assert_eq!(self.status, 303, "{}", self.text);
        self.header("location")
    }

    /// What the client is told.
    #[track_caller]
    fn answer(&self) -> Pairs {
        pairs(self.location().strip_prefix(&format!("{REDIRECT}?")).unwrap())
    }

    fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap()
    }

    #[track_caller]
    fn is_error(&self, status: u16, error: &str) {
        assert_eq!((self.status, &self.json()["error"]), (status, &json!(error)), "{}", self.text);
    }

    #[track_caller]
    fn tokens(&self) -> Tokens {
        assert_eq!(self.status, 200, "{}", self.text);
        let text = |name| self.json()[name].as_str().unwrap().to_owned();
        Tokens {
            access: text("access_token"),
            refresh: text("refresh_token"),
            scope: text("scope"),
        }
    }

    #[track_caller]
    fn form(&self) -> &str {
        let (_, rest) = self.text.split_once(r#"name="request" value=""#).expect(&self.text);
        rest.split('"').next().unwrap()
    }
}

#[derive(Debug, PartialEq)]
struct Tokens {
    access: String,
    refresh: String,
    scope: String,
}

fn encoded(fields: &[(&str, &str)]) -> String {
    url::form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish()
}

/// A user's browser, and the client that they have started.
#[derive(Clone)]
struct User {
    server: SocketAddr,
    client_id: String,
    /// The oldest first.
    cookies: Vec<(String, String)>,
}

impl User {
    async fn of(served: &Served) -> Self {
        let mut user =
            Self { server: served.address, client_id: String::new(), cookies: Vec::new() };
        user.register(json!({ "client_name": "Editor", "redirect_uris": [REDIRECT] })).await;
        user
    }

    async fn register(&mut self, metadata: Value) -> Page {
        let page = self.send(Method::POST, "/oauth/register", metadata.to_string(), &[]).await;
        if page.status == 201 {
            self.client_id = page.json()["client_id"].as_str().unwrap().into();
        }
        page
    }

    /// Each request has a connection of its own, so that none is found closed when time has passed.
    async fn send(
        &mut self,
        method: Method,
        url: &str,
        body: String,
        headers: &[(&str, &str)],
    ) -> Page {
        let http =
            reqwest::Client::builder().no_proxy().tls_certs_only([]).redirect(Policy::none());
        let http = http.build().unwrap();
        let url = url.strip_prefix(ORIGIN).unwrap_or(url);
        let mut request = if url.starts_with('/') {
            let cookies: Vec<_> =
                self.cookies.iter().map(|(name, value)| format!("{name}={value}")).collect();
            http.request(method, format!("http://{}{url}", self.server))
                .header("cookie", cookies.join("; "))
        } else {
            http.request(method, url)
        };
        for (name, value) in headers {
            request = request.header(*name, *value);
        }
        let response = soon(request.body(body).send()).await.unwrap();
        for cookie in response.headers().get_all("set-cookie") {
            let cookie = cookie.to_str().unwrap();
            let (name, value) = cookie.split(';').next().unwrap().split_once('=').unwrap();
            self.cookies.retain(|(known, _)| known != name);
            if !cookie.contains("Max-Age=0;") {
                self.cookies.push((name.to_owned(), value.to_owned()));
            }
        }
        let status = response.status().as_u16();
        Page { status, headers: response.headers().clone(), text: response.text().await.unwrap() }
    }

    async fn get(&mut self, url: &str) -> Page {
        self.send(Method::GET, url, String::new(), &[]).await
    }

    async fn post(&mut self, path: &str, fields: &[(&str, &str)]) -> Page {
        self.send(Method::POST, path, encoded(fields), &[]).await
    }

    /// An authorization request, with `changes` to a good one.
    async fn authorize(&mut self, changes: &[(&str, &str)]) -> Page {
        let challenge = s256(VERIFIER);
        let mut query = vec![
            ("response_type", "code"),
            ("client_id", &self.client_id),
            ("redirect_uri", REDIRECT),
            ("state", "a b&c"),
            ("scope", "read offline_access"),
            ("code_challenge", &challenge),
            ("code_challenge_method", "S256"),
            ("resource", RESOURCE),
        ];
        query.retain(|(name, _)| changes.iter().all(|(changed, _)| changed != name));
        query.extend(changes);
        let url = format!("/oauth/authorize?{}", encoded(&query));
        self.get(&url).await
    }

    async fn decide(&mut self, consent: &Page, decision: &str) -> Page {
        let form = encoded(&[("request", consent.form()), ("decision", decision)]);
        self.send(Method::POST, "/oauth/consent", form, &[("origin", ORIGIN)]).await
    }

    /// Allows a request, and gives the callback that the provider then sends the browser to.
    async fn go_to_provider(&mut self, changes: &[(&str, &str)]) -> String {
        let consent = self.authorize(changes).await;
        let allowed = self.decide(&consent, "allow").await;
        self.get(allowed.location()).await.location().to_owned()
    }

    /// The server's answer when the user comes back from the provider.
    async fn come_back(&mut self, changes: &[(&str, &str)]) -> Page {
        let callback = self.go_to_provider(changes).await;
        self.get(&callback).await
    }

    async fn token(&mut self, fields: &[(&str, &str)]) -> Page {
        let id = self.client_id.clone();
        self.post("/oauth/token", &[fields, &[("client_id", &id)]].concat()).await
    }

    async fn redeem(&mut self, code: &str) -> Page {
        self.token(&[
            ("grant_type", "authorization_code"),
            ("code", code),
            ("code_verifier", VERIFIER),
        ])
        .await
    }

    async fn sign_in(&mut self, changes: &[(&str, &str)]) -> Tokens {
        let answer = self.come_back(changes).await.answer();
        self.redeem(&answer["code"]).await.tokens()
    }

    async fn refresh(&mut self, tokens: &Tokens) -> Page {
        self.token(&[("grant_type", "refresh_token"), ("refresh_token", &tokens.refresh)]).await
    }

    async fn call(&self, token: &str, tool: &str) -> Reply {
        Client::new(self.server, STATELESS).with_token(token).call(tool, json!({})).await
    }
}

/// A server that lets anyone in through GitHub, with both scopes, and a user of it.
async fn open_server() -> (MockProvider, Served, User) {
    let provider = MockProvider::start(Habits::GitHub).await;
    let login = login(GitHub, &provider).provider_scopes(["repo"]).caller(reader_and_writer);
    let served = serve(with_github!(provider, login).title("Notes & more").build()).await;
    let user = User::of(&served).await;
    (provider, served, user)
}

#[tokio::test]
async fn a_client_finds_its_way_from_a_401_to_a_call_as_the_user() {
    let (provider, served, mut user) = open_server().await;
    let refused = served.client(STATELESS).echo().await;
    let metadata_url = format!("{ORIGIN}/.well-known/oauth-protected-resource/mcp");
    assert!(refused.header("www-authenticate").unwrap().contains(&metadata_url));
    assert_eq!(user.get(&metadata_url).await.json()["authorization_servers"], json!([ORIGIN]));
    let metadata = user.get("/.well-known/oauth-authorization-server").await.json();
    assert_eq!(metadata["issuer"], ORIGIN);
    assert_eq!(metadata["code_challenge_methods_supported"], json!(["S256"]));
    assert_eq!(metadata["scopes_supported"], json!(["write", "offline_access"]));

    let answer = user.come_back(&[]).await.answer();
    assert_eq!((&*answer["state"], &*answer["iss"]), ("a b&c", ORIGIN));
    assert_eq!(provider.site().authorization["scope"], "repo");
    assert_eq!(provider.site().authorization["redirect_uri"], format!("{ORIGIN}/oauth/callback"));
    let page = user.redeem(&answer["code"]).await;
    assert_eq!(
        (page.header("cache-control"), &page.json()["expires_in"]),
        ("no-store", &json!(3600))
    );
    assert!(!page.text.contains("provider-"));
    let tokens = page.tokens();

    let visits = provider.site().visits;
    assert_eq!(user.call(&tokens.access, "whoami").await.text().await, "1815 [read]");
    assert_eq!(user.call(&tokens.access, "show_token").await.text().await, "provider-access-1");
    assert_eq!(provider.site().visits, visits);
    assert!(user.call(&tokens.access, "github_user").await.text().await.contains("Lovelace"));

    let log = crate::telemetry::log();
    for secret in [&*tokens.access, &*tokens.refresh, &*answer["code"], "provider-access", SECRET] {
        assert!(!log.contains(secret));
    }
}

#[tokio::test]
async fn a_public_url_may_have_a_path_that_a_proxy_takes_off() {
    let provider = MockProvider::start(Habits::GitHub).await;
    let resource = format!("{ORIGIN}/team/notes/mcp");
    let login = login(GitHub, &provider).resource(&resource).allow(["anyone"]);
    let served = serve(with_github!(provider, login).build()).await;
    let mut user = User::of(&served).await;
    let metadata = user.get("/.well-known/oauth-protected-resource/team/notes/mcp").await.json();
    assert_eq!(metadata["authorization_servers"], json!([ORIGIN]));
    let tokens = user.sign_in(&[("resource", &resource)]).await;
    assert_eq!(user.call(&tokens.access, "whoami").await.text().await, "1815 []");
}

#[tokio::test]
async fn the_scopes_of_a_mount_are_advertised_and_need_a_login() {
    let provider = MockProvider::start(Habits::GitHub).await;
    let wiki = || mcp_runtime::Remote::url(&provider.url).unwrap().scopes(["wiki"]);
    let server = server![].mount("w", wiki()).login(login(GitHub, &provider).allow(["anyone"]));
    let mut user = User::of(&serve(server.build()).await).await;
    let metadata = user.get("/.well-known/oauth-protected-resource/mcp").await.json();
    assert_eq!(metadata["scopes_supported"], json!(["wiki"]));

    let open = server![].mount("w", wiki()).build().unwrap().http_service();
    assert!(open.unwrap_err().message().contains("nothing verifies callers"));
}

#[test]
fn a_slip_in_the_rules_variable_lets_nobody_in_and_config_points_to_the_url() {
    let stderr = |arguments: &[&str], (name, value): (&str, &str)| {
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_signed_in"));
        command.args(arguments).env_clear().env("MCP_LOGIN_PROVIDER_URL", "http://127.0.0.1:9");
        String::from_utf8(command.env(name, value).output().unwrap().stderr).unwrap()
    };
    for slip in [("MCP_LOGIN_ALLOWED", "org:acme"), ("MCP_LOGIN_ALLOW", " ")] {
        let refusal = stderr(&["--http", "127.0.0.1:0"], slip);
        assert!(refusal.contains(&format!("`{}` is set, and gives none", slip.0)), "{refusal}");
    }
    let remark = stderr(&["config", "cursor"], ("MCP_LOGIN_ALLOW", "anyone"));
    assert!(remark.contains("add `--remote URL`"), "{remark}");
}

#[test]
fn a_login_that_lacks_a_setting_serves_no_http_and_names_it() {
    let lacking = server![].login(Login::new(GitHub).client(APP, SECRET)).build().unwrap();
    let message = lacking.http_service().unwrap_err().to_string();
    assert!(
        message.contains("MCP_OAUTH_RESOURCE") && message.contains("MCP_LOGIN_ALLOW"),
        "{message}"
    );
    assert!(!message.contains("MCP_LOGIN_CLIENT_ID"), "{message}");

    for rule in ["tenant:x", "domain:*.acme.test", "org:a/b", "everyone", "email:", "anyone:else"] {
        let message =
            server![].login(Login::new(GitHub).allow([rule])).build().unwrap_err().to_string();
        assert!(message.contains(rule) && message.contains("`org:NAME`"), "{message}");
    }
    let both = server![].login(Login::new(GitHub)).verifier(crate::app::by_name).build();
    assert!(both.unwrap_err().message().contains("remove one"));
}

#[tokio::test]
async fn a_test_gives_its_caller_a_token() {
    let server = app!(show_token).login(Login::new(GitHub)).build().unwrap();
    let client = mcp_runtime::testing::Client::new(server);
    let local = client.call("show_token", ()).await.unwrap();
    assert_eq!(local.text(), "this needs a user who has signed in with GitHub");
    let client = client.with_caller(Caller::new("ada").with_secret("github", "gho_1"));
    assert_eq!(client.call("show_token", ()).await.unwrap().text(), "gho_1");
}

#[tokio::test]
async fn an_upstream_as_the_user_sends_nothing_without_one() {
    let provider = MockProvider::start(Habits::GitHub).await;
    let api =
        Upstream::<Api>::new(&provider.url).unwrap().bearer("the-servers-own").as_user::<GitHub>();
    let client = mcp_runtime::testing::Client::new(server![Api].state(api).build().unwrap());
    assert!(client.call("github_user", ()).await.unwrap().is_error());
    assert_eq!(provider.site().visits, 0);
}
