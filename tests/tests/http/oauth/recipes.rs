//! The recipes of `docs/issuers.md`, each with the variables that it prints, on tokens that have
//! the shape that its service documents. An issuer on loopback stands in for the service's host.

use std::collections::BTreeMap;

use jsonwebtoken::get_current_timestamp;
use reqwest::Url;
use serde_json::{Value, json};

use super::{identity, process::Process};
use crate::{
    client::{Client, assert_mentions},
    issuer::{Issuer, Key, METADATA, RESOURCE, changed},
};

const MANUAL: &str = include_str!("../../../../docs/issuers.md");
const ENTRA_API: &str = "5d0f4c1e-7a52-4b0e-9c33-0e6b1a7f2d48";
const ENTRA_TENANTS: [&str; 2] =
    ["b3a1c9d2-40e6-4f1b-8a77-2c5e9d0f6a13", "7e42f8a0-91bc-4d35-b6e1-58a3c7d49f02"];

struct Recipe {
    issuer: Issuer,
    identifier: String,
    client: Client,
    _process: Process,
}

impl Recipe {
    /// Starts a server with the first block of variables under this heading.
    async fn follow(heading: &str) -> Self {
        let (_, section) = MANUAL.split_once(&format!("# {heading}\n")).unwrap();
        let block = section.split("```").nth(1).unwrap();
        let mut variables: BTreeMap<_, _> =
            block.lines().filter_map(|line| line.split_once('=')).collect();
        assert_eq!(variables.remove("MCP_OAUTH_RESOURCE"), Some(RESOURCE));
        let written = variables.remove("MCP_OAUTH_ISSUER").unwrap();
        let origin = Url::parse(written).unwrap().origin().ascii_serialization();
        let path = written.strip_prefix(&origin).unwrap();

        let mut issuer = Issuer::start().await;
        let identifier = issuer.move_to(path, &path.replace("organizations", "{tenantid}"));
        issuer.key = Key::rsa("current");
        issuer.publish([&issuer.key]);
        let (process, client) = Process::start(&identifier, &Vec::from_iter(variables)).await;
        Self { issuer, identifier, client, _process: process }
    }

    fn sign(&self, claims: &Value) -> String {
        let now = get_current_timestamp();
        let common = json!({ "iss": self.identifier, "iat": now, "exp": now + 3600 });
        self.issuer.key.sign(&changed(&common, claims))
    }

    /// Checks whom a token stands for, and that it may read but is told to ask for `write`.
    async fn assert_reader(&self, claims: &Value, caller: &str, write: &str) {
        let token = self.sign(claims);
        assert_eq!(identity(&self.client, &token).await, caller);
        let client = self.client.with_token(&token);
        assert_eq!(client.call("read", json!({})).await.text().await, "read");
        let refusal = client.call("write", json!({})).await;
        assert_eq!(refusal.status, 403);
        let challenge = refusal.header("www-authenticate").unwrap();
        assert_mentions(challenge, &[&format!(r#"scope="{write}""#)]);
    }

    /// Discovers the authorization server as a client must, and checks what a strict one does.
    async fn assert_advertises_pkce(&self) {
        let http = reqwest::Client::builder().no_proxy().build().unwrap();
        let get = async |path: String| {
            let response = http.get(format!("http://{}{path}", self.client.address)).send().await;
            serde_json::from_slice::<Value>(&response.unwrap().bytes().await.unwrap()).unwrap()
        };
        let resource = get("/.well-known/oauth-protected-resource/mcp".into()).await;
        assert_eq!(resource["authorization_servers"], json!([RESOURCE]));
        let path = format!("{METADATA}{}", Url::parse(RESOURCE).unwrap().path());
        let metadata = get(path.clone()).await;
        assert_eq!(metadata["issuer"], RESOURCE);
        assert_eq!(metadata["code_challenge_methods_supported"], json!(["S256"]));
        assert_eq!(metadata["token_endpoint"], format!("{}/token", self.issuer.url));

        let fetches = self.issuer.user_agents().len();
        assert_eq!(get(path).await, metadata);
        assert_eq!(self.issuer.user_agents().len(), fetches);
    }

    async fn assert_refused(&self, claims: &Value) {
        assert_eq!(self.client.with_token(&self.sign(claims)).echo().await.status, 401, "{claims}");
    }
}

fn entra_user(tenant: &str) -> Value {
    json!({
        "aud": ENTRA_API, "azp": "c81d2e60-3f4a-4c97-a5b8-d1e07f36b924", "azpacr": "0",
        "nbf": get_current_timestamp(), "oid": "0a9e6b57-c2d4-48f3-91a0-6f7b3e5c8d21",
        "scp": "notes:read", "sub": "pairwise", "tid": tenant, "uti": "unique", "ver": "2.0",
    })
}

#[tokio::test]
async fn entra_id() {
    let recipe = Recipe::follow("Entra ID").await;
    recipe.assert_advertises_pkce().await;
    let (user, write) = (entra_user(ENTRA_TENANTS[0]), format!("{RESOURCE}/notes:write"));
    recipe.assert_reader(&user, "pairwise [notes:read]", &write).await;
    let daemon = changed(&user, &json!({ "scp": null, "roles": ["notes:read"], "sub": "daemon" }));
    recipe.assert_reader(&daemon, "daemon [notes:read]", &write).await;

    let id_token = changed(&daemon, &json!({ "azp": null, "azpacr": null }));
    recipe.assert_refused(&id_token).await;
}

#[tokio::test]
async fn entra_id_with_several_tenants() {
    let recipe = Recipe::follow("Several tenants").await;
    recipe.assert_advertises_pkce().await;
    let user = |tenant| {
        let issuer = recipe.identifier.replace("organizations", tenant);
        changed(&entra_user(tenant), &json!({ "iss": issuer }))
    };
    for tenant in ENTRA_TENANTS {
        let write = format!("{RESOURCE}/notes:write");
        recipe.assert_reader(&user(tenant), "pairwise [notes:read]", &write).await;
    }
    recipe.assert_refused(&user("e5c07b19-6d28-4a4f-83b2-9f1a0c4d7e65")).await;
}

#[tokio::test]
async fn auth0() {
    let recipe = Recipe::follow("Auth0").await;
    let userinfo = format!("{}userinfo", recipe.identifier);
    let user = json!({
        "sub": "auth0|42", "aud": [RESOURCE, userinfo], "azp": "client",
        "scope": "openid notes:read", "permissions": ["notes:read", "notes:write"],
    });
    recipe.assert_reader(&user, "auth0|42 [openid notes:read]", "notes:write").await;
    recipe.assert_refused(&changed(&user, &json!({ "aud": userinfo }))).await;
}

#[tokio::test]
async fn keycloak() {
    let recipe = Recipe::follow("Keycloak").await;
    let user = json!({
        "sub": "f3b9", "aud": [RESOURCE, "account"], "typ": "Bearer", "azp": "client",
        "scope": "profile notes:read", "realm_access": { "roles": ["notes:write"] },
    });
    recipe.assert_reader(&user, "f3b9 [profile notes:read]", "notes:write").await;
    recipe.assert_refused(&changed(&user, &json!({ "aud": "account" }))).await;
    recipe.assert_refused(&changed(&user, &json!({ "typ": "ID", "scope": null }))).await;
}

#[tokio::test]
async fn okta() {
    let recipe = Recipe::follow("Okta").await;
    let user = json!({
        "ver": 1, "jti": "AT.unique", "aud": "api://notes", "sub": "ada@example.com",
        "cid": "0oa1", "uid": "00u1", "scp": ["openid", "notes:read"],
    });
    recipe.assert_reader(&user, "ada@example.com [openid notes:read]", "notes:write").await;
    recipe.assert_refused(&changed(&user, &json!({ "aud": recipe.issuer.url }))).await;
}

#[tokio::test]
async fn cognito() {
    let recipe = Recipe::follow("Cognito").await;
    recipe.assert_advertises_pkce().await;
    let user = json!({
        "sub": "9c1e", "aud": RESOURCE, "token_use": "access", "client_id": "client",
        "username": "ada", "cognito:groups": ["staff"],
        "scope": format!("openid {RESOURCE}/notes:read"),
    });
    let write = format!("{RESOURCE}/notes:write");
    recipe.assert_reader(&user, "9c1e [openid notes:read]", &write).await;
    recipe.assert_refused(&changed(&user, &json!({ "aud": null }))).await;
    recipe.assert_refused(&changed(&user, &json!({ "token_use": "id", "scope": null }))).await;
}
