//! The limits on reading the arguments of one request.

use super::Result;
use crate::schema::{Mismatch, mismatch::Objector};

/// What is left to spend on work beyond reading the text once, and on values that are held in trees.
#[derive(Clone, Copy)]
pub(in crate::schema) struct ReadBudget {
    /// A step stands for about ten nanoseconds of an optimized build.
    steps: u64,
    /// Values that serde holds for now, to find their variant or their field.
    pub(super) buffered: usize,
    /// Values that are held until reading ends, or longer.
    kept: usize,
    most_values: usize,
}

impl ReadBudget {
    const STEPS: u64 = 60_000_000;

    pub(super) fn new(most_values: usize) -> Self {
        Self { steps: Self::STEPS, buffered: 0, kept: 0, most_values }
    }

    #[inline]
    pub(in crate::schema) fn spend(&mut self, steps: u64) -> Result<()> {
        self.steps = self.steps.saturating_sub(steps);
        if self.steps == 0 { Err(too_much_work()) } else { Ok(()) }
    }

    #[inline]
    pub(super) fn buffer(&mut self, values: usize) -> Result<()> {
        self.buffered = self.buffered.saturating_add(values);
        self.check_values()
    }

    #[inline]
    pub(super) fn keep(&mut self, values: usize) -> Result<()> {
        self.kept = self.kept.saturating_add(values);
        self.check_values()
    }

    /// Lets go of the values that have been held since `earlier`.
    pub(super) fn release_since(&mut self, earlier: Self) {
        *self = Self { steps: self.steps, ..earlier };
    }

    #[inline]
    fn check_values(&self) -> Result<()> {
        if self.buffered.saturating_add(self.kept) <= self.most_values {
            return Ok(());
        }
        Err(too_many_values(self.most_values))
    }
}

#[cold]
fn too_much_work() -> Mismatch {
    let millions = ReadBudget::STEPS / 1_000_000;
    let problem = format!(
        "over the limit of {millions} million steps of work to read; send less, or nest it less deeply"
    );
    Mismatch::by(Objector::Limit, problem)
}

#[cold]
fn too_many_values(most: usize) -> Mismatch {
    let problem =
        format!("over the limit of {most} values that may be buffered; send fewer at a time");
    Mismatch::by(Objector::Limit, problem)
}

/// Decoding has checked the depth of a message, but not that of the JSON in its strings.
pub(super) fn check_depth(depth: usize) -> Result<()> {
    const DEEPEST: usize = 256;
    if depth < DEEPEST {
        return Ok(());
    }
    Err(Mismatch::by(Objector::Limit, format!("nests deeper than the limit of {DEEPEST} levels")))
}
