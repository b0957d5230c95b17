//! Checks, repairs and deserializes a value in one pass over its text.
//!
//! [`ValueReader::open`] reads one token and holds it against a node of the [`Shape`]. The readers of
//! arrays and objects say which node each member must fit. Three things are built on those: serde's
//! `Deserializer` (`deserialize`), a check that keeps nothing (`check`), and a copy in clean JSON
//! (`rewrite`). Only a union makes the reader look ahead, and that is paid from a [`ReadBudget`].

mod budget;
mod check;
mod containers;
mod deserialize;
mod dropped;
mod number;
mod probe;
mod quick;
mod repair;
mod rewrite;
mod token;
mod union;
mod wording;

use std::{cell::Cell, collections::BTreeMap};

pub(super) use budget::ReadBudget;
pub use deserialize::{Tagged, Underived, read_tagged};
use dropped::DropCheck;
pub(crate) use probe::{field_names, is_double_option, is_path, left_out};
use repair::{KeptText, Unpacked};
use rewrite::CopyPurpose;
use serde::de::DeserializeOwned;
use serde_json::Value;
use token::Blank;

use super::{
    Mismatch, Shape, Types,
    mismatch::without_words,
    notes::NullMeaning,
    shape::{Branch, Node, NodeId},
};
use crate::{
    base::Limits,
    protocol::{json, scanner::Scanner},
};

type Result<T> = std::result::Result<T, Mismatch>;

/// How forgiving the reader is.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Policy {
    pub(crate) repairs: bool,
    pub(crate) unknown_keys: UnknownKeys,
    /// Whether `null` makes an `Option<Option<T>>` a `Some(None)`. Otherwise it leaves it out.
    pub(crate) null_clears: bool,
    /// Whether `null` leaves out an `Option` field that has a default. Otherwise it is `None`.
    pub(crate) null_gives_default: bool,
    pub(crate) recipient: Recipient,
    /// How many values and keys may be held in a tree at once.
    pub(crate) buffered_values: usize,
}

/// What the values are for, which decides how far a repair may guess.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Recipient {
    /// A tool that may change something. Taking `""` for "no filter" could delete every row.
    Tool,
    ReadOnlyTool,
    /// A URI's variable, in which a `PathBuf` must not lead outside its directory.
    UriVariable,
    #[default]
    Other,
}

/// What becomes of a key that the schema does not list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum UnknownKeys {
    Refused,
    /// But for one that the type would take, unchecked, as an alias.
    Ignored,
    LeftToType,
}

impl Policy {
    /// No repair, and no objection to a key that the type does not know.
    pub(crate) const PLAIN: Self = Self {
        repairs: false,
        unknown_keys: UnknownKeys::LeftToType,
        null_clears: true,
        null_gives_default: false,
        recipient: Recipient::Other,
        buffered_values: Limits::BUFFERED_VALUES,
    };

    /// For what a person has typed.
    pub(crate) const FORM: Self = Self { repairs: true, ..Self::PLAIN };

    /// Whether `""` and `"null"` may stand for nothing, and `[]` for a struct with nothing in it.
    fn guesses_absence(self) -> bool {
        self.repairs && self.recipient != Recipient::Tool
    }

    /// Whether `blank` text leaves out an optional value of `node`. Fails where that is a guess
    /// that must not be made.
    fn text_leaves_out(self, blank: &str, node: &Node) -> Result<bool> {
        match self.recipient {
            _ if node.takes_text(blank) => Ok(false),
            Recipient::Tool => Err(wording::blank(node, blank)),
            _ => Ok(self.repairs),
        }
    }
}

/// Reads the values of one request, which share a budget. Each `json` must be well formed.
pub(crate) struct Reading {
    pub(crate) policy: Policy,
    pub(super) budget: ReadBudget,
}

impl Reading {
    pub(crate) fn new(policy: Policy) -> Self {
        Self { policy, budget: ReadBudget::new(policy.buffered_values) }
    }

    /// The value that `json` stands for.
    pub(crate) fn read<T: DeserializeOwned>(&mut self, shape: &Shape, json: &str) -> Result<T> {
        let read: fn(&mut ValueReader<'_>) -> Result<T> = |reader| reader.deserialize();
        if shape.may_drop_fields {
            return self.read_watched(shape, json, read);
        }
        if shape.has_trials {
            let before = self.budget;
            match without_words(|| self.run(shape, json, read)) {
                Some(Ok(value)) => return Ok(value),
                Some(Err(mismatch)) if mismatch.is_over_limit() => return Err(mismatch),
                Some(Err(_)) | None => self.budget = before,
            }
        }
        self.run(shape, json, read)
    }

    /// Whether `json` fits `shape`.
    pub(crate) fn check(&mut self, shape: &Shape, json: &str) -> Result<()> {
        self.run(shape, json, |reader| reader.check(shape.root))
    }

    /// `json` as it would be without need of repair, with listed names in place of aliases.
    pub(crate) fn rewrite(&mut self, shape: &Shape, json: &str) -> Result<String> {
        self.run(shape, json, |reader| reader.rewritten(CopyPurpose::Text))
    }

    /// Like [`rewrite`](Self::rewrite), with a fresh value for each field that is left out and
    /// whose default is computed.
    pub(crate) fn with_computed_defaults(&mut self, shape: &Shape, json: &str) -> Result<String> {
        self.run(shape, json, |reader| reader.rewritten(CopyPurpose::Resolved))
    }

    /// Like [`rewrite`](Self::rewrite), as a tree, and with the constant defaults of fields. Bytes are
    /// in base64, and a number that would lose digits is a string.
    pub(crate) fn tree(&mut self, shape: &Shape, json: &str) -> Result<Value> {
        self.tree_for(CopyPurpose::ExactTree, shape, json)
    }

    /// `json` as a tree for a validator, to which a number must stay a number.
    #[cfg(feature = "raw-schema")]
    pub(super) fn rounded_tree(&mut self, json: &str) -> Result<Value> {
        self.tree_for(CopyPurpose::RoundedTree, Shape::any(), json)
    }

    fn tree_for(&mut self, target: CopyPurpose, shape: &Shape, json: &str) -> Result<Value> {
        let clean = self.run(shape, json, |reader| reader.rewritten(target))?;
        json::parse(&clean).map_err(|error| Mismatch::new(json::reason(&error)))
    }

    /// Whether `json` is a way to leave out an optional argument of this shape.
    pub(crate) fn is_left_out(&self, shape: &Shape, json: &str) -> Result<bool> {
        match Blank::peek(&mut Scanner::new(json)) {
            Some(Blank::Null) => {
                Ok(!(shape.null == NullMeaning::Clears && self.policy.null_clears))
            }
            Some(Blank::Text(text)) => self.policy.text_leaves_out(text, shape.root()),
            None => Ok(false),
        }
    }

    fn run<T>(
        &mut self,
        shape: &Shape,
        json: &str,
        walk: impl FnOnce(&mut ValueReader<'_>) -> Result<T>,
    ) -> Result<T> {
        let kept = KeptText::default();
        let mut reader = ValueReader::new(self, shape, json, &kept);
        let outcome = walk(&mut reader);
        self.budget = reader.budget;
        outcome
    }
}

impl Shape {
    /// What a value must be, such as "an integer".
    pub(crate) fn expectation(&self) -> String {
        wording::expectation(self.root())
    }

    /// The fields that every variant requires and the object `json` lacks, each with what it must be.
    pub(crate) fn missing_fields(&self, json: &str) -> Vec<(&str, String)> {
        let branches = self.root().taking(Types::OBJECT);
        let Some(first) = branches.clone().next() else { return Vec::new() };
        let mut fields: Vec<_> = first.required.iter().map(|at| &first.properties[*at]).collect();
        fields.retain(|field| {
            let is_required = |branch: &Branch| {
                branch.property(&field.name).is_some_and(|at| branch.properties[at].is_required)
            };
            branches.clone().all(is_required)
        });
        for (key, _) in Scanner::new(json).members() {
            let key = key.text_or_written();
            fields.retain(|field| {
                field.name != key && field.aliases.iter().all(|alias| *alias != key)
            });
        }
        let names = fields.into_iter().map(|field| field.name.as_str());
        names.map(|name| (name, wording::field_expectation(self, branches.clone(), name))).collect()
    }

    /// Whether reading this much text is sure to take no more than about a millisecond.
    pub(crate) fn is_quick_to_read(&self, bytes: usize) -> bool {
        const QUICK: u64 = 100_000;
        self.steps_per_byte.is_some_and(|steps| steps.saturating_mul(bytes as u64) <= QUICK)
    }
}

/// Why a value is being read.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Pass {
    /// For the handler, or for the client to be told what is wrong.
    Final,
    /// To see whether it fits a branch of a union. Why it does not is of no interest.
    Trial,
    /// Like `Trial`, without repair, so that a value that is valid as it is stays as it is.
    ExactTrial,
}

/// A place in the text of one value.
struct ValueReader<'a> {
    shape: &'a Shape,
    policy: Policy,
    budget: ReadBudget,
    scanner: Scanner<'a>,
    /// The number of arrays and objects that are open.
    depth: usize,
    pass: Pass,
    /// Where to go on after the container that is about to be entered, if it came in a string.
    resume: Option<Scanner<'a>>,
    unpacked: Unpacked<'a>,
    /// The branch that trials found for the value at an address, by node and by whether they were
    /// exact. Without it each level of a recursive union would double the work.
    chosen: BTreeMap<(usize, NodeId, bool), &'a Branch>,
    /// Whether the first key of the object that is about to be entered ruled out every other branch.
    is_chosen_by_first_key: bool,
    /// Whether an enclosing array has been checked whole, as a set must be.
    is_checked: bool,
    /// The formats of the strings that serde has buffered, to explain an error that it finds later.
    buffered_formats: Vec<&'a str>,
    drop_check: DropCheck,
    /// Whether the schema has refused a value. A type may drop that error.
    has_refused: Cell<bool>,
}

impl<'a> ValueReader<'a> {
    fn new(reading: &Reading, shape: &'a Shape, json: &'a str, kept: &'a KeptText) -> Self {
        Self {
            shape,
            policy: reading.policy,
            budget: reading.budget,
            scanner: Scanner::new(json),
            depth: 0,
            pass: Pass::Final,
            resume: None,
            unpacked: Unpacked::new(kept, json.len()),
            chosen: BTreeMap::new(),
            is_chosen_by_first_key: false,
            is_checked: false,
            buffered_formats: Vec::new(),
            drop_check: DropCheck::default(),
            has_refused: Cell::new(false),
        }
    }

    #[inline]
    fn node(&self, id: NodeId) -> &'a Node {
        &self.shape.nodes[id]
    }

    #[inline]
    fn repairs(&self) -> bool {
        self.policy.repairs && self.pass != Pass::ExactTrial
    }

    #[inline]
    fn guesses_absence(&self) -> bool {
        self.policy.guesses_absence() && self.pass != Pass::ExactTrial
    }

    /// Pays for a token of this length, if it is read in a trial. The final pass reads each once.
    #[inline]
    fn pay_in_trial(&mut self, bytes: usize) -> Result<()> {
        if self.pass == Pass::Final { Ok(()) } else { self.budget.spend(3 + bytes as u64 / 3) }
    }

    /// An error, which is put into words only if someone will read them.
    #[cold]
    fn refuse(&self, explain: impl FnOnce() -> Mismatch) -> Mismatch {
        if self.pass != Pass::Final {
            return Mismatch::new("");
        }
        self.has_refused.set(true);
        explain()
    }

    /// Passes an opening bracket, and gives what [`leave`](Self::leave) needs.
    fn enter(&mut self, bracket: u8) -> Result<Level<'a>> {
        budget::check_depth(self.depth)?;
        self.budget.spend(6)?;
        self.depth += 1;
        self.scanner.eat(bracket);
        Ok(Level { depth: self.depth, resume: self.resume.take(), is_begun: false, is_over: false })
    }

    /// Whether another member of the container at `level` comes. If none does, it is left.
    #[inline]
    fn has_member(&mut self, level: &mut Level<'a>, closing: u8) -> Result<bool> {
        if self.depth == level.depth {
            if level.is_begun && self.scanner.eat(b',') {
                return Ok(true);
            }
            if self.scanner.eat(closing) {
                self.leave(level);
                return Ok(false);
            }
            if !std::mem::replace(&mut level.is_begun, true) {
                return Ok(true);
            }
        }
        Err(wording::half_read())
    }

    fn leave(&mut self, level: &mut Level<'a>) {
        self.depth -= 1;
        self.scanner = level.resume.unwrap_or(self.scanner);
        level.is_over = true;
    }
}

/// An array or an object that is being read.
struct Level<'a> {
    depth: usize,
    resume: Option<Scanner<'a>>,
    is_begun: bool,
    is_over: bool,
}
