//! What a load balancer asks. It does so by address, and has no token.

use std::time::Duration;

use http::{Response, StatusCode};
use tokio::time::timeout;

use super::{Endpoint, HttpBody, respond};

/// Probes commonly give up after a second.
const PATIENCE: Duration = Duration::from_millis(800);

/// `/health`: whether the process serves at all.
pub(super) fn health() -> Response<HttpBody> {
    respond::typed(StatusCode::OK, "text/plain", HttpBody::small("ok\n"))
}

/// `/ready`: whether it should be sent requests.
pub(super) async fn ready(endpoint: &Endpoint) -> Response<HttpBody> {
    let Err(reason) = check(endpoint).await else { return health() };
    respond::typed(StatusCode::SERVICE_UNAVAILABLE, "text/plain", HttpBody::small(reason))
}

async fn check(endpoint: &Endpoint) -> Result<(), &'static str> {
    if endpoint.server.lifecycle.is_stopping() {
        return Err("the server is stopping\n");
    }
    // In another app, no request would come to have it made.
    if !matches!(timeout(Duration::ZERO, endpoint.make_state()).await, Ok(Ok(()))) {
        return Err("the server's state is not made yet\n");
    }
    endpoint.server.start();
    match timeout(PATIENCE, endpoint.store.ping()).await {
        Ok(Ok(())) => Ok(()),
        Ok(Err(_)) | Err(_) => Err("the store is away\n"),
    }
}
