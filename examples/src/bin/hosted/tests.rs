use anyhow::Result;
use mcp_runtime::testing::Client;

use super::*;

async fn server() -> Result<Server> {
    let (login, api) = demo::start("http://127.0.0.1:8080/mcp").await?;
    Ok(app(login, api)?)
}

/// The mock takes a user's name as their token.
fn user(server: &Server, name: &str, team: &str) -> Client {
    let caller = Caller::new(name).with_tenant(team).with_scopes(["stars:write"]);
    Client::new(server).with_caller(caller.with_secret("github", name))
}

#[mcp_runtime::test]
async fn each_user_acts_as_themselves() -> Result<()> {
    let server = server().await?;
    let ada = user(&server, "ada", "acme");
    assert!(ada.call("repositories", ()).await?.text().contains("acme/website"));
    let website = json!({ "repository": "acme/website" });
    assert!(!ada.call("star", &website).await?.is_error());
    assert!(user(&server, "grace", "globex").call("star", &website).await?.is_error());
    assert!(
        ada.call("star", json!({ "repository": "acme/.." })).await?.text().contains("repository")
    );
    assert_eq!(
        user(&server, "revoked", "acme").call("repositories", ()).await.unwrap_err().code(),
        401
    );

    let guest = Client::new(&server).with_caller(None);
    assert!(guest.call("about", ()).await?.text().contains("once you have signed in"));
    assert_eq!(guest.call("repositories", ()).await.unwrap_err().code(), 401);
    Ok(())
}

#[mcp_runtime::test]
async fn one_team_cannot_use_up_the_quota_of_another() -> Result<()> {
    let server = server().await?;
    let ada = user(&server, "ada", "acme");
    for _ in 0..CALLS_PER_HOUR {
        ada.call("about", ()).await?;
    }
    // The quota comes back a call at a time, so a slow run has earned a few more.
    let colleague = user(&server, "alan", "acme");
    let mut codes = Vec::new();
    for _ in 0..100 {
        codes.extend(colleague.call("about", ()).await.err().map(|error| error.code()));
    }
    assert_eq!(codes.first(), Some(&429));
    user(&server, "grace", "globex").call("about", ()).await?;
    Ok(())
}
