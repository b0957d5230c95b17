//! Finds a field that was sent and that serde has dropped.
//!
//! Serde makes a flattened `Option` a `None` whatever goes wrong in it, such as a bad date. An
//! [`ErrorWatch`] sees the errors, but not where they come from, and some are harmless: the group
//! was not sent at all, or an untagged enum was trying its variants. So when there is one, the value
//! is read again with a field spoiled. If the error then goes away, and the read still succeeds, that
//! field was read into the `Option` that failed.

use std::ptr;

use super::{Reading, Result, ValueReader, wording};
use crate::schema::{
    Mismatch, Shape,
    mismatch::{ErrorWatch, Objection, Objections, Objector},
    shape::{Branch, Node, Property},
};

/// What a spoiled field holds. No JSON gives these bytes, and no type for JSON takes them.
pub(super) const SPOILED: &[u8] = &[0xff];

/// What one read does with the fields that serde could drop.
#[derive(Default)]
pub(super) struct DropCheck {
    action: DropAction,
    /// The fields that have come, each once, in the order of their first value.
    fields: Vec<SentField>,
    /// How many of their values have come.
    values: usize,
    is_next_spoiled: bool,
}

#[derive(Default)]
enum DropAction {
    #[default]
    Record,
    /// Spoils the values of `field` among the first `within` that come.
    Spoil { field: *const Property, within: usize },
    /// Fails at the value with this number, which gives the error its path.
    Refuse { value: usize, objection: Objection },
}

/// By address, since a read borrows the shape only for as long as its text.
struct SentField {
    field: *const Property,
    branch: *const Branch,
    /// Whether the field belongs to one variant of an untagged enum.
    is_tried: bool,
}

impl DropCheck {
    #[inline]
    pub(super) fn take_spoiled(&mut self) -> bool {
        std::mem::take(&mut self.is_next_spoiled)
    }
}

impl ValueReader<'_> {
    /// Called before the value of a `field` that serde could drop.
    pub(super) fn meet(&mut self, node: &Node, branch: &Branch, field: &Property) -> Result<()> {
        let check = &mut self.drop_check;
        check.values += 1;
        match &check.action {
            DropAction::Record if check.fields.iter().all(|sent| !ptr::eq(sent.field, field)) => {
                let is_tried = node.trials > 1 && field.is_required;
                check.fields.push(SentField { field, branch, is_tried });
            }
            DropAction::Spoil { field: spoiled, within } => {
                check.is_next_spoiled = ptr::eq(*spoiled, field) && check.values <= *within;
            }
            DropAction::Refuse { value, objection } if *value == check.values => {
                let problem = match objection {
                    Objection::MissingField(name) => {
                        let expected =
                            wording::field_expectation(self.shape, [branch].into_iter(), name);
                        return Err(Mismatch::new(format!(
                            "needs `{name}` ({expected}) beside it: send both, or neither"
                        )));
                    }
                    Objection::NoVariant => "fits no variant of its type".to_owned(),
                    Objection::Value(problem) => problem.clone(),
                };
                let mismatch = Mismatch::by(Objector::Type, problem);
                return Err(wording::explain(mismatch, self.node(field.node), self.scanner, &[]));
            }
            DropAction::Record | DropAction::Refuse { .. } => {}
        }
        Ok(())
    }
}

impl Reading {
    /// The outcome of `read`, unless it has dropped a field.
    pub(super) fn read_watched<T>(
        &mut self,
        shape: &Shape,
        json: &str,
        read: fn(&mut ValueReader<'_>) -> Result<T>,
    ) -> Result<T> {
        let before = self.budget;
        let watch = ErrorWatch::start();
        let (value, check) = self.run(shape, json, |reader| {
            Ok((read(reader)?, std::mem::take(&mut reader.drop_check)))
        })?;
        let seen = watch.finish();
        if !seen.0.is_empty() && !check.fields.is_empty() {
            let reading = Reading { policy: self.policy, budget: before };
            CulpritSearch { reading, shape, json, read: &|reader| read(reader).map(drop), seen }
                .run(&check)?;
        }
        Ok(value)
    }
}

struct CulpritSearch<'a> {
    reading: Reading,
    shape: &'a Shape,
    json: &'a str,
    read: &'a dyn Fn(&mut ValueReader<'_>) -> Result<()>,
    /// The objections of the read in which nothing was spoiled.
    seen: Objections,
}

impl CulpritSearch<'_> {
    fn run(&mut self, check: &DropCheck) -> Result<()> {
        // Serde stops at the first bad field, so spoiling an earlier one hides its error too.
        for sent in check.fields.iter().rev() {
            let suspected = self.suspected(sent);
            if suspected.is_empty() {
                continue;
            }
            let Some(objection) = self.confirmed(sent, check.values, &suspected)? else { continue };
            // In a list, find the first item that has the fault.
            let mut culprit = 1..check.values;
            while !culprit.is_empty() {
                let middle = culprit.start.midpoint(culprit.end);
                match self.confirmed(sent, middle, std::slice::from_ref(&objection))? {
                    Some(_) => culprit.end = middle,
                    None => culprit.start = middle + 1,
                }
            }
            return self.read_again(DropAction::Refuse { value: culprit.start, objection });
        }
        Ok(())
    }

    /// The objections that would mean that `sent` is dropped, if they came from its group.
    fn suspected(&self, sent: &SentField) -> Vec<Objection> {
        let mut branches = self.shape.nodes.iter().flat_map(|node| &node.branches);
        let Some(branch) = branches.find(|branch| ptr::eq(*branch, sent.branch)) else {
            return Vec::new();
        };
        let Some(field) = branch.properties.iter().find(|field| ptr::eq(*field, sent.field)) else {
            return Vec::new();
        };
        // A variant that does not fit objects too, and then the next one is tried.
        let has_trials = || sent.is_tried || self.shape.has_trials_within(field.node);
        let is_suspect = |objection: &&Objection| match objection {
            // Where `#[data]` has noted a group, the schema has checked that it is whole.
            Objection::MissingField(name) => {
                let missing = branch.property(name).map(|at| &branch.properties[at]);
                missing.is_some_and(Property::may_be_in_unnoted_group)
                    && field.may_be_in_unnoted_group()
            }
            Objection::NoVariant => has_trials(),
            Objection::Value(_) => !has_trials(),
        };
        self.seen.0.iter().map(|(objection, _)| objection).filter(is_suspect).cloned().collect()
    }

    /// The first of `suspected` that comes from a group of `sent`, among the first `within` values.
    fn confirmed(
        &mut self,
        sent: &SentField,
        within: usize,
        suspected: &[Objection],
    ) -> Result<Option<Objection>> {
        let watch = ErrorWatch::start();
        match self.read_again(DropAction::Spoil { field: sent.field, within }) {
            Err(mismatch) if mismatch.is_over_limit() => return Err(mismatch),
            // The type cannot do without the field, so it has not dropped it.
            Err(_) => return Ok(None),
            Ok(()) => {}
        }
        let now = watch.finish();
        let is_confirmed = |objection: &&Objection| match objection {
            // A spoiled value fits no variant either, so one that had fitted adds to the count.
            Objection::NoVariant => now.count(objection) <= self.seen.count(objection),
            _ => now.count(objection) < self.seen.count(objection),
        };
        Ok(suspected.iter().find(is_confirmed).cloned())
    }

    /// Each read lets go of its values, and pays for its steps.
    fn read_again(&mut self, action: DropAction) -> Result<()> {
        self.reading.budget.spend(self.json.len() as u64 / 2)?;
        let before = self.reading.budget;
        let outcome = self.reading.run(self.shape, self.json, |reader| {
            reader.drop_check.action = action;
            (self.read)(reader)
        });
        self.reading.budget.release_since(before);
        outcome
    }
}
