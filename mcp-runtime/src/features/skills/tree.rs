//! Skills and directories, as the URIs of their files imply them.

use std::{collections::BTreeMap, ops::Bound, sync::Arc};

use mcp_runtime_core::uri::decode;
use serde::Serialize;
use serde_json::json;

use super::{Frontmatter, SkillFile};
use crate::{
    catalog::{Item, View},
    protocol::{List, json},
};

const SCHEME: &str = "skill://";

/// Files by their URIs.
pub(super) struct Tree(BTreeMap<&'static str, Arc<Item>>);

#[derive(Clone, Copy)]
pub(super) struct Skill<'a> {
    pub(super) uri: &'static str,
    frontmatter: Frontmatter,
    tree: &'a Tree,
}

pub(super) enum Child<'a> {
    File(&'a Item),
    Directory,
}

impl Tree {
    pub(super) fn of(view: &View<'_>) -> Self {
        let entries = view.list(List::Resources).0.into_iter();
        Self(
            entries
                .filter_map(|entry| Some((SkillFile::of(&entry.item)?.uri, entry.item)))
                .collect(),
        )
    }

    pub(super) fn has_file(&self, uri: &str) -> bool {
        self.0.contains_key(uri)
    }

    pub(super) fn skills(&self) -> impl Iterator<Item = Skill<'_>> {
        self.0.iter().filter_map(|(uri, item)| {
            Some(Skill { uri, frontmatter: SkillFile::of(item)?.frontmatter?, tree: self })
        })
    }

    /// The files at any depth below a directory.
    fn below(&self, directory: &str) -> impl Iterator<Item = (&'static str, &Item)> {
        let prefix = format!("{directory}/");
        let from = self.0.range::<str, _>((Bound::Included(prefix.as_str()), Bound::Unbounded));
        from.take_while(move |(uri, _)| uri.starts_with(&prefix)).map(|(uri, item)| (*uri, &**item))
    }

    /// What lies directly in a directory, by URI. There are no empty directories.
    pub(super) fn children(&self, directory: &str) -> BTreeMap<&'static str, Child<'_>> {
        let start = directory.len() + 1;
        let files = self.below(directory).filter(|_| start > SCHEME.len());
        let children = files.map(|(uri, item)| match uri[start..].find('/') {
            Some(length) => (&uri[..start + length], Child::Directory),
            None => (uri, Child::File(item)),
        });
        children.collect()
    }
}

impl Skill<'_> {
    /// The JSON of the skill, with every file below it. That includes those of nested skills.
    pub(super) fn entry(self) -> String {
        #[derive(Serialize)]
        struct File {
            uri: &'static str,
            digest: String,
            size: usize,
        }

        let root = self.uri.rsplit_once('/').map_or("", |(root, _)| root);
        let files = self.tree.below(root).filter_map(|(_, item)| SkillFile::of(item)).map(|file| {
            let mut digits = [0; 64];
            hex::encode_to_slice(file.sha256(), &mut digits).expect("SHA-256 has 32 bytes");
            File {
                uri: file.uri,
                digest: format!("sha256:{}", digits.escape_ascii()),
                size: file.bytes.len(),
            }
        });
        let (uri, files) = (json::text(self.uri), json::text(&files.collect::<Vec<_>>()));
        json::object([
            ("uri", &*uri),
            ("frontmatter", self.frontmatter.json),
            ("resources", &files),
        ])
    }
}

impl Child<'_> {
    /// Its JSON in a list of resources.
    pub(super) fn resource(&self, uri: &str) -> String {
        match self {
            Self::File(item) => item.listing().to_owned(),
            Self::Directory => {
                let name = uri.rsplit('/').next().and_then(decode).unwrap_or_default();
                json!({ "uri": uri, "name": name, "mimeType": "inode/directory" }).to_string()
            }
        }
    }
}
