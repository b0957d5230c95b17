//! A caller and a request as they are stored, for work that goes on without either.

use std::collections::BTreeMap;

use mcp_runtime_core::wire::Object;
use serde::{Deserialize, Serialize};

use super::Caller;
use crate::{
    base::{Error, Result},
    protocol::{Incoming, RpcRequest, decode},
};

/// Whoever stores it must seal it, or take its `secrets` out.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct StoredCaller {
    subject: String,
    tenant: Option<String>,
    scopes: Vec<String>,
    claims: Object,
    #[serde(default)]
    pub(crate) secrets: BTreeMap<String, String>,
}

impl StoredCaller {
    pub(crate) fn of(caller: &Caller) -> Self {
        Self {
            subject: caller.subject().to_owned(),
            tenant: caller.tenant().map(String::from),
            scopes: caller.scopes().map(String::from).collect(),
            claims: caller.claims().clone(),
            secrets: caller.secrets().clone(),
        }
    }

    pub(crate) fn restore(self) -> Caller {
        let mut caller = Caller::new(self.subject).in_tenant(self.tenant).with_scopes(self.scopes);
        for (name, value) in self.claims {
            caller = caller.with_claim(name, value);
        }
        for (name, value) in self.secrets {
            caller = caller.with_secret(name, value);
        }
        caller
    }
}

/// The text of a request that was admitted before.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct StoredRequest(pub(crate) String);

impl StoredRequest {
    pub(crate) fn restore(self) -> Result<RpcRequest> {
        match decode::message(self.0.into_bytes(), usize::MAX) {
            Incoming::Request(request) => Ok(request),
            _ => Err(Error::fault("a stored request is damaged")),
        }
    }
}
