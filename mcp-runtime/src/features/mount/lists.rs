//! A remote's lists. Each is fetched anew for a client that asks for it, and the last one stands in
//! while the remote is slow or away.

use std::{collections::HashMap, sync::Arc, time::Duration};

use mcp_runtime_core::template::Target;
use serde_json::value::RawValue;
use tokio::{
    sync::watch,
    time::{Instant, timeout, timeout_at},
};

use super::{
    items::{self, Entry},
    link::MountLink,
};
use crate::{
    base::{Error, Holder, Lock, Permit, Result},
    catalog::SourcedItem,
    client::ClientRequest,
    protocol::{ItemKind, List},
};

/// How long a list waits for a remote that has given one before.
const LATER_WAIT: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Wanted {
    /// The last one will do, unless the remote has said that it has changed.
    Known,
    Current,
}

pub(super) struct Listing {
    /// Whether the remote declares this kind of item.
    pub(super) is_offered: bool,
    is_stateless: bool,
    /// As the remote wrote them.
    written: Vec<Box<RawValue>>,
    entries: Vec<Entry>,
    /// By the remote's name, or by URI.
    positions: HashMap<String, usize>,
    _permit: Permit,
}

impl Listing {
    pub(super) fn items(&self) -> impl Iterator<Item = SourcedItem> {
        self.entries.iter().map(|entry| entry.item.clone())
    }

    pub(super) fn get(&self, key: &str) -> Option<&Entry> {
        self.entries.get(*self.positions.get(key)?)
    }

    pub(super) fn views(&self) -> impl Iterator<Item = &str> {
        self.entries.iter().filter_map(|entry| entry.view.as_deref())
    }

    pub(super) fn has_template_for(&self, uri: &str) -> bool {
        let target = Target::new(uri);
        let mut templates = self.entries.iter().filter_map(|entry| entry.template.as_ref());
        templates.any(|template| template.matches(&target).is_some())
    }

    /// The most bytes that the start of `uri` has in common with one that is listed.
    pub(super) fn likeness(&self, uri: &str) -> usize {
        let common =
            |key: &String| key.bytes().zip(uri.bytes()).take_while(|(a, b)| a == b).count();
        self.positions.keys().map(common).max().unwrap_or_default()
    }
}

#[derive(Default)]
pub(super) struct KeptLists([Lock<KeptList>; List::CORE.len()]);

#[derive(Default)]
struct KeptList {
    last: Option<Arc<Listing>>,
    /// Why the last attempt failed, if it did.
    failure: Option<Error>,
    /// Whether the remote has told of a change since the last attempt began.
    has_changed: bool,
    /// An attempt that is under way: its end, and until when requests wait for that.
    attempt: Option<(watch::Receiver<()>, Instant)>,
}

impl KeptLists {
    pub(super) fn note_change(&self, kind: ItemKind) {
        for list in List::CORE.into_iter().filter(|list| list.kind() == kind) {
            self.0[list as usize].lock().has_changed = true;
        }
    }
}

impl MountLink {
    fn kept(&self, list: List) -> &Lock<KeptList> {
        &self.lists.0[list as usize]
    }

    /// Requests share an attempt and its deadline, so a frozen remote delays only the first of them.
    pub(super) async fn listing(
        self: &Arc<Self>,
        list: List,
        wanted: Wanted,
    ) -> Option<Arc<Listing>> {
        let (mut ended, deadline) = {
            let mut kept = self.kept(list).lock();
            let is_new = kept.last.is_none() && kept.failure.is_none();
            if wanted == Wanted::Known && !is_new && !kept.has_changed {
                return kept.last.clone();
            }
            kept.attempt.get_or_insert_with(|| self.attempt(list, is_new)).clone()
        };
        drop(timeout_at(deadline, ended.changed()).await);
        self.kept(list).lock().last.clone()
    }

    pub(super) fn why_unlisted(&self, list: List) -> Error {
        self.kept(list).lock().failure.clone().unwrap_or_else(|| self.silent())
    }

    fn attempt(self: &Arc<Self>, list: List, is_first: bool) -> (watch::Receiver<()>, Instant) {
        let now = Instant::now();
        let mut deadline = now + LATER_WAIT.min(self.mount.first_wait);
        if is_first {
            let start = if self.connected().is_some() { now } else { self.began };
            deadline = deadline.max(start + self.mount.first_wait);
        }
        let (ending, ended) = watch::channel(());
        let this = Arc::clone(self);
        tokio::spawn(async move {
            let _ending = ending;
            let mut is_other = this.renew(list).await;
            // Whoever has joined since the change waits for this.
            if this.kept(list).lock().has_changed {
                is_other |= this.renew(list).await;
            }
            this.kept(list).lock().attempt = None;
            if is_other && Instant::now() >= deadline {
                this.announce(list.into());
            }
        });
        (ended, deadline)
    }

    /// Returns whether the list is now another.
    async fn renew(self: &Arc<Self>, list: List) -> bool {
        let last = {
            let mut kept = self.kept(list).lock();
            kept.has_changed = false;
            kept.last.clone()
        };
        let fetched = self.fetch(list, last.clone()).await;
        let mut kept = self.kept(list).lock();
        match fetched {
            Ok(listing) => {
                let is_other = last.is_none_or(|last| !Arc::ptr_eq(&last, &listing));
                (kept.last, kept.failure) = (Some(listing), None);
                is_other
            }
            Err(error) => {
                if kept.failure.is_none() {
                    tracing::warn!("`{}` failed: {error:#}", list.method());
                }
                kept.failure = Some(error);
                false
            }
        }
    }

    /// The list as it is now, which is `last` if that has the same entries.
    pub(super) async fn fetch(
        self: &Arc<Self>,
        list: List,
        last: Option<Arc<Listing>>,
    ) -> Result<Arc<Listing>> {
        /// What an item takes, as a multiple of its JSON and beside that.
        const COST: (usize, usize) = (4, 1024);

        let peer = &self.mount.peer;
        let connection = self.connection().await?;
        let capability = if list == List::Templates { List::Resources } else { list }.member();
        let is_offered = connection.introduction.capabilities.get(capability).is_some();
        let mut written: Vec<Box<RawValue>> = Vec::new();
        if is_offered {
            let request = ClientRequest::new(list.method());
            let pages = connection.pages_within(request, list.member(), peer.limits.message_bytes);
            written =
                match timeout(self.mount.remote.timeout, pages).await.map_err(|_| self.silent())? {
                    Err(error) if !error.is_unavailable() => {
                        return Err(peer.failure(format_args!("gives no list: {error}")));
                    }
                    pages => pages?,
                };
        }
        let is_stateless = connection.is_stateless();
        let is_same = |last: &Arc<Listing>| {
            (last.is_offered, last.is_stateless) == (is_offered, is_stateless)
                && last.written.iter().map(|it| it.get()).eq(written.iter().map(|it| it.get()))
        };
        if let Some(last) = last.filter(is_same) {
            return Ok(last);
        }
        let bytes = written.iter().map(|entry| entry.get().len() * COST.0 + COST.1).sum();
        let permit =
            peer.memory.take(bytes, &Holder::NOBODY).filter(|_| bytes <= peer.memory.limit / 4);
        let permit = permit.ok_or_else(|| peer.failure("has a list for which there is no room"))?;
        let mut entries = Vec::new();
        for json in &written {
            match items::entry(self, list, json.get(), is_stateless) {
                Ok(entry) => entries.extend(entry),
                Err(error) => tracing::warn!(%error, "an item of {} is left out", peer.label),
            }
        }
        let keys = entries.iter().enumerate().rev().map(|(at, entry)| (entry.key.clone(), at));
        let positions = keys.collect();
        Ok(Arc::new(Listing {
            is_offered,
            is_stateless,
            written,
            entries,
            positions,
            _permit: permit,
        }))
    }
}
