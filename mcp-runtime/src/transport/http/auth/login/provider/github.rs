//! GitHub, which has no OIDC: its API says who the user is.

use futures_util::future::try_join_all;
use http::{StatusCode, header::RETRY_AFTER};
use mcp_runtime_core::wire::Object;
use reqwest::Url;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use super::{
    super::{
        Profile,
        admission::{AllowRules, RuleKind},
        profile::domain_of,
    },
    Endpoints, ProviderAnswer, ProviderClient,
};
use crate::base::{Error, Result};

pub(super) const PUBLIC: &str = "https://github.com";
const ORGANIZATIONS_AT_ONCE: usize = 16;

pub(super) struct GitHubApi {
    site: Url,
    api: Url,
    organizations: Vec<String>,
    reads_emails: bool,
}

impl GitHubApi {
    pub(super) fn new(site: &Url, scopes: &[String], rules: &AllowRules) -> Self {
        let host = site.host_str().unwrap_or_default();
        let mut api = site.clone();
        // GitHub's own hosting has the API on a host of its own, and an Enterprise Server under a path.
        let is_hosted = host == "github.com" || host.ends_with(".ghe.com");
        if !is_hosted || api.set_host(Some(&format!("api.{host}"))).is_err() {
            api = below(site, "api/v3");
        }
        let has_scope = scopes.iter().any(|scope| scope == "user" || scope == "user:email");
        Self {
            site: site.clone(),
            api,
            organizations: rules.values(RuleKind::Organization).map(String::from).collect(),
            reads_emails: has_scope || rules.has(RuleKind::Email) || rules.has(RuleKind::Domain),
        }
    }

    pub(super) fn endpoints(&self) -> Endpoints {
        let organizations = (!self.organizations.is_empty()).then_some("read:org");
        let scopes = organizations.into_iter().chain(self.reads_emails.then_some("user:email"));
        Endpoints {
            authorization: below(&self.site, "login/oauth/authorize"),
            token: below(&self.site, "login/oauth/access_token"),
            user_info: None,
            scopes: scopes.map(String::from).collect(),
            parameters: &[],
            uses_basic: false,
        }
    }

    pub(super) async fn profile(
        &self,
        client: &ProviderClient,
        token: &str,
    ) -> Result<Option<Profile>> {
        #[derive(Deserialize)]
        struct UserEmail {
            email: String,
            verified: bool,
            #[serde(default)]
            primary: bool,
        }

        #[derive(Deserialize)]
        struct Membership {
            state: String,
        }

        let answer = client.get(below(&self.api, "user"), token).await?;
        if answer.status == StatusCode::UNAUTHORIZED {
            return Ok(None);
        }
        let claims: Object = answer.json("its `/user`")?;
        let id = claims.get("id").and_then(Value::as_u64);
        let mut profile = Profile {
            id: id.ok_or_else(|| Error::fault("its `/user` has no `id`"))?.to_string(),
            username: claims.get("login").and_then(Value::as_str).map(String::from),
            claims,
            ..Profile::default()
        };
        if self.reads_emails {
            let mut url = below(&self.api, "user/emails");
            url.set_query(Some("per_page=100"));
            let mut emails: Vec<UserEmail> =
                if_any(&client.get(url, token).await?)?.unwrap_or_default();
            emails.retain(|email| email.verified);
            emails.sort_by_key(|email| !email.primary);
            profile.emails = emails.into_iter().map(|email| email.email).collect();
            profile.domains = profile.emails().filter_map(domain_of).collect();
        }
        for organizations in self.organizations.chunks(ORGANIZATIONS_AT_ONCE) {
            let memberships = organizations.iter().map(|organization| async move {
                let url = below(&self.api, &format!("user/memberships/orgs/{organization}"));
                let membership: Option<Membership> = if_any(&client.get(url, token).await?)?;
                let is_active = membership.is_some_and(|membership| membership.state == "active");
                Ok::<_, Error>(is_active.then(|| organization.clone()))
            });
            profile.organizations.extend(try_join_all(memberships).await?.into_iter().flatten());
        }
        Ok(Some(profile))
    }
}

fn below(base: &Url, path: &str) -> Url {
    let mut url = base.clone();
    url.set_path(&format!("{}/{path}", base.path().trim_end_matches('/')));
    url
}

/// `None` if the user has no such thing, or the app may not see it. A 403 may also be a rate limit,
/// which says nothing of that.
fn if_any<T: DeserializeOwned>(answer: &ProviderAnswer) -> Result<Option<T>> {
    let is_limited = answer.headers.contains_key(RETRY_AFTER)
        || answer.headers.get("x-ratelimit-remaining").is_some_and(|left| left == "0")
        || String::from_utf8_lossy(&answer.body).contains("rate limit");
    match answer.status {
        StatusCode::NOT_FOUND => Ok(None),
        StatusCode::FORBIDDEN if !is_limited => {
            tracing::info!("GitHub hides a user's membership or addresses: is the app approved?");
            Ok(None)
        }
        _ => answer.json("its API").map(Some),
    }
}
