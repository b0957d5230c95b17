//! A mock of GitHub on loopback, with three users and no passwords. A user's name is their token.

use axum::{
    Router,
    extract::{Path, RawQuery},
    http::{HeaderMap, StatusCode, header::AUTHORIZATION},
    response::Html,
    routing::{get, post, put},
};
use mcp_runtime::{
    Result,
    login::{GitHub, Login},
    serde_json::json,
    tokio::{self, net::TcpListener},
};
use reqwest::Url;

use crate::github::Api;

/// Each user's id, name and organization.
const USERS: [(u64, &str, &str); 3] =
    [(1, "ada", "acme"), (2, "grace", "globex"), (3, "eve", "nobody")];

type Reply<T = String> = Result<T, StatusCode>;

/// Starts the mock, and gives the settings of a server at `resource` that uses it.
pub(crate) async fn start(resource: &str) -> Result<(Login<GitHub>, Api)> {
    let callback = Url::parse(resource).and_then(|url| url.join("/oauth/callback"));
    let callback = callback.map_err(mcp_runtime::Error::other)?;
    let site = Router::new()
        .route(
            "/login/oauth/authorize",
            get(move |RawQuery(query)| async move { choose(&callback, query.as_deref()) }),
        )
        .route("/login/oauth/access_token", post(token))
        .route("/api/v3/user", get(profile))
        .route("/api/v3/user/memberships/orgs/{name}", get(membership))
        .route("/api/v3/user/repos", get(repositories))
        .route("/api/v3/user/starred/{owner}/{name}", put(star));
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    tokio::spawn(axum::serve(listener, site).into_future());
    let login = Login::new(GitHub).client("demo", "demo").resource(resource).provider_url(&url);
    Ok((login.allow(["org:acme", "org:globex"]), Api::new(format!("{url}/api/v3"))?))
}

fn parameter(form: &str, name: &str) -> Reply {
    let url = Url::parse(&format!("form:?{form}")).map_err(|_| StatusCode::BAD_REQUEST)?;
    let found = url.query_pairs().find(|(given, _)| given == name);
    found.map(|(_, value)| value.into_owned()).ok_or(StatusCode::BAD_REQUEST)
}

fn choose(callback: &Url, query: Option<&str>) -> Reply<Html<String>> {
    let state = parameter(query.unwrap_or_default(), "state")?;
    let links = USERS.map(|(_, name, organization)| {
        let mut back = callback.clone();
        back.query_pairs_mut().append_pair("code", name).append_pair("state", &state);
        format!(r#"<li><a href="{back}">{name}</a>, of {organization}"#)
    });
    Ok(Html(format!(
        "<!doctype html><title>Mock GitHub</title><h1>Sign in as</h1><ul>{}</ul>",
        links.concat()
    )))
}

async fn token(form: String) -> Reply {
    Ok(json!({ "access_token": parameter(&form, "code")? }).to_string())
}

fn user(headers: &HeaderMap) -> Reply<(u64, &'static str, &'static str)> {
    let has_token =
        |name| headers.get(AUTHORIZATION).is_some_and(|it| *it == format!("Bearer {name}"));
    USERS.into_iter().find(|(_, name, _)| has_token(*name)).ok_or(StatusCode::UNAUTHORIZED)
}

async fn profile(headers: HeaderMap) -> Reply {
    let (id, login, _) = user(&headers)?;
    Ok(json!({ "id": id, "login": login }).to_string())
}

async fn membership(headers: HeaderMap, Path(name): Path<String>) -> Reply {
    let (.., organization) = user(&headers)?;
    (name == organization)
        .then(|| json!({ "state": "active" }).to_string())
        .ok_or(StatusCode::NOT_FOUND)
}

async fn repositories(headers: HeaderMap) -> Reply {
    let (.., organization) = user(&headers)?;
    Ok(json!([{ "full_name": format!("{organization}/website") }]).to_string())
}

async fn star(
    headers: HeaderMap,
    Path((owner, name)): Path<(String, String)>,
) -> Reply<StatusCode> {
    let (.., organization) = user(&headers)?;
    Ok(if owner == organization && name == "website" {
        StatusCode::NO_CONTENT
    } else {
        StatusCode::NOT_FOUND
    })
}
