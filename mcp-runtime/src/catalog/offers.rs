//! What a server can do, as derived from its items. Capabilities are never declared by hand.

use std::sync::atomic::{AtomicU16, Ordering::Relaxed};

use mcp_runtime_core::revision::{Feature, Revision};

use super::{Argument, Item};
use crate::{
    protocol::ItemKind,
    request::{Requirement, Topic},
};

#[derive(Clone, Copy)]
pub(crate) enum Offer {
    Tools,
    Resources,
    Prompts,
    Completions,
    Logging,
    /// A function gives a part of `resources/list`.
    LiveList,
    /// Something holds a [`Notifier`](crate::Notifier).
    Notifier,
    /// Something holds a [`Catalog`](crate::Catalog).
    Catalog,
    /// An item is `anonymous`, so a client may come without a token.
    Guests,
}

impl Offer {
    /// `None` for a kind that a protocol extension serves.
    pub(crate) fn of(kind: ItemKind) -> Option<Self> {
        match kind {
            ItemKind::Tool => Some(Self::Tools),
            ItemKind::Resource => Some(Self::Resources),
            ItemKind::Prompt => Some(Self::Prompts),
            _ => None,
        }
    }
}

/// An offer is never taken back, because clients have been told of it.
#[derive(Default)]
pub(crate) struct Offers(AtomicU16);

impl Offers {
    pub(crate) fn has(&self, offer: Offer) -> bool {
        self.0.load(Relaxed) & 1 << offer as u16 != 0
    }

    pub(crate) fn add(&self, offer: Offer) {
        if self.has(offer) {
            return;
        }
        self.0.fetch_or(1 << offer as u16, Relaxed);
        if let Offer::Catalog = offer {
            use Offer::{Completions, Logging, Prompts, Resources, Tools};
            for implied in [Tools, Resources, Prompts, Completions, Logging] {
                self.add(implied);
            }
        }
    }

    pub(super) fn add_kind(&self, kind: ItemKind) {
        if let Some(offer) = Offer::of(kind) {
            self.add(offer);
        }
    }

    pub(super) fn add_for(&self, item: &Item) {
        self.add_kind(item.kind());
        let resource = item.as_resource();
        let offers = [
            (
                Offer::Completions,
                matches!(item.kind(), ItemKind::Resource | ItemKind::Prompt)
                    && item.signature.arguments.iter().any(Argument::can_complete),
            ),
            (Offer::Logging, item.holds_context()),
            (Offer::Guests, item.is_anonymous),
            (
                Offer::LiveList,
                resource.is_some_and(|r| r.list.is_some() || r.last_modified.is_some()),
            ),
            (Offer::Notifier, item.requirements.contains(&Requirement::Notifier)),
            (Offer::Catalog, item.requirements.contains(&Requirement::Catalog)),
        ];
        offers.into_iter().filter(|(_, holds)| *holds).for_each(|(offer, _)| self.add(offer));
    }

    pub(crate) fn resource_updates(&self) -> bool {
        self.has(Offer::Resources) && self.has(Offer::Notifier)
    }

    pub(crate) fn resource_list_changes(&self, revision: Revision) -> bool {
        let instances_change = self.has(Offer::Notifier) && self.has(Offer::LiveList);
        self.has(Offer::Catalog) || instances_change && Feature::InstanceChanges.is_in(revision)
    }

    /// The lists that a handshake client hears of without asking.
    pub(crate) fn changing_lists(&self, revision: Revision) -> impl Iterator<Item = Topic> {
        let all = self.has(Offer::Catalog);
        let resources = self.resource_list_changes(revision);
        let lists = [(Topic::Tools, all), (Topic::Prompts, all), (Topic::Resources, resources)];
        lists.into_iter().filter_map(|(topic, can_change)| can_change.then_some(topic))
    }
}
