//! The end of a value: holds it to the schema if its type gave up, and explains the type's errors.

use crate::{
    protocol::scanner::Scanner,
    schema::{
        Mismatch,
        mismatch::Objector,
        read::{Result, ValueReader, wording},
        shape::NodeId,
    },
};

impl<'a> ValueReader<'a> {
    pub(super) fn finish(&mut self) -> Result<()> {
        if self.depth > 0 || self.scanner.peek() != 0 {
            return Err(wording::half_read());
        }
        Ok(())
    }

    #[inline]
    pub(in crate::schema::read) fn mark(&self) -> Mark<'a> {
        Mark { scanner: self.scanner, depth: self.depth, is_checked: self.is_checked }
    }

    /// Ends a value that its type has accepted. A type may drop an error, as `.ok()` in a
    /// `deserialize_with` does, which leaves the rest unread and must not overrule the schema.
    #[inline]
    pub(super) fn settle(&mut self, id: NodeId, start: Mark<'a>) -> Result<()> {
        if self.has_refused.get() || self.depth != start.depth {
            return self.check_again(id, start);
        }
        Ok(())
    }

    #[cold]
    fn check_again(&mut self, id: NodeId, start: Mark<'a>) -> Result<()> {
        self.rewind(start);
        self.check(id)
    }

    pub(in crate::schema::read) fn rewind(&mut self, start: Mark<'a>) {
        self.scanner = start.scanner;
        self.depth = start.depth;
        self.is_checked = start.is_checked;
        self.resume = None;
        self.has_refused.set(false);
    }

    /// Adds to an error of the type's own what the schema knows of the value at `start`.
    #[cold]
    pub(super) fn explain(
        &mut self,
        mismatch: Mismatch,
        id: NodeId,
        start: Scanner<'_>,
    ) -> Mismatch {
        if mismatch.objector() != Objector::Type {
            return mismatch;
        }
        wording::explain(mismatch, self.node(id), start, &self.buffered_formats)
    }
}

/// Where the reader was before a value.
#[derive(Clone, Copy)]
pub(in crate::schema::read) struct Mark<'a> {
    pub(super) scanner: Scanner<'a>,
    depth: usize,
    is_checked: bool,
}
