//! An array, as serde's `SeqAccess`.

use serde::de::{DeserializeSeed, SeqAccess};

use super::ValueDeserializer;
use crate::schema::{
    Mismatch,
    notes::NullMeaning,
    read::{Result, ValueReader, array::ArrayReader, buffering::Handling},
    shape::{Branch, Node},
};

impl<'r, 'a> ValueDeserializer<'r, 'a> {
    pub(super) fn items(self, branch: &'a Branch) -> Result<ArrayAccess<'r, 'a>> {
        let Self { reader, node, load, .. } = self;
        let node = reader.node(node);
        let items = ArrayReader::open(reader, branch)?;
        let buffered = (!load.is_buffered).then_some(reader.budget.buffered);
        Ok(ArrayAccess { reader, items, node, load, buffered })
    }
}

pub(super) struct ArrayAccess<'r, 'a> {
    reader: &'r mut ValueReader<'a>,
    items: ArrayReader<'a>,
    node: &'a Node,
    load: Handling,
    /// What serde held before this array, if it lets go of the rest after each item.
    buffered: Option<usize>,
}

impl<'a> ArrayAccess<'_, 'a> {
    #[inline]
    fn next(&mut self) -> Result<Option<ValueDeserializer<'_, 'a>>> {
        if let Some(buffered) = self.buffered {
            self.reader.release(buffered);
        }
        let Some(node) = self.items.next(self.reader)? else { return Ok(None) };
        let readers = if self.node.trials > 1 { self.reader.readers(self.node, None)? } else { 1 };
        let load = self.load.times(readers);
        Ok(Some(ValueDeserializer { reader: self.reader, node, null: NullMeaning::Absent, load }))
    }

    pub(super) fn finish(&mut self) -> Result<()> {
        match self.items.next(self.reader)? {
            Some(_) => Err(self.items.locate(Mismatch::new("one item more than its type takes"))),
            None => Ok(()),
        }
    }
}

impl<'a> SeqAccess<'a> for ArrayAccess<'_, 'a> {
    type Error = Mismatch;

    #[inline]
    fn next_element_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        let Some(item) = self.next()? else { return Ok(None) };
        item.read(seed).map(Some).map_err(|mismatch| self.items.locate(mismatch))
    }
}
