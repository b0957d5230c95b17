//! MIME types, and their detection.

use std::borrow::Cow;

use crate::{Invalid, checked_string, invalid::refuse};

/// A concrete MIME type, with any parameters. It is sent as written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MimeType(Cow<'static, str>);

checked_string!(MimeType);

impl MimeType {
    /// The type of serialized values.
    pub const JSON: Self = Self(Cow::Borrowed("application/json"));
    /// The type of a link.
    pub const URI_LIST: Self = Self(Cow::Borrowed("text/uri-list"));
    /// The type of an MCP Apps view.
    pub const APP: Self = Self(Cow::Borrowed("text/html;profile=mcp-app"));

    /// Checks that `text` is `type/subtype`, without a wildcard.
    pub fn new(text: &str) -> Result<Self, Invalid> {
        match text.parse::<mime::Mime>() {
            Ok(mime) if mime.type_() == mime::STAR || mime.subtype() == mime::STAR => {
                refuse!("`{text}` is a range of MIME types: name one, like `image/png`")
            }
            Ok(mime) if !mime.subtype().as_str().is_empty() => Ok(Self(text.to_owned().into())),
            _ => refuse!("`{text}` is not a MIME type: write `type/subtype`, like `text/markdown`"),
        }
    }

    /// Whether the part before the slash is `top_level`.
    pub fn is(&self, top_level: &str) -> bool {
        self.0.split('/').next().is_some_and(|first| first.eq_ignore_ascii_case(top_level))
    }
}

#[cfg(feature = "wire")]
impl MimeType {
    /// The type of text at `uri`: that of the extension if it is textual, else `text/plain`.
    pub fn of_text(uri: &str) -> Self {
        let mut suggested = by_extension(uri).map(|name| Self(Cow::Borrowed(name)));
        suggested.find(Self::is_textual).unwrap_or(Self(Cow::Borrowed("text/plain")))
    }

    pub(crate) fn is_textual(&self) -> bool {
        let subtype = self.0.rsplit(['/', '+']).next().unwrap_or_default();
        self.is("text")
            || matches!(subtype, "json" | "xml" | "yaml" | "toml" | "javascript" | "sql")
    }

    /// The type of a file whose name `uri` ends in. A spreadsheet begins as any ZIP does, so the
    /// extension comes first. But the table has no type for much source code, and takes `.ts` for video.
    pub(crate) fn of_file(bytes: &[u8], uri: &str) -> Self {
        let is_binary = |kind: infer::Type| kind.matcher_type() != infer::MatcherType::Text;
        if !bytes.contains(&0)
            && !infer::get(bytes).is_some_and(is_binary)
            && str::from_utf8(bytes).is_ok()
        {
            return Self::of_text(uri);
        }
        let by_name = by_extension(uri).next().map(|name| Self(Cow::Borrowed(name)));
        by_name.unwrap_or_else(|| Self::of_bytes(bytes, ""))
    }

    /// The type of `bytes` at `uri`: by their signature, then by the extension.
    pub fn of_bytes(bytes: &[u8], uri: &str) -> Self {
        let by_signature = infer::get(bytes).map(|kind| kind.mime_type());
        let known = by_signature.or_else(|| by_extension(uri).next());
        Self(Cow::Borrowed(known.unwrap_or("application/octet-stream")))
    }
}

/// The types that the extension of a URI suggests.
#[cfg(feature = "wire")]
fn by_extension(uri: &str) -> impl Iterator<Item = &'static str> {
    let path =
        if uri.contains('.') { uri.split(['?', '#']).next().unwrap_or_default() } else { "" };
    let (before, name) = path.rsplit_once('/').unwrap_or(("", path));
    // `docs://readme.md` names a file, but `users://bob@example.org` and `https://example.org`
    // name hosts.
    let is_host = before.ends_with(":/") && (name.contains('@') || before.starts_with("http"));
    let extension = name.rsplit_once('.').filter(|_| !is_host).map_or("", |(_, end)| end);
    mime_guess::from_ext(extension).iter_raw()
}
