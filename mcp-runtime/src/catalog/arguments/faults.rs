//! Words the refusal of a call. Each attempt costs a model a turn, so it names every bad argument.

use std::collections::BTreeSet;

use super::Arguments;
use crate::{
    base::Error,
    schema::{Mismatch, Reading},
};

const MOST_FAULTS: usize = 10;

/// What is wrong with a call: at most one fault for each place.
#[derive(Default)]
pub(super) struct Faults {
    found: Vec<Mismatch>,
    places: BTreeSet<String>,
}

impl Faults {
    pub(super) fn add(&mut self, mismatch: Mismatch) {
        if self.places.insert(mismatch.place().to_owned()) {
            self.found.push(mismatch);
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.found.is_empty()
    }

    /// Whether there is no use in looking for more.
    pub(super) fn is_full(&self) -> bool {
        self.found.len() > MOST_FAULTS || self.found.last().is_some_and(Mismatch::is_over_limit)
    }
}

impl Arguments<'_> {
    /// Adds one fault that names every missing argument, whichever parameter it belongs to.
    pub(super) fn find_missing(&self, faults: &mut Faults) {
        let arguments = self.signature().arguments.iter().zip(&self.given);
        if !arguments.clone().any(|(argument, given)| argument.is_required && given.is_none()) {
            return;
        }
        let mut missing = Vec::new();
        for (argument, given) in arguments.filter(|(argument, _)| argument.is_required) {
            let json = given.as_ref().map(|given| &*given.json);
            match (&argument.members, json) {
                (None, None) => {
                    missing.push((argument.name.as_str(), argument.shape.expectation()));
                }
                (None, Some(_)) => {}
                (Some(_), json) => {
                    missing.extend(argument.shape.missing_fields(json.unwrap_or("{}")));
                }
            }
        }
        faults.places.extend(missing.iter().map(|(name, _)| (*name).to_owned()));
        faults.found.extend(Mismatch::missing(missing.into_iter()));
    }

    /// The error for the argument that was last taken, which was left out and must not be.
    pub(crate) fn missing(&self) -> Error {
        let at = self.taken - 1;
        let expected = self.signature().arguments[at].shape.expectation();
        self.refuse(&self.locate(at, Mismatch::new(format!("missing; expected {expected}"))))
    }

    /// The error for `mismatch` in the argument at `at`, and for the faults that come after it.
    #[cold]
    pub(super) fn refuse_from(&mut self, at: usize, mismatch: Mismatch) -> Error {
        let mut faults = Faults::default();
        self.add_faults(at, mismatch, &mut faults);
        self.refuse_all(faults, at + 1)
    }

    /// The error for `faults`, and for those of the arguments from `start` on.
    #[cold]
    pub(super) fn refuse_all(&mut self, mut faults: Faults, start: usize) -> Error {
        self.reading = Reading::new(self.reading.policy);
        for (at, argument) in self.signature().arguments.iter().enumerate().skip(start) {
            if !faults.is_full()
                && let Err(mismatch) = self.try_read(at, argument.accepts)
            {
                self.add_faults(at, mismatch, &mut faults);
            }
        }
        self.refusal(&faults.found)
    }

    /// Adds the `first` fault of an argument, and those that its schema shows beside it.
    fn add_faults(&mut self, at: usize, first: Mismatch, faults: &mut Faults) {
        let is_inside = !first.place().is_empty();
        faults.add(self.locate(at, first));
        if is_inside && !faults.is_full() {
            let survey = self.try_read(at, |reading, shape, json| {
                Ok(Reading::new(reading.policy).survey(shape, json, MOST_FAULTS + 1))
            });
            for mismatch in survey.ok().flatten().unwrap_or_default() {
                faults.add(self.locate(at, mismatch));
            }
        }
    }

    fn locate(&self, at: usize, mismatch: Mismatch) -> Mismatch {
        let argument = &self.signature().arguments[at];
        if argument.members.is_some() { mismatch } else { mismatch.under(&argument.name) }
    }

    pub(super) fn refuse(&self, mismatch: &Mismatch) -> Error {
        self.refusal(std::slice::from_ref(mismatch))
    }

    fn refusal(&self, faults: &[Mismatch]) -> Error {
        let noun = if self.uri().is_some() { "URI variable" } else { "argument" };
        let mut lines: Vec<_> =
            faults.iter().take(MOST_FAULTS).map(|it| it.describe(noun)).collect();
        if faults.len() > MOST_FAULTS {
            lines.push(format!("and more: these are the first {MOST_FAULTS}"));
        }
        let error = Error::invalid_params(lines.join("\n"));
        match self.uri() {
            Some(uri) => error.with_data(serde_json::json!({ "uri": uri })),
            None => error,
        }
    }
}
