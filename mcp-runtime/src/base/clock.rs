//! Times and durations as they are stored and sent, and time limits.

use std::time::{Duration, SystemTime};

use mcp_runtime_core::duration;

use super::{Error, Result};

/// Milliseconds since 1970, which replicas can compare.
pub(crate) fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, milliseconds)
}

/// Whole milliseconds, within the integers that JavaScript can hold.
pub(crate) fn milliseconds(duration: Duration) -> u64 {
    const LARGEST: u64 = (1 << 53) - 1;
    u64::try_from(duration.as_millis()).map_or(LARGEST, |millis| millis.min(LARGEST))
}

/// Gives `work` up after `limit`, if there is one. The error calls it `what`.
pub(crate) async fn within<T>(
    limit: Option<Duration>,
    what: &str,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    let Some(limit) = limit else { return work.await };
    let late = |_| Error::fault(format!("{what} timed out after {}", duration::display(limit)));
    tokio::time::timeout(limit, work).await.map_err(late)?
}
