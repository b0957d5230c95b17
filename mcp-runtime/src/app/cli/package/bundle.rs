//! `package mcpb`: a zip file of this program and a manifest, which a desktop client installs.

use std::{
    env::consts::{EXE_SUFFIX, OS},
    fs::{self, File},
    io::{self, Cursor, Write},
    path::Path,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use mcp_runtime_core::wire::{Icon, Object};
use serde_json::{Value, json};
use zip::{ZipWriter, result::ZipResult, write::SimpleFileOptions};

use super::{BUNDLE_VARIABLE, LIST_END, LIST_START, Mistakes, OptionInfo, OptionKind, document};
use crate::{
    app::{Server, cli::output::remark},
    base::{Error, Result},
    catalog::Offer,
    protocol::ItemKind,
};

const ICON_FILE: &str = "icon.png";

pub(super) fn write(server: &Server, file: &Path) -> Result<()> {
    let program = std::env::current_exe()?;
    // The name is put into a command in which `${…}` is expanded.
    let is_foreign = |letter: char| !letter.is_ascii_alphanumeric() && !"-_".contains(letter);
    let name = program.file_stem().unwrap_or_default().to_string_lossy().replace(is_foreign, "_");
    let entry_point = format!("server/{name}{EXE_SUFFIX}");
    let icons = &server.info().icons;
    let picture = icons.iter().find_map(embedded_png);
    let remote = icons.iter().map(Icon::url).find(|url| url.starts_with("https://"));
    let icon = if picture.is_some() { Some(ICON_FILE) } else { remote };
    let manifest = document(manifest(server, &entry_point, icon)?);
    zipped(&manifest, picture.as_deref(), &entry_point, &program)
        .map_err(io::Error::from)
        .and_then(|bytes| fs::write(file, bytes))
        .map_err(|error| Error::fault(format!("cannot write `{}`: {error}", file.display())))
}

/// Claude Desktop shows only a PNG that is in the bundle.
fn embedded_png(icon: &Icon) -> Option<Vec<u8>> {
    let (_, encoded) = icon.url().strip_prefix("data:")?.split_once(";base64,")?;
    BASE64_STANDARD.decode(encoded).ok().filter(|bytes| bytes.starts_with(b"\x89PNG\r\n\x1a\n"))
}

fn zipped(
    manifest: &str,
    picture: Option<&[u8]>,
    entry_point: &str,
    program: &Path,
) -> ZipResult<Vec<u8>> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    let with_mode = |mode| SimpleFileOptions::default().unix_permissions(mode);
    zip.start_file("manifest.json", with_mode(0o644))?;
    zip.write_all(manifest.as_bytes())?;
    if let Some(picture) = picture {
        zip.start_file(ICON_FILE, with_mode(0o644))?;
        zip.write_all(picture)?;
    }
    // Without optimization, a higher level would take minutes.
    let level = cfg!(debug_assertions).then_some(1);
    zip.start_file(entry_point, with_mode(0o755).compression_level(level))?;
    io::copy(&mut File::open(program)?, &mut zip)?;
    Ok(zip.finish()?.into_inner())
}

fn manifest(server: &Server, entry_point: &str, icon: Option<&str>) -> Result<Value> {
    let info = server.info();
    let package = &server.package;
    let mut mistakes = Mistakes::default();
    let description = mistakes.description(package);
    let author = package.authors.and_then(first_author);
    if author.is_none() {
        mistakes.missing(package, "authors", "[\"Your Name\"]");
    }
    let repository = mistakes.url("repository", package.repository);
    let homepage = mistakes.website(server);
    let platform = match OS {
        "linux" => "linux",
        "macos" => "darwin",
        "windows" => "win32",
        other => {
            mistakes.add(format!("a bundle is for Linux, macOS or Windows, and this is {other}"));
            other
        }
    };
    mistakes.finish()?;

    let mut fields = Object::new();
    let mut arguments = Vec::new();
    let mut variables = Object::new();
    for option in server.author_options.described() {
        let mut key = option.name().replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
        while fields.contains_key(&key) {
            key.push('_');
        }
        let value = format!("${{user_config.{key}}}");
        match &option.variable {
            _ if option.is_list_of_paths() => {
                let start = format!("{}={LIST_START}", option.flag);
                arguments.extend([start, value, LIST_END.to_owned()]);
            }
            Some(name) => drop(variables.insert(name.clone(), value.into())),
            None => arguments.push(format!("{}={value}", option.flag)),
        }
        fields.insert(key, field(&option));
    }
    if !fields.is_empty() {
        variables.insert(BUNDLE_VARIABLE.to_owned(), "1".into());
    }
    let items = server.registry.all_items();
    let offers = server.registry.offers();
    let tools = items.iter().filter(|item| item.kind() == ItemKind::Tool);
    let tools = tools
        .map(|tool| json!({ "name": tool.name(), "description": tool.descriptor.description }));
    Ok(json!({
        "manifest_version": "0.3",
        "name": info.name,
        "display_name": info.title,
        "version": package.version,
        "description": description,
        "author": author,
        "license": package.license.filter(|license| !license.is_empty()),
        "repository": repository.map(|url| json!({ "type": "git", "url": url })),
        "homepage": homepage,
        "icon": icon,
        "privacy_policies": info.privacy_policies,
        "compatibility": { "platforms": [platform] },
        "server": {
            "type": "binary",
            "entry_point": entry_point,
            "mcp_config": {
                "command": format!("${{__dirname}}/{entry_point}"),
                "args": arguments,
                "env": variables,
            },
        },
        "user_config": fields,
        "tools": tools.collect::<Vec<_>>(),
        "tools_generated": offers.has(Offer::Catalog),
        // A prompt can be listed only with its text, which a function has yet to make.
        "prompts_generated": offers.has(Offer::Prompts),
    }))
}

/// A manifest has room for one. Cargo's are like `Name <address>`.
fn first_author(authors: &str) -> Option<Value> {
    let mut colons = authors.match_indices(':').map(|(at, _)| at);
    let end = colons.find(|at| !authors[*at..].starts_with("://")).unwrap_or(authors.len());
    let author = authors[..end].trim();
    let parts = author.strip_suffix('>').and_then(|rest| rest.rsplit_once('<'));
    let (name, address) = parts.map_or((author, ""), |(name, address)| (name.trim(), address));
    let name = [name, address].into_iter().find(|name| !name.is_empty())?;
    Some(json!({ "name": name, "email": is_plain_address(address).then_some(address) }))
}

/// An unusual address would make the manifest invalid, and is not needed.
fn is_plain_address(address: &str) -> bool {
    let is_dotted = |text: &str, marks: &str| {
        let is_plain = |letter: char| letter.is_ascii_alphanumeric() || marks.contains(letter);
        text.split('.').all(|part| !part.is_empty() && part.chars().all(is_plain))
    };
    let Some((user, domain)) = address.split_once('@') else { return false };
    let ending = domain.rsplit_once('.').map_or("", |(_, ending)| ending);
    is_dotted(user, "+-_")
        && is_dotted(domain, "-")
        && ending.len() >= 2
        && ending.chars().all(|letter| letter.is_ascii_alphabetic())
}

/// A field of the form that the client shows on installing.
fn field(option: &OptionInfo) -> Value {
    let text = option.default.as_deref();
    let number = text.and_then(|text| text.parse::<serde_json::Number>().ok());
    let (kind, default) = match option.kind {
        OptionKind::Switch => ("boolean", json!(false)),
        // JavaScript would round a long number, and drop the zeros that a secret begins with.
        OptionKind::Number if !option.is_secret && text.is_none_or(|text| text.len() < 16) => {
            ("number", json!(number))
        }
        OptionKind::File => ("file", json!(text)),
        OptionKind::Folder => ("directory", json!(text)),
        OptionKind::Text | OptionKind::Number | OptionKind::Path => ("string", json!(text)),
    };
    let is_path = matches!(option.kind, OptionKind::File | OptionKind::Folder | OptionKind::Path);
    if let Some(path) = text.filter(|path| is_path && Path::new(path).is_relative()) {
        let flag = &option.flag;
        remark(&format!(
            "# `{flag}` is `{path}` by default, in whichever folder a client chooses\n"
        ));
    }
    let choices = Some(option.choices.join(", ")).filter(|choices| !choices.is_empty());
    let choices = choices.map(|choices| format!("(one of {choices})"));
    let description: Vec<_> = option.description.clone().into_iter().chain(choices).collect();
    json!({
        "type": kind,
        "title": option.name(),
        "description": description.join(" "),
        "default": if option.is_list_of_paths() { json!(text.map(|path| [path])) } else { default },
        "multiple": option.is_list_of_paths(),
        "required": option.is_required,
        "sensitive": option.is_secret,
    })
}
