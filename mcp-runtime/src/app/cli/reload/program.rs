//! The program's file, and the builds that it has held.

use std::{
    fs::{self, File, Metadata, OpenOptions},
    io::{self, Seek},
    os::unix::fs::{MetadataExt, OpenOptionsExt},
    path::{Path, PathBuf},
    time::SystemTime,
};

use crate::base::crypto;

/// What tells one build of a file from another.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Stamp {
    inode: u64,
    length: u64,
    /// A linker may make the file executable last.
    mode: u32,
    modified: Option<SystemTime>,
}

impl Stamp {
    fn of(file: &Metadata) -> Self {
        Self {
            inode: file.ino(),
            length: file.len(),
            mode: file.mode(),
            modified: file.modified().ok(),
        }
    }

    fn at(path: &Path) -> Option<Self> {
        fs::metadata(path).ok().as_ref().map(Self::of)
    }
}

pub(super) struct Program {
    pub(super) path: PathBuf,
    /// The file at the last look.
    seen: Option<Stamp>,
    /// The file when it was last opened.
    opened: Option<Stamp>,
    builds: u64,
}

/// One version of the program. It is kept open, so that it can run again when it has been replaced.
pub(super) struct Build {
    /// Higher for a later one.
    pub(super) number: u64,
    file: File,
    stamp: Stamp,
}

/// A path at which a build can be run.
pub(super) struct Runnable {
    pub(super) path: PathBuf,
    is_copy: bool,
}

impl Program {
    pub(super) fn of_this_process() -> io::Result<Self> {
        Ok(Self { path: std::env::current_exe()?, seen: None, opened: None, builds: 0 })
    }

    /// Whether the file is new, and the same as at the last look, so that its writer may be done.
    pub(super) fn is_rebuilt(&mut self) -> bool {
        let now = Stamp::at(&self.path);
        std::mem::replace(&mut self.seen, now) == now && now.is_some() && now != self.opened
    }

    pub(super) fn open(&mut self) -> io::Result<Build> {
        self.opened = self.seen;
        let file = File::open(&self.path)?;
        let stamp = Stamp::of(&file.metadata()?);
        self.opened = Some(stamp);
        self.builds += 1;
        Ok(Build { number: self.builds, file, stamp })
    }

    /// Has the file count as rebuilt once more.
    pub(super) fn try_again(&mut self) {
        self.opened = None;
    }

    /// The program's own path if `build` is still there, and else a copy beside it.
    pub(super) fn runnable(&self, build: &Build) -> io::Result<Runnable> {
        if Stamp::at(&self.path) == Some(build.stamp) {
            return Ok(Runnable { path: self.path.clone(), is_copy: false });
        }
        let path = self.path.with_file_name(format!(".mcp-reload-{}", crypto::random_id()));
        let mut copy = OpenOptions::new().write(true).create_new(true).mode(0o700).open(&path)?;
        let runnable = Runnable { path, is_copy: true };
        (&build.file).rewind()?;
        io::copy(&mut &build.file, &mut copy)?;
        Ok(runnable)
    }
}

impl Drop for Runnable {
    fn drop(&mut self) {
        if self.is_copy {
            let _ = fs::remove_file(&self.path);
        }
    }
}
