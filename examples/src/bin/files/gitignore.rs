//! The rules of `.gitignore` files.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

pub(crate) const NAME: &str = ".gitignore";

/// The rules of each folder that was looked at so far.
#[derive(Default)]
pub(crate) struct Rules(HashMap<PathBuf, Gitignore>);

impl Rules {
    /// Whether `path`, or a folder between `root` and it, is ignored. As in git, the nearest file
    /// with a rule for a path decides, up to the top of the repository.
    pub(crate) fn ignore(&mut self, root: &Path, top: &Path, path: &Path, is_folder: bool) -> bool {
        let path = root.join(path);
        path.ancestors().take_while(|each| *each != root).any(|each| {
            let mut folders = each.ancestors().skip(1).take_while(|folder| folder.starts_with(top));
            let verdict = folders.find_map(|folder| {
                let rules = self.0.entry(folder.to_owned()).or_insert_with(|| read(folder));
                let rule = rules.matched(each, is_folder || each != path);
                (!rule.is_none()).then(|| rule.is_ignore())
            });
            verdict.unwrap_or(false)
        })
    }
}

/// The top of the repository that `root` is in, or else `root`.
pub(crate) fn top(root: &Path) -> &Path {
    root.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(root)
}

fn read(folder: &Path) -> Gitignore {
    let mut rules = GitignoreBuilder::new(folder);
    // Git follows no link here either, and a pipe might never end.
    let is_file = |file: &PathBuf| file.symlink_metadata().is_ok_and(|metadata| metadata.is_file());
    for file in [folder.join(".git/info/exclude"), folder.join(NAME)].into_iter().filter(is_file) {
        let text = std::fs::read(&file).unwrap_or_default();
        for line in String::from_utf8_lossy(&text).trim_start_matches('\u{feff}').lines() {
            // To git, a pattern that does not parse matches nothing.
            let _ = rules.add_line(None, line);
        }
    }
    rules.build().unwrap_or_else(|_| Gitignore::empty())
}
