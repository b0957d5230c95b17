//! A request as it is stored, for work that outlives it.

use serde::{Deserialize, Serialize};

use crate::{
    base::{Error, Result},
    protocol::{Incoming, RpcRequest, decode},
};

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
