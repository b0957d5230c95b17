//! The start of a connection: in the revision that the client has chosen, or in the server's newest.

use std::{
    pin::pin,
    sync::{Arc, atomic::AtomicU64},
    time::Duration,
};

use mcp_runtime_core::{
    revision::{LATEST, LATEST_HANDSHAKE, Revision},
    wire::LogLevel,
};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::{ClientProfile, ClientRequest, Connection, Transport};
use crate::{
    base::{Error, Result, excerpt},
    protocol::{json, meta_key},
};

/// What a server says of itself.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Introduction {
    pub(crate) capabilities: Value,
    pub(crate) instructions: Option<String>,
    protocol_version: String,
    supported_versions: Vec<String>,
}

impl Connection {
    fn new(transport: Box<dyn Transport>, profile: ClientProfile) -> Self {
        let mut stamps = vec![
            (meta_key::CLIENT, json::text(&profile.info())),
            (meta_key::CAPABILITIES, json::text(&profile.capabilities)),
        ];
        stamps.extend(profile.log_level.map(|level| (meta_key::LOG_LEVEL, json::text(&level))));
        let introduction = Introduction::default();
        Self { transport, profile, stamps, introduction, requests: AtomicU64::new(0) }
    }

    /// Connects to a server that has the profile's revision.
    pub(crate) async fn open(
        transport: Box<dyn Transport>,
        profile: ClientProfile,
    ) -> Result<Arc<Self>> {
        let this = Self::new(transport, profile);
        if !this.is_stateless() {
            this.initialize(this.profile.revision).await?;
            this.set_log_level().await?;
        }
        Ok(Arc::new(this))
    }

    /// Connects to any server, which is offered `revision` if that is given.
    pub(crate) async fn negotiate(
        transport: Box<dyn Transport>,
        profile: ClientProfile,
        revision: Option<Revision>,
    ) -> Result<Arc<Self>> {
        let mut this = Self::new(transport, profile);
        (this.profile.revision, this.introduction) = match revision {
            Some(revision) if revision.is_stateless() => this.discover(revision).await?,
            Some(revision) => this.initialize(revision).await?,
            None => this.probe().await?,
        };
        if !this.is_stateless() {
            this.transport.listen().await;
            if this.introduction.capabilities.get("logging").is_some() {
                // Some servers declare it, and lack the method.
                let _ = this.set_log_level().await;
            }
        }
        Ok(Arc::new(this))
    }

    /// A server with a handshake refuses `server/discover`, or says nothing to it.
    async fn probe(&self) -> Result<(Revision, Introduction)> {
        const SILENCE: Duration = Duration::from_secs(5);

        let mut discovery = pin!(self.discover(LATEST));
        match timeout(SILENCE, &mut discovery).await {
            Ok(Ok(found)) => Ok(found),
            Ok(Err(_)) => self.initialize(LATEST_HANDSHAKE).await,
            // It may only be slow to start.
            Err(_) => tokio::select! {
                biased;
                Ok(found) = discovery => Ok(found),
                agreed = self.initialize(LATEST_HANDSHAKE) => agreed,
            },
        }
    }

    async fn discover(&self, revision: Revision) -> Result<(Revision, Introduction)> {
        let result =
            self.send_as(revision, &ClientRequest::new("server/discover"))?.result().await?;
        let introduction: Introduction = json::parse(&result)?;
        if !introduction.supported_versions.iter().any(|offered| offered == revision.as_str()) {
            return Err(Error::fault(format!("the server does not offer revision {revision}")));
        }
        Ok((revision, introduction))
    }

    async fn initialize(&self, offered: Revision) -> Result<(Revision, Introduction)> {
        let hello = ClientRequest::new("initialize")
            .with("protocolVersion", offered.as_str())
            .with("capabilities", &self.profile.capabilities)
            .with("clientInfo", &self.profile.info());
        let result = self.send_as(offered, &hello)?.result().await?;
        let introduction: Introduction = json::parse(&result)?;
        let named = &introduction.protocol_version;
        let agreed = named.parse().ok().filter(|agreed: &Revision| !agreed.is_stateless());
        let unknown = || format!("the server wants the unknown revision `{}`", excerpt(named));
        let agreed = agreed.ok_or_else(|| Error::fault(unknown()))?;
        self.transport.agree(agreed);
        let initialized = json!({ "jsonrpc": "2.0", "method": "notifications/initialized" });
        self.transport.send(initialized.to_string()).await?;
        Ok((agreed, introduction))
    }

    async fn set_log_level(&self) -> Result<()> {
        let level = self.profile.log_level.unwrap_or(LogLevel::Debug);
        self.fetch(&ClientRequest::new("logging/setLevel").with("level", &level)).await.map(drop)
    }
}
