//! Metadata in place of that of an issuer which has PKCE, and does not say so.
//!
//! A client must refuse an authorization server whose metadata lacks
//! `code_challenge_methods_supported`, or names another issuer than the one that it asked. So this
//! server names itself as the authorization server, with the issuer's own endpoints.

use std::{sync::Arc, time::Duration};

use serde_json::json;
use tokio::{sync::Mutex, time::Instant};

use super::{issuer::Issuer, keys::KeyTimes};
use crate::{
    base::{Error, Result},
    protocol::json,
};

const LONGEST_KEPT: Duration = Duration::from_hours(1);

pub(crate) struct StandIn {
    issuer: Issuer,
    /// The identifier under which it is served.
    name: String,
    times: KeyTimes,
    /// The last fetch, and when the next is due. No caller can raise that rate.
    cached: Mutex<Option<(Result<String>, Instant)>>,
}

impl StandIn {
    pub(super) fn new(issuer: Issuer, name: String, times: KeyTimes) -> Arc<Self> {
        Arc::new(Self { issuer, name, times, cached: Mutex::default() })
    }

    pub(super) async fn metadata(self: &Arc<Self>) -> Result<String> {
        // In a task, so that a client cannot start a fetch and then hang up on it.
        tokio::spawn(Arc::clone(self).cached_or_fetched()).await.map_err(Error::internal)?
    }

    async fn cached_or_fetched(self: Arc<Self>) -> Result<String> {
        let mut cached = self.cached.lock().await;
        if let Some((metadata, _)) = cached.as_ref().filter(|(_, due)| Instant::now() < *due) {
            return metadata.clone();
        }
        let (metadata, kept) = match self.issuer.metadata().await {
            Ok(metadata) => {
                let mut members = metadata.others;
                members.insert("issuer".into(), json!(self.name));
                members.insert("jwks_uri".into(), json!(metadata.jwks_uri));
                members.entry("code_challenge_methods_supported").or_insert(json!(["S256"]));
                (Ok(json::text(&members)), self.times.lifetime / 10)
            }
            Err(problem) => {
                tracing::warn!(problem, "the issuer's metadata could not be fetched");
                let earlier = cached.take().and_then(|(metadata, _)| metadata.ok());
                let away = || Error::unavailable("the issuer's metadata could not be fetched");
                (earlier.ok_or_else(away), self.times.interval)
            }
        };
        *cached = Some((metadata.clone(), Instant::now() + kept.min(LONGEST_KEPT)));
        metadata
    }
}
