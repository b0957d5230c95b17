//! Keeps a template from being handed what belongs to a more specific resource.
//!
//! `docs://all/{+path}` reads the same file for `drafts//a.md` as `docs://all/drafts/{+path}` does
//! for `a.md`, and would do so without the second one's scopes. So the values that a template has
//! matched are written out again, and held against the other resources in their [loose](loosen) form.

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock},
};

use mcp_runtime_core::{
    rules::Address,
    template::{Captures, Index, Place, Target, UriTemplate},
    uri::{equivalence_key, loosen},
};

use super::{Item, variables::with_usual_forms};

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
