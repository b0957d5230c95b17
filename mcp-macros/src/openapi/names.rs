//! Names that every client takes, made from those of a document.

use std::collections::HashSet;

use mcp_runtime_core::name::{Name, fingerprint};

const LONGEST: usize = Name::LONGEST_PORTABLE;

fn is_plain(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || matches!(letter, '_' | '-')
}

/// `text` with `_` for each character that a tool's or a toolset's name cannot have.
pub(super) fn word(text: &str) -> String {
    let name = text.replace(|letter| !is_plain(letter), "_");
    // Two names in another script would be one.
    let says_nothing = !name.contains(|letter: char| letter.is_ascii_alphanumeric());
    if name.len() > LONGEST || says_nothing { suffixed(&name, text) } else { name }
}

/// Whether a name that is made of `id` would still say something.
pub(super) fn is_mostly_ascii(id: &str) -> bool {
    let letters = id.chars().filter(|letter| letter.is_alphabetic());
    let (kept, lost): (Vec<_>, Vec<_>) = letters.partition(char::is_ascii);
    lost.is_empty() || kept.len() > lost.len()
}

/// `get_pets_id` for `GET /pets/{id}`.
pub(super) fn of_route(route: &str) -> String {
    let (method, path) = route.split_once(' ').unwrap_or((route, ""));
    let words = path.split(|letter| !is_plain(letter)).filter(|word| !word.is_empty());
    word(&words.fold(method.to_ascii_lowercase(), |name, word| name + "_" + word))
}

/// A name that the Claude and Gemini APIs take for an argument.
pub(super) fn of_argument(key: &str) -> String {
    if !key.is_empty() && key.chars().all(|letter| is_plain(letter) || letter == '.') {
        return if key.len() > LONGEST { suffixed(key, key) } else { key.to_owned() };
    }
    let spelt = key.replace("<=", " le ").replace(">=", " ge ");
    let spelt = spelt.replace('<', " lt ").replace('>', " gt ");
    let words = spelt.split(|letter| !is_plain(letter)).filter(|word| !word.is_empty());
    match words.collect::<Vec<_>>().join("_") {
        name if name.is_empty() || name.len() > LONGEST => suffixed(&name, key),
        name => name,
    }
}

/// The start of an ASCII `name`, and eight digits that depend only on `identity`.
pub(super) fn suffixed(name: &str, identity: &str) -> String {
    let hash = fingerprint(identity, 0).to_le_bytes();
    let fold = |sum: u32, word: &[u8; 4]| sum ^ u32::from_le_bytes(*word);
    let digits = hash.as_chunks().0.iter().fold(0, fold);
    format!("{}_{digits:08x}", &name[..name.len().min(LONGEST - 9)])
}

/// `name` if it is free, and else a name like it for `identity`. It is taken from then on.
pub(super) fn claim(mut name: String, identity: &str, taken: &mut HashSet<String>) -> String {
    let mut identity = identity.to_owned();
    let wanted = name.clone();
    while !taken.insert(name.clone()) {
        name = suffixed(&wanted, &identity);
        identity.push('\'');
    }
    name
}
