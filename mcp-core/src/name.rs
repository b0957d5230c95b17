//! The short strings that name things.

use crate::{Invalid, checked_string, invalid::refuse};

/// The name of a tool or prompt.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Name(Box<str>);

checked_string!(Name);

impl Name {
    /// The most characters that the protocol allows.
    pub const LONGEST: usize = 128;
    /// The most characters that model APIs accept in a tool's name.
    pub const LONGEST_PORTABLE: usize = 64;

    /// Checks for 1 to 128 ASCII letters, digits, `_`, `-` and `.`.
    pub fn new(text: &str) -> Result<Self, Invalid> {
        let allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-' | '.');
        if let Some(bad) = text.chars().find(|c| !allowed(*c)) {
            refuse!(
                "the name `{}` contains {bad:?}: use ASCII letters, digits, `_` and `-`",
                text.escape_debug()
            );
        }
        if !(1..=Self::LONGEST).contains(&text.len()) {
            refuse!("a name must have 1 to 128 characters, found {}", text.len());
        }
        Ok(Self(text.into()))
    }

    /// Why model APIs would refuse a tool of this name, although the protocol allows it.
    pub fn hazard(&self) -> Option<String> {
        if self.0.contains('.') {
            let better = self.0.replace('.', "_");
            Some(format!("model APIs refuse a tool name with a dot: write `{better}`"))
        } else if self.0.len() > Self::LONGEST_PORTABLE {
            let length = self.0.len();
            Some(format!("model APIs refuse a tool name over 64 characters: this has {length}"))
        } else {
            None
        }
    }
}

/// Whether `text` is 1 to 64 ASCII letters, digits, `_` and `-`.
fn is_word(text: &str) -> bool {
    (1..=64).contains(&text.len())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-'))
}

/// Checks the listed name of a tool's argument.
pub fn check_argument_name(text: &str) -> Result<(), Invalid> {
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.');
    if !(1..=64).contains(&text.len()) || !text.bytes().all(allowed) {
        refuse!(
            "Claude Code drops a tool that has an argument named `{}`: use 1 to 64 ASCII letters, \
             digits, `_`, `-` and `.`",
            text.escape_debug()
        );
    }
    Ok(())
}

/// Checks what a list puts before names, as in `Pages as "wiki"`.
pub fn check_prefix(text: &str) -> Result<(), Invalid> {
    if !is_word(text) {
        refuse!(
            "{text:?} is not a prefix like \"wiki\": use 1 to 64 ASCII letters, digits, `_` and `-`"
        );
    }
    Ok(())
}

/// A hash (FNV-1a) of `text` put before a name whose hash is `rest`.
///
/// It reads backwards, so that a list can add its prefix to the hash that an attribute made.
pub const fn fingerprint(text: &str, mut rest: u128) -> u128 {
    const PRIME: u128 = (1 << 88) + 0x13b;
    let mut bytes = text.as_bytes();
    while let [earlier @ .., last] = bytes {
        rest = (rest ^ *last as u128).wrapping_mul(PRIME);
        bytes = earlier;
    }
    rest
}

/// The name of a group of items that can be chosen together.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Toolset(Box<str>);

checked_string!(Toolset);

impl Toolset {
    /// Checks for a word that can stand between commas in a flag, a variable and a header.
    pub fn new(text: &str) -> Result<Self, Invalid> {
        if !is_word(text) {
            refuse!(
                "{text:?} is not a toolset's name like \"pull_requests\": use 1 to 64 ASCII \
                 letters, digits, `_` and `-`"
            );
        }
        Ok(Self(text.into()))
    }
}

/// A key that an author may put in `_meta`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MetaKey(Box<str>);

checked_string!(MetaKey);

impl MetaKey {
    /// Checks the form `[label.label/]name`, and that the prefix is not reserved for MCP.
    pub fn new(text: &str) -> Result<Self, Invalid> {
        let word = |text: &str, inner: &[char]| {
            text.chars().all(|c| c.is_ascii_alphanumeric() || inner.contains(&c))
                && !text.starts_with(inner)
                && !text.ends_with(inner)
        };
        let label = |l: &str| l.starts_with(|c: char| c.is_ascii_alphabetic()) && word(l, &['-']);
        let (prefix, name) = text.split_once('/').map_or((None, text), |(p, name)| (Some(p), name));
        let prefix_is_valid = prefix.is_none_or(|prefix| prefix.split('.').all(label));
        if text.is_empty() || !prefix_is_valid || !word(name, &['-', '_', '.']) {
            refuse!(
                "`{text}` is not a `_meta` key like `com.example/key`: each part begins and ends \
                 with a letter or digit"
            );
        }
        let owner = prefix.and_then(|prefix| prefix.split('.').nth(1)).map(str::to_ascii_lowercase);
        if matches!(owner.as_deref(), Some("modelcontextprotocol" | "mcp")) {
            refuse!(
                "the prefix of `{text}` is reserved for MCP: use one like `com.example/{name}`"
            );
        }
        Ok(Self(text.into()))
    }
}

/// An OAuth scope.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Scope(Box<str>);

checked_string!(Scope);

impl Scope {
    /// Checks for a `scope-token` of RFC 6749.
    pub fn new(text: &str) -> Result<Self, Invalid> {
        let allowed = |byte: u8| byte.is_ascii_graphic() && !matches!(byte, b'"' | b'\\');
        if text.is_empty() || !text.bytes().all(allowed) {
            refuse!(
                "{text:?} is not a scope like \"notes:write\": use visible ASCII without spaces, \
                 quotes or backslashes, and one string for each scope"
            );
        }
        Ok(Self(text.into()))
    }
}

/// The part of an `Mcp-Param-…` header's name that the author chooses.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HeaderName(Box<str>);

checked_string!(HeaderName);

impl HeaderName {
    /// Checks for a `token` of RFC 9110.
    pub fn new(text: &str) -> Result<Self, Invalid> {
        let allowed = |c: char| c.is_ascii_alphanumeric() || "!#$%&'*+-.^_`|~".contains(c);
        if text.is_empty() || !text.chars().all(allowed) {
            refuse!("{text:?} is not an HTTP header name: use letters, digits and `-`");
        }
        Ok(Self(text.into()))
    }
}
