//! Our tokens and the provider's: their refresh, their end, and where they are kept.

use std::time::Duration;

use mcp_runtime::{Result, login::GitHub, prelude::*};
use serde_json::json;
use tests::STATELESS;
use tokio::task::JoinSet;

use super::{
    Habits, MockProvider, Tokens, User, login, open_server, pass, reader_and_writer, with_github,
};
use crate::{
    app::{app, serve},
    client::{assert_mentions, soon},
};

const HOUR: Duration = Duration::from_hours(1);

/// Ask for the token when it is needed.
#[tool(anonymous)]
async fn maybe(ctx: RequestContext) -> Result<String> {
    Ok(ctx.token::<GitHub>().await?.secret().to_owned())
}

#[tokio::test]
async fn a_user_gets_the_scopes_that_were_both_asked_for_and_granted() {
    let (_provider, _served, mut user) = open_server().await;
    let tokens = user.sign_in(&[("scope", "read admin")]).await;
    assert_eq!(tokens.scope, "read");
    assert_eq!(user.call(&tokens.access, "write").await.status, 403);
    user.refresh(&tokens).await.is_error(400, "server_error");
    let tokens = user.refresh(&tokens).await.tokens();
    assert_eq!(tokens.scope, "read");
    assert_eq!(user.call(&tokens.access, "write").await.status, 403);
    pass(Duration::from_secs(10)).await;
    assert_eq!(user.refresh(&tokens).await.tokens().scope, "read");
    let tokens = user.sign_in(&[("scope", "read write")]).await;
    assert_eq!(user.call(&tokens.access, "write").await.text().await, "written");
}

#[tokio::test]
async fn each_token_is_good_for_its_own_purpose_and_time() {
    let (_provider, served, mut user) = open_server().await;
    let tokens = user.sign_in(&[]).await;
    for other in [&*tokens.refresh, "provider-access-1", &tokens.access[1..]] {
        assert_eq!(user.call(other, "whoami").await.status, 401);
    }
    let swapped =
        Tokens { refresh: tokens.access.clone(), access: String::new(), scope: String::new() };
    user.refresh(&swapped).await.is_error(400, "invalid_grant");
    User::of(&served).await.refresh(&tokens).await.is_error(400, "invalid_grant");
    assert_eq!(user.call(&tokens.access, "whoami").await.status, 200);

    pass(HOUR).await;
    assert_eq!(user.call(&tokens.access, "whoami").await.status, 401);
    pass(HOUR * 24 * 29).await;
    let tokens = user.refresh(&tokens).await.tokens();
    pass(HOUR * 24 * 29).await;
    let tokens = user.refresh(&tokens).await.tokens();
    pass(HOUR * 24 * 30).await;
    user.refresh(&tokens).await.is_error(400, "invalid_grant");
}

#[tokio::test]
async fn refreshes_that_meet_get_one_successor_and_a_later_reuse_ends_the_grant() {
    let (provider, _served, mut user) = open_server().await;
    provider.site().lifetime = Some(3600);
    let first = std::sync::Arc::new(user.sign_in(&[]).await);
    pass(HOUR).await;
    let mut refreshes = JoinSet::new();
    for _ in 0..20 {
        let mut user = user.clone();
        let first = first.clone();
        refreshes.spawn(async move { user.refresh(&first).await.tokens() });
    }
    let all = refreshes.join_all().await;
    assert!(all.iter().all(|tokens| *tokens == all[0]));
    assert_eq!(provider.site().issued, 2);

    let third = user.refresh(&all[0]).await.tokens();
    assert_eq!(user.refresh(&first).await.tokens(), all[0]);
    assert_eq!(user.call(&all[0].access, "show_token").await.text().await, "provider-access-2");

    pass(Duration::from_secs(61)).await;
    assert_eq!(user.call(&third.access, "whoami").await.status, 200);
    user.refresh(&first).await.is_error(400, "invalid_grant");
    assert_eq!(user.call(&third.access, "whoami").await.status, 401);
    user.refresh(&third).await.is_error(400, "invalid_grant");
}

#[tokio::test]
async fn the_providers_token_is_refreshed_for_the_call_that_needs_it() {
    let (provider, _served, mut user) = open_server().await;
    provider.site().lifetime = Some(300);
    let tokens = user.sign_in(&[]).await;
    pass(Duration::from_secs(200)).await;
    provider.site().is_away = true;
    assert_eq!(user.call(&tokens.access, "show_token").await.text().await, "provider-access-1");
    let visits = provider.site().visits;
    assert_eq!(user.call(&tokens.access, "show_token").await.text().await, "provider-access-1");
    assert_eq!(provider.site().visits, visits);

    pass(Duration::from_secs(200)).await;
    assert_eq!(user.call(&tokens.access, "whoami").await.status, 200);
    for tool in ["show_token", "github_user"] {
        assert_eq!(user.call(&tokens.access, tool).await.status, 503);
    }
    user.refresh(&tokens).await.is_error(503, "temporarily_unavailable");

    provider.site().is_away = false;
    let (one, other) = tokio::join!(
        user.call(&tokens.access, "show_token"),
        user.call(&tokens.access, "show_token")
    );
    assert_eq!([one.text().await, other.text().await], ["provider-access-2"; 2]);
    let tokens = user.refresh(&tokens).await.tokens();

    provider.site().refresh_tokens.clear();
    pass(Duration::from_secs(400)).await;
    assert_eq!(user.call(&tokens.access, "show_token").await.status, 401);
    user.refresh(&tokens).await.is_error(400, "invalid_grant");
}

#[tokio::test]
async fn a_token_that_the_provider_refuses_is_replaced_once() {
    let (provider, _served, mut user) = open_server().await;
    provider.site().lifetime = Some(28_800);
    let tokens = user.sign_in(&[]).await;
    provider.site().access_tokens.clear();
    let refused = user.call(&tokens.access, "github_user").await;
    assert_eq!(refused.status, 401);
    assert_mentions(
        refused.header("www-authenticate").unwrap(),
        &["invalid_token", "resource_metadata"],
    );
    let tokens = user.refresh(&tokens).await.tokens();
    assert_eq!(user.call(&tokens.access, "github_user").await.status, 200);

    assert_eq!(user.call(&tokens.access, "rejected").await.status, 401);
    user.refresh(&tokens).await.is_error(400, "invalid_grant");

    provider.site().lifetime = None;
    let tokens = user.sign_in(&[]).await;
    assert_eq!(user.call(&tokens.access, "rejected").await.status, 401);
    user.refresh(&tokens).await.is_error(400, "invalid_grant");
}

#[tokio::test]
async fn a_provider_that_answers_after_the_client_has_gone_signs_nobody_out() {
    let (provider, _served, mut user) = open_server().await;
    provider.site().lifetime = Some(3600);
    let tokens = user.sign_in(&[]).await;
    pass(HOUR).await;
    provider.site().delay = Duration::from_secs(30);
    tokio::select! {
        page = user.refresh(&tokens) => panic!("{}", page.text),
        () = provider.until(|site| site.issued == 2) => {}
    }
    let visits = provider.site().visits;
    pass(Duration::from_secs(30)).await;
    soon(provider.until(|site| site.visits > visits)).await;
    assert_eq!(user.call(&tokens.access, "whoami").await.status, 401);

    pass(Duration::from_mins(2)).await;
    let tokens = user.refresh(&tokens).await.tokens();
    assert_eq!(user.call(&tokens.access, "show_token").await.text().await, "provider-access-2");
}

#[tokio::test]
async fn a_confirmed_call_has_the_token_of_the_time_of_the_answer() {
    let (provider, served, mut user) = open_server().await;
    provider.site().lifetime = Some(60);
    let tokens = user.sign_in(&[]).await;
    let client = served.connect_as(&tokens.access, STATELESS).await;
    let asked = client.call("delete", json!({})).await.result().await;
    pass(Duration::from_mins(1)).await;
    let key = asked["inputRequests"].as_object().unwrap().keys().next().unwrap();
    let yes = json!({ key: { "action": "accept", "content": { "confirm": true } } });
    let answer = json!({ "requestState": asked["requestState"], "inputResponses": yes });
    assert_eq!(client.call_with("delete", answer).await.text().await, "provider-access-2");
}

#[tokio::test]
async fn a_guest_whose_call_turns_out_to_need_a_token_is_told_to_sign_in() {
    let provider = MockProvider::start(Habits::GitHub).await;
    let served = serve(app!(maybe).login(login(GitHub, &provider).allow(["anyone"])).build()).await;
    assert_eq!(served.client(STATELESS).call("maybe", json!({})).await.status, 401);
}

#[tokio::test]
async fn either_token_can_be_revoked() {
    let (_provider, _served, mut user) = open_server().await;
    let id = user.client_id.clone();
    for by_refresh in [true, false] {
        let tokens = user.sign_in(&[]).await;
        assert_eq!(user.call(&tokens.access, "whoami").await.status, 200);
        let token = if by_refresh { &tokens.refresh } else { &tokens.access };
        assert_eq!(
            user.post("/oauth/revoke", &[("token", token), ("client_id", &id)]).await.status,
            200
        );
        assert_eq!(user.call(&tokens.access, "whoami").await.status, 401);
        user.refresh(&tokens).await.is_error(400, "invalid_grant");
    }
}

#[tokio::test]
async fn a_client_outlasts_a_restart_without_a_store() {
    let (provider, _served, mut user) = open_server().await;
    let tokens = user.sign_in(&[]).await;
    let login = login(GitHub, &provider).allow(["anyone"]);
    user.server = serve(with_github!(provider, login).build()).await.address;
    user.refresh(&tokens).await.is_error(400, "invalid_grant");
    user.sign_in(&[]).await;
    assert_mentions(&crate::telemetry::log(), &["a restart signs everybody out"]);
}

#[tokio::test]
async fn with_a_store_any_replica_takes_any_step_and_the_store_alone_opens_nothing() {
    let provider = MockProvider::start(Habits::GitHub).await;
    provider.site().lifetime = Some(3600);
    let folder = tempfile::tempdir().unwrap();
    let url = format!("sqlite:{}", folder.path().join("store.db").display());
    let replica = async |login: mcp_runtime::login::Login<GitHub>| {
        serve(with_github!(provider, login.caller(reader_and_writer)).store_url(&url).build()).await
    };
    let first = replica(login(GitHub, &provider)).await;
    let second = replica(login(GitHub, &provider)).await;
    let mut user = User::of(&first).await;
    let callback = user.go_to_provider(&[]).await;
    user.server = second.address;
    let code = &user.get(&callback).await.answer()["code"];
    user.server = first.address;
    let tokens = user.redeem(code).await.tokens();
    user.server = second.address;
    let tokens = user.refresh(&tokens).await.tokens();
    user.server = first.address;
    assert_eq!(user.call(&tokens.access, "show_token").await.text().await, "provider-access-1");

    let files = std::fs::read_dir(folder.path())
        .unwrap()
        .map(|file| std::fs::read(file.unwrap().path()).unwrap());
    let stored = String::from_utf8_lossy(&files.collect::<Vec<_>>().concat()).into_owned();
    assert!(stored.contains("sealed"));
    for secret in tokens.refresh.split('.').chain(["provider-", "Lovelace", &tokens.access]) {
        assert!(!stored.contains(secret), "{secret}");
    }
    let wider = replica(login(GitHub, &provider).provider_scopes(["repo"])).await;
    let others = user.sign_in(&[]).await;
    user.server = wider.address;
    user.refresh(&others).await.is_error(400, "invalid_grant");

    let strangers = [
        login(GitHub, &provider).client(super::APP, "another secret"),
        login(GitHub, &provider).resource("https://mcp.example.com/other"),
    ];
    for stranger in strangers {
        user.server = replica(stranger).await.address;
        assert_eq!(user.call(&tokens.access, "whoami").await.status, 401);
    }
}
