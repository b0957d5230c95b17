//! The variables, and what the log says at its default level of a wrong setting.

use std::process::Stdio;

use serde_json::json;
use tests::STATELESS;
use tokio::{
    io::{AsyncBufReadExt, BufReader, Lines},
    process::{Child, ChildStderr, Command},
};

use super::identity;
use crate::{
    client::{Client, assert_mentions, soon},
    issuer::{Issuer, Key, RESOURCE},
};

/// The server in `src/bin/protected.rs`, which takes its settings from variables.
pub(super) struct Process {
    _child: Child,
    log: Lines<BufReader<ChildStderr>>,
}

impl Process {
    fn spawn<'a>(variables: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let mut command = Command::new(env!("CARGO_BIN_EXE_protected"));
        command.args(["--http", "0"]).env_clear().envs(variables).kill_on_drop(true);
        let mut child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        Self { log: BufReader::new(child.stderr.take().unwrap()).lines(), _child: child }
    }

    pub(super) async fn start(issuer: &str, more: &[(&str, &str)]) -> (Self, Client) {
        let urls = [("MCP_OAUTH_ISSUER", issuer), ("MCP_OAUTH_RESOURCE", RESOURCE)];
        let mut process = Self::spawn(urls.into_iter().chain(more.iter().copied()));
        let line = process.line().await;
        let address = line.split_once("http://").and_then(|(_, url)| url.strip_suffix("/mcp"));
        (process, Client::new(address.expect(&line).parse().unwrap(), STATELESS))
    }

    async fn line(&mut self) -> String {
        soon(self.log.next_line()).await.unwrap().unwrap()
    }
}

#[tokio::test]
async fn lists_in_variables_have_commas_or_spaces() {
    let issuer = Issuer::start().await;
    let lists = [("MCP_OAUTH_AUDIENCE", "one, two,"), ("MCP_OAUTH_SCOPE_CLAIMS", "roles rights")];
    let (_process, client) = Process::start(&issuer.url, &lists).await;
    for audience in ["one", "two", RESOURCE] {
        let token = issuer.token_of(&json!({ "aud": audience, "roles": ["a"], "rights": "b" }));
        assert_eq!(identity(&client, &token).await, "alice [a b]");
    }
    assert_eq!(client.with_token(&issuer.token_with("aud", "")).echo().await.status, 401);
}

#[tokio::test]
async fn a_setting_without_an_issuer_stops_the_start() {
    for name in ["AUDIENCE", "SCOPE_PREFIX", "SCOPE_CLAIMS", "TENANTS"] {
        let name = format!("MCP_OAUTH_{name}");
        let refusal = Process::spawn([(&*name, "x")]).line().await;
        assert_mentions(&refusal, &[&name, "MCP_OAUTH_ISSUER"]);
    }
}

#[tokio::test]
async fn an_issuer_that_its_metadata_contradicts_is_logged_with_the_fix() {
    for (path, named, fix) in [
        ("", "/", "trailing slash"),
        ("/realm/", "/realm", "trailing slash"),
        ("/common/v2.0", "/{tenantid}/v2.0", "MCP_OAUTH_TENANTS"),
    ] {
        let issuer = Issuer::start().await;
        let (mut process, client) = Process::start(&issuer.move_to(path, named), &[]).await;
        let named = format!("{}{named}", issuer.url);
        assert_eq!(client.with_token(&issuer.token_with("iss", &*named)).echo().await.status, 503);
        assert_mentions(&process.line().await, &["WARN", &format!("`{named}`"), fix]);
    }
}

#[tokio::test]
async fn each_kind_of_refusal_that_a_setting_can_cause_is_logged_once_with_the_fix() {
    let issuer = Issuer::start().await;
    let (mut process, client) = Process::start(&issuer.url, &[]).await;
    let expired = issuer.token_with("exp", 1);
    for (token, words) in [
        (issuer.token_with("aud", "api://notes\n"), [r#""api://notes\n""#, "MCP_OAUTH_AUDIENCE"]),
        (issuer.token_with("aud", json!(null)), ["no `aud`", "MCP_OAUTH_RESOURCE"]),
        (issuer.token_with("iss", "https://v1.example/"), ["v1.example/", "MCP_OAUTH_ISSUER"]),
        (issuer.token_with("sub", json!(null)), ["no `sub`", "OAuth::caller"]),
        (issuer.token_with("exp", json!(null)), ["no `exp`", "the issuer"]),
        (issuer.token_with("nbf", u32::MAX), ["nbf", "clock"]),
        (issuer.token_with("token_use", "id"), ["an ID", "access token"]),
        (Key::new("other").sign(&issuer.claims("alice")), ["keys", "MCP_OAUTH_ISSUER"]),
        (Key::secret("shared").sign(&issuer.claims("alice")), ["algorithm", "RS256"]),
        ("opaque".to_owned(), ["not a signed JWT", "OAuth::verifier"]),
    ] {
        // A line for the expired token, or for the repeat, would be read in place of the next.
        for token in [&expired, &token, &token] {
            assert_eq!(client.with_token(token).echo().await.status, 401);
        }
        assert_mentions(&process.line().await, &words);
    }
}

#[tokio::test]
async fn an_unlisted_tenant_is_logged_with_the_fix() {
    let issuer = Issuer::start().await;
    let identifier = issuer.move_to("/common", "/{tenantid}");
    let (mut process, client) = Process::start(&identifier, &[("MCP_OAUTH_TENANTS", "blue")]).await;
    let token = issuer.token_of(&json!({ "iss": format!("{}/red", issuer.url), "tid": "red" }));
    assert_eq!(client.with_token(&token).echo().await.status, 401);
    assert_mentions(&process.line().await, &[r#""red""#, "MCP_OAUTH_TENANTS"]);
}

#[tokio::test]
async fn a_token_of_entras_first_version_is_logged_with_the_fix() {
    let issuer = Issuer::start().await;
    let (mut process, client) =
        Process::start(&issuer.move_to("/blue/v2.0", "/blue/v2.0"), &[]).await;
    let token = issuer.token_of(&json!({ "iss": "https://sts.windows.net/blue/", "ver": "1.0" }));
    assert_eq!(client.with_token(&token).echo().await.status, 401);
    assert_mentions(&process.line().await, &["requestedAccessTokenVersion"]);
}

#[tokio::test]
async fn tenants_of_an_issuer_that_has_none_are_logged_with_the_fix() {
    let issuer = Issuer::start().await;
    let (mut process, client) = Process::start(&issuer.url, &[("MCP_OAUTH_TENANTS", "blue")]).await;
    assert_eq!(client.with_token(&issuer.token_with("tid", "blue")).echo().await.status, 401);
    assert_mentions(&process.line().await, &["MCP_OAUTH_TENANTS", "leave the tenants out"]);
}
