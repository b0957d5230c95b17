//! A server that several teams share, whose users sign in with GitHub. `docs/hosted.md` explains it.
//!
//! ```text
//! cargo run -p examples --features hosted --bin hosted -- demo 8080
//! ```
//!
//! `demo` starts a mock of GitHub on loopback too, so it needs no account. Any other command line is
//! the server's own, and the login then comes from the `MCP_LOGIN_…` variables.

mod demo;
mod github;
#[cfg(test)]
mod tests;

use std::{
    future::ready,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use axum::{Router, routing::get};
use github::Api;
use mcp_runtime::{
    Call, Caller, Error, Finished, RateLimit, Result,
    login::{GitHub, Login, Profile, Token},
    prelude::*,
    serde_json::json,
};

const CALLS_PER_HOUR: u32 = 1000;

/// What this server is for.
#[tool(read_only, anonymous)]
fn about(caller: Option<Caller>) -> String {
    match caller.as_ref().and_then(Caller::tenant) {
        Some(team) => format!("Lists and stars your repositories. You are signed in, with {team}."),
        None => "Lists and stars your repositories, once you have signed in.".to_owned(),
    }
}

/// The user's repositories that were pushed to last.
#[tool(read_only)]
async fn repositories(token: Token<GitHub>, api: State<Api>) -> Result<Vec<String>> {
    api.repositories(&token).await
}

/// Star a repository, as the user.
#[tool(idempotent, scopes = ["stars:write"])]
async fn star(
    /// Like `acme/website`.
    #[arg(pattern = r"^[A-Za-z0-9-]+/[A-Za-z0-9_.-]*[A-Za-z0-9_-]$")]
    repository: String,
    token: Token<GitHub>,
    api: State<Api>,
) -> Result<()> {
    api.star(&token, &repository).await
}

/// Each organization of the `org:` rules is a tenant.
async fn member(profile: Profile) -> Result<Caller> {
    let team = profile.organizations().next();
    let team = team.ok_or_else(|| Error::unauthorized("Your team does not use this server."))?;
    Ok(profile.caller().with_tenant(team).with_scopes(["stars:write"]))
}

/// Whose quota a call counts against. All guests share one.
fn tenant(call: &Call) -> Option<String> {
    call.context().caller()?.tenant().map(String::from)
}

fn audit(done: &Finished) {
    let line = json!({
        "tenant": done.caller().and_then(Caller::tenant),
        "user": done.caller().map(Caller::subject),
        "method": done.method(),
        "name": done.name(),
        "arguments": done.arguments(),
        "ending": format!("{:?}", done.ending()),
        "ms": done.duration().as_millis(),
    });
    eprintln!("{line}");
}

fn app(login: Login<GitHub>, api: Api) -> Result<Server> {
    let requests = Arc::new(AtomicU64::new(0));
    let counted = Arc::clone(&requests);
    // A route needs no token, so this names no tenant.
    let metrics = get(move || ready(format!("requests_total {}\n", counted.load(Relaxed))));
    server![about, repositories, star]
        .name("hosted")
        .title("Team repositories")
        .login(login.provider_scopes(["public_repo"]).caller(member))
        .state(api)
        .middleware(RateLimit::per_hour(CALLS_PER_HOUR).keyed_by(tenant))
        .observe(audit)
        .observe(move |_| _ = requests.fetch_add(1, Relaxed))
        .routes(Router::new().route("/metrics", metrics))
        .build()
}

#[mcp_runtime::main]
async fn main() -> anyhow::Result<()> {
    let mut words = std::env::args().skip(1);
    if words.next().as_deref() == Some("demo") {
        let port: u16 = words.next().map_or(Ok(8080), |port| port.parse())?;
        let (login, api) = demo::start(&format!("http://127.0.0.1:{port}/mcp")).await?;
        return Ok(app(login, api)?
            .run_from(["hosted", "--http", &format!("127.0.0.1:{port}")])
            .await?);
    }
    let api = match std::env::var("MCP_LOGIN_PROVIDER_URL") {
        Ok(enterprise) => format!("{}/api/v3", enterprise.trim_end_matches('/')),
        Err(_) => "https://api.github.com".to_owned(),
    };
    Ok(app(Login::new(GitHub), Api::new(api)?)?.run().await?)
}
