//! A `multipart/form-data` body, written as bytes so that a redirect can send it again.

use super::{body::Payload, style::refusal};
use crate::base::{Result, crypto::random_id, excerpt};

pub(super) struct Multipart {
    boundary: String,
    bytes: Vec<u8>,
    /// The most bytes in all. Each short item of a list costs a whole head.
    limit: usize,
}

#[derive(Clone, Copy)]
pub(super) struct Part<'a> {
    pub(super) name: &'a str,
    pub(super) file_name: Option<&'a str>,
    pub(super) media_type: Option<&'a str>,
    pub(super) bytes: &'a [u8],
}

impl Multipart {
    pub(super) fn new(limit: usize) -> Self {
        Self { boundary: random_id(), bytes: Vec::new(), limit }
    }

    pub(super) fn add(&mut self, part: Part<'_>) -> Result<()> {
        let mut head = format!("--{}\r\nContent-Disposition: form-data", self.boundary);
        head.extend(["; name=\"", quotable(part.name, "part")?, "\""]);
        if let Some(file_name) = part.file_name {
            head.extend(["; filename=\"", quotable(file_name, "file")?, "\""]);
        }
        if let Some(media_type) = part.media_type {
            head.extend(["\r\nContent-Type: ", media_type]);
        }
        for piece in [head.as_bytes(), b"\r\n\r\n", part.bytes, b"\r\n"] {
            self.bytes.extend_from_slice(piece);
        }
        if self.bytes.len() > self.limit {
            return Err(refusal("is too large once it is written into the request"));
        }
        Ok(())
    }

    pub(super) fn finish(mut self) -> Payload {
        self.bytes.extend_from_slice(format!("--{}--\r\n", self.boundary).as_bytes());
        let media_type = format!("multipart/form-data; boundary={}", self.boundary);
        Payload { media_type, bytes: self.bytes }
    }
}

/// Servers do not agree on how to undo an escape in a name, so none is written.
fn quotable<'a>(name: &'a str, of: &str) -> Result<&'a str> {
    if name.contains(|letter: char| letter.is_control() || matches!(letter, '"' | '\\')) {
        return Err(refusal(format!("{:?} cannot be the name of a {of}", excerpt(name))));
    }
    Ok(name)
}
