//! Splits a stream into lines, in memory that is bounded however long a line is.

use std::io::{self, ErrorKind, Read};

pub(super) const CHUNK: usize = 64 * 1024;
/// The largest buffer that is kept for the next long line.
const LARGEST_SPARE: usize = 4 << 20;
/// How much is kept of each end of a line that is too long, to find its id in.
const END: usize = 512;

pub(crate) enum Line {
    Whole(Vec<u8>),
    Oversized { head: Vec<u8>, tail: Vec<u8> },
}

impl Line {
    /// All of the line that was kept from its start.
    pub(crate) fn start(&self) -> &[u8] {
        let (Self::Whole(start) | Self::Oversized { head: start, .. }) = self;
        start
    }
}

pub(crate) struct LineReader {
    source: Box<dyn Read + Send>,
    chunk: Box<[u8]>,
    unread: std::ops::Range<usize>,
    /// The line so far, or its tail once it is over the limit.
    partial: Vec<u8>,
    /// The buffer of an earlier long line. Fresh pages cost more than parsing what is in them.
    spare: Vec<u8>,
    /// The start of a line that is over the limit.
    head: Option<Vec<u8>>,
    limit: usize,
    has_ended: bool,
}

impl LineReader {
    pub(crate) fn new(source: Box<dyn Read + Send>, limit: usize) -> Self {
        let chunk = vec![0; CHUNK].into();
        Self {
            source,
            chunk,
            unread: 0..0,
            partial: Vec::new(),
            spare: Vec::new(),
            head: None,
            limit,
            has_ended: false,
        }
    }

    /// The next line that is not blank among what has been read.
    pub(crate) fn next(&mut self) -> Option<Line> {
        loop {
            let unread = &self.chunk[self.unread.clone()];
            let end = memchr::memchr(b'\n', unread);
            let piece = &unread[..end.unwrap_or(unread.len())];
            self.unread.start += end.map_or(piece.len(), |end| end + 1);
            if self.partial.len() + piece.len() > CHUNK && self.spare.capacity() > 0 {
                self.spare.append(&mut self.partial);
                self.partial = std::mem::take(&mut self.spare);
            }
            self.partial.extend_from_slice(piece);
            let length = self.partial.len() - usize::from(self.partial.ends_with(b"\r"));
            if self.head.is_some() || length > self.limit {
                let partial = &self.partial;
                self.head.get_or_insert_with(|| partial[..END.min(partial.len())].to_vec());
                self.partial = partial[partial.len().saturating_sub(END)..].to_vec();
            }
            if end.is_none() && (!self.has_ended || self.partial.is_empty()) {
                return None;
            }
            let mut line = std::mem::take(&mut self.partial);
            // The limits count a message by its length.
            line.shrink_to(line.len() * 2);
            let content = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line);
            match self.head.take() {
                Some(head) => return Some(Line::Oversized { head, tail: line }),
                None if content.trim_ascii_start().is_empty() => {}
                None => return Some(Line::Whole(line)),
            }
        }
    }

    pub(super) fn recycle(&mut self, mut line: Vec<u8>) {
        if (CHUNK..=LARGEST_SPARE).contains(&line.capacity()) {
            line.clear();
            self.spare = line;
        }
    }

    /// Waits for more input, once [`Self::next`] has none. Returns whether there may be any lines.
    pub(crate) fn fill(&mut self) -> io::Result<bool> {
        while !self.has_ended {
            match self.source.read(&mut self.chunk) {
                Ok(length) => {
                    self.unread = 0..length;
                    self.has_ended = length == 0;
                    return Ok(true);
                }
                Err(error) => retry(error)?,
            }
        }
        Ok(false)
    }
}

/// Returns once an operation that failed with `error` is worth trying again, if it ever is.
pub(crate) fn retry(error: io::Error) -> io::Result<()> {
    match error.kind() {
        ErrorKind::Interrupted => {}
        // The process that shares the descriptor has made it non-blocking.
        ErrorKind::WouldBlock => std::thread::sleep(std::time::Duration::from_millis(1)),
        _ => return Err(error),
    }
    Ok(())
}
