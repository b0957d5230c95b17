//! `package`: the files with which a server reaches other people.

mod bundle;
mod markdown;
mod reference;
mod server_json;

use std::path::PathBuf;

use mcp_runtime_core::{invalid::suggestion, uri::Uri};
use serde_json::Value;

use super::output::{Stdout, on_one_line};
use crate::{
    app::{Server, package::Package},
    base::{Error, Result},
};

/// Tells a bundled program that its options were filled in from a form. See `author::form`.
pub(super) const BUNDLE_VARIABLE: &str = "MCP_BUNDLE";
/// A client gives each value of a list as a word of its own, and cannot repeat the flag. So those
/// words stand between `--flag=[` and `]`.
pub(super) const LIST_START: &str = "[";
pub(super) const LIST_END: &str = "]";

pub(super) enum Format {
    Markdown,
    /// With the server's name in the registry.
    ServerJson(String),
    Bundle(PathBuf),
}

impl Format {
    pub(super) fn parse(words: &mut impl Iterator<Item = String>) -> Result<Self, String> {
        const FORMS: &str = "`markdown`, `server-json NAME` or `mcpb FILE`";
        let format = words.next().ok_or_else(|| format!("`package` needs {FORMS}"))?;
        let mut subject =
            |what: &str| words.next().ok_or_else(|| format!("`package {format}` needs {what}"));
        match format.as_str() {
            "markdown" => Ok(Self::Markdown),
            "server-json" => subject("a name, such as `io.github.you/notes`").map(Self::ServerJson),
            "mcpb" => subject("a file, such as `notes.mcpb`").map(|file| Self::Bundle(file.into())),
            _ => {
                let hint = suggestion(&format, ["markdown", "server-json", "mcpb"]);
                Err(format!("`package` takes {FORMS}, not `{format}`{hint}"))
            }
        }
    }
}

pub(super) fn run(server: &Server, format: Format) -> Result<()> {
    match format {
        Format::Markdown => Stdout::take()?.text(&reference::of(server)),
        Format::ServerJson(name) => server_json::print(server, &name),
        Format::Bundle(file) => bundle::write(server, &file),
    }
}

/// One of the author's options, as it is described to whoever installs the server.
pub(crate) struct OptionInfo {
    pub(super) flag: String,
    pub(super) variable: Option<String>,
    pub(super) description: Option<String>,
    pub(super) kind: OptionKind,
    /// Never a secret's.
    pub(super) default: Option<String>,
    pub(super) choices: Vec<String>,
    pub(super) is_required: bool,
    pub(super) is_secret: bool,
    pub(super) is_repeated: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum OptionKind {
    /// A flag without a value.
    Switch,
    Text,
    Number,
    File,
    Folder,
    /// A file or a folder.
    Path,
}

impl OptionInfo {
    /// The flag without its dashes.
    fn name(&self) -> &str {
        self.flag.trim_start_matches('-')
    }

    /// Whether a bundle's form lets its user choose several files or folders.
    fn is_list_of_paths(&self) -> bool {
        self.is_repeated && matches!(self.kind, OptionKind::File | OptionKind::Folder)
    }
}

/// The mistakes in what describes a server, so that its author hears of all at once.
#[derive(Default)]
struct Mistakes(Vec<String>);

impl Mistakes {
    fn add(&mut self, mistake: impl Into<String>) {
        self.0.push(mistake.into());
    }

    fn missing(&mut self, package: &Package, key: &str, example: &str) {
        self.add(format!(
            "the package `{}` has no `{key}`: write `{key} = {example}` under `[package]` in its \
             Cargo.toml",
            package.name
        ));
    }

    /// The package's description, on one line.
    fn description(&mut self, package: &Package) -> String {
        let description = on_one_line(package.description.unwrap_or_default());
        if description.is_empty() {
            self.missing(package, "description", "\"What the server is for\"");
        }
        description
    }

    /// The value of an optional key of the package that must be a web address.
    fn url(&mut self, key: &str, url: Option<&'static str>) -> Option<&'static str> {
        let url = url.map(str::trim).filter(|url| !url.is_empty())?;
        let rest = url.strip_prefix("https://").or_else(|| url.strip_prefix("http://"));
        if rest.is_none_or(str::is_empty) || Uri::new(url).is_err() {
            self.add(format!(
                "`{key}` in Cargo.toml is `{url}`: write a URL such as `https://example.com/notes`"
            ));
            return None;
        }
        Some(url)
    }

    /// The builder's website, or else the package's.
    fn website<'a>(&mut self, server: &'a Server) -> Option<&'a str> {
        let of_builder = server.info().website.as_ref().map(Uri::as_str);
        of_builder.or_else(|| self.url("homepage", server.package.homepage))
    }

    fn finish(self) -> Result<()> {
        if self.0.is_empty() { Ok(()) } else { Err(Error::fault(self.0.join("\n"))) }
    }
}

/// Indented JSON without the members that are `null`, `false` or empty: both formats take that to
/// be the default. An empty string stays.
fn document(mut value: Value) -> String {
    fn prune(value: &mut Value) -> bool {
        match value {
            Value::Null | Value::Bool(false) => false,
            Value::Array(items) => {
                items.retain_mut(prune);
                !items.is_empty()
            }
            Value::Object(members) => {
                members
                    .retain(|key, member| prune(member) || key == "default" && !member.is_null());
                !members.is_empty()
            }
            _ => true,
        }
    }

    prune(&mut value);
    // Another crate may have turned on `serde_json/preserve_order`.
    value.sort_all_objects();
    format!("{value:#}\n")
}
