//! The constant entries of a set of skills.

use std::collections::BTreeSet;

use mcp_runtime_core::{name::fingerprint, uri::equivalence_key};
use percent_encoding::{AsciiSet, utf8_percent_encode};
use proc_macro2::TokenStream;
use quote::{ToTokens, quote};

use super::{
    folder::{File, Folder, SKILL_FILE},
    frontmatter::Frontmatter,
};

/// What a path may not hold, beside what no URI may. All else stays as it is, because that is what a
/// client makes of a relative link.
const IN_PATH: &AsciiSet = &AsciiSet::EMPTY.add(b'%').add(b'#').add(b'?').add(b'[').add(b']');
const IN_AUTHORITY: &AsciiSet = &IN_PATH.add(b':').add(b'@');

/// The URI of the file at `path`, in its normal form.
fn uri(path: &str) -> String {
    let (first, rest) = path.split_once('/').unwrap_or((path, ""));
    let (first, rest) =
        (utf8_percent_encode(first, IN_AUTHORITY), utf8_percent_encode(rest, IN_PATH));
    equivalence_key(&format!("skill://{first}/{rest}"))
}

fn option(value: Option<impl ToTokens>) -> TokenStream {
    value.map_or_else(
        || quote!(::core::option::Option::None),
        |it| quote!(::core::option::Option::Some(#it)),
    )
}

/// What a reader of a file needs: these scopes, and those of these tools.
#[derive(Default)]
pub(super) struct Guard<'a> {
    pub(super) scopes: BTreeSet<&'a String>,
    pub(super) tools: BTreeSet<&'a String>,
}

pub(super) fn file(
    file: &File,
    folder: &Folder,
    frontmatter: Option<&Frontmatter>,
    Guard { scopes, tools }: &Guard<'_>,
) -> TokenStream {
    let File { path, skill, location, .. } = file;
    let owner = if file.is_skill() { folder.skill_around(skill) } else { Some(skill.as_str()) };
    let owner = option(owner.map(|skill| uri(&format!("{skill}/{SKILL_FILE}"))));
    let frontmatter = option(frontmatter.map(|Frontmatter { description, json }| {
        quote!(__mcp::Frontmatter { description: #description, json: #json })
    }));
    let (uri, place) = (uri(path), format!("`{}`", folder.shown(path)));
    let key = fingerprint(&uri, fingerprint("Uri", 0));
    quote! {
        __mcp::Entry::Item(&__mcp::Claim {
            key: #key,
            space: __mcp::Space::Uri,
            name: #uri,
            place: #place,
            view: ::core::option::Option::None,
            emitters: &[],
            aliases: &[],
            define: || __mcp::SkillFile::define(#uri, #path, ::core::include_bytes!(#location), #owner, #frontmatter, &[#(#scopes),*], &[#(#tools),*]),
        })
    }
}

pub(super) fn tool_link(name: &str, place: &str) -> TokenStream {
    let key = fingerprint(name, fingerprint("Tool", 0));
    quote!(__mcp::Entry::Link(&__mcp::ToolLink { key: #key, name: #name, place: #place, is_in_skill: true }))
}
