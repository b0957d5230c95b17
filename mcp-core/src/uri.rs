//! Resource URIs. They stay strings, so that a reply can carry one as it was asked for.

use std::borrow::Cow;

use fluent_uri::ParseErrorKind;
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};

use crate::{Invalid, checked_string, invalid::refuse};

/// The ASCII characters that may stand nowhere in a URI.
const FORBIDDEN: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b'<')
    .add(b'>')
    .add(b'\\')
    .add(b'^')
    .add(b'`')
    .add(b'{')
    .add(b'|')
    .add(b'}');

/// An absolute URI. Letters outside ASCII are allowed, as in RFC 3987.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Uri(Box<str>);

checked_string!(Uri);

impl Uri {
    /// Checks that `text` has a scheme, and only characters that a URI may hold.
    pub fn new(text: &str) -> Result<Self, Invalid> {
        check(text, text).map(|()| Self(text.into()))
    }

    /// Checks for what a connection needs beyond that: a host, and no port but 1 to 65535.
    pub fn check_address(&self) -> Result<(), Invalid> {
        let text = &*self.0;
        let authority = fluent_uri::Iri::parse(text).ok().and_then(|uri| uri.authority());
        let Some(authority) = authority.filter(|authority| !authority.host().is_empty()) else {
            refuse!("`{text}` has no host");
        };
        if matches!(authority.port_to_u16(), Err(_) | Ok(Some(0))) {
            refuse!("`{text}` has a port that is not from 1 to 65535");
        }
        Ok(())
    }
}

/// Checks `sample`, and names it `shown` in messages.
pub(crate) fn check(sample: &str, shown: &str) -> Result<(), Invalid> {
    let Err(error) = fluent_uri::Iri::parse(sample) else { return Ok(()) };
    if !sample.get(..error.index()).is_some_and(|read| read.contains(':')) {
        refuse!("`{shown}` has no scheme: begin it with one, like `file://` or `notes://`");
    }
    match (error.kind(), sample.get(error.index()..).and_then(|rest| rest.chars().next())) {
        (ParseErrorKind::InvalidPctEncodedOctet, _) => {
            refuse!("`{shown}` has a `%` without two hex digits: write `%25` for a percent sign")
        }
        (_, Some(' ')) => refuse!("`{shown}` contains a space: write `%20`"),
        (ParseErrorKind::UnexpectedChar, Some(bad)) if !bad.is_ascii_alphanumeric() => {
            let escape = percent_encoding::percent_encode_byte;
            let escaped: String = bad.to_string().bytes().map(escape).collect();
            refuse!("`{shown}` cannot contain {bad:?} there: write `{escaped}`")
        }
        _ => refuse!("`{shown}` has no valid host and port after `//`: a port is only digits"),
    }
}

/// The source of an icon.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IconUrl(Box<str>);

checked_string!(IconUrl);

impl IconUrl {
    /// Checks for an `https:` or `data:` URI. Clients must reject any other.
    pub fn new(text: &str) -> Result<Self, Invalid> {
        let rest = text.strip_prefix("https://").or_else(|| text.strip_prefix("data:"));
        if rest.is_none_or(str::is_empty) {
            refuse!("clients reject the icon `{text}`: use an `https://` or `data:` URL");
        }
        Uri::new(text).map(|uri| Self(uri.0))
    }
}

/// A string that is the same for URIs that are equivalent under RFC 3986, and for a URI to whose
/// empty path a client has added a slash.
pub fn equivalence_key(uri: &str) -> String {
    let escaped = normalize_escapes(uri);
    let Ok(parsed) = fluent_uri::Uri::parse(&*escaped) else { return escaped.into_owned() };
    let mut key = parsed.normalize().into_string();
    let path = authority_end(&key);
    if is_root_path(&key[path..]) {
        key.remove(path);
    }
    key
}

/// Whether the part of a URI after its authority has the path `/`.
pub(crate) fn is_root_path(rest: &str) -> bool {
    rest.strip_prefix('/').is_some_and(|rest| rest.is_empty() || rest.starts_with(['?', '#']))
}

/// Where the scheme and the authority end. Up to there, case does not matter.
pub(crate) fn authority_end(uri: &str) -> usize {
    let Some(colon) = uri.find(':') else { return 0 };
    match uri[colon..].strip_prefix("://") {
        Some(rest) => colon + "://".len() + rest.find(['/', '?', '#']).unwrap_or(rest.len()),
        None => colon + 1,
    }
}

/// Escapes what must be escaped and unescapes what need not be, with hex digits in upper case.
/// Reserved characters stay as they are, so the URI splits as it did before.
pub(crate) fn normalize_escapes(uri: &str) -> Cow<'_, str> {
    let escaped: Cow<'_, str> = utf8_percent_encode(uri, FORBIDDEN).into();
    if !escaped.contains('%') {
        return escaped;
    }
    let mut pieces = escaped.split('%');
    let mut normal = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let digits = piece.get(..2).filter(|hex| hex.bytes().all(|byte| byte.is_ascii_hexdigit()));
        let (byte, rest) = match digits.and_then(|hex| u8::from_str_radix(hex, 16).ok()) {
            Some(byte) => (byte, &piece[2..]),
            None => (b'%', piece),
        };
        if byte.is_ascii_alphanumeric() || b"-._~".contains(&byte) {
            normal.push(char::from(byte));
        } else {
            normal.push_str(percent_encoding::percent_encode_byte(byte));
        }
        normal.push_str(rest);
    }
    normal.into()
}

/// `uri` without the `.` segments of its path, if it has any. `..` stays, to be refused.
pub(crate) fn without_dot_segments(uri: &str) -> Option<String> {
    if !uri.contains("/.") {
        return None;
    }
    let (origin, rest) = uri.split_at(authority_end(uri));
    let (path, suffix) = rest.split_at(rest.find(['?', '#']).unwrap_or(rest.len()));
    let kept: Vec<_> = path.split('/').filter(|segment| *segment != ".").collect();
    let slash = if path.ends_with("/.") { "/" } else { "" };
    let shorter = [origin, &kept.join("/"), slash, suffix].concat();
    (shorter != uri).then_some(shorter)
}

/// A URI or a template as a file system reads what is decoded from it: no delimiter is escaped, `\`
/// is `/`, and no segment is empty, `.` or `..`. The escapes of `text` must be in upper case.
pub fn loosen(text: &str) -> String {
    let mut text = text.replace("%5C", "/");
    if text.contains('%') {
        for delimiter in "/:@!$&'()*+,;=".chars() {
            let escape = percent_encoding::percent_encode_byte(delimiter as u8);
            text = text.replace(escape, delimiter.encode_utf8(&mut [0]));
        }
    }
    let (scheme, rest) = text.split_once(':').unwrap_or(("", &text));
    let mut segments = Vec::new();
    for segment in rest.split('/') {
        match segment {
            "" | "." => {}
            ".." => drop(segments.pop()),
            segment => segments.push(segment),
        }
    }
    segments.extend(rest.ends_with('/').then_some(""));
    format!("{scheme}://{}", segments.join("/"))
}

/// Decodes the escapes in a piece of a URI. Gives `None` if they are not UTF-8.
pub fn decode(piece: &str) -> Option<String> {
    percent_decode_str(piece).decode_utf8().ok().map(Cow::into_owned)
}

/// Whether a decoded value, joined to a directory, could name something outside it.
pub fn could_escape(value: &str) -> bool {
    let has_drive = matches!(value.as_bytes(), [letter, b':', ..] if letter.is_ascii_alphabetic());
    has_drive
        || value.starts_with(['/', '\\'])
        || value.contains('\0')
        || value.split(['/', '\\']).any(|segment| segment == "..")
}
