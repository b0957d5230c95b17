//! The limits on reading the arguments of one request, and an estimate of what serde will spend on a
//! value that it buffers.
//!
//! For a tagged, untagged or flattened type serde first copies the value into a tree, and only then
//! reads the type from that, copying again at each level and trying each untagged variant in turn. It
//! cannot be stopped once it has the tree, so the whole cost is paid while the tree is being filled.

use std::borrow::Cow;

use super::{Result, ValueReader, number::Numeral, token::JsonToken};
use crate::schema::{
    Mismatch, Types,
    mismatch::Objector,
    shape::{Branch, Node},
};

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

/// How often serde will handle a value.
#[derive(Clone, Copy)]
pub(super) struct Handling {
    /// How often it is deserialized, which untagged enums around it multiply.
    visits: u32,
    /// How often it is copied, and how many of the copies exist at once.
    copies: u32,
    live_copies: u16,
    pub(super) is_buffered: bool,
    /// Whether there is no schema to say what serde buffers the value for.
    pub(super) is_blind: bool,
}

impl Handling {
    pub(super) const DIRECT: Self =
        Self { visits: 1, copies: 0, live_copies: 0, is_buffered: false, is_blind: false };

    /// The load on a member that this many variants will read.
    pub(super) fn times(self, readers: u64) -> Self {
        Self { visits: self.visits.saturating_mul(readers.try_into().unwrap_or(u32::MAX)), ..self }
    }
}

impl<'a> ValueReader<'a> {
    /// Pays for a token that serde buffers, and gives the load on what is inside it.
    #[inline]
    pub(super) fn buffer(
        &mut self,
        node: &Node,
        token: &JsonToken<'a>,
        mut load: Handling,
    ) -> Result<Handling> {
        /// A variant that does not fit costs an error message.
        const FAILED_TRIAL: u64 = 26;
        /// The limit on values allows for a `Value` of small objects, which is ten times as large as
        /// one of serde's copies, and this many bytes of text.
        const COPIES_PER_VALUE: usize = 8;
        const BYTES_PER_VALUE: usize = 256;

        /// Without a schema, any object may be for an untagged enum with this many variants that recurse.
        const PRESUMED_VARIANTS: u64 = 4;

        load.is_buffered = true;
        let is_object = matches!(token, JsonToken::Object(_));
        if node.trials > 1 || is_object && (!node.is_untyped || load.is_blind) {
            load.copies = load.copies.saturating_add(load.visits);
            load.live_copies += 1;
        }
        let (values, bytes) = match token {
            JsonToken::Bytes(bytes) => (bytes.len(), 0),
            JsonToken::Text(text, branch) => {
                self.note_format(branch);
                (1, if let Cow::Owned(text) = text { text.len() } else { 0 })
            }
            _ => (1, 0),
        };
        let visits = u64::from(load.visits);
        let copies = u64::from(load.copies);
        let length = if let JsonToken::Text(text, _) = token { text.len() as u64 } else { 0 };
        let trials = if load.is_blind { PRESUMED_VARIANTS } else { node.trials };
        let visiting =
            visits.saturating_mul(values as u64 * 2 + length / 64 + (trials - 1) * FAILED_TRIAL);
        let copying = copies.saturating_mul(values as u64 * 3 + bytes as u64 / 64);
        self.budget.spend(visiting.saturating_add(copying))?;

        let live = usize::from(load.live_copies);
        self.hold(node, values * (1 + live / COPIES_PER_VALUE) + bytes * live / BYTES_PER_VALUE)?;
        Ok(if load.is_blind && is_object { load.times(PRESUMED_VARIANTS) } else { load })
    }

    /// Pays for a key of an object that serde buffers.
    pub(super) fn buffer_key(&mut self, node: &Node, key: &str, load: Handling) -> Result<()> {
        let handled =
            u64::from(load.visits).saturating_mul(node.trials).saturating_add(load.copies.into());
        self.budget.spend(handled.saturating_mul(2 + key.len() as u64 / 64))?;
        self.hold(node, 1)
    }

    /// Notes that serde has let go of all that it buffered since it held `buffered` values.
    #[inline]
    pub(super) fn release(&mut self, buffered: usize) {
        if self.budget.buffered > buffered {
            self.budget.buffered = buffered;
            if !self.chosen.is_empty() {
                self.chosen.clear();
            }
        }
    }

    /// A `Value` stays with the handler, and serde's own tree goes once its type has been read.
    fn hold(&mut self, node: &Node, values: usize) -> Result<()> {
        if node.is_untyped { self.budget.keep(values) } else { self.budget.buffer(values) }
    }

    fn note_format(&mut self, branch: &'a Branch) {
        if let Some(format) = branch.format.as_deref()
            && !self.buffered_formats.contains(&format)
        {
            self.buffered_formats.push(format);
        }
    }

    /// How many untagged variants of `node` will read the value that comes next, at `key` or in a list.
    pub(super) fn readers(&mut self, node: &Node, key: Option<&str>) -> Result<u64> {
        let types = match self.scanner.peek() {
            b'{' => Types::OBJECT,
            // Serde also reads a struct from a list of its fields.
            b'[' => Types::CONTAINER,
            _ => Types::ANY,
        };
        let takes = |id| self.node(id).types.meets(types);
        let is_reader = |branch: &&Branch| match key {
            Some(key) => branch.types.meets(Types::OBJECT) && branch.member(key).is_some_and(takes),
            None => {
                branch.types.meets(Types::ARRAY)
                    || branch
                        .properties
                        .iter()
                        .any(|field| self.node(field.node).types.meets(types & Types::CONTAINER))
            }
        };
        let mut count = 0;
        let mut last = None;
        for branch in node.branches.iter().filter(is_reader) {
            count += u64::from(last.replace(branch.trial) != Some(branch.trial));
        }
        node.branches
            .iter()
            .try_for_each(|branch| self.pay_for_key(branch, key.unwrap_or_default()))?;
        Ok(count.clamp(1, node.trials))
    }

    pub(super) fn survives_as_f64(&mut self, numeral: Numeral<'_>) -> Result<bool> {
        self.budget.spend(100 + 20 * numeral.text.len() as u64)?;
        Ok(numeral.survives_as_f64())
    }
}
