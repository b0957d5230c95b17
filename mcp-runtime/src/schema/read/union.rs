//! Finds the branch of a union that an array or an object is meant for.
//!
//! Serde takes the first variant that fits, so that is the one whose rules and keys must hold. Tags and
//! keys usually settle which it is. Only where they do not is each candidate tried.

use super::{Pass, Result, ValueReader, containers::ObjectReader, repair, token::Blank, wording};
use crate::{
    protocol::scanner::{Quoted, Scanner},
    schema::{
        Types,
        mismatch::Objector,
        shape::{Branch, Node, NodeId},
    },
};

/// A branch that the keys of an object do not rule out.
#[derive(Clone, Copy)]
struct Candidate<'a> {
    branch: &'a Branch,
    /// Keys that the branch has no place for.
    strays: usize,
    /// Required fields that have not come.
    missing: usize,
}

impl Candidate<'_> {
    /// The less, the likelier it is that this branch was meant.
    fn distance(&self) -> (usize, bool) {
        (self.strays, self.missing > 0)
    }
}

impl<'a> ValueReader<'a> {
    /// The branch of an object that begins with its tag, as most do.
    pub(super) fn tagged(&mut self, node: &'a Node) -> Result<Option<&'a Branch>> {
        let Some(tag) = &node.shortcuts.tag else { return Ok(None) };
        let mut ahead = self.scanner;
        let is_first = ahead.eat(b'{') && ahead.eat_text(&tag.written_key);
        let Some(sent) = ahead.peek_string().filter(|_| is_first) else { return Ok(None) };
        self.budget.spend(16 + 2 * tag.values.len() as u64)?;
        let found = tag.values.iter().find(|(value, _)| !sent.has_escapes && value == sent.written);
        self.is_chosen_by_first_key = found.is_some();
        Ok(found.map(|(_, at)| &node.branches[*at]))
    }

    /// The branch that fits what comes next, or else the one whose objection is most useful.
    pub(super) fn choose(&mut self, id: NodeId, types: Types) -> Result<&'a Branch> {
        let node = self.node(id);
        let place = (self.scanner.address(), id, self.pass == Pass::ExactTrial);
        if let Some(known) = self.chosen.get(&place) {
            return Ok(known);
        }
        let mut candidates = self.candidates(node, types)?;
        let distances = candidates.iter().map(Candidate::distance);
        let least = distances.clone().min();
        let is_tied = distances.filter(|distance| Some(*distance) == least).count() > 1;
        let nearest = candidates.iter().copied().find(|it| Some(it.distance()) == least);
        candidates.retain(|candidate| candidate.missing == 0);
        let nearest = match (nearest, &candidates[..]) {
            (Some(nearest), []) if !is_tied => return Ok(nearest.branch),
            (Some(nearest), [only]) if only.strays == nearest.strays => return Ok(only.branch),
            (Some(nearest), [_, ..]) => nearest,
            _ => return Err(self.refuse(|| wording::no_variant(self.shape, node, self.scanner))),
        };
        let branch = self.try_in_turn(id, &candidates, nearest)?;
        self.is_chosen_by_first_key = false;
        if self.pass != Pass::Final {
            self.budget.buffer(1)?;
            self.budget.spend(20)?;
            self.chosen.insert(place, branch);
        }
        Ok(branch)
    }

    /// Looks ahead through an object's keys, until at most one branch is left.
    fn candidates(&mut self, node: &'a Node, types: Types) -> Result<Vec<Candidate<'a>>> {
        let candidate = |branch: &'a Branch| {
            let missing = if types == Types::OBJECT { branch.required.len() } else { 0 };
            Candidate { branch, strays: 0, missing }
        };
        let mut candidates: Vec<_> = node.taking(types).map(candidate).collect();
        self.budget.spend(16 + 2 * candidates.len() as u64)?;
        let mut ahead = self.scanner;
        let mut next = ahead.first_key();
        let mut is_first = true;
        while let Ok(Some(key)) = next {
            let key = key.text().ok_or_else(wording::half_character)?;
            candidates.iter().try_for_each(|it| self.pay_for_key(it.branch, &key))?;
            let blank = Blank::peek(&mut ahead)
                .filter(|blank| *blank == Blank::Null || self.policy.repairs);
            let is_nothing = |blank| blank == Blank::Null || self.policy.guesses_absence();
            let is_filler = blank.is_some_and(is_nothing) && node.lists(&key);
            let text = ahead.peek_string().map(Quoted::text_or_written);
            candidates.retain_mut(|candidate| {
                let branch = candidate.branch;
                let Some(field) = branch.property(&key).map(|at| &branch.properties[at]) else {
                    let is_stray = !is_filler && branch.unlisted(&key).is_none();
                    candidate.strays += usize::from(is_stray);
                    return !(is_stray && branch.is_closed);
                };
                let node = self.node(field.node);
                let is_no_bytes =
                    blank == Some(Blank::Text("")) && repair::bytes_branch(node).is_some();
                if blank.is_some_and(|blank| !blank.is_value_of(node)) && !is_no_bytes {
                    return true;
                }
                candidate.missing = candidate.missing.saturating_sub(field.is_required.into());
                node.tag().zip(text.as_ref()).is_none_or(|(tag, text)| tag.spelled(text).is_some())
            });
            if candidates.len() <= 1 {
                self.is_chosen_by_first_key = is_first;
                break;
            }
            is_first = false;
            self.budget.spend(2 + (key.len() + ahead.skip().len()) as u64 / 4)?;
            next = ahead.next_key();
        }
        Ok(candidates)
    }

    /// `complete` have all their required fields, and `nearest` is the likeliest of all candidates.
    fn try_in_turn(
        &mut self,
        id: NodeId,
        complete: &[Candidate<'a>],
        nearest: Candidate<'a>,
    ) -> Result<&'a Branch> {
        let knows_most = |candidate: &Candidate<'_>| candidate.strays == nearest.strays;
        let exact = self.first_that_fits(id, complete, Pass::ExactTrial, |_| true)?;
        let earlier = &complete[..exact.unwrap_or(complete.len())];
        let exact = exact.map(|at| complete[at]);
        if let Some(exact) = exact.filter(knows_most) {
            return Ok(exact.branch);
        }
        // A variant that takes the value only by ignoring keys must not hide one that needs a repair.
        if self.pass != Pass::ExactTrial
            && let Some(at) = self.first_that_fits(id, earlier, Pass::Trial, knows_most)?
        {
            // Serde would still stop at an earlier variant that the same repair makes fit.
            let shape = self.shape;
            let repaired = earlier[at].branch;
            let is_repaired_alike = |other: &Candidate<'_>| {
                other.branch.properties.iter().all(|field| {
                    let types = |id: NodeId| shape.nodes[id].types;
                    repaired.member(&field.name).is_none_or(|id| types(id) == types(field.node))
                })
            };
            let hides = |other: &Candidate<'_>| !knows_most(other) && is_repaired_alike(other);
            let hiding = self.first_that_fits(id, &earlier[..at], Pass::Trial, hides)?;
            return Ok(earlier[hiding.unwrap_or(at)].branch);
        }
        // Branches lie in one slice, so their addresses are in the order of the variants.
        let comes_first = |exact: &Candidate<'_>| std::ptr::from_ref(exact.branch) < nearest.branch;
        Ok(exact.filter(comes_first).unwrap_or(nearest).branch)
    }

    fn first_that_fits(
        &mut self,
        id: NodeId,
        candidates: &[Candidate<'a>],
        pass: Pass,
        is_tried: impl Fn(&Candidate<'a>) -> bool,
    ) -> Result<Option<usize>> {
        for (at, candidate) in candidates.iter().enumerate().filter(|(_, it)| is_tried(it)) {
            if self.fits(pass, |reader| reader.check_as(id, candidate.branch))? {
                return Ok(Some(at));
            }
        }
        Ok(None)
    }

    /// Checks what comes next against one branch, but for the keys that the branch does not know.
    fn check_as(&mut self, id: NodeId, branch: &'a Branch) -> Result<()> {
        self.check_listed_container(self.node(id), branch)?;
        if self.scanner.peek() == b'[' {
            return self.check_array(branch, false).map(drop);
        }
        let mut members = ObjectReader::open(self, id, branch)?;
        members.is_lenient = true;
        self.check_object(members, false).map(drop)
    }

    /// Whether `check` passes on what comes next. The reader stays where it is.
    pub(super) fn fits(
        &mut self,
        pass: Pass,
        check: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<bool> {
        let before: (Scanner<'a>, _, _, _) = (self.scanner, self.resume, self.depth, self.pass);
        self.pass = pass;
        let outcome = check(self);
        (self.scanner, self.resume, self.depth, self.pass) = before;
        match outcome {
            Ok(()) => Ok(true),
            Err(mismatch) if mismatch.objector() == Objector::Limit => Err(mismatch),
            Err(mismatch) => {
                self.budget.spend(10 + 2 * mismatch.path().len() as u64).map(|()| false)
            }
        }
    }
}
