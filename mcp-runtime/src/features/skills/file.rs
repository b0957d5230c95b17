//! A resource that `skills!` has embedded.

use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use mcp_runtime_core::{mime_type::MimeType, wire::Content};

use crate::{
    base::crypto::library::digest::{Digest, SHA256, digest},
    catalog::{Definition, Entry, Item, Output, Space, Work, returns::Class},
    protocol::ItemKind,
};

/// The top of a `SKILL.md`.
#[derive(Clone, Copy)]
pub struct Frontmatter {
    pub description: &'static str,
    /// Every field that the author wrote.
    pub json: &'static str,
}

pub struct SkillFile {
    /// In its normal form, so it is the resource's key too.
    pub(crate) uri: &'static str,
    pub(crate) bytes: &'static [u8],
    /// Only a `SKILL.md` has one.
    pub(crate) frontmatter: Option<Frontmatter>,
    /// The listed names of the tools whose scopes a reader needs.
    tools: &'static [&'static str],
    digest: OnceLock<Digest>,
}

impl SkillFile {
    /// `path` is the file's below the folder of skills, and `owner` the URI of the `SKILL.md` that
    /// it supports.
    pub fn define(
        uri: &'static str,
        path: &str,
        bytes: &'static [u8],
        owner: Option<&'static str>,
        frontmatter: Option<Frontmatter>,
        scopes: &[&str],
        tools: &'static [&'static str],
    ) -> Definition {
        // A `SKILL.md` has the name of its folder.
        let name = path.rsplit('/').nth(frontmatter.is_some().into()).unwrap_or(path);
        let text = str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
        let mime_type =
            if text.is_some() { MimeType::of_text(uri) } else { MimeType::of_bytes(bytes, uri) };
        let mut definition = Definition::new(ItemKind::Resource, name, Class::Other);
        definition.uri(uri);
        definition.scopes(scopes);
        definition.mime_type(mime_type.as_str());
        definition.size(bytes.len() as u64);
        match frontmatter {
            Some(frontmatter) => definition.description(frontmatter.description),
            None => definition.title(path),
        }
        definition.shim(move |_| {
            let content =
                text.map_or_else(|| Content::bytes(Bytes::from_static(bytes)), Content::text);
            Ok(Work::future(std::future::ready(Ok(Output::Content(vec![content])))))
        });
        definition.resource.parent = owner.map(String::from);
        definition.slots.insert(Self { uri, bytes, frontmatter, tools, digest: OnceLock::new() });
        definition
    }

    pub(crate) fn sha256(&self) -> &[u8] {
        self.digest.get_or_init(|| digest(&SHA256, self.bytes)).as_ref()
    }

    pub(crate) fn of(item: &Item) -> Option<Arc<Self>> {
        item.slots.get()
    }

    /// The scopes of the tools among `items` that its skill links to.
    pub(super) fn linked_scopes(&self, items: Entry) -> impl Iterator<Item = String> {
        self.tools.iter().filter_map(move |name| tool(items, name)).flat_map(|tool| tool.scopes)
    }
}

/// The tool that is listed as `name`. `server![…]` has checked that there is one.
fn tool(items: Entry, name: &str) -> Option<Definition> {
    match items {
        Entry::Item(claim) if matches!(claim.space, Space::Tool) && claim.name == name => {
            Some((claim.define)())
        }
        Entry::Set(members) => members.iter().find_map(|member| tool(*member, name)),
        Entry::Prefixed(prefix, member) => {
            tool(*member, name.strip_prefix(prefix)?.strip_prefix('_')?)
        }
        _ => None,
    }
}
