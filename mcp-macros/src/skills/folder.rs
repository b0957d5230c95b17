//! The files of the skills below a folder.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use walkdir::{DirEntry, WalkDir};

use super::Findings;

pub(super) const SKILL_FILE: &str = "SKILL.md";

pub(super) struct Folder {
    /// As the author wrote it.
    name: String,
    /// The folder's own name, if it is a skill itself. Each path then begins with that.
    own_skill: Option<String>,
    /// The paths of the folders that have a `SKILL.md`.
    skills: BTreeSet<String>,
    pub(super) files: Vec<File>,
    /// By path. Each matters only if what it is in is chosen.
    rejected: Vec<(String, Rejection)>,
}

/// Why a file or a folder is not served.
enum Rejection {
    Mistake(String),
    /// It is a symbolic link to a dot file or a backup.
    LinkToPrivate,
}

impl<T: Into<String>> From<T> for Rejection {
    fn from(mistake: T) -> Self {
        Self::Mistake(mistake.into())
    }
}

/// Its paths begin below the [`Folder`], and have `/` on every system.
pub(super) struct File {
    pub(super) path: String,
    /// The innermost skill that has it.
    pub(super) skill: String,
    pub(super) location: String,
    pub(super) size: u64,
}

impl File {
    pub(super) fn is_skill(&self) -> bool {
        last(&self.path) == SKILL_FILE
    }

    /// Whether it is Markdown for the model to follow. The links in a skill's `assets` are those of
    /// the documents that will be made from them.
    pub(super) fn is_prose(&self) -> bool {
        Path::new(&self.path).extension().is_some_and(|end| end.eq_ignore_ascii_case("md"))
            && !self.path[self.skill.len()..].starts_with("/assets/")
    }
}

pub(super) fn last(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

pub(super) fn parent(path: &str) -> Option<&str> {
    path.rsplit_once('/').map(|(parent, _)| parent)
}

/// Whether `path` is `folder`, or lies below it.
pub(super) fn is_within(path: &str, folder: &str) -> bool {
    path.strip_prefix(folder).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// Whether it is the name of a dot file, or of an editor's backup, swap file or lock.
pub(super) fn is_private(name: &str) -> bool {
    const BACKUPS: [&str; 7] = ["bak", "old", "orig", "rej", "save", "swo", "swp"];
    let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
    name.starts_with('.')
        || name.starts_with("~$")
        || name.ends_with('~')
        || name.starts_with('#') && name.ends_with('#')
        || BACKUPS.iter().any(|backup| backup.eq_ignore_ascii_case(extension))
}

impl Folder {
    /// `name` is relative to the `Cargo.toml` of the crate that is being compiled.
    pub(super) fn read(name: &str) -> Result<Self, String> {
        let root =
            PathBuf::from(std::env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default()).join(name);
        let name = name.trim_end_matches('/').to_owned();
        let real = root.canonicalize().ok().filter(|real| real.is_dir()).ok_or_else(|| {
            format!("there is no folder `{name}`: the path is relative to the crate's `Cargo.toml`")
        })?;
        let own_name = root.file_name().or(real.file_name()).unwrap_or_default().to_string_lossy();
        let own_skill = root.join(SKILL_FILE).is_file().then(|| own_name.into_owned());
        let mut this = Self {
            name,
            own_skill,
            skills: BTreeSet::new(),
            files: Vec::new(),
            rejected: Vec::new(),
        };
        let files = this.walk(&root, &real);
        let skills = files.iter().filter(|file| file.is_skill());
        this.skills = skills.filter_map(|file| parent(&file.path)).map(String::from).collect();
        for mut file in files {
            if let Some(skill) = this.skill_around(&file.path) {
                skill.clone_into(&mut file.skill);
                this.files.push(file);
            } else if last(&file.path).eq_ignore_ascii_case(SKILL_FILE) {
                let advice = format!("name the file `{SKILL_FILE}`, in just these capitals");
                this.rejected.push((file.path, advice.into()));
            }
        }
        if this.skills.is_empty() && this.rejected.is_empty() {
            return Err(format!("no folder below `{}` has a `{SKILL_FILE}`", this.name));
        }
        Ok(this)
    }

    /// Every file but the private ones, in an order that is the same everywhere.
    fn walk(&mut self, root: &Path, real: &Path) -> Vec<File> {
        let mut walk =
            WalkDir::new(root).min_depth(1).follow_links(true).sort_by_file_name().into_iter();
        let mut files = Vec::new();
        while let Some(step) = walk.next() {
            let location =
                step.as_ref().map_or_else(|error| error.path().unwrap_or(root), DirEntry::path);
            let below = location.strip_prefix(root).unwrap_or(location);
            let parts = below.iter().map(|part| part.to_string_lossy().into_owned());
            let path = self.own_skill.iter().cloned().chain(parts).collect::<Vec<_>>().join("/");
            let is_folder = step.as_ref().is_ok_and(|entry| entry.file_type().is_dir());
            if !is_private(last(&path)) {
                let entry = step.map_err(|error| unreadable(&error).into());
                match entry.and_then(|entry| file(&entry, real, &path)) {
                    Ok(file) => {
                        files.extend(file);
                        continue;
                    }
                    Err(why) => self.rejected.push((path, why)),
                }
            }
            if is_folder {
                walk.skip_current_dir();
            }
        }
        files
    }

    /// Keeps only the skills and files whose paths pass.
    pub(super) fn retain(&mut self, is_chosen: impl Fn(&str) -> bool) {
        self.skills.retain(|skill| is_chosen(skill));
        self.files.retain(|file| is_chosen(&file.path));
        self.rejected.retain(|(path, _)| is_chosen(path));
    }

    /// Says which files cannot be served.
    pub(super) fn report(&self, findings: &mut Findings) {
        for (path, why) in &self.rejected {
            let shown = self.shown(path);
            match why {
                Rejection::Mistake(mistake) => findings.errors.push(format!("{shown}: {mistake}")),
                Rejection::LinkToPrivate => findings.warnings.push(format!(
                    "{shown} is left out, as it is a symbolic link to a dot file or a backup"
                )),
            }
        }
    }

    /// With those whose `SKILL.md` is rejected, so that `except` can name them.
    pub(super) fn skills(&self) -> impl Iterator<Item = &str> {
        let rejected = self.rejected.iter().map(|(path, _)| path.as_str());
        let rejected = rejected.filter(|path| last(path).eq_ignore_ascii_case(SKILL_FILE));
        let all = self.skills.iter().map(String::as_str).chain(rejected.filter_map(parent));
        all.collect::<BTreeSet<_>>().into_iter()
    }

    /// The skills that have the file or folder at `path` below them, from the innermost.
    pub(super) fn skills_around<'a>(&self, path: &'a str) -> impl Iterator<Item = &'a str> {
        std::iter::successors(parent(path), |inner| parent(inner))
            .filter(|outer| self.skills.contains(*outer))
    }

    pub(super) fn skill_around<'a>(&self, path: &'a str) -> Option<&'a str> {
        self.skills_around(path).next()
    }

    /// Whether a file or a folder is at `path`.
    pub(super) fn has(&self, path: &str) -> bool {
        self.files.iter().any(|file| file.path == path) || self.below(path).next().is_some()
    }

    /// The files at any depth below the folder at `path`.
    pub(super) fn below<'a>(&'a self, path: &'a str) -> impl Iterator<Item = &'a File> {
        self.files.iter().filter(move |file| {
            file.path.strip_prefix(path).is_some_and(|rest| rest.starts_with('/'))
        })
    }

    /// A path as the author would write it.
    pub(super) fn shown(&self, path: &str) -> String {
        let start = self.own_skill.as_ref().map_or(0, |name| name.len() + 1);
        format!("{}/{}", self.name, path.get(start..).unwrap_or_default())
    }
}

/// The file at `entry`, or `None` for a folder. `real` is what it must lie in.
fn file(entry: &DirEntry, real: &Path, path: &str) -> Result<Option<File>, Rejection> {
    if entry.path_is_symlink() {
        let target = entry.path().canonicalize().unwrap_or_default();
        let inside = target
            .strip_prefix(real)
            .or(Err("this symbolic link leaves the folder of skills: copy what it points to"))?;
        if inside.iter().any(|name| is_private(&name.to_string_lossy())) {
            return Err(Rejection::LinkToPrivate);
        }
    }
    let location = entry.path().to_str().ok_or("the name is not Unicode: rename it")?.to_owned();
    let metadata = entry.metadata().map_err(|error| unreadable(&error))?;
    if metadata.is_file() {
        Ok(Some(File {
            path: path.to_owned(),
            skill: String::new(),
            location,
            size: metadata.len(),
        }))
    } else if metadata.is_dir() {
        Ok(None)
    } else {
        Err("this is neither a file nor a folder: remove it".into())
    }
}

fn unreadable(error: &walkdir::Error) -> String {
    match error.io_error() {
        Some(cause) => format!("this cannot be read: {cause}"),
        None => "this symbolic link points to a folder that holds it: remove it".to_owned(),
    }
}
