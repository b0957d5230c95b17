//! Clients, their redirects, and the browser's way through the consent page.

use std::time::Duration;

use reqwest::Method;
use serde_json::json;

use super::{ORIGIN, REDIRECT, User, VERIFIER, encoded, open_server, pass};
use crate::client::assert_mentions;

#[tokio::test]
async fn nobody_goes_to_the_provider_without_consent_however_often_they_have_given_it() {
    let (provider, _served, mut user) = open_server().await;
    for _ in 0..2 {
        let visits = provider.site().visits;
        let consent = user.authorize(&[("prompt", "none")]).await;
        assert_eq!((consent.status, provider.site().visits), (200, visits));
        assert!(user.cookies.iter().all(|(name, _)| !name.contains("flow")));
        assert_mentions(
            &consent.text,
            &["Editor", "Notes &amp; more", "repo", "read", "127.0.0.1", "this computer"],
        );
        user.sign_in(&[]).await;
    }
    let consent = user.authorize(&[]).await;
    let answer = user.decide(&consent, "deny").await.answer();
    assert_eq!(
        (&*answer["error"], &*answer["state"], &*answer["iss"]),
        ("access_denied", "a b&c", ORIGIN)
    );
}

#[tokio::test]
async fn the_form_and_the_callback_work_only_in_the_browser_that_began() {
    let (provider, served, mut attacker) = open_server().await;
    let mut victim = User::of(&served).await;
    let consent = attacker.authorize(&[]).await;
    assert_eq!(victim.decide(&consent, "allow").await.status, 400);
    victim.authorize(&[]).await;
    assert_eq!(victim.decide(&consent, "allow").await.status, 400);
    let form = encoded(&[("request", consent.form()), ("decision", "allow")]);
    let foreign = attacker
        .send(Method::POST, "/oauth/consent", form, &[("origin", "https://evil.test")])
        .await;
    assert_eq!(foreign.status, 400);

    let callback = attacker.go_to_provider(&[]).await;
    assert_eq!(victim.get(&callback).await.status, 400);
    assert_eq!(provider.site().issued, 0);

    let mut thief = attacker.clone();
    assert!(attacker.get(&callback).await.answer().contains_key("code"));
    assert_eq!(attacker.get(&callback).await.status, 400);
    assert_mentions(&thief.get(&callback).await.text, &["finished already"]);
    assert_eq!(provider.site().issued, 1);
}

#[tokio::test]
async fn the_page_cannot_be_framed_and_lets_the_browser_follow_its_redirects() {
    let (_provider, _served, mut user) = open_server().await;
    let consent = user.authorize(&[]).await;
    let policy = consent.header("content-security-policy");
    assert!(
        policy.contains("frame-ancestors 'none'") && !policy.contains("form-action"),
        "{policy}"
    );
    assert_eq!(consent.header("x-frame-options"), "DENY");
    for page in [user.decide(&consent, "allow").await, consent] {
        let cookie = page.header("set-cookie");
        assert!(cookie.starts_with("__Host-"), "{cookie}");
        assert_mentions(cookie, &["Path=/;", "HttpOnly", "SameSite=Lax", "Secure"]);
    }
}

#[tokio::test]
async fn whatever_a_client_says_stays_text() {
    let (_provider, _served, mut user) = open_server().await;
    let redirect = "https://app.test/<i>?\"><i>";
    user.register(json!({ "client_name": "<i>\u{202e}x\"", "redirect_uris": [redirect] })).await;
    let consent = user.authorize(&[("redirect_uri", redirect), ("scope", "<i>")]).await;
    let failed = user
        .authorize(&[("redirect_uri", redirect), ("state", "\"><i>"), ("response_type", "<i>")])
        .await;
    let unknown = user.authorize(&[("client_id", "<i>")]).await;
    assert_mentions(&consent.text, &["&lt;i&gt;x&quot;"]);
    for (page, status) in [(consent, 200), (failed, 400), (unknown, 400)] {
        assert!(page.status == status && !page.text.contains("<i>"), "{}", page.text);
    }
}

#[tokio::test]
async fn a_reload_spoils_no_form_and_abandoned_sign_ins_do_not_pile_up() {
    let (_provider, _served, mut user) = open_server().await;
    let first = user.authorize(&[]).await;
    user.authorize(&[]).await;
    for _ in 0..40 {
        user.decide(&first, "allow").await.location();
    }
    let bytes: usize = user.cookies.iter().map(|(name, value)| name.len() + value.len()).sum();
    assert!(bytes < 4500 && user.cookies.len() > 2, "{bytes}");
    user.sign_in(&[]).await;
}

#[tokio::test]
async fn a_redirect_matches_exactly_but_for_a_port_on_loopback() {
    let (_provider, _served, mut user) = open_server().await;
    let good = ["http://localhost/callback", "http://[::1]:80/cb", "https://app.test/cb"];
    let bad = [
        "cursor://anysphere/cb",
        "javascript:alert(1)",
        "http://app.test/cb",
        "https://a@app.test/",
        "https://app.test/#x",
    ];
    let registered = user.register(json!({ "redirect_uris": ([&good[..], &bad].concat()) })).await;
    assert_eq!(registered.json()["redirect_uris"], json!(good));
    for uri in ["http://localhost:51000/callback", "http://[::1]/cb", "https://app.test/cb"] {
        assert_eq!(user.authorize(&[("redirect_uri", uri)]).await.status, 200, "{uri}");
    }
    let near = [
        "",
        "http://localhost:1/callback/",
        "http://localhost:1/x/../callback",
        "http://localhost:1/callback?x",
        "http://127.0.0.1/callback",
        "http://localhost:1@evil.test/callback",
        "http://localhost.evil.test/callback",
        "https://app.test:8443/cb",
        "https://APP.test/cb",
    ];
    for uri in near.into_iter().chain(bad) {
        let page = user.authorize(&[("redirect_uri", uri)]).await;
        assert!(page.status == 400 && !page.text.contains("href"), "{uri}");
    }
    user.register(json!({ "redirect_uris": bad })).await.is_error(400, "invalid_redirect_uri");
}

#[tokio::test]
async fn a_bad_request_is_answered_at_once_only_on_loopback() {
    let (_provider, _served, mut user) = open_server().await;
    for (change, error) in [
        (("code_challenge", ""), "invalid_request"),
        (("code_challenge_method", "plain"), "invalid_request"),
        (("response_type", "token"), "unsupported_response_type"),
        (("resource", ORIGIN), "invalid_target"),
        (("resource", "https://other.example.com/mcp"), "invalid_target"),
    ] {
        let answer = user.authorize(&[change]).await.answer();
        assert_eq!((&*answer["error"], &*answer["iss"]), (error, ORIGIN));
    }
    for resource in ["", "https://MCP.example.com/mcp/", "https://mcp.example.com/mcp?kb=1"] {
        assert_eq!(user.authorize(&[("resource", resource)]).await.status, 200, "{resource}");
    }
    user.register(json!({ "redirect_uris": ["https://app.test/cb"] })).await;
    let page = user.authorize(&[("redirect_uri", ""), ("response_type", "token")]).await;
    assert_eq!((page.status, page.header("location")), (400, ""));
    assert_mentions(&page.text, &["href=", "unsupported_response_type"]);
}

#[tokio::test]
async fn the_providers_error_reaches_the_client() {
    let (provider, _served, mut user) = open_server().await;
    for (given, told) in
        [("access_denied", "access_denied"), ("redirect_uri_mismatch", "server_error")]
    {
        provider.site().error = Some(given);
        let answer = user.come_back(&[]).await.answer();
        assert_eq!((&*answer["error"], &*answer["state"]), (told, "a b&c"));
        assert_mentions(&answer["error_description"], &[given]);
    }
}

#[tokio::test]
async fn a_code_serves_its_own_client_once_and_soon() {
    let (_provider, served, mut user) = open_server().await;
    let code = &user.come_back(&[]).await.answer()["code"];
    User::of(&served).await.redeem(code).await.is_error(400, "invalid_grant");
    let good = [("grant_type", "authorization_code"), ("code", code)];
    for (wrong, error) in [
        ([("code_verifier", "another"), ("redirect_uri", REDIRECT)], "invalid_grant"),
        (
            [("code_verifier", VERIFIER), ("redirect_uri", "http://127.0.0.1:1/callback")],
            "invalid_grant",
        ),
        ([("code_verifier", VERIFIER), ("resource", "https://other.test/mcp")], "invalid_target"),
        ([("code_verifier", ""), ("redirect_uri", REDIRECT)], "invalid_request"),
    ] {
        user.token(&[good, wrong].concat()).await.is_error(400, error);
    }
    let tokens = user.redeem(code).await.tokens();
    assert_eq!(user.call(&tokens.access, "whoami").await.status, 200);
    user.redeem(code).await.is_error(400, "invalid_grant");
    assert_eq!(user.call(&tokens.access, "whoami").await.status, 401);

    let code = &user.come_back(&[]).await.answer()["code"];
    let callback = user.go_to_provider(&[]).await;
    pass(Duration::from_mins(11)).await;
    user.redeem(code).await.is_error(400, "invalid_grant");
    assert_eq!(user.get(&callback).await.status, 400);
}

#[tokio::test]
async fn a_client_that_has_asked_for_a_secret_must_show_it() {
    let (_provider, _served, mut user) = open_server().await;
    let metadata =
        json!({ "redirect_uris": [REDIRECT], "token_endpoint_auth_method": "client_secret_post" });
    let registered = user.register(metadata).await.json();
    let code = &user.come_back(&[]).await.answer()["code"];
    user.redeem(code).await.is_error(401, "invalid_client");
    let secret = ("client_secret", registered["client_secret"].as_str().unwrap());
    let form =
        [("grant_type", "authorization_code"), ("code", code), ("code_verifier", VERIFIER), secret];
    user.token(&form).await.tokens();
}

#[tokio::test]
async fn what_takes_no_token_takes_little() {
    let (_provider, _served, mut user) = open_server().await;
    for path in ["/oauth/register", "/oauth/token", "/oauth/revoke", "/oauth/consent"] {
        assert_eq!(user.post(path, &[("x", &"x".repeat(17_000))]).await.status, 413, "{path}");
    }
    assert_eq!(user.authorize(&[("state", &"x".repeat(9000))]).await.status, 414);
    assert_mentions(&user.authorize(&[("state", &"x".repeat(3000))]).await.text, &["too long"]);
    user.sign_in(&[("state", &"x".repeat(1500))]).await;
    let many: Vec<_> = (0..200).map(|n| format!("https://app.test/{n}")).collect();
    user.register(json!({ "redirect_uris": many })).await.is_error(400, "invalid_client_metadata");
}

#[tokio::test]
async fn no_document_is_fetched_from_the_servers_own_network() {
    let (_provider, _served, mut user) = open_server().await;
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    for host in ["127.0.0.1", "localhost"] {
        let id = format!("https://{host}:{}/client.json", listener.local_addr().unwrap().port());
        assert_mentions(&user.authorize(&[("client_id", &id)]).await.text, &["public address"]);
    }
    assert!(listener.accept().is_err());
}

#[tokio::test]
async fn a_callback_that_has_failed_is_not_taken_again() {
    let (provider, _served, mut user) = open_server().await;
    let callback = user.go_to_provider(&[]).await;
    let mut again = user.clone();
    provider.site().is_away = true;
    assert_eq!(user.get(&callback).await.status, 503);
    provider.site().is_away = false;
    assert_eq!(again.get(&callback).await.status, 400);
    assert_eq!(provider.site().issued, 0);
}
