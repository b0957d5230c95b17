//! The items of an array.

use super::{
    Level, Result, ValueReader,
    wording::{BrokenRule, Measure},
};
use crate::{
    protocol::scanner::Scanner,
    schema::{
        Mismatch,
        shape::{Branch, NodeId},
    },
};

pub(super) struct ArrayReader<'a> {
    branch: &'a Branch,
    level: Level<'a>,
    count: usize,
    /// Whether this is the outermost array that was checked whole.
    is_outermost_checked: bool,
}

impl<'a> ArrayReader<'a> {
    /// Enters the array that comes next. A rule about all of its items, as a set has, is checked
    /// first, because a type may drop a repeated item without a word.
    pub(super) fn open(reader: &mut ValueReader<'a>, branch: &'a Branch) -> Result<Self> {
        let is_outermost_checked =
            (branch.is_unique || !branch.contains.is_empty()) && !reader.is_checked;
        if is_outermost_checked {
            let start = (reader.scanner, reader.resume);
            reader.check_array(branch, false)?;
            (reader.scanner, reader.resume) = start;
            reader.is_checked = true;
        }
        Ok(Self { is_outermost_checked, ..Self::open_unchecked(reader, branch)? })
    }

    /// Enters the array that comes next, for a caller that sees to `uniqueItems` and `contains`.
    pub(super) fn open_unchecked(reader: &mut ValueReader<'a>, branch: &'a Branch) -> Result<Self> {
        Ok(Self { branch, level: reader.enter(b'[')?, count: 0, is_outermost_checked: false })
    }

    /// The node for the next item, which the caller must then read.
    #[inline]
    pub(super) fn next(&mut self, reader: &mut ValueReader<'a>) -> Result<Option<NodeId>> {
        let allowed = self.branch.items;
        let flaw = |count| BrokenRule::Length(Measure::Items, allowed, count).explain("");
        if self.level.is_over {
            return Ok(None);
        }
        if !reader.has_member(&mut self.level, b']')? {
            reader.is_checked &= !self.is_outermost_checked;
            return if self.count < allowed.fewest {
                Err(reader.refuse(|| flaw(self.count)))
            } else {
                Ok(None)
            };
        }
        if self.count == allowed.most {
            return Err(reader.refuse(|| flaw(self.count + count_items(reader.scanner))));
        }
        self.count += 1;
        Ok(Some(self.branch.item(self.count - 1)))
    }

    /// Puts an error in the item that was read last.
    pub(super) fn locate(&self, mismatch: Mismatch) -> Mismatch {
        mismatch.at(self.count.saturating_sub(1))
    }
}

/// How many items of an array are left, if one comes next.
fn count_items(mut scanner: Scanner<'_>) -> usize {
    let mut count = 1;
    scanner.skip();
    while scanner.eat(b',') {
        scanner.skip();
        count += 1;
    }
    count
}
