//! Who may sign in, with each provider.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use mcp_runtime::{
    Caller, Error, Result, State,
    login::{Entra, GitHub, Google, Oidc, Profile, Provider},
};
use serde_json::{Value, json};

use super::{Habits, MockProvider, User, details, login, pass};
use crate::{
    app::{app, serve},
    client::assert_mentions,
};

async fn allowing<P: Provider>(kind: P, habits: Habits, rules: &[&str]) -> (MockProvider, User) {
    let provider = MockProvider::start(habits).await;
    let login = login(kind, &provider).allow(rules.iter().copied());
    let user = User::of(&serve(app!(details).login(login).build()).await).await;
    (provider, user)
}

/// Changes the account, and gives the status of its next sign-in.
async fn status_with(provider: &MockProvider, user: &mut User, changes: Value) -> u16 {
    for (name, value) in changes.as_object().unwrap() {
        provider.site().account[name] = value.clone();
    }
    user.come_back(&[]).await.status
}

#[tokio::test]
async fn a_membership_counts_while_it_is_active() {
    let (provider, mut user) = allowing(GitHub, Habits::GitHub, &["org:other", "org:ACME"]).await;
    provider.site().memberships.insert("acme", "pending");
    let page = user.come_back(&[]).await;
    assert_eq!(page.status, 403);
    assert_mentions(&page.text, &["Ada may not use this server", "access_denied"]);

    provider.site().memberships.insert("acme", "active");
    let tokens = user.sign_in(&[]).await;
    provider.site().is_rate_limited = true;
    user.refresh(&tokens).await.is_error(503, "temporarily_unavailable");
    assert_eq!(user.come_back(&[]).await.status, 503);
    provider.site().is_rate_limited = false;
    let tokens = user.refresh(&tokens).await.tokens();

    provider.site().memberships.clear();
    user.refresh(&tokens).await.is_error(400, "invalid_grant");
    assert_eq!(user.call(&tokens.access, "whoami").await.status, 401);
}

#[tokio::test]
async fn any_verified_address_counts_and_a_domain_matches_exactly() {
    let rules = ["domain:Acme.test", "email:kim@else.test"];
    let (provider, mut user) = allowing(GitHub, Habits::GitHub, &rules).await;
    for (email, verified, status) in [
        ("ada@ACME.test", true, 303),
        ("Kim@else.test", true, 303),
        ("ada@acme.test", false, 403),
        ("ada@sub.acme.test", true, 403),
        ("ada@notacme.test", true, 403),
        ("\"a@acme.test\"@evil.test", true, 403),
        ("\u{212a}im@else.test", true, 403),
    ] {
        let primary = json!({ "email": "ada@home.test", "verified": true, "primary": true });
        provider.site().emails = json!([{ "email": email, "verified": verified }, primary]);
        assert_eq!(user.come_back(&[]).await.status, status, "{email}");
    }
}

#[tokio::test]
async fn a_name_stays_with_the_id_that_first_used_it() {
    let (provider, mut user) = allowing(GitHub, Habits::GitHub, &["user:ADA"]).await;
    for (account, status) in [
        (json!({ "id": 7, "login": "eve" }), 403),
        (json!({ "id": 1815, "login": "ada" }), 303),
        (json!({ "id": 7, "login": "ada" }), 403),
        (json!({ "id": 1815, "login": "countess" }), 303),
    ] {
        assert_eq!(status_with(&provider, &mut user, account.clone()).await, status, "{account}");
    }
}

#[tokio::test]
async fn a_google_user_is_their_sub_and_keeps_the_one_refresh_token() {
    let (provider, mut user) = allowing(Google, Habits::Google, &["domain:acme.test"]).await;
    let mut tokens = user.sign_in(&[]).await;
    for _ in 0..2 {
        tokens = user.refresh(&tokens).await.tokens();
    }
    assert_eq!(provider.site().issued, 3);
    assert_eq!(user.call(&tokens.access, "whoami").await.text().await, "1815 []");
    assert_eq!(
        user.call(&tokens.access, "details").await.text().await,
        r#"None Some("ada@acme.test")"#
    );
    assert_eq!(status_with(&provider, &mut user, json!({ "email_verified": false })).await, 403);
    provider.site().account =
        json!({ "sub": "7", "email": "left@acme.test", "email_verified": true });
    assert_eq!(user.come_back(&[]).await.status, 403);
}

#[tokio::test]
async fn an_entra_user_is_of_a_tenant_and_their_address_is_not_taken_on_trust() {
    let (provider, mut user) =
        allowing(Entra, Habits::Entra, &["tenant:T-ACME", "domain:acme.test"]).await;
    let tokens = user.sign_in(&[]).await;
    let tokens = user.refresh(&tokens).await.tokens();
    assert_eq!(user.call(&tokens.access, "whoami").await.text().await, "1815 []");
    assert_eq!(user.call(&tokens.access, "details").await.text().await, r#"Some("t-acme") None"#);
    assert_eq!(status_with(&provider, &mut user, json!({ "tid": "t-evil" })).await, 403);
    assert_eq!(status_with(&provider, &mut user, json!({ "xms_edov": true })).await, 303);
}

#[tokio::test]
async fn an_id_token_must_be_of_this_provider_this_app_and_this_sign_in() {
    let (provider, mut user) = allowing(Oidc, Habits::Plain, &["user:ada"]).await;
    let good = provider.site().account.clone();
    for flaw in [
        json!({ "iss": "https://evil.test" }),
        json!({ "aud": "other" }),
        json!({ "azp": "other" }),
        json!({ "nonce": "old" }),
        json!({ "exp": 1 }),
    ] {
        assert_eq!(status_with(&provider, &mut user, flaw.clone()).await, 503, "{flaw}");
        provider.site().account = good.clone();
    }
    let tokens = user.sign_in(&[]).await;
    let tokens = user.refresh(&tokens).await.tokens();
    provider.site().account["sub"] = "another".into();
    user.refresh(&tokens).await.is_error(400, "invalid_grant");
}

#[tokio::test]
async fn a_refresh_at_the_provider_is_proof_enough_where_its_user_info_is_closed() {
    let (provider, mut user) = allowing(Oidc, Habits::Plain, &["user:ada"]).await;
    provider.site().is_for_another_api = true;
    let tokens = user.sign_in(&[]).await;
    let tokens = user.refresh(&tokens).await.tokens();
    assert_eq!(user.call(&tokens.access, "whoami").await.text().await, "1815 []");
}

#[tokio::test]
async fn a_user_who_cannot_be_checked_again_stays_as_long_as_their_id_token() {
    let provider = MockProvider::start(Habits::Plain).await;
    provider.site().is_minimal = true;
    provider.site().lifetime = None;
    let login = login(Oidc, &provider).allow(["anyone"]);
    let mut user = User::of(&serve(app!(details).login(login).build()).await).await;
    let tokens = user.sign_in(&[]).await;
    let tokens = user.refresh(&tokens).await.tokens();
    pass(Duration::from_mins(11)).await;
    user.refresh(&tokens).await.is_error(400, "invalid_grant");
}

#[tokio::test]
async fn a_stranger_who_is_refused_takes_no_name() {
    let provider = MockProvider::start(Habits::GitHub).await;
    let verdict = Arc::new(Verdict::new(Ok(None)));
    let login = login(GitHub, &provider).allow(["user:ada"]).caller(by_state);
    let server = app!(details).login(login).shared_state(verdict.clone());
    let mut user = User::of(&serve(server.build()).await).await;
    assert_eq!(status_with(&provider, &mut user, json!({ "id": 7 })).await, 403);
    *verdict.lock().unwrap() = Ok(Some(Caller::new("ada")));
    assert_eq!(status_with(&provider, &mut user, json!({ "id": 1815 })).await, 303);
}

type Verdict = Mutex<Result<Option<Caller>>>;

async fn by_state(_: Profile, verdict: State<Verdict>) -> Result<Option<Caller>> {
    verdict.lock().unwrap().clone()
}

#[tokio::test]
async fn the_authors_function_names_the_caller_at_each_refresh() {
    let provider = MockProvider::start(Habits::GitHub).await;
    let verdict = Arc::new(Verdict::new(Err(Error::unauthorized("Your trial has <ended>."))));
    let login = login(GitHub, &provider).caller(by_state);
    let server =
        app!(details).login(login).scope_implies("admin", ["read"]).shared_state(verdict.clone());
    let mut user = User::of(&serve(server.build()).await).await;
    let set = |next| *verdict.lock().unwrap() = next;
    assert_mentions(&user.come_back(&[]).await.text, &["Your trial has &lt;ended&gt;."]);

    set(Ok(Some(Caller::new("ada").with_tenant("acme").with_scopes(["admin"]))));
    let tokens = user.sign_in(&[]).await;
    assert_eq!(user.call(&tokens.access, "whoami").await.text().await, "ada [read]");
    set(Err(Error::internal("the database's password is hunter2")));
    let page = user.refresh(&tokens).await;
    page.is_error(503, "temporarily_unavailable");
    assert!(!page.text.contains("hunter2"));
    set(Ok(Some(Caller::new("ada").with_tenant("acme"))));
    let tokens = user.refresh(&tokens).await.tokens();
    assert_eq!(user.call(&tokens.access, "whoami").await.text().await, "ada []");
    set(Ok(None));
    user.refresh(&tokens).await.is_error(400, "invalid_grant");
}

#[tokio::test]
async fn the_authors_function_sees_the_profile_and_the_scopes_that_were_granted() {
    async fn describe(profile: Profile) -> Result<Caller> {
        assert!(!profile.token().is_empty() && profile.tenant().is_none());
        assert_eq!(profile.claim("id").unwrap().to_string(), profile.id());
        let granted: Vec<_> = profile.provider_scopes().collect();
        Ok(Caller::new(format!("{} {}", profile.username().unwrap(), granted.join(" "))))
    }

    let provider = MockProvider::start(Habits::GitHub).await;
    let login = login(GitHub, &provider).provider_scopes(["repo"]).caller(describe);
    let mut user = User::of(&serve(app!(details).login(login).build()).await).await;
    let tokens = user.sign_in(&[]).await;
    let expected = "Ada read:org https://www.googleapis.com/auth/userinfo.email []";
    assert_eq!(user.call(&tokens.access, "whoami").await.text().await, expected);
    let tokens = user.refresh(&tokens).await.tokens();
    assert_eq!(user.call(&tokens.access, "whoami").await.text().await, expected);
}
