//! Finds items by name or by URI, whoever asks. Requests go through the view.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, OnceLock},
};

use mcp_runtime_core::{
    rules::Address,
    template::{Captures, Index, Target, UriTemplate},
    uri::equivalence_key,
};

use super::{Item, registry::Selection, rivals::Rivals};
use crate::{
    base::{Error, Result},
    protocol::List,
};

/// The items of one list.
#[derive(Default)]
pub(super) struct ListIndex {
    /// By serial number, which is the order of the listing and survives removals.
    pub(super) items: BTreeMap<u64, Arc<Item>>,
    by_key: HashMap<String, (u64, Arc<Item>)>,
    by_alias: HashMap<String, Arc<Item>>,
    /// The whole result, for a list that is the same for every request. `None` for any other.
    pub(super) listing: OnceLock<Option<Arc<str>>>,
}

#[derive(Default)]
pub(super) struct ItemIndex {
    lists: [ListIndex; List::ALL.len()],
    /// Fixed URIs as they were written.
    exact: HashMap<String, Arc<Item>>,
    templates: Index<Arc<Item>>,
    rivals: OnceLock<Rivals>,
    next_serial: u64,
    /// It is here so that no cached listing outlives a change to it.
    selection: Selection,
}

impl ItemIndex {
    pub(super) fn of_list(&self, list: List) -> &ListIndex {
        &self.lists[list as usize]
    }

    pub(super) fn items(&self) -> impl Iterator<Item = &Arc<Item>> {
        self.lists.iter().flat_map(|index| index.items.values())
    }

    pub(super) fn selection(&self) -> &Selection {
        &self.selection
    }

    pub(super) fn change_selection(&mut self) -> &mut Selection {
        self.forget_listings();
        &mut self.selection
    }

    pub(super) fn insert(&mut self, item: Arc<Item>) -> Result<List> {
        let (list, key) = item.list_and_key();
        if let Some((_, first)) = self.of_list(list).by_key.get(&key) {
            return Err(Error::fault(match item.address() {
                Some(address) => format!("{item} and {first} both claim `{}`", address.as_str()),
                None => format!("there is already a {first}"),
            }));
        }
        let mut names =
            std::iter::once(key.as_str()).chain(item.aliases.iter().map(String::as_str));
        if let Some((name, first)) = names.find_map(|name| Some((name, self.get(list, name)?))) {
            return Err(Error::fault(format!("{item} and {first} both answer to `{name}`")));
        }
        self.selection.note(&item);
        let serial = self.next_serial;
        self.next_serial += 1;
        match item.address() {
            Some(Address::Fixed(uri)) => drop(self.exact.insert(uri.to_string(), item.clone())),
            Some(Address::Template(template)) => self.templates.insert(template, item.clone()),
            None => {}
        }
        let index = &mut self.lists[list as usize];
        index.items.insert(serial, Arc::clone(&item));
        index.by_alias.extend(item.aliases.iter().map(|alias| (alias.clone(), Arc::clone(&item))));
        index.by_key.insert(key, (serial, item));
        self.forget_listings();
        Ok(list)
    }

    /// Has a fixed resource answer to `uri` too.
    pub(super) fn alias(&mut self, uri: &str, item: Arc<Item>) {
        self.exact.insert(uri.to_owned(), item);
    }

    pub(super) fn remove(&mut self, list: List, key: &str) -> bool {
        let index = &mut self.lists[list as usize];
        let Some((serial, item)) = index.by_key.remove(key) else { return false };
        index.items.remove(&serial);
        item.aliases.iter().for_each(|alias| drop(index.by_alias.remove(alias)));
        match item.address() {
            Some(Address::Fixed(uri)) => drop(self.exact.remove(uri.as_str())),
            Some(Address::Template(_)) => {
                self.templates = Index::default();
                for item in index.items.values() {
                    if let Some(Address::Template(template)) = item.address() {
                        self.templates.insert(template, Arc::clone(item));
                    }
                }
            }
            None => {}
        }
        self.forget_listings();
        true
    }

    fn forget_listings(&mut self) {
        self.lists.iter_mut().for_each(|index| index.listing = OnceLock::new());
        self.rivals.take();
    }

    /// The item that has this key, or this alias.
    pub(super) fn get(&self, list: List, key: &str) -> Option<&Arc<Item>> {
        let index = self.of_list(list);
        index.by_key.get(key).map(|(_, item)| item).or_else(|| index.by_alias.get(key))
    }

    /// The resource at `uri`: a fixed one, or else the most specific template that matches.
    pub(super) fn resolve(&self, uri: &str) -> Option<(Arc<Item>, Captures)> {
        const LONGEST_URI: usize = 1 << 16;
        if uri.len() > LONGEST_URI {
            return None;
        }
        let equivalent = || {
            let key = (!is_plainly_normal(uri)).then(|| equivalence_key(uri));
            self.get(List::Resources, key.as_deref().unwrap_or(uri))
        };
        let fixed = self.exact.get(uri).or_else(|| (!self.exact.is_empty()).then(equivalent)?);
        if let Some(item) = fixed {
            return Some((Arc::clone(item), Captures::default()));
        }
        let target = Target::new(uri);
        let (template, item, captures) =
            self.best_match(&target).or_else(|| self.best_match(&target.without_root_slash()?))?;
        // Each turn leaves fewer escapes.
        match template.with_slashes_unescaped(&captures) {
            Some(plainer) => self.resolve(&plainer),
            None => Some((Arc::clone(item), captures)),
        }
    }

    fn best_match(&self, target: &Target<'_>) -> Option<(&UriTemplate, &Arc<Item>, Captures)> {
        let matches = self.templates.candidates(target).into_iter().filter_map(|item| {
            let template = item.template()?;
            Some((template, item, template.matches(target)?))
        });
        matches.min_by_key(|(template, ..)| UriTemplate::precedence(template))
    }

    pub(super) fn rivals(&self) -> &Rivals {
        self.rivals.get_or_init(|| Rivals::new(self.items()))
    }
}

/// Whether `uri` is surely its own equivalence key: it has no capital, escape, port, dot segment or
/// closing slash. Most URIs are, and need not be parsed.
fn is_plainly_normal(uri: &str) -> bool {
    let is_plain = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.' | b'_' | b'/');
    uri.split_once("://").is_some_and(|(scheme, rest)| {
        scheme.bytes().chain(rest.bytes()).all(is_plain)
            && !rest.contains("/.")
            && !rest.ends_with('/')
    })
}
