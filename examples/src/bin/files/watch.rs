//! Turns changes on disk into notifications.

use std::{
    collections::BTreeSet,
    iter,
    path::Path,
    sync::mpsc::{self, Receiver},
};

use mcp_runtime::Notifier;
use notify::{
    Config, Event, EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher,
    event::ModifyKind,
};

use crate::{
    gitignore,
    index::Index,
    resources::uri,
    root::{Kind, Names, Root, is_visible, portable},
    walk::Walk,
};

/// On Linux a recursive watch is one watch for each folder, so it would spend the system's limited
/// watches on `target` and `.git` too. There, each folder that is served is watched by itself.
/// Elsewhere a recursive watch is cheap, and it is many separate ones that fail.
pub(crate) const MODE: RecursiveMode =
    if cfg!(target_os = "linux") { RecursiveMode::NonRecursive } else { RecursiveMode::Recursive };

/// The most events that are reported together.
const BATCH: usize = 4096;

pub(crate) struct Watch {
    root: Root,
    notifier: Notifier,
    index: Index,
    mode: RecursiveMode,
    watcher: RecommendedWatcher,
    events: Receiver<notify::Result<Event>>,
}

impl Watch {
    /// Changes from when this returns are reported by [`run`](Self::run).
    pub(crate) fn start(
        root: Root,
        notifier: Notifier,
        mode: RecursiveMode,
    ) -> notify::Result<Self> {
        let (sender, events) = mpsc::channel();
        // Without access events: reading a file is no change to it.
        let config =
            Config::default().with_event_kinds(EventKindMask::CORE).with_follow_symlinks(false);
        let mut watcher = RecommendedWatcher::new(sender, config)?;
        watcher.watch(root.location(), mode)?;
        let mut watch = Self { root, notifier, index: Index::default(), mode, watcher, events };
        let found = &mut BTreeSet::new();
        watch.rescan("", found)?;
        watch.index.follow_links(&watch.root, found);
        Ok(watch)
    }

    pub(crate) fn run(mut self) {
        while let Ok(first) = self.events.recv() {
            let batch = iter::once(first).chain(self.events.try_iter()).take(BATCH);
            let events: Vec<_> = batch.filter_map(|event| event.inspect_err(warn).ok()).collect();
            self.report(&events);
        }
    }

    fn report(&mut self, events: &[Event]) {
        let (mut changed, mut replaced) = (BTreeSet::new(), BTreeSet::new());
        let names = &mut Names::default();
        for event in events {
            if event.need_rescan() {
                replaced.insert(String::new());
            }
            // New rules can hide or show anything in their folder.
            let rules = event.paths.iter().filter(|path| path.ends_with(gitignore::NAME));
            replaced.extend(rules.filter_map(|path| self.relative(path.parent()?)));
            let paths = event.paths.iter().filter_map(|path| self.served(path, names));
            match event.kind {
                EventKind::Create(_)
                | EventKind::Remove(_)
                | EventKind::Modify(ModifyKind::Name(_)) => replaced.extend(paths),
                _ => changed.extend(paths),
            }
        }
        for path in &replaced {
            self.rescan(path, &mut changed).unwrap_or_else(|error| warn(&error));
        }
        if !replaced.is_empty() {
            self.index.follow_links(&self.root, &mut changed);
            // After the rescan, so that it also covers what was written before a watch began.
            self.notifier.resource_list_changed();
        }
        self.index.add_aliases(&mut changed);
        changed.iter().for_each(|path| self.notifier.resource_updated(uri(path)));
    }

    /// Indexes and watches what is now at `path` or under it. That, and what was there before, is
    /// added to `changed`.
    fn rescan(&mut self, path: &str, changed: &mut BTreeSet<String>) -> notify::Result<()> {
        changed.insert(path.to_owned());
        changed.extend(self.index.remove(path));
        let Some(top) = self.root.entry(path, &mut Names::default()) else { return Ok(()) };
        let below = (top.kind == Kind::Folder).then(|| Walk::new(&self.root, path));
        for entry in iter::once(top).chain(below.into_iter().flatten()) {
            if entry.kind == Kind::Folder {
                self.watch_folder(&entry.path)?;
            } else {
                changed.insert(entry.path.clone());
                self.index.insert(entry);
            }
        }
        Ok(())
    }

    fn watch_folder(&mut self, folder: &str) -> notify::Result<()> {
        if self.mode == RecursiveMode::Recursive || folder.is_empty() {
            return Ok(());
        }
        match self.watcher.watch(&self.root.location().join(folder), self.mode) {
            Err(error) if matches!(error.kind, notify::ErrorKind::MaxFilesWatch) => Err(error),
            // A folder that is gone or closed to us is not listed either.
            _ => Ok(()),
        }
    }

    fn served(&self, absolute: &Path, names: &mut Names) -> Option<String> {
        let path = self.relative(absolute).filter(|path| is_visible(path.as_ref()))?;
        (!self.root.is_ignored(&path, absolute.is_dir(), names)).then_some(path)
    }

    fn relative(&self, absolute: &Path) -> Option<String> {
        portable(absolute.strip_prefix(self.root.location()).ok()?)
    }

    #[cfg(test)]
    pub(crate) fn count(&self) -> notify::Result<usize> {
        Ok(self.watcher.watched_paths()?.len())
    }
}

fn warn(error: &notify::Error) {
    eprintln!("some changes to files may go unnoticed: {error}");
}
