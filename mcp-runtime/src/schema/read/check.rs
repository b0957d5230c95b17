//! Reads a value only to see whether it fits. Of one that has been refused it lists the faults, since
//! each attempt costs a model a turn.

use std::{
    hash::{BuildHasher, Hash, RandomState},
    sync::LazyLock,
};

use super::{
    Pass, Reading, Result, ValueReader,
    containers::{ArrayReader, ObjectReader},
    number::Numeral,
    token::JsonToken,
    wording,
};
use crate::{
    protocol::scanner::Scanner,
    schema::{
        Mismatch, Shape,
        shape::{Branch, NodeId},
    },
};

/// Stands for a value, so that a set is checked in eight bytes an item. Values that are equal after
/// repair have the same one. The key is random, so no client can make two others collide.
type Fingerprint = u64;

fn fingerprint(value: impl Hash) -> Fingerprint {
    static KEY: LazyLock<RandomState> = LazyLock::new(RandomState::new);
    KEY.hash_one(value)
}

fn number_fingerprint(numeral: Numeral<'_>) -> Fingerprint {
    match numeral.whole().and_then(Numeral::wide) {
        Some((is_negative, magnitude)) => {
            fingerprint(("whole", is_negative && magnitude > 0, magnitude))
        }
        None => fingerprint(("float", numeral.to_f64().to_bits())),
    }
}

impl<'a> ValueReader<'a> {
    pub(super) fn check(&mut self, id: NodeId) -> Result<()> {
        self.check_value(id, false).map(drop)
    }

    /// The fingerprint means something only if it `is_wanted`.
    fn check_value(&mut self, id: NodeId, is_wanted: bool) -> Result<Fingerprint> {
        self.budget.spend(if is_wanted { 20 } else { 3 })?;
        Ok(match self.open(id)? {
            JsonToken::Array(branch) => self.check_array(branch, is_wanted)?,
            JsonToken::Object(branch) => {
                let members = ObjectReader::open(self, id, branch)?;
                self.check_object(members, is_wanted)?
            }
            _ if !is_wanted => 0,
            JsonToken::Null => fingerprint("null"),
            JsonToken::Bool(value) => fingerprint(("boolean", value)),
            JsonToken::Number(numeral, _) => number_fingerprint(numeral),
            JsonToken::Text(text, _) => fingerprint(("text", text)),
            JsonToken::Bytes(bytes) => fingerprint(("bytes", bytes)),
        })
    }

    pub(super) fn check_object(
        &mut self,
        mut members: ObjectReader<'a>,
        is_wanted: bool,
    ) -> Result<Fingerprint> {
        let mut sum = 0_u64;
        while let Some(member) = members.next(self)? {
            let value =
                self.check_value(member.node, is_wanted).map_err(|it| it.under(&member.key))?;
            if is_wanted {
                sum = sum.wrapping_add(fingerprint((member.key, value)));
            }
        }
        Ok(sum)
    }

    pub(super) fn check_array(
        &mut self,
        branch: &'a Branch,
        is_wanted: bool,
    ) -> Result<Fingerprint> {
        let start = (self.scanner, self.depth);
        let mut items = ArrayReader::open_unchecked(self, branch)?;
        let mut lacking = branch.contains.clone();
        let mut seen = Vec::new();
        let mut whole = 1_u64;
        while let Some(id) = items.next(self)? {
            self.strike_off(id, &mut lacking)?;
            let item = self
                .check_value(id, is_wanted || branch.is_unique)
                .map_err(|it| items.locate(it))?;
            if branch.is_unique {
                whole = whole.wrapping_add(fingerprint(item));
                seen.push(item);
                // Looking now and then keeps a long run of one item from filling memory.
                if seen.len().is_power_of_two() {
                    self.check_distinct(&mut seen, branch, start)?;
                }
            } else if is_wanted {
                whole = fingerprint((whole, item));
            }
        }
        self.check_distinct(&mut seen, branch, start)?;
        match lacking.first() {
            Some(id) => Err(self.refuse(|| {
                Mismatch::new(format!("must contain {}", wording::expectation(self.node(*id))))
            })),
            None => Ok(whole),
        }
    }

    /// Takes out of `lacking` each node that the next item, which is an `id`, fits.
    fn strike_off(&mut self, id: NodeId, lacking: &mut Vec<NodeId>) -> Result<()> {
        if lacking.is_empty() {
            return Ok(());
        }
        // An item that is valid as it is must not be repaired for the sake of this rule.
        let is_valid = self.fits(Pass::ExactTrial, |reader| reader.check(id))?;
        let pass =
            if is_valid || self.pass == Pass::ExactTrial { Pass::ExactTrial } else { Pass::Trial };
        for at in (0..lacking.len()).rev() {
            if self.fits(pass, |reader| reader.check(lacking[at]))? {
                lacking.remove(at);
            }
        }
        Ok(())
    }

    fn check_distinct(
        &mut self,
        seen: &mut [Fingerprint],
        branch: &'a Branch,
        start: (Scanner<'a>, usize),
    ) -> Result<()> {
        seen.sort_unstable();
        let Some([repeated, _]) = seen.array_windows().find(|[a, b]| a == b) else { return Ok(()) };
        if self.pass == Pass::Final {
            (self.scanner, self.depth) = start;
            let mut items = ArrayReader::open_unchecked(self, branch)?;
            while let Some(id) = items.next(self)? {
                let item = self.scanner;
                if self.check_value(id, true)? == *repeated {
                    let item = wording::shown(item);
                    return Err(Mismatch::new(format!(
                        "must not repeat an item, but has {item} twice"
                    )));
                }
            }
        }
        Err(Mismatch::new("must not repeat an item"))
    }
}

impl Reading {
    /// Where `json` differs from `shape`. It stops looking once it has `most`.
    pub(crate) fn survey(&mut self, shape: &Shape, json: &str, most: usize) -> Vec<Mismatch> {
        let mut faults = Survey { found: Vec::new(), most, is_over_limit: false };
        let _ = self.run(shape, json, |reader| {
            reader.survey(shape.root, &mut faults);
            Ok(())
        });
        faults.found
    }
}

struct Survey {
    found: Vec<Mismatch>,
    most: usize,
    is_over_limit: bool,
}

impl Survey {
    fn are_enough(&self) -> bool {
        self.is_over_limit || self.found.len() >= self.most
    }

    /// Puts the faults that follow the first `known` in their place.
    fn locate(&mut self, known: usize, locate: impl Fn(Mismatch) -> Mismatch) {
        let inner = self.found.split_off(known);
        self.found.extend(inner.into_iter().map(locate));
    }
}

impl ValueReader<'_> {
    /// Passes the next value, whatever is wrong with it.
    fn survey(&mut self, id: NodeId, faults: &mut Survey) {
        let start = self.mark();
        match self.survey_inside(id, faults) {
            Ok(()) => {}
            Err(mismatch) if mismatch.is_over_limit() => faults.is_over_limit = true,
            Err(mismatch) => {
                faults.found.push(mismatch);
                self.rewind(start);
                self.scanner.skip();
            }
        }
    }

    fn survey_inside(&mut self, id: NodeId, faults: &mut Survey) -> Result<()> {
        self.budget.spend(3)?;
        match self.open(id)? {
            JsonToken::Array(branch) => {
                let mut items = ArrayReader::open(self, branch)?;
                while !faults.are_enough()
                    && let Some(id) = items.next(self)?
                {
                    let known = faults.found.len();
                    self.survey(id, faults);
                    faults.locate(known, |mismatch| items.locate(mismatch));
                }
            }
            JsonToken::Object(branch) => {
                let mut members = ObjectReader::open(self, id, branch)?;
                while !faults.are_enough() {
                    match members.next(self) {
                        Ok(None) => break,
                        Ok(Some(member)) => {
                            let known = faults.found.len();
                            self.survey(member.node, faults);
                            faults.locate(known, |mismatch| mismatch.under(&member.key));
                        }
                        // One key is refused, and its value comes next.
                        Err(mismatch) if !members.is_over() && !mismatch.path().is_empty() => {
                            faults.found.push(mismatch);
                            self.scanner.skip();
                        }
                        Err(mismatch) => return Err(mismatch),
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }
}
