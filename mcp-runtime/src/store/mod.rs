//! What outlives a request: records, leases, logs, and the messages between replicas.
//!
//! Every back end implements [`Store`] and passes the `contract`. What is the same for all of them
//! is built on top: typed `records` with each caller's share, `leases` with their heartbeat and
//! sweep, and the `bus` with its queue.

mod backend;
mod bus;
mod contract;
mod leases;
pub(crate) mod log;
mod memory;
mod memory_log;
mod records;
#[cfg(feature = "redis")]
mod redis;
#[cfg(feature = "sqlite")]
mod sqlite;

use std::sync::Arc;

use crate::base::{Error, Limits, Result};

pub(crate) use backend::Backend;
pub use backend::{Attach, Store, Swap, Swapped};
pub use bus::Inbox;
pub(crate) use bus::{Bus, BusReceiver};
pub use contract::check_store;
pub(crate) use leases::{HEARTBEAT, LEASE, Lease, Leases};
pub(crate) use records::{Records, Stored, Table, WhenFull};
#[allow(unused_imports, reason = "only a feature that keeps a log needs them")]
pub(crate) use records::{envelope, open_envelope};

const REDIS: [&str; 7] =
    ["redis", "rediss", "redis+unix", "valkey", "valkeys", "valkey+unix", "unix"];

/// The back end that `url` names, or memory without one. It connects to no server yet.
#[cfg_attr(not(any(feature = "redis", feature = "sqlite")), expect(unused_variables))]
pub(crate) fn backend(
    url: Option<&str>,
    server: &str,
    limits: &Limits,
) -> Result<Arc<dyn Backend>> {
    let Some(url) = url else { return Ok(Arc::new(memory::Memory::new(limits.stored_bytes))) };
    let scheme = url.split_once(':').unwrap_or_default().0.to_ascii_lowercase();
    // The URL may hold a password, so no message quotes any part of it.
    match &*scheme {
        #[cfg(feature = "sqlite")]
        "sqlite" => {
            let path = &url["sqlite:".len()..];
            Ok(Arc::new(sqlite::Sqlite::open(path, server, limits.event_ttl)?))
        }
        #[cfg(not(feature = "sqlite"))]
        "sqlite" => Err(lacks_feature("sqlite")),
        #[cfg(feature = "redis")]
        scheme if REDIS.contains(&scheme) => Ok(Arc::new(redis::Redis::new(url, server)?)),
        #[cfg(not(feature = "redis"))]
        scheme if REDIS.contains(&scheme) => Err(lacks_feature("redis")),
        _ => Err(Error::fault(
            "`MCP_STORE_URL` must be like `sqlite:PATH`, `redis://HOST` or `rediss://HOST`: any \
             other store is given to the builder with `.store(…)`",
        )),
    }
}

#[cfg(not(all(feature = "redis", feature = "sqlite")))]
fn lacks_feature(feature: &str) -> Error {
    Error::fault(format!(
        "`MCP_STORE_URL` is set, but this server was built without the `{feature}` feature of \
         mcp-runtime: add the feature, or unset the variable"
    ))
}
