//! From the bytes of an answer to what they stand for: compression, then the encoding of text.

use std::io::Read;

use encoding_rs::{Encoding, UTF_8};
use flate2::read::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};
use http::{
    HeaderMap,
    header::{CONTENT_ENCODING, TRANSFER_ENCODING},
};
use mime::Mime;

use crate::base::excerpt;

/// Undoes the codings that `headers` name, and stops once there are more than `limit` bytes. None
/// is asked for, but some APIs compress all the same. The error ends the sentence "its body is…".
pub(super) fn decompress(
    mut body: Vec<u8>,
    headers: &HeaderMap,
    limit: usize,
) -> Result<Vec<u8>, String> {
    let lists = headers.get_all(CONTENT_ENCODING).iter().chain(headers.get_all(TRANSFER_ENCODING));
    let lists = lists.filter_map(|list| list.to_str().ok());
    let codings: Vec<_> = lists.flat_map(|list| list.split(',')).map(str::trim).collect();
    for coding in codings.into_iter().rev() {
        if body.is_empty() || body.len() > limit {
            break;
        }
        let decoder: Box<dyn Read> = match &*coding.to_ascii_lowercase() {
            "" | "identity" | "chunked" => continue,
            "gzip" | "x-gzip" => Box::new(MultiGzDecoder::new(&body[..])),
            // It ought to have zlib's header, and often has none.
            "deflate" if body[0] & 0x0f == 8 => Box::new(ZlibDecoder::new(&body[..])),
            "deflate" => Box::new(DeflateDecoder::new(&body[..])),
            // Some APIs put their charset here.
            label if Encoding::for_label(label.as_bytes()).is_some() => continue,
            "none" | "binary" | "aws-chunked" => continue,
            _ => return Err(format!("compressed with {}, which cannot be read", excerpt(coding))),
        };
        let mut plain = Vec::new();
        let read = decoder.take((limit as u64).saturating_add(1)).read_to_end(&mut plain);
        read.map_err(|why| format!("not the {coding} that it is said to be: {why}"))?;
        body = plain;
    }
    Ok(body)
}

/// Whether every body of this type is text.
pub(super) fn is_text(media_type: &Mime) -> bool {
    const TEXTUAL: [&str; 18] = [
        "csv",
        "graphql",
        "javascript",
        "json",
        "json-seq",
        "jsonl",
        "jsonlines",
        "jwt",
        "markdown",
        "ndjson",
        "pem-file",
        "sh",
        "sql",
        "toml",
        "tsv",
        "www-form-urlencoded",
        "xml",
        "yaml",
    ];
    let syntax = media_type.suffix().unwrap_or(media_type.subtype()).as_str();
    media_type.type_() == mime::TEXT || TEXTUAL.contains(&syntax.trim_start_matches("x-"))
}

/// Whether a body of a type that is not known for text has a charset, and is text in it. Some
/// frameworks give a charset to everything.
pub(super) fn proves_text(media_type: &Mime, body: &[u8]) -> bool {
    media_type.type_() == mime::APPLICATION
        && media_type.subtype() != mime::PDF
        && media_type.get_param(mime::CHARSET).is_some()
        && str::from_utf8(body).is_ok_and(|text| !text.contains('\0'))
}

pub(super) struct Text {
    pub(super) text: String,
    /// The encoding, if some bytes are not in it and have been replaced.
    pub(super) broken: Option<&'static str>,
}

/// Goes by a byte order mark, then by the type's charset, then by what XML or HTML says of itself.
pub(super) fn text(body: &[u8], media_type: Option<&Mime>) -> Text {
    let charset = media_type.and_then(|media_type| media_type.get_param(mime::CHARSET));
    let encoding = charset.and_then(|charset| Encoding::for_label(charset.as_str().as_bytes()));
    let encoding = encoding.or_else(|| declared(body, media_type)).unwrap_or(UTF_8);
    let (text, encoding, is_broken) = encoding.decode(body);
    Text { text: text.into_owned(), broken: is_broken.then(|| encoding.name()) }
}

/// The encoding in `<?xml … encoding="…"?>` or in `<meta … charset=…>`.
pub(super) fn declared(body: &[u8], media_type: Option<&Mime>) -> Option<&'static Encoding> {
    /// As far as a browser looks.
    const START: usize = 1024;
    let start = String::from_utf8_lossy(&body[..body.len().min(START)]).to_ascii_lowercase();
    let after = if start.trim_start().starts_with("<?xml") {
        start.split_once("?>")?.0.split_once("encoding")?.1
    } else if media_type?.subtype() == mime::HTML {
        let mut tags = start.split("<meta").skip(1).filter_map(|tag| tag.split('>').next());
        tags.find_map(|tag| tag.split_once("charset"))?.1
    } else {
        return None;
    };
    let label =
        after.trim_start_matches([' ', '=', '"', '\'']).split([' ', '"', '\'', ';', '/']).next()?;
    // What could be read as ASCII is not the UTF-16 that it may claim to be.
    Encoding::for_label(label.as_bytes()).map(Encoding::output_encoding)
}
