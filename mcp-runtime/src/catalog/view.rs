//! The catalog as one request may see it. Whatever finds, lists, completes, subscribes to or
//! suggests an item goes through here, so [`View::access`] alone decides who sees what.

use std::{
    sync::{Arc, RwLockReadGuard},
    time::Duration,
};

use mcp_runtime_core::{
    invalid::suggestion,
    rules::Address,
    template::Captures,
    wire::{Capability, internal},
};
use serde_json::json;

use super::{
    Fallback, Item, ItemInfo, Offer, Registry,
    index::{ItemIndex, Rival},
    registry::is_chosen,
};
use crate::{
    base::{Error, Result, excerpt},
    protocol::{Caching, ItemKind, List},
    request::{Choice, Principal, RequestContext},
};

/// How long a client may keep what only a new release of the server can change.
const FIXED_TTL: Duration = Duration::from_mins(1);

/// Added to the serial number of a source's item, so that it comes after the server's own.
const SOURCED: u64 = 1 << 47;
/// Added to a template's serial number, so that its instances come after every fixed resource.
const INSTANCES: u64 = 1 << 48;

/// What a request may do with an item.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    Full,
    /// It lacks a scope or a token, and is shown the item so that it can ask for one. It gets none
    /// of the item's data: no instances, completions or times.
    ListOnly,
    /// It lacks one of those. It is told so if it names the item, and otherwise learns nothing of it.
    Unlisted,
    /// For this request there is no such item.
    Hidden,
}

/// What comes of subscribing to a URI.
pub(crate) enum SubscriptionTarget {
    To(Arc<Item>, Captures),
    /// Nothing is there yet.
    Vacant,
    /// What is there is hidden. The request is answered as if nothing were, and hears of no change.
    Silent,
}

/// A part of a list, at a position that a cursor can name.
pub(crate) struct ListEntry {
    pub(crate) position: u64,
    pub(crate) item: Arc<Item>,
    pub(crate) part: ListPart,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ListPart {
    /// The item as it is described.
    Item,
    /// The item, with the time that its function gives.
    DatedItem,
    /// The resources that a template's function gives.
    Instances,
}

/// It holds the registry's lock, so it must not be kept while an author's code runs.
pub(crate) struct View<'a> {
    registry: &'a Registry,
    items: RwLockReadGuard<'a, ItemIndex>,
    /// What the sources have given the request.
    sourced: Option<Arc<ItemIndex>>,
    principal: &'a Principal,
    can_confirm: bool,
    /// `None` in the local view, to which no header and no rule applies.
    request: Option<&'a RequestContext>,
}

impl Registry {
    pub(crate) fn view<'a>(&'a self, request: &'a RequestContext) -> View<'a> {
        let exchange = request.exchange();
        View {
            principal: &exchange.origin.principal,
            can_confirm: internal::supports(exchange.capabilities, Capability::Forms),
            request: Some(request),
            sourced: self.sourced(request),
            ..self.local_view()
        }
    }

    /// The view of the user who started the process.
    pub(crate) fn local_view(&self) -> View<'_> {
        let items = self.items.read();
        let principal = &Principal::Local;
        View { registry: self, items, sourced: None, principal, can_confirm: true, request: None }
    }

    /// [`Self::local_view`], with what the sources have given `request`.
    pub(crate) fn local_view_for(&self, request: &RequestContext) -> View<'_> {
        View { sourced: self.sourced(request), ..self.local_view() }
    }

    /// How an answer may be cached that is the same for every request.
    pub(crate) fn caching(&self) -> Caching {
        let ttl = if self.offers().has(Offer::Catalog) { Duration::ZERO } else { FIXED_TTL };
        Caching { ttl, is_public: !self.options.has_verifier }
    }
}

impl View<'_> {
    /// The server's own items, and then those of its sources.
    fn indexes(&self) -> impl Iterator<Item = &ItemIndex> {
        std::iter::once(&*self.items).chain(self.sourced.as_deref())
    }

    fn access(&self, item: &Arc<Item>) -> Access {
        if self.items.selection().is_switched_on(item) {
            self.access_when_on(item)
        } else {
            Access::Hidden
        }
    }

    /// What the access is while the item's toolset is switched on.
    fn access_when_on(&self, item: &Arc<Item>) -> Access {
        if !is_chosen(item, &self.items.selection().choice) || self.is_hidden_from_request(item) {
            Access::Hidden
        } else if self.principal.holds(&item.scopes) && (item.is_anonymous || !self.is_guest()) {
            Access::Full
        } else if self.is_shown_without_access(item) {
            Access::ListOnly
        } else {
            Access::Unlisted
        }
    }

    fn is_guest(&self) -> bool {
        self.registry.is_guest(self.principal)
    }

    /// A guest is shown tools, since a call of one is what has its user sign in.
    fn is_shown_without_access(&self, item: &Item) -> bool {
        (item.scopes.is_empty() || self.registry.options.shows_scoped_items)
            && (item.as_tool().is_some() || !self.is_guest())
    }

    fn is_hidden_from_request(&self, item: &Arc<Item>) -> bool {
        if !self.can_confirm && self.needs_confirmation(item) {
            return true;
        }
        // A recovered task was let in by a request whose headers are gone.
        let request = self.request.filter(|request| !request.exchange().is_detached());
        let Some(request) = request else { return false };
        let parent = item.as_resource().and_then(|resource| resource.parent.as_deref());
        let parent = parent.and_then(|key| self.items.get(List::Resources, key));
        if parent.is_some_and(|parent| self.is_hidden_from_request(parent)) {
            return true;
        }
        let declared = request.client_capabilities();
        if item.only_for.is_some_and(|needed| !internal::supports(declared, needed)) {
            return true;
        }
        let mut rules = self.registry.options.rules.iter();
        self.request_choice().is_some_and(|choice| !is_chosen(item, choice))
            || rules.any(|rule| !rule(&ItemInfo(Arc::clone(item)), request))
    }

    /// What the request has chosen by its headers, unless that is everything.
    fn request_choice(&self) -> Option<&Choice> {
        self.request?.exchange().origin.carrier.as_ref()?.choice()
    }

    /// Checks a request's choice. The error gives away no toolset that may be hidden.
    pub(crate) fn check_choice(&self, choice: &Choice) -> Result<()> {
        let selection = self.items.selection();
        // Without toolsets, the header can neither hide an item nor ask for one.
        if selection.toolsets.is_empty() {
            return Ok(());
        }
        selection.check(choice.toolsets.as_deref().unwrap_or_default(), |name| {
            !self.registry.has_rules()
                && selection.choice.has_toolset(name)
                && selection.toolsets[name]
        })
    }

    /// Whether [`Self::access`] is full for every request.
    fn is_for_everyone(&self, item: &Item) -> bool {
        item.scopes.is_empty() && !self.depends_on_client(item)
    }

    /// Whether the item is hidden from some requests: by what the client declares, by its toolset,
    /// or by an author's rule.
    fn depends_on_client(&self, item: &Item) -> bool {
        self.needs_confirmation(item)
            || item.only_for.is_some()
            || self.registry.has_rules()
            || item.toolset.is_some()
    }

    /// Whether the item is hidden from a client that cannot ask its user.
    fn needs_confirmation(&self, item: &Item) -> bool {
        self.registry.options.confirm_fallback == Fallback::Hide
            && item.as_tool().is_some_and(|tool| tool.confirm.is_some())
    }

    /// The item of this name or key, unless it is hidden.
    fn get(&self, list: List, key: &str) -> Option<&Arc<Item>> {
        self.indexes()
            .find_map(|index| index.get(list, key))
            .filter(|item| self.access(item) != Access::Hidden)
    }

    /// The resource at `uri`, unless it is hidden. No less specific template stands in for it then,
    /// since that may well serve the same data.
    fn resolve(&self, uri: &str) -> Option<(Arc<Item>, Captures)> {
        self.indexes()
            .find_map(|index| index.resolve(uri))
            .filter(|(item, _)| self.access(item) != Access::Hidden)
    }

    /// Refuses values that a template has matched, if they belong to a more specific resource.
    fn check_rivals(&self, item: &Item, captures: &Captures, uri: &str) -> Result<()> {
        let find = |_| self.indexes().find_map(|index| index.rivals().find(item, captures));
        let rival = item.template().and_then(find);
        let Some(Rival { item: rival, is_same_path }) = rival else { return Ok(()) };
        match self.access(rival) {
            Access::Hidden => Err(not_found(uri)),
            Access::Full if is_same_path => {
                let message =
                    format!("`{}` spells the path of {rival}: write it plainly", excerpt(uri));
                Err(Error::invalid_params(message).with_data(json!({ "uri": uri })))
            }
            Access::Full | Access::ListOnly | Access::Unlisted => self.require_full_access(rival),
        }
    }

    fn require_full_access(&self, item: &Arc<Item>) -> Result<()> {
        if self.access(item) == Access::Full {
            return Ok(());
        }
        if self.is_guest() {
            return Err(Error::unauthorized(format!("{item} needs a user who has signed in")));
        }
        Err(Error::missing_scopes(&item.scopes))
    }

    /// The item that a request may invoke by this name or URI, with the URI's variables.
    pub(crate) fn find(&self, kind: ItemKind, subject: &str) -> Result<(Arc<Item>, Captures)> {
        let (item, captures) = if kind == ItemKind::Resource {
            self.resolve(subject).ok_or_else(|| not_found(subject))?
        } else {
            let item = self.get(kind.list(), subject);
            (
                Arc::clone(item.ok_or_else(|| self.unknown(kind.list(), subject))?),
                Captures::default(),
            )
        };
        self.require_full_access(&item)?;
        self.check_rivals(&item, &captures, subject)?;
        Ok((item, captures))
    }

    /// A toolset's switch can change while a subscription lasts, so that is left to
    /// [`Self::is_switched_off`] at each change.
    pub(crate) fn subscription(&self, uri: &str) -> Result<SubscriptionTarget> {
        let Some((item, captures)) = self.indexes().find_map(|index| index.resolve(uri)) else {
            return Ok(SubscriptionTarget::Vacant);
        };
        if self.access(&item) != Access::Hidden {
            self.require_full_access(&item)?;
        }
        if self.access_when_on(&item) != Access::Full
            || self.check_rivals(&item, &captures, uri).is_err()
        {
            return Ok(SubscriptionTarget::Silent);
        }
        Ok(SubscriptionTarget::To(item, captures))
    }

    /// Whether the resource at `uri` is hidden by its toolset's switch.
    pub(crate) fn is_switched_off(&self, uri: &str) -> bool {
        let selection = self.items.selection();
        selection.toolsets.values().any(|is_on| !is_on)
            && self.items.resolve(uri).is_some_and(|(item, _)| !selection.is_switched_on(&item))
    }

    /// An item that the request is shown in `list`.
    pub(crate) fn listed(&self, list: List, key: &str) -> Option<(Arc<Item>, Access)> {
        let item = self.get(list, key)?;
        let access = self.access(item);
        (access != Access::Unlisted).then(|| (Arc::clone(item), access))
    }

    /// The items that may be suggested. Without a request, there is no telling which a rule hides.
    pub(crate) fn usable(&self, list: List) -> impl Iterator<Item = &Arc<Item>> {
        let can_tell = self.request.is_some() || !self.registry.has_rules();
        let items = self.indexes().flat_map(move |index| index.of_list(list).items.values());
        items.filter(move |item| can_tell && self.access(item) == Access::Full)
    }

    /// The error for a name that is not there, with the nearest name that is.
    pub(crate) fn unknown(&self, list: List, name: &str) -> Error {
        let hint = suggestion(name, self.usable(list).map(|item| item.name()));
        let noun = list.member().trim_end_matches('s');
        Error::invalid_params(format!("unknown {noun} `{}`{hint}", excerpt(name)))
    }

    /// Words that suggest the nearest URI or template, if nothing is at `uri`.
    pub(crate) fn suggest_uri(&self, uri: &str) -> String {
        if self.resolve(uri).is_some() {
            return String::new();
        }
        let resources = self.usable(List::Resources).chain(self.usable(List::Templates));
        suggestion(uri, resources.filter_map(|item| item.address()).map(Address::as_str))
    }

    /// The result of a whole list, if it is the same for every request.
    pub(crate) fn cached_list(&self, list: List) -> Option<Arc<str>> {
        if self.request_choice().is_some() || self.sourced.is_some() || self.is_guest() {
            return None;
        }
        let write = || {
            let entries = self.parts(list).map(|(_, item, _)| item.listing());
            let is_fixed = |(_, item, part): (_, &Arc<Item>, _)| {
                part == ListPart::Item && self.is_for_everyone(item)
            };
            self.parts(list).all(is_fixed).then(|| list.result(entries))
        };
        self.items.of_list(list).listing.get_or_init(write).clone()
    }

    /// What the request is shown of a list, and how that may be cached.
    pub(crate) fn list(&self, list: List) -> (Vec<ListEntry>, Caching) {
        let mut entries = Vec::new();
        let is_private =
            self.request_choice().is_some() || self.sourced.is_some() || self.is_guest();
        let mut caching = if is_private { Caching::default() } else { self.registry.caching() };
        for (position, item, part) in self.parts(list) {
            caching.is_public &= self.is_for_everyone(item);
            if part != ListPart::Item || self.depends_on_client(item) {
                caching = Caching::default();
            }
            let part = match (self.access(item), part) {
                (Access::Full, part) => part,
                (Access::ListOnly, ListPart::Item | ListPart::DatedItem) => ListPart::Item,
                (Access::ListOnly, ListPart::Instances)
                | (Access::Unlisted | Access::Hidden, _) => continue,
            };
            entries.push(ListEntry { position, item: Arc::clone(item), part });
        }
        (entries, caching)
    }

    /// Every part of a list that the process has chosen, whoever asks.
    fn parts(&self, list: List) -> impl Iterator<Item = (u64, &Arc<Item>, ListPart)> {
        let items = self.items.of_list(list).items.iter().map(|(serial, item)| {
            let is_dated =
                item.as_resource().is_some_and(|details| details.last_modified.is_some());
            (*serial, item, if is_dated { ListPart::DatedItem } else { ListPart::Item })
        });
        let templates =
            self.items.of_list(List::Templates).items.iter().filter(move |(_, item)| {
                list == List::Resources
                    && item.as_resource().is_some_and(|details| details.list.is_some())
            });
        let instances =
            templates.map(|(serial, item)| (serial + INSTANCES, item, ListPart::Instances));
        let sourced = self.sourced.iter().flat_map(move |index| &index.of_list(list).items);
        let sourced = sourced.map(|(serial, item)| (serial + SOURCED, item, ListPart::Item));
        let selection = self.items.selection();
        items.chain(sourced).chain(instances).filter(move |(_, item, _)| {
            item.is_listed && selection.is_switched_on(item) && is_chosen(item, &selection.choice)
        })
    }
}

/// The error for a URI at which there is nothing.
pub(crate) fn not_found(uri: &str) -> Error {
    Error::not_found(format!("resource not found: {}", excerpt(uri)))
        .with_data(json!({ "uri": uri }))
}
