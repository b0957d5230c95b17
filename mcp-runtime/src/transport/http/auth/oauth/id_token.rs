//! An OIDC provider's metadata and ID tokens, for a login.

use mcp_runtime_core::wire::Object;
use reqwest::Url;
use serde::de::DeserializeOwned;

use super::{
    claims::Rules,
    issuer::Issuer,
    jwt::Jwt,
    keys::{KeyCache, KeyTimes},
    tenants::Tenants,
};
use crate::base::{Error, Result};

pub(crate) struct IdTokens {
    jwt: Jwt,
    client_id: String,
}

impl IdTokens {
    /// `url` is `issuer`, parsed.
    pub(crate) fn new(issuer: &str, url: Url, client_id: &str, has_tenants: bool) -> Result<Self> {
        let mut issuer = Issuer::new(issuer, url, has_tenants);
        issuer.is_openid = true;
        let rules = Rules {
            is_for_access: false,
            audiences: vec![client_id.to_owned()],
            tenants: has_tenants.then_some(Tenants::ALL),
            scope_claims: Vec::new(),
            caller: None,
        };
        let jwt = Jwt::new(KeyCache::new(issuer, KeyTimes::default())?, rules);
        Ok(Self { jwt, client_id: client_id.to_owned() })
    }

    /// The provider's metadata, which is cached with its keys.
    pub(crate) async fn metadata<T: DeserializeOwned>(&self) -> Result<T> {
        let keys = self.jwt.keys.current().await?;
        T::deserialize(&keys.metadata.others)
            .map_err(|error| Error::fault(format!("its metadata is not usable: {error}")))
    }

    /// The claims of a token that the provider has signed for this client.
    pub(crate) async fn open(&self, token: &str) -> Result<Object> {
        let refuse = |why| Error::fault(format!("its ID token is not valid: {why}"));
        let caller = self.jwt.judge(token).await?.map_err(|flaw| refuse(format!("{flaw:?}")))?;
        if caller.claim("azp").is_some_and(|party| *party != *self.client_id) {
            return Err(refuse("its `azp` is another client".to_owned()));
        }
        Ok(caller.claims().clone())
    }
}
