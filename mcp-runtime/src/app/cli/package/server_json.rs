//! `package server-json`: the entry of a cargo package in the MCP registry.

use mcp_runtime_core::wire::Icon;
use serde_json::{Value, json};

use super::{Mistakes, OptionInfo, OptionKind, document};
use crate::{
    app::{
        Server,
        cli::output::{Stdout, remark},
    },
    base::Result,
};

const SCHEMA: &str = "https://static.modelcontextprotocol.io/schemas/2025-12-11/server.schema.json";

pub(super) fn print(server: &Server, name: &str) -> Result<()> {
    let info = server.info();
    let package = &server.package;
    let mut mistakes = Mistakes::default();
    if !is_name(name) {
        mistakes.add(format!(
            "`{name}` is no name for the registry: write a domain backwards, `/` and a name, such \
             as `io.github.you/notes`, in letters, digits, `.` and `-` (and `_` after the `/`), \
             with at least two on each side"
        ));
    }
    let description = mistakes.description(package);
    let title = info.title.as_deref().filter(|title| !title.trim().is_empty());
    for (what, text, limit) in [
        ("the name", name, 200),
        ("`description` in Cargo.toml", &description, 100),
        ("the server's `.title(…)`", title.unwrap_or_default(), 100),
        ("`version` in Cargo.toml", package.version, 255),
    ] {
        let length = text.chars().count();
        if length > limit {
            mistakes.add(format!(
                "{what} has {length} characters, and the registry takes {limit}: write a shorter one"
            ));
        }
    }
    let url = mistakes.url("repository", package.repository);
    let website = mistakes.website(server);
    if let Some(url) = website.filter(|url| !url.starts_with("https://") || url.contains('\'')) {
        mistakes.add(format!(
            "the website is `{url}`, and the registry takes only an `https://` URL without `'`"
        ));
    }
    if looks_like_range(package.version) {
        mistakes.add(format!(
            "`version` in Cargo.toml is `{}`, and the registry takes its `x` for a wildcard: name \
             the pre-release without that letter",
            package.version
        ));
    }
    mistakes.finish()?;

    let repository = url.and_then(repository);
    if let (Some(url), None) = (url, &repository) {
        remark(&format!("# `{url}` is left out: the registry takes only GitHub's and GitLab's\n"));
    }
    let options = server.author_options.described();
    let variables: Vec<_> = options.iter().filter_map(variable).collect();
    let arguments = options.iter().filter(|option| option.variable.is_none()).map(argument);
    let entry = json!({
        "$schema": SCHEMA,
        "name": name,
        "title": title,
        "description": description,
        "version": package.version,
        "websiteUrl": website,
        "repository": repository,
        "icons": info.icons.iter().filter_map(icon).collect::<Vec<_>>(),
        "packages": [{
            "registryType": "cargo",
            "identifier": package.name,
            "version": package.version,
            "transport": { "type": "stdio" },
            "environmentVariables": variables,
            "packageArguments": arguments.collect::<Vec<_>>(),
        }],
    });
    remark(&format!("# The README of the published crate must show `mcp-name: {name}`\n"));
    Stdout::take()?.text(&document(entry))
}

/// The registry looks for a wildcard even in a pre-release's name, unless build metadata follows.
fn looks_like_range(version: &str) -> bool {
    version.contains(['x', 'X']) && !version.contains('+')
}

fn is_name(name: &str) -> bool {
    let is_part = |part: &str, marks: &str| {
        let is_plain = |letter: char| letter.is_ascii_alphanumeric();
        part.len() >= 2
            && part.starts_with(is_plain)
            && part.ends_with(is_plain)
            && part.chars().all(|letter| is_plain(letter) || marks.contains(letter))
    };
    name.split_once('/').is_some_and(|(domain, name)| is_part(domain, ".-") && is_part(name, ".-_"))
}

/// The registry takes only the front page of a repository on one of two hosts. A member of a
/// workspace often links to its own folder.
fn repository(url: &str) -> Option<Value> {
    let (_, rest) = url.split_once("://")?;
    let parts: Vec<_> = rest.split('/').filter(|part| !part.is_empty() && *part != "-").collect();
    let (host, owner, name, folder) = match &parts[..] {
        [host, owner, name] => (host, owner, name, None),
        [host, owner, name, "tree", _branch, folder @ ..] => {
            (host, owner, name, (!folder.is_empty()).then(|| folder.join("/")))
        }
        _ => return None,
    };
    let host = host.trim_start_matches("www.");
    let source = host.strip_suffix(".com").filter(|name| ["github", "gitlab"].contains(name))?;
    let url = format!("https://{host}/{owner}/{}", name.trim_end_matches(".git"));
    Some(json!({ "url": url, "source": source, "subfolder": folder }))
}

/// `None` for an icon that the registry would refuse, such as one that is embedded.
fn icon(icon: &Icon) -> Option<Value> {
    const TYPES: [&str; 5] =
        ["image/png", "image/jpeg", "image/jpg", "image/svg+xml", "image/webp"];
    let listed = json!(icon);
    let is_taken = icon.url().starts_with("https://")
        && icon.url().len() <= 255
        && listed["mimeType"].as_str().is_none_or(|name| TYPES.contains(&name));
    is_taken.then_some(listed)
}

fn input(option: &OptionInfo) -> Value {
    json!({
        "description": option.description,
        "format": match option.kind {
            OptionKind::Switch => "boolean",
            OptionKind::Text => "string",
            OptionKind::Number => "number",
            OptionKind::File | OptionKind::Folder | OptionKind::Path => "filepath",
        },
        "default": option.default,
        "choices": option.choices,
        "isRequired": option.is_required,
        "isSecret": option.is_secret,
    })
}

fn variable(option: &OptionInfo) -> Option<Value> {
    let mut input = input(option);
    input["name"] = option.variable.as_deref()?.into();
    Some(input)
}

fn argument(option: &OptionInfo) -> Value {
    // A named argument is always given a value, so a switch is a word that may be left out.
    if option.kind == OptionKind::Switch {
        return json!({
            "type": "positional",
            "valueHint": option.name(),
            "description": option.description,
            "choices": [option.flag],
            "isRequired": option.is_required,
        });
    }
    let mut input = input(option);
    input["type"] = "named".into();
    input["name"] = option.flag.as_str().into();
    input["isRepeated"] = option.is_repeated.into();
    input
}
