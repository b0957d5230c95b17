//! `skills!`: reads a folder, checks each skill in it, and embeds their files as resources.

mod choice;
mod expansion;
mod folder;
mod frontmatter;
mod links;
mod syntax;
mod yaml;

use std::collections::{BTreeMap, BTreeSet};

use proc_macro2::TokenStream;
use quote::quote;
use syn::LitStr;

use self::{choice::Scopes, folder::Folder, syntax::Keys};
use crate::{errors::Errors, head::Head, listed::Listed};

/// What every conforming client accepts of one skill.
const MOST_FILES: usize = 512;
const MOST_BYTES: u64 = 16 << 20;

/// Something that is wrong at a line of a file.
struct Mistake {
    line: usize,
    message: String,
}

/// What is wrong with the folder. Each text begins with the place.
#[derive(Default)]
struct Findings {
    errors: Vec<String>,
    warnings: Vec<String>,
}

/// The line of `text` that has the byte at `offset`.
fn line_at(text: &[u8], offset: usize) -> usize {
    text[..offset].split(|byte| *byte == b'\n').count()
}

pub(crate) fn expand(tokens: TokenStream) -> TokenStream {
    let Head { attributes, visibility, set, path, keys } = match syn::parse2::<Head<LitStr>>(tokens)
    {
        Ok(head) => head,
        Err(error) => {
            let usage = r#"expected a name and a folder: write `skills!(pub Guides = "skills")`"#;
            return syn::Error::new(error.span(), usage).into_compile_error();
        }
    };
    let mut errors = Errors::default();
    let keys = Keys::parse(keys, &mut errors);
    let mut findings = Findings::default();
    let entries = match Folder::read(&path.value()) {
        Ok(mut folder) => {
            let scopes = choice::apply(&keys, &mut folder, &mut errors);
            folder.report(&mut findings);
            entries(&folder, &scopes, &mut findings)
        }
        Err(problem) => {
            findings.errors.push(problem);
            Vec::new()
        }
    };
    for problem in findings.errors {
        errors.add(&path, problem);
    }
    let listed = Listed::new(&set);
    let implementation = if errors.is_empty() {
        let entry = listed.entry(&quote!(__mcp::Entry::Set(&[#(#entries),*])), false);
        let needs = listed.needs(&[quote!(())]);
        let warnings = findings.warnings.iter().map(|problem| warning(&path, problem));
        quote!(use ::mcp_runtime::__private as __mcp; #(#warnings)* #entry #needs)
    } else {
        listed.broken()
    };
    let is = |attribute: &syn::Attribute, name| attribute.path().is_ident(name);
    let docs = (!attributes.iter().any(|attribute| is(attribute, "doc")))
        .then(|| quote!(#[doc = "A set of skills, to list in `server![…]`."]));
    let shared = attributes.iter().filter(|each| is(each, "cfg") || is(each, "allow"));
    quote! {
        #(#attributes)*
        #docs
        #[derive(::core::fmt::Debug, ::core::clone::Clone, ::core::marker::Copy)]
        #visibility struct #set {}
        #(#shared)*
        #[allow(non_local_definitions, clippy::all, clippy::pedantic)]
        const _: () = { #errors #implementation };
    }
}

fn warning(at: &LitStr, problem: &str) -> TokenStream {
    let mut errors = Errors::default();
    errors.warn(at, "skill_lacks_a_file", problem);
    let warning = errors.take_deferred();
    quote!(const _: () = { #warning };)
}

/// An entry for each file, and for each link to a tool.
fn entries(folder: &Folder, scopes: &Scopes, findings: &mut Findings) -> Vec<TokenStream> {
    let mut entries = Vec::new();
    let mut checked = Vec::new();
    let mut tools = BTreeMap::<&str, BTreeSet<String>>::new();
    for file in &folder.files {
        let shown = folder.shown(&file.path);
        if file.is_skill()
            && let Some(excess) = excess(folder, &file.skill)
        {
            findings.errors.push(format!("{shown}: {excess}"));
            continue;
        }
        let bytes = if file.is_prose() { std::fs::read(&file.location) } else { Ok(Vec::new()) };
        let unreadable = |error| findings.errors.push(format!("{shown} cannot be read: {error}"));
        let Ok(bytes) = bytes.map_err(unreadable) else { continue };
        let mut mistakes = Vec::new();
        let (frontmatter, body) = if file.is_skill() {
            frontmatter::read(&bytes, folder::last(&file.skill), &mut mistakes)
        } else {
            (None, 0)
        };
        let links = links::check(&bytes, body, file, folder);
        for (line, tool) in links.tools {
            entries.push(expansion::tool_link(&tool, &format!("{shown}:{line}")));
            tools.entry(&file.skill).or_default().insert(tool);
        }
        checked.push((file, frontmatter));
        mistakes.extend(links.wrong);
        mistakes.sort_by_key(|mistake| mistake.line);
        let placed = |Mistake { line, message }| format!("{shown}:{line}: {message}");
        findings.errors.extend(mistakes.into_iter().map(placed));
        findings.warnings.extend(links.dead.into_iter().map(placed));
    }
    for (file, frontmatter) in checked {
        let mut guard = expansion::Guard::default();
        // A skill's files are among those of each skill around it.
        for skill in folder.skills_around(&file.path) {
            if let Some(own) = scopes.of(skill) {
                guard.scopes.extend(own);
                break;
            }
            guard.tools.extend(tools.get(skill).into_iter().flatten());
        }
        entries.push(expansion::file(file, folder, frontmatter.as_ref(), &guard));
    }
    entries
}

fn excess(folder: &Folder, skill: &str) -> Option<String> {
    let sizes: Vec<_> = folder.below(skill).map(|file| file.size).collect();
    let (files, bytes) = (sizes.len(), sizes.iter().sum::<u64>());
    let (has, most) = match (files > MOST_FILES, bytes > MOST_BYTES) {
        (true, _) => (format!("{files} files"), MOST_FILES.to_string()),
        (_, true) => (format!("{bytes} bytes"), format!("{} MiB", MOST_BYTES >> 20)),
        _ => return None,
    };
    Some(format!("the skill has {has}, and clients may refuse one with over {most}: split it"))
}
