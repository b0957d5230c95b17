//! The little of GitHub's API that the server uses.

use std::time::Duration;

use mcp_runtime::{
    Error, Result,
    login::{GitHub, Token},
    serde_json::{self, Value},
};
use reqwest::{Client, RequestBuilder, StatusCode, header::CONTENT_LENGTH};

pub(crate) struct Api {
    url: String,
    http: Client,
}

impl Api {
    pub(crate) fn new(url: String) -> Result<Self> {
        // GitHub refuses a request that has no `User-Agent`.
        let http = Client::builder().user_agent("hosted").timeout(Duration::from_secs(20));
        Ok(Self { url, http: http.build().map_err(Error::other)? })
    }

    pub(crate) async fn repositories(&self, token: &Token<GitHub>) -> Result<Vec<String>> {
        let body =
            send(self.http.get(format!("{}/user/repos?sort=pushed", self.url)), token).await?;
        let listed: Vec<Value> = serde_json::from_str(&body)?;
        Ok(listed.iter().filter_map(|it| it["full_name"].as_str()).map(String::from).collect())
    }

    pub(crate) async fn star(&self, token: &Token<GitHub>, repository: &str) -> Result<()> {
        let request = self.http.put(format!("{}/user/starred/{repository}", self.url));
        send(request.header(CONTENT_LENGTH, 0), token).await.map(drop)
    }
}

async fn send(request: RequestBuilder, token: &Token<GitHub>) -> Result<String> {
    let away = |error| Error::unavailable("GitHub cannot be reached").with_source(error);
    let response = request.bearer_auth(token.secret()).send().await.map_err(away)?;
    match response.status() {
        status if status.is_success() => response.text().await.map_err(away),
        StatusCode::UNAUTHORIZED => Err(Error::unauthorized("GitHub has refused the user's token")),
        StatusCode::NOT_FOUND => Err(Error::not_found("the user can see no such repository")),
        status => Err(Error::unavailable(format!("GitHub answered {status}"))),
    }
}
