//! Fetches an issuer's keys by way of its metadata. Each fetch is bounded in time and in size.

use std::time::Duration;

use reqwest::{Url, header::ACCEPT};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Map, Value};

use super::{
    settings::{ISSUER, TENANTS, is_secure},
    tenants,
};
use crate::{
    base::{Error, Result, excerpt},
    outbound::{self, Client},
};

const TIMEOUT: Duration = Duration::from_secs(5);
const LARGEST_DOCUMENT: usize = 1 << 20;

pub(super) struct Issuer {
    /// As it was given, because identifiers are compared letter by letter.
    identifier: String,
    url: Url,
    has_tenants: bool,
    /// Whether it is the provider of a login, so that only its OIDC metadata will do.
    pub(super) is_openid: bool,
    client: Client,
}

#[derive(Deserialize)]
pub(super) struct Metadata {
    /// It may have a placeholder for the tenant.
    pub(super) issuer: String,
    pub(super) jwks_uri: String,
    #[serde(flatten)]
    pub(super) others: Map<String, Value>,
}

impl Issuer {
    pub(super) fn new(identifier: &str, url: Url, has_tenants: bool) -> Self {
        let is_https = url.scheme() == "https";
        // Even an issuer on plain HTTP may have its keys at an `https` URL.
        let client = Client::with_certificates(&url, move |builder| {
            builder.https_only(is_https).timeout(TIMEOUT)
        });
        let identifier = identifier.to_owned();
        Self { identifier, url, has_tenants, is_openid: false, client }
    }

    /// The variable that names it.
    fn variable(&self) -> &'static str {
        if self.is_openid { "MCP_LOGIN_PROVIDER_URL" } else { ISSUER }
    }

    /// The metadata, and the entries of the key set. They are unparsed, so that one of a new kind does
    /// not spoil the others.
    pub(super) async fn keys(&self) -> Result<(Metadata, Vec<Value>), String> {
        #[derive(Deserialize)]
        struct KeySet {
            keys: Vec<Value>,
        }

        let metadata = self.metadata().await?;
        let location = &metadata.jwks_uri;
        let url = Url::parse(location).ok().filter(is_secure);
        let url = url.ok_or_else(|| format!("`jwks_uri` is not https: `{}`", excerpt(location)))?;
        Ok((metadata, self.get::<KeySet>(url).await?.keys))
    }

    /// Tries RFC 8414, and then the two places of OIDC discovery.
    pub(super) async fn metadata(&self) -> Result<Metadata, String> {
        let tenant = self.url.path().trim_end_matches('/');
        let mut paths = vec![
            format!("/.well-known/oauth-authorization-server{tenant}"),
            format!("/.well-known/openid-configuration{tenant}"),
            format!("{tenant}/.well-known/openid-configuration"),
        ];
        if self.is_openid {
            paths.drain(..2);
        }
        paths.dedup();
        let (mut mismatch, mut failures) = (None, Vec::new());
        for path in paths {
            let mut url = self.url.clone();
            url.set_path(&path);
            match self.get::<Metadata>(url).await {
                Ok(metadata) => match self.check(&metadata.issuer) {
                    Ok(()) => return Ok(metadata),
                    Err(problem) => mismatch = Some(format!("{path} {problem}")),
                },
                Err(failure) => failures.push(failure),
            }
        }
        Err(mismatch.unwrap_or_else(|| {
            format!(
                "{}; check that `{}` is the `iss` of the tokens",
                failures.join("; "),
                self.variable()
            )
        }))
    }

    /// Checks that metadata which names the issuer `named` is this issuer's.
    fn check(&self, named: &str) -> Result<(), String> {
        let is_template = tenants::is_template_of(named, &self.identifier);
        if named == self.identifier || is_template && self.has_tenants {
            return Ok(());
        }
        let variable = self.variable();
        let fix = if is_template && self.is_openid {
            "use the provider `entra`".to_owned()
        } else if is_template {
            format!("list the tenants that may call in `{TENANTS}` or `OAuth::tenants`")
        } else if named.contains(tenants::PLACEHOLDER) {
            format!("set `{variable}` to that, with a name such as `organizations` for the tenant")
        } else {
            format!(
                "if that is the issuer, set `{variable}` to exactly that, with any trailing slash"
            )
        };
        Err(format!("is of `{}`, not `{}`: {fix}", excerpt(named), self.identifier))
    }

    async fn get<T: DeserializeOwned>(&self, url: Url) -> Result<T, String> {
        let body = self.fetch(&url).await.map_err(|error| format!("{url}: {error:#}"))?;
        serde_json::from_slice(&body)
            .map_err(|error| format!("{url}: {}", excerpt(&error.to_string())))
    }

    async fn fetch(&self, url: &Url) -> Result<Vec<u8>> {
        let failed = |error: reqwest::Error| Error::other(error.without_url());
        let slot = self.client.slot(url).await?;
        let request = slot.http.get(url.clone()).header(ACCEPT, "application/json");
        let mut response = request.send().await.map_err(failed)?;
        if !response.status().is_success() {
            return Err(Error::fault(response.status().to_string()));
        }
        let mut body = Vec::new();
        outbound::read(&mut response, &mut body, LARGEST_DOCUMENT).await.map_err(failed)?;
        if body.len() > LARGEST_DOCUMENT {
            return Err(Error::fault(format!("over the limit of {LARGEST_DOCUMENT} bytes")));
        }
        Ok(body)
    }
}
