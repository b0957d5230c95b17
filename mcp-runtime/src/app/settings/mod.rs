//! A server's settings, from the builder and the environment.

pub(super) mod table;
pub(super) mod variables;

use std::{path::PathBuf, sync::Arc, time::Duration};

use super::package::Package;
use crate::{
    base::{Error, Limits, Masking, Result},
    catalog::{BoxedSource, CatalogOptions, Fallback},
    engine::{Observer, ProtocolExtension},
    protocol::{ServerInfo, StateKeys},
    request::Choice,
    store::{Backend, Store},
};

#[cfg(any(feature = "login", feature = "webhooks"))]
use crate::outbound::CallbackHosts;

#[derive(Default)]
pub(super) struct Settings {
    pub(super) info: ServerInfo,
    #[cfg(feature = "package")]
    pub(super) package: Package,
    pub(super) limits: Limits,
    pub(super) timeout: Option<Duration>,
    pub(super) page_size: Option<usize>,
    pub(super) catalog: CatalogOptions,
    pub(super) choice: Choice,
    pub(super) confirm_fallback: Option<Fallback>,
    #[cfg(feature = "cli")]
    pub(super) author_options: super::cli::AuthorOptions,
    pub(super) has_strict_arguments: bool,
    pub(super) ignores_unknown_keys: bool,
    pub(super) masking: Option<Masking>,
    #[cfg(feature = "search")]
    pub(super) has_search: bool,
    pub(super) extensions: Vec<Arc<dyn ProtocolExtension>>,
    pub(super) sources: Vec<Box<dyn BoxedSource>>,
    #[cfg(feature = "mount")]
    pub(super) mounts: Vec<(String, crate::features::mount::Remote)>,
    pub(super) observers: Vec<Observer>,
    pub(super) trace: Option<PathBuf>,
    pub(super) state_key: Option<String>,
    store: Option<Arc<dyn Backend>>,
    store_url: Option<String>,
    #[cfg(any(feature = "login", feature = "webhooks"))]
    pub(super) callback_hosts: Vec<String>,
    #[cfg(feature = "http")]
    pub(super) http: crate::transport::http::HttpSettings,
}

/// # Stores
impl<Items, States> super::ServerBuilder<Items, States> {
    /// Keeps tasks, sessions and events in a [`Store`] of your own. `MCP_STORE_URL` overrides it.
    ///
    /// Replicas must have the same [`state_key`](Self::state_key), and the build fails without one.
    pub fn store(self, store: impl Store) -> Self {
        self.set(|settings| {
            settings.store = Some(Arc::new(store));
            settings.store_url = None;
        })
    }

    /// Keeps tasks, sessions and events outside this process. `MCP_STORE_URL` overrides it.
    ///
    /// With the feature `sqlite`, `sqlite:PATH` keeps them in a file, which lasts through a restart
    /// and needs no other setting.
    ///
    /// With the feature `redis`, `redis://USER:PASSWORD@HOST:PORT/DATABASE`, or `rediss://…` for
    /// TLS, keeps them in Valkey or Redis, so that any replica can serve any request. Replicas must
    /// have the same [`name`](Self::name) and [`state_key`](Self::state_key), and the build fails
    /// without a key. The store need not be up yet.
    ///
    /// ```
    /// use mcp_runtime::prelude::*;
    ///
    /// # let key = "5e".repeat(32);
    /// let server = server![].store_url("redis://127.0.0.1:6379").state_key(key).build()?;
    /// # Ok::<(), mcp_runtime::Error>(())
    /// ```
    #[cfg(any(feature = "redis", feature = "sqlite"))]
    pub fn store_url(self, url: impl Into<String>) -> Self {
        self.set(|settings| settings.store_url = Some(url.into()))
    }
}

impl Settings {
    pub(super) fn new(package: &Package) -> Self {
        Self {
            info: ServerInfo::new(package.name, package.version),
            #[cfg(feature = "package")]
            package: package.clone(),
            ..Self::default()
        }
    }

    #[cfg(any(feature = "login", feature = "webhooks"))]
    pub(super) fn callback_hosts(&self) -> Result<CallbackHosts> {
        CallbackHosts::parse(self.callback_hosts.iter().map(String::as_str))
    }

    /// Reads the environment and checks everything. Gives the state keys and the store.
    pub(super) fn complete(&mut self) -> Result<(StateKeys, Arc<dyn Backend>)> {
        self.read_variables()?;
        self.limits.check()?;
        self.catalog.confirm_fallback = self.confirm_fallback.unwrap_or_default();
        self.timeout.map(mcp_runtime_core::duration::check_timeout).transpose()?;
        if self.page_size == Some(0) {
            return Err(Error::fault("`page_size` must be at least 1"));
        }

        let url = self.store_url.take();
        let backend = match self.store.take() {
            Some(own) if url.is_none() => own,
            _ => crate::store::backend(url.as_deref(), &self.info.name, &self.limits)?,
        };
        let key = self.state_key.take().or_else(|| backend.state_key().map(String::from));
        #[cfg(all(feature = "cli", unix))]
        let key = key.or_else(super::cli::reload::inherited_key);
        let keys = match key {
            Some(key) => StateKeys::parse(&key).ok_or_else(|| {
                Error::fault(
                    "`MCP_STATE_KEY` must be 64 hex digits, or several such keys with commas \
                     between them: make one with `openssl rand -hex 32`",
                )
            })?,
            None if backend.outlives_process() => {
                return Err(Error::fault(
                    "replicas that share a store must share a key too: set `MCP_STATE_KEY` to the \
                     output of `openssl rand -hex 32`",
                ));
            }
            None => StateKeys::default(),
        };
        Ok((keys, backend))
    }
}
