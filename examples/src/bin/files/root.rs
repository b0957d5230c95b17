//! The directory that is served, and what may be read in it.

#[cfg(test)]
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{
    collections::{HashMap, HashSet},
    ffi::OsString,
    io,
    path::{Component, MAIN_SEPARATOR, Path, PathBuf},
    sync::Arc,
};

use cap_std::{
    ambient_authority,
    fs::{Dir, DirEntry, File, Metadata},
};

use crate::{gitignore, keys};

/// Folders that tools fill, with far more files than the project around them has.
const GENERATED: [&str; 3] = ["target", "node_modules", "__pycache__"];

/// Every access goes through a [`Dir`], which no `..`, absolute path or symlink can lead out of,
/// even if the tree is changed meanwhile. Paths are relative to it.
#[derive(Clone)]
pub(crate) struct Root {
    dir: Arc<Dir>,
    location: PathBuf,
    /// The outermost folder whose `.gitignore` counts.
    top: PathBuf,
    #[cfg(test)]
    pub(crate) folders_read: Arc<AtomicUsize>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Entry {
    /// With `/` between the names on every system. The root's is empty.
    pub(crate) path: String,
    pub(crate) kind: Kind,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kind {
    File,
    Folder,
    Link,
}

impl Entry {
    /// `None` for what is hidden, and for a pipe or a device, because reading one may never end.
    fn new(path: String, metadata: &Metadata) -> Option<Self> {
        let (kind, is_served) = if metadata.is_dir() {
            (Kind::Folder, is_open(path.as_ref()))
        } else if metadata.is_symlink() {
            (Kind::Link, is_visible(path.as_ref()))
        } else {
            (Kind::File, metadata.is_file() && is_visible(path.as_ref()))
        };
        is_served.then_some(Self { path, kind })
    }
}

/// The names and the rules in the folders that were looked at so far, so that many links into one folder cost
/// one reading of it.
#[derive(Default)]
pub(crate) struct Names {
    listed: HashMap<PathBuf, HashSet<OsString>>,
    rules: gitignore::Rules,
}

impl Root {
    pub(crate) fn open(path: &Path) -> io::Result<Self> {
        let location = path.canonicalize()?;
        Ok(Self {
            dir: Dir::open_ambient_dir(&location, ambient_authority())?.into(),
            top: gitignore::top(&location).to_owned(),
            location,
            #[cfg(test)]
            folders_read: Arc::default(),
        })
    }

    pub(crate) fn location(&self) -> &Path {
        &self.location
    }

    /// Opens a file that a client names. What is not served is `NotFound`, so that a client cannot
    /// learn what is hidden, or what lies outside.
    pub(crate) fn file(&self, path: &str) -> io::Result<File> {
        let names = &mut Names::default();
        if !is_visible(path.as_ref())
            || !self.is_spelt_as_on_disk(path, names)
            || self.is_ignored(path, false, names)
        {
            return Err(io::ErrorKind::NotFound.into());
        }
        self.listed_file(path, names)
    }

    /// Opens a file whose path came from [`entries`](Self::entries).
    pub(crate) fn listed_file(&self, path: &str, names: &mut Names) -> io::Result<File> {
        let real = self.follow(path, names).filter(|real| real.kind == Kind::File);
        self.open_unless_key(&real.ok_or(io::ErrorKind::NotFound)?.path)
    }

    fn open_unless_key(&self, path: &str) -> io::Result<File> {
        let mut file = self.dir.open(path)?;
        if keys::holds_key(&mut file)? { Err(io::ErrorKind::NotFound.into()) } else { Ok(file) }
    }

    pub(crate) fn is_ignored(&self, path: &str, is_folder: bool, names: &mut Names) -> bool {
        names.rules.ignore(&self.location, &self.top, path.as_ref(), is_folder)
    }

    /// What is in a folder and not hidden, by name. Links are not followed.
    pub(crate) fn entries(&self, folder: &str, names: &mut Names) -> Vec<Entry> {
        if self.follow(folder, names).is_none() {
            return Vec::new();
        }
        let describe = |entry: DirEntry| {
            let name = entry.file_name().into_string().ok()?;
            Entry::new(join(folder, &name), &entry.metadata().ok()?)
        };
        let mut entries: Vec<_> = self.read(folder.as_ref()).filter_map(describe).collect();
        entries.retain(|entry| !self.is_ignored(&entry.path, entry.kind == Kind::Folder, names));
        entries.sort();
        entries
    }

    /// What is at `path`, unless it is hidden. A link is not followed.
    pub(crate) fn entry(&self, path: &str, names: &mut Names) -> Option<Entry> {
        let metadata = self.dir.symlink_metadata(Path::new(".").join(path)).ok()?;
        let entry = Entry::new(path.to_owned(), &metadata);
        entry.filter(|_| !self.is_ignored(path, metadata.is_dir(), names))
    }

    /// Whether `entry` is listed as a file. A link to a folder is not listed at all, because it may
    /// form a loop.
    pub(crate) fn is_file(&self, entry: &Entry, names: &mut Names) -> bool {
        match entry.kind {
            Kind::File => self.open_unless_key(&entry.path).is_ok(),
            Kind::Folder => false,
            Kind::Link => self.listed_file(&entry.path, names).is_ok(),
        }
    }

    /// Where the links in `path` lead, if that is served: a link must not give another name to a
    /// hidden file.
    pub(crate) fn follow(&self, path: &str, names: &mut Names) -> Option<Entry> {
        let real = self.dir.canonicalize(Path::new(".").join(path)).ok()?;
        let real = portable(real.strip_prefix(".").unwrap_or(&real))?;
        let entry = self.entry(&real, names).filter(|entry| entry.kind != Kind::Link)?;
        (real == path || self.is_spelt_as_on_disk(&real, names)).then_some(entry)
    }

    /// Whether each name in `path` is one that its folder lists. What is hidden goes by name, and
    /// some file systems answer to others too: `Target` for `target`, or `ENV~1` for `.env`.
    pub(crate) fn is_spelt_as_on_disk(&self, path: &str, names: &mut Names) -> bool {
        let mut folder = PathBuf::new();
        Path::new(path).iter().all(|name| {
            let read = || self.read(&folder).map(|entry| entry.file_name()).collect();
            let is_listed = names.listed.entry(folder.clone()).or_insert_with(read).contains(name);
            folder.push(name);
            is_listed
        })
    }

    fn read(&self, folder: &Path) -> impl Iterator<Item = DirEntry> + use<> {
        #[cfg(test)]
        self.folders_read.fetch_add(1, Ordering::Relaxed);
        self.dir.read_dir(Path::new(".").join(folder)).into_iter().flatten().flatten()
    }
}

pub(crate) fn join(folder: &str, name: &str) -> String {
    if folder.is_empty() { name.to_owned() } else { format!("{folder}/{name}") }
}

/// A relative path as an [`Entry`] writes it.
pub(crate) fn portable(path: &Path) -> Option<String> {
    Some(path.to_str()?.replace(MAIN_SEPARATOR, "/"))
}

/// Whether a file at `path` would be served, going by the names alone.
pub(crate) fn is_visible(path: &Path) -> bool {
    let is_plain = |name: &str| !name.starts_with('.');
    path.file_name().and_then(|name| name.to_str()).is_some_and(is_plain)
        && !keys::is_named_as_secret(path)
        && path.parent().is_some_and(is_open)
}

/// Whether the files in `folder` would be served, going by the names alone.
fn is_open(folder: &Path) -> bool {
    let is_plain = |name: &str| !name.starts_with('.') && !GENERATED.contains(&name);
    folder.components().all(|part| match part {
        Component::Normal(name) => name.to_str().is_some_and(is_plain),
        _ => false,
    })
}
