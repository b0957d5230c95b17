//! Lists the faults of a value that has been refused. Each attempt costs a model a turn.

use super::{
    Reading, Result, ValueReader, array::ArrayReader, object::ObjectReader, token::JsonToken,
};
use crate::schema::{Mismatch, Shape, shape::NodeId};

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
