//! Computes the defaults of fields ahead of serde, so that they can be shown before they are used.
//!
//! Serde calls a `#[serde(default = "f")]` where nothing can see the value. schemars calls it too,
//! each time that it describes the type, and keeps the value as JSON. So a fresh schema has a fresh
//! value for every field, whoever has derived it.

use std::{collections::BTreeMap, ptr};

use super::{ReadBudget, Result};
use crate::schema::{
    Shape,
    shape::{Branch, NodeId},
    write,
};

/// The positions of a node, of one of its branches, and of one of that branch's fields.
type FieldIndex = (NodeId, usize, usize);

/// The computed defaults of one value. Each item of a list gets its own, as it would from serde.
#[derive(Default)]
pub(super) struct ComputedDefaults {
    /// Holds the values that have not been handed out.
    fresh: Option<Shape>,
    /// The last value of each field, and how often in a row it has been the same.
    latest: BTreeMap<FieldIndex, (Option<Box<str>>, u8)>,
}

impl ComputedDefaults {
    /// A value for the field at `at` in `branch`, or `None` if it has no JSON form.
    pub(super) fn next(
        &mut self,
        shape: &Shape,
        id: NodeId,
        branch: &Branch,
        at: usize,
        budget: &mut ReadBudget,
    ) -> Result<Option<Box<str>>> {
        /// A function that keeps giving one value is not asked again for each item of a long list.
        const STEADY: u8 = 64;
        const STEPS_PER_NODE: u64 = 500;
        let position = shape.nodes[id].branches.iter().position(|it| ptr::eq(it, branch));
        let (Some(describe), Some(position)) = (shape.describe, position) else { return Ok(None) };
        let place = (id, position, at);
        if let Some((value, STEADY)) = self.latest.get(&place) {
            return Ok(value.clone());
        }
        let name = &branch.properties[at].name;
        let mut value = self.take(place, name);
        if value.is_none() {
            budget.spend(STEPS_PER_NODE * shape.nodes.len() as u64)?;
            self.fresh = write::fresh_shape(describe);
            value = self.take(place, name);
        }
        let (latest, repeats) = self.latest.entry(place).or_default();
        *repeats = if *latest == value { *repeats + 1 } else { 1 };
        latest.clone_from(&value);
        Ok(value)
    }

    fn take(&mut self, (id, branch, at): FieldIndex, name: &str) -> Option<Box<str>> {
        let branch = self.fresh.as_mut()?.nodes.get_mut(id)?.branches.get_mut(branch)?;
        branch.properties.get_mut(at).filter(|field| field.name == name)?.default.take()
    }
}
