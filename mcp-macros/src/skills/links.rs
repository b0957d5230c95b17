//! The links in a skill's Markdown.

use mcp_runtime_core::{invalid::suggestion, uri::decode};
use pulldown_cmark::{Event, LinkType, Options, Parser, Tag};

use super::{
    Mistake,
    folder::{File, Folder, is_private, is_within, parent},
    line_at,
};

#[derive(Default)]
pub(super) struct Links {
    /// The line and the name of each link to a tool, which only a whole server can check.
    pub(super) tools: Vec<(usize, String)>,
    /// `skill://` links to what a skill of this set lacks.
    pub(super) wrong: Vec<Mistake>,
    /// Relative links to no file. Skills that were written for a file system have many.
    pub(super) dead: Vec<Mistake>,
}

/// Checks the links from the offset `body` on.
pub(super) fn check(bytes: &[u8], body: usize, file: &File, folder: &Folder) -> Links {
    let mut links = Links::default();
    let text = String::from_utf8_lossy(&bytes[body..]);
    let text = text.trim_start_matches('\u{feff}');
    let (mut line, mut counted) = (line_at(bytes, body), 0);
    let options = Options::ENABLE_FOOTNOTES | Options::ENABLE_TABLES;
    for (event, range) in Parser::new_ext(text, options).into_offset_iter() {
        let Event::Start(
            Tag::Link { link_type, dest_url, .. } | Tag::Image { link_type, dest_url, .. },
        ) = event
        else {
            continue;
        };
        line += line_at(&text.as_bytes()[counted..], range.start - counted) - 1;
        counted = range.start;
        let address = dest_url.split('#').next().unwrap_or_default();
        let (path, query) = address.split_at(address.find('?').unwrap_or(address.len()));
        let decoded = |path: &str| decode(path).unwrap_or_else(|| path.to_owned());
        let (list, message) = match path.split_once(':').filter(|(scheme, _)| !scheme.contains('/'))
        {
            Some((scheme, tool)) if scheme.eq_ignore_ascii_case("tool") => {
                links.tools.push((line, tool.trim_start_matches('/').to_owned()));
                continue;
            }
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("skill") => {
                (&mut links.wrong, lack(&decoded(rest.trim_matches('/')), folder))
            }
            None if link_type != LinkType::Email && !path.is_empty() && !path.starts_with("//") => {
                (&mut links.dead, problem(&decoded(path), file, folder))
            }
            _ => continue,
        };
        let has_query = || {
            (!query.is_empty())
                .then(|| format!("a client finds no file by a link with `{query}`: remove that"))
        };
        list.extend(message.or_else(has_query).map(|message| Mistake { line, message }));
    }
    links
}

/// What is wrong with a link to `skill://` and `path`. Another set may have any other skill.
fn lack(path: &str, folder: &Folder) -> Option<String> {
    let skill = folder.skill_around(path).filter(|_| !folder.has(path))?;
    let own = folder.below(skill).map(|it| &it.path[skill.len() + 1..]);
    let name = &path[skill.len() + 1..];
    Some(format!("the skill `{skill}` has no file `{name}`{}", suggestion(name, own)))
}

/// Clients resolve a link against the skill's root, and people against the file's own folder. Either
/// will do, and it may lead into another skill of the set.
fn problem(link: &str, file: &File, folder: &Folder) -> Option<String> {
    let bases = [file.skill.as_str(), parent(&file.path).unwrap_or_default()];
    let targets: Vec<_> = bases.iter().filter_map(|base| resolve(base, link)).collect();
    if targets.iter().any(|target| folder.has(target)) {
        return None;
    }
    let Some(target) = targets.iter().find(|target| is_within(target, &file.skill)) else {
        return Some(format!("the link to `{link}` leads to no file of these skills"));
    };
    let own = folder.below(&file.skill).map(|it| &it.path[file.skill.len() + 1..]);
    let hint = match suggestion(link, own) {
        _ if target.split('/').any(is_private) => ": dot files and backups are left out".to_owned(),
        none if none.is_empty() => {
            ": add it, or put a link that is only an example in backticks".to_owned()
        }
        near => near,
    };
    Some(format!("the skill has no file `{link}`{hint}"))
}

/// The path that `link` leads to from the folder `base`, unless it is above every folder.
fn resolve(base: &str, link: &str) -> Option<String> {
    if link.starts_with('/') {
        return None;
    }
    let mut parts: Vec<_> = base.split('/').collect();
    for part in link.split('/') {
        match part {
            "" | "." => {}
            ".." => _ = parts.pop()?,
            name => parts.push(name),
        }
    }
    Some(parts.join("/"))
}
