//! A mount, and which of its links serves a request.
//!
//! A child has one link, and so has a stateless server that all callers reach with the same
//! credentials. Otherwise each party has its own.

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures_util::future::join_all;
use tokio::time::Instant;

use super::{Remote, link::MountLink};
use crate::{
    base::{AbortOnDrop, Lock, Result, crypto},
    client::remote::{Location, Peer},
    request::{Hub, RequestContext},
};

/// Past this many, the link that has been idle the longest is closed.
const MOST_LINKS: usize = 256;

pub(super) struct MountSettings {
    pub(super) prefix: String,
    pub(super) remote: Remote,
    pub(super) peer: Peer,
    pub(super) hub: Arc<Hub>,
    pub(super) first_wait: Duration,
}

impl MountSettings {
    /// The name that the remote has for one of ours, if it could be the remote's.
    pub(super) fn own_name<'a>(&self, name: &'a str) -> Option<&'a str> {
        let rest = name.strip_prefix(&self.prefix)?;
        if self.prefix.is_empty() { Some(rest) } else { rest.strip_prefix('_') }
    }
}

struct KeptLink {
    link: Arc<MountLink>,
    used: Instant,
    _running: AbortOnDrop,
}

pub(super) struct Mount {
    pub(super) settings: Arc<MountSettings>,
    /// By the digest of the party and its headers. The shared one has an empty key.
    links: Lock<HashMap<String, KeptLink>>,
}

impl Mount {
    pub(super) fn new(settings: MountSettings) -> Self {
        Self { settings: Arc::new(settings), links: Lock::default() }
    }

    pub(super) fn start(&self) {
        self.shared();
    }

    /// There is none if only a caller has credentials.
    fn shared(&self) -> Option<Arc<MountLink>> {
        let Remote { location, revision, hooks, .. } = &self.settings.remote;
        let make = || MountLink::new(&self.settings, location.clone(), *revision, None);
        hooks.is_empty().then(|| self.get_or_start("", make))
    }

    pub(super) async fn link(&self, context: &RequestContext) -> Result<Arc<MountLink>> {
        let remote = &self.settings.remote;
        let shared = self.shared();
        let endpoint = match (&remote.location, shared) {
            (Location::Http(endpoint), None) => endpoint,
            (Location::Http(endpoint), Some(shared)) => match shared.last_revision().await {
                Some(found) if !found.is_stateless() => endpoint,
                _ => return Ok(shared),
            },
            (Location::Child(_), shared) => {
                return shared.ok_or_else(|| self.settings.peer.failure("takes no headers"));
            }
        };
        let mut endpoint = endpoint.clone();
        for hook in &remote.hooks {
            endpoint.headers = hook(endpoint.headers, context.clone()).await?;
        }
        let party = super::relay::party_of(context);
        let key = crypto::digest(&[&party, &header_text(&endpoint.headers)]);
        let make = || {
            MountLink::new(&self.settings, Location::Http(endpoint), remote.revision, Some(party))
        };
        Ok(self.get_or_start(&key, make))
    }

    fn get_or_start(&self, key: &str, make: impl FnOnce() -> MountLink) -> Arc<MountLink> {
        let mut links = self.links.lock();
        if let Some(kept) = links.get_mut(key) {
            kept.used = Instant::now();
            return Arc::clone(&kept.link);
        }
        if links.len() >= MOST_LINKS {
            let private = links.iter().filter(|(key, _)| !key.is_empty());
            let idlest = private.min_by_key(|(_, kept)| (kept.link.has_calls(), kept.used));
            if let Some(key) = idlest.map(|(key, _)| key.clone()) {
                links.remove(&key);
            }
        }
        let link = Arc::new(make());
        let running = AbortOnDrop(tokio::spawn(Arc::clone(&link).run()).abort_handle());
        let kept = KeptLink { link: Arc::clone(&link), used: Instant::now(), _running: running };
        links.insert(key.to_owned(), kept);
        link
    }

    /// The remote's instructions, unless only some may use it, or it is slow to start.
    pub(super) async fn instructions(&self) -> Option<String> {
        const LONGEST_WAIT: Duration = Duration::from_secs(3);

        let shared = self.shared().filter(|_| self.settings.remote.scopes.is_empty())?;
        let connection = shared.first_connection(LONGEST_WAIT).await?;
        let text =
            connection.introduction.instructions.as_deref().filter(|text| !text.is_empty())?;
        Some(match &*self.settings.prefix {
            "" => text.to_owned(),
            prefix => {
                format!("On the tools and prompts whose names begin with `{prefix}_`:\n{text}")
            }
        })
    }

    pub(super) async fn close(&self) {
        let links = std::mem::take(&mut *self.links.lock());
        let connections: Vec<_> = links.values().filter_map(|kept| kept.link.connected()).collect();
        drop(links);
        join_all(connections.iter().map(|connection| connection.transport.close())).await;
    }
}

fn header_text(headers: &http::HeaderMap) -> String {
    let lines =
        headers.iter().map(|(name, value)| format!("{name}:{}", value.as_bytes().escape_ascii()));
    lines.collect::<Vec<_>>().join("\n")
}
