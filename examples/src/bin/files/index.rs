//! Works out which files a change on disk concerns.
//!
//! The system names one path. If that is a folder, every file that was or now is under it has
//! changed, and so has every link that leads to one of them.

use std::collections::{BTreeMap, BTreeSet};

use crate::root::{Entry, Kind, Names, Root, join};

#[derive(Default)]
pub(crate) struct Index {
    /// The files and the links, so that they can be named once their folder is gone.
    paths: BTreeSet<String>,
    /// Where each link led when it was last followed, if that was served.
    links: BTreeMap<String, Option<Entry>>,
}

impl Index {
    /// Forgets what was at `path` or under it, and returns those paths.
    pub(crate) fn remove(&mut self, path: &str) -> Vec<String> {
        let mut removed: Vec<_> = under(&self.paths, path).map(|rest| join(path, rest)).collect();
        removed.extend(self.paths.get(path).cloned());
        for path in &removed {
            self.paths.remove(path);
        }
        removed
    }

    pub(crate) fn insert(&mut self, Entry { path, kind }: Entry) {
        if kind == Kind::Link {
            self.links.entry(path.clone()).or_default();
        }
        self.paths.insert(path);
    }

    /// Follows every link again, and adds to `changed` what is read through one that now leads
    /// elsewhere. Any rename can do that, since a link may lead through others.
    pub(crate) fn follow_links(&mut self, root: &Root, changed: &mut BTreeSet<String>) {
        let names = &mut Names::default();
        self.links.retain(|link, target| {
            let is_link = root.entry(link, names).is_some_and(|entry| entry.kind == Kind::Link);
            let now = is_link.then(|| root.follow(link, names)).flatten();
            if now != *target {
                changed.insert(link.clone());
                for Entry { path, .. } in target.iter().chain(&now) {
                    // Files that have just gone are in `changed`, and no longer in the index.
                    let files = under(&self.paths, path).chain(under(changed, path));
                    let aliases: Vec<_> = files.map(|rest| join(link, rest)).collect();
                    changed.extend(aliases);
                }
                *target = now;
            }
            is_link
        });
    }

    /// Adds to `changed` the other names that links give to what is in it.
    pub(crate) fn add_aliases(&self, changed: &mut BTreeSet<String>) {
        let links = self.links.iter().filter_map(|(link, target)| Some((link, target.as_ref()?)));
        let (to_files, to_folders): (Vec<_>, Vec<_>) =
            links.partition(|(_, target)| target.kind == Kind::File);
        for (link, target) in to_files {
            if changed.contains(&target.path) {
                changed.insert(link.clone());
            }
        }
        let mut aliases = Vec::new();
        for (link, target) in to_folders {
            aliases.extend(under(changed, &target.path).map(|rest| join(link, rest)));
        }
        changed.extend(aliases);
    }
}

/// The paths that are under `folder`, relative to it.
fn under<'a>(paths: &'a BTreeSet<String>, folder: &str) -> impl Iterator<Item = &'a str> {
    let prefix = join(folder, "");
    paths.range(prefix.clone()..).map_while(move |path| path.strip_prefix(&prefix))
}
