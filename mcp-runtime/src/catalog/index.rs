//! Finds items by name or by URI, whoever asks. Requests go through the view.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, OnceLock},
};

use mcp_runtime_core::{
    rules::Address,
    template::{Captures, Index, Place, Target, UriTemplate},
    uri::{equivalence_key, loosen},
};

use super::{Item, registry::Selection, variables::with_usual_forms};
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

/// Keeps a template from being handed what belongs to a more specific resource.
///
/// `docs://all/{+path}` reads the same file for `drafts//a.md` as `docs://all/drafts/{+path}` does
/// for `a.md`, and would do so without the second one's scopes. So the values that a template has
/// matched are written out again, and held against the other resources in their [loose](loosen) form.
pub(super) struct Rivals {
    fixed: HashMap<String, Arc<Item>>,
    templates: Index<(UriTemplate, Arc<Item>)>,
    /// Every resource's loose text up to its first variable, in lower case.
    prefixes: Vec<(String, Arc<Item>)>,
    /// By a template's text: whether any more specific resource begins as it does.
    is_contested: HashMap<String, OnceLock<bool>>,
}

/// A more specific resource, for which a URI's values could stand.
pub(super) struct Rival<'a> {
    pub(super) item: &'a Arc<Item>,
    /// Whether the URI is an odd way to write that resource's path. If not, it may well mean
    /// something else, as one with a query does.
    pub(super) is_same_path: bool,
}

impl Rivals {
    pub(super) fn new<'a>(items: impl Iterator<Item = &'a Arc<Item>>) -> Self {
        let mut rivals = Self {
            fixed: HashMap::new(),
            templates: Index::default(),
            prefixes: Vec::new(),
            is_contested: HashMap::new(),
        };
        for item in items {
            let Some(address) = item.address() else { continue };
            rivals.prefixes.push((prefix(address.as_str()), Arc::clone(item)));
            match address {
                Address::Fixed(uri) => {
                    rivals.fixed.insert(fixed_key(uri.as_str()), Arc::clone(item));
                }
                Address::Template(template) => {
                    let loose = UriTemplate::new(&loosen(template.as_str()));
                    let loose = loose.unwrap_or_else(|_| template.clone());
                    rivals.templates.insert(&loose.clone(), (loose, Arc::clone(item)));
                    rivals.is_contested.insert(template.as_str().to_owned(), OnceLock::new());
                }
            }
        }
        rivals
    }

    /// The resource to which the values that `item` has matched belong, if it is another.
    pub(super) fn find(&self, item: &Item, captures: &Captures) -> Option<Rival<'_>> {
        let template = item.template().filter(|template| self.has_any(template))?;
        let uri = item.normal_uri(captures)?;
        if let Some(rival) = self.at(&uri, template) {
            let path = uri.split_once("://").map_or(&*uri, |(_, rest)| rest);
            let is_odd = ["%2F", "%5C", "//", "./"].iter().any(|odd| path.contains(odd));
            // `pkg/{name}/{version}` has no more claim to `@types/node` than `pkg/{name}` has.
            let is_named = rival.template().is_none_or(|other| letters(other) > letters(template));
            return Some(Rival { item: rival, is_same_path: is_odd && is_named });
        }
        if let Some(rival) = with_usual_forms(captures).and_then(|usual| self.find(item, &usual)) {
            return Some(Rival { is_same_path: false, ..rival });
        }
        template.variables().iter().find(|variable| variable.place == Place::Path)?;
        let bare = uri[..uri.find(['?', '#']).unwrap_or(uri.len())].trim_end_matches('/');
        let rival = (bare != uri).then(|| self.at(bare, template))??;
        Some(Rival { item: rival, is_same_path: false })
    }

    fn has_any(&self, template: &UriTemplate) -> bool {
        let search = || {
            let own = prefix(template.as_str());
            self.prefixes.iter().any(|(other, item)| {
                (other.starts_with(&own) || own.starts_with(other)) && outranks(item, template)
            })
        };
        self.is_contested.get(template.as_str()).is_none_or(|known| *known.get_or_init(search))
    }

    /// The most specific resource at `uri`, of those that outrank `template`.
    fn at(&self, uri: &str, template: &UriTemplate) -> Option<&Arc<Item>> {
        if let Some(item) = self.fixed.get(&fixed_key(uri)) {
            return Some(item);
        }
        let loose = loosen(uri);
        let target = Target::new(&loose);
        let candidates = self.templates.candidates(&target).into_iter();
        let matching = candidates
            .filter(|(loose, item)| outranks(item, template) && loose.matches(&target).is_some());
        matching
            .map(|(_, item)| item)
            .min_by_key(|item| item.template().map(UriTemplate::precedence))
    }
}

fn outranks(item: &Item, template: &UriTemplate) -> bool {
    item.template().is_none_or(|other| other.precedence() < template.precedence())
}

/// How many letters and digits a template has outside its variables.
fn letters(template: &UriTemplate) -> usize {
    let fixed = template.as_str().split(['{', '}']).step_by(2);
    fixed.flat_map(str::chars).filter(|letter| letter.is_alphanumeric()).count()
}

fn fixed_key(uri: &str) -> String {
    equivalence_key(&loosen(&equivalence_key(uri)))
}

fn prefix(address: &str) -> String {
    let fixed = &address[..address.find('{').unwrap_or(address.len())];
    let mut prefix = loosen(Target::new(fixed).as_str()).to_ascii_lowercase();
    prefix.truncate(prefix.trim_end_matches('/').len());
    prefix
}
