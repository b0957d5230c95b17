//! Copies a value as clean JSON: repaired, with listed names, and with its keys in their order.
//!
//! The defaults of fields are computed here, ahead of serde, so that they can be shown before they are
//! used. Serde calls a `#[serde(default = "f")]` where nothing can see the value. schemars calls it too,
//! each time that it describes the type, and keeps the value as JSON. So a fresh schema has a fresh
//! value for every field, whoever has derived it.

use std::{collections::BTreeMap, fmt::Write, ptr};

use base64::{Engine, prelude::BASE64_STANDARD};

use super::{
    Policy, ReadBudget, Reading, Result, ValueReader,
    containers::{ArrayReader, ObjectReader},
    number::Amount,
    token::JsonToken,
};
use crate::{
    protocol::json,
    schema::{
        Shape, Types,
        notes::{DefaultKind, NullMeaning},
        shape::{Branch, NodeId, Property},
        write,
    },
};

/// What the copy is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum CopyPurpose {
    Text,
    /// Text that is read again in place of what was sent. It has the computed defaults of fields.
    Resolved,
    /// A `Value`, whose nodes are counted first. It has the constant defaults of fields, bytes in
    /// base64, and as a string any number that it would change.
    ExactTree,
    /// A `Value` in which such a number is the nearest `f64`.
    #[cfg(feature = "raw-schema")]
    RoundedTree,
}

struct CleanCopy {
    purpose: CopyPurpose,
    text: String,
    defaults: ComputedDefaults,
}

impl CleanCopy {
    /// How many values of the budget a value or a key takes.
    fn weight(&self) -> usize {
        usize::from(!matches!(self.purpose, CopyPurpose::Text | CopyPurpose::Resolved))
    }

    fn separate(&mut self) {
        if !self.text.ends_with(['[', '{']) {
            self.text.push(',');
        }
    }

    fn key(&mut self, key: &str) {
        self.separate();
        self.text.extend([&json::text(key), ":"]);
    }

    fn base64(&mut self, bytes: &[u8]) {
        self.text.push('"');
        BASE64_STANDARD.encode_string(bytes, &mut self.text);
        self.text.push('"');
    }
}

impl<'a> ValueReader<'a> {
    pub(super) fn rewritten(&mut self, purpose: CopyPurpose) -> Result<String> {
        self.rewritten_as(self.shape.root, purpose)
    }

    fn rewritten_as(&mut self, id: NodeId, purpose: CopyPurpose) -> Result<String> {
        let mut copy =
            CleanCopy { purpose, text: String::new(), defaults: ComputedDefaults::default() };
        self.rewrite(id, &mut copy).map(|()| copy.text)
    }

    fn rewrite(&mut self, id: NodeId, copy: &mut CleanCopy) -> Result<()> {
        self.budget.keep(copy.weight())?;
        self.budget.spend(4)?;
        let is_tree = copy.purpose == CopyPurpose::ExactTree;
        match self.open(id)? {
            JsonToken::Null => copy.text.push_str("null"),
            JsonToken::Bool(value) => copy.text.push_str(if value { "true" } else { "false" }),
            JsonToken::Number(numeral, branch) => {
                let is_exact = branch.is_decimal || matches!(numeral.amount, Amount::Wide);
                let is_quoted = is_tree
                    && is_exact
                    && numeral.is_too_fine_for_f64()
                    && !self.survives_as_f64(numeral)?;
                let quote = if is_quoted { "\"" } else { "" };
                let _ = write!(copy.text, "{quote}{numeral}{quote}");
            }
            JsonToken::Text(text, _) => copy.text.push_str(&json::text(&text)),
            JsonToken::Bytes(bytes)
                if copy.purpose == CopyPurpose::Text || bytes.is_empty() && !is_tree =>
            {
                copy.text.push_str(&json::text(&bytes));
            }
            JsonToken::Bytes(bytes) => copy.base64(&bytes),
            JsonToken::Array(branch) if is_tree && branch.is_bytes => {
                copy.base64(&self.bytes(branch)?);
            }
            JsonToken::Array(branch) => {
                let mut items = ArrayReader::open(self, branch)?;
                copy.text.push('[');
                while let Some(id) = items.next(self)? {
                    copy.separate();
                    self.rewrite(id, copy).map_err(|mismatch| items.locate(mismatch))?;
                }
                copy.text.push(']');
            }
            JsonToken::Object(branch) => self.rewrite_object(id, branch, copy)?,
        }
        Ok(())
    }

    /// The bytes of the array of numbers that comes next.
    fn bytes(&mut self, branch: &'a Branch) -> Result<Vec<u8>> {
        let mut items = ArrayReader::open(self, branch)?;
        let mut bytes = Vec::new();
        while let Some(id) = items.next(self)? {
            let item = self.open(id).map_err(|mismatch| items.locate(mismatch))?;
            if let JsonToken::Number(numeral, _) = item
                && let Amount::Unsigned(byte) = numeral.amount
            {
                bytes.extend(u8::try_from(byte));
            }
        }
        Ok(bytes)
    }

    fn rewrite_object(
        &mut self,
        id: NodeId,
        branch: &'a Branch,
        copy: &mut CleanCopy,
    ) -> Result<()> {
        let mut members = ObjectReader::open(self, id, branch)?;
        let mut sent = Vec::new();
        copy.text.push('{');
        while let Some(member) = members.next(self)? {
            self.budget.keep(copy.weight())?;
            copy.key(&member.key);
            self.rewrite(member.node, copy).map_err(|it| it.under(&member.key))?;
            sent.extend(member.field.map(|field| field.name.as_str()));
        }
        for (at, field) in branch.properties.iter().enumerate() {
            let is_wanted = if copy.purpose == CopyPurpose::Resolved {
                field.has_computed_default()
            } else {
                copy.purpose == CopyPurpose::ExactTree
                    && field.default_kind == DefaultKind::Constant
            };
            if is_wanted && self.takes_default(id, branch, field, &sent) {
                self.add_default(id, branch, at, copy)?;
            }
        }
        copy.text.push('}');
        Ok(())
    }

    /// Whether serde will give `field` its default, and would do nothing else if that were sent.
    fn takes_default(&self, id: NodeId, branch: &Branch, field: &Property, sent: &[&str]) -> bool {
        let is_sent = |field: &Property| sent.contains(&field.name.as_str());
        // A flattened `Option` that is left out has no fields.
        let is_group_sent = match &field.needs {
            Some(needs) => needs.iter().all(|at| is_sent(&branch.properties[*at])),
            None if field.may_be_in_unnoted_group() => branch.properties.iter().all(|other| {
                is_sent(other)
                    || !other.may_be_in_unnoted_group()
                    || other.default.is_some()
                    || self.node(other.node).types.meets(Types::NULL)
            }),
            None => true,
        };
        // An earlier variant of an untagged enum may have been passed over for want of this field.
        let requires = |other: &Branch| {
            other.required.iter().any(|at| other.properties[*at].name == field.name)
        };
        let is_telling =
            self.node(id).branches.iter().any(|it| it.trial < branch.trial && requires(it));
        !is_sent(field) && is_group_sent && !is_telling
    }

    /// Adds a field with its default, if that has a JSON form that stands for it.
    fn add_default(
        &mut self,
        id: NodeId,
        branch: &Branch,
        at: usize,
        copy: &mut CleanCopy,
    ) -> Result<()> {
        let field = &branch.properties[at];
        let (default, purpose) = match copy.purpose {
            CopyPurpose::Resolved => {
                let computed = copy.defaults.next(self.shape, id, branch, at, &mut self.budget)?;
                (computed, CopyPurpose::Text)
            }
            purpose => (field.default.clone(), purpose),
        };
        let Some(default) = default else { return Ok(()) };
        // `null` is also how JSON writes an infinity, and how a value is cleared.
        let is_null_none = field.default_kind == DefaultKind::Computed
            && field.null == NullMeaning::Absent
            && !self.node(field.node).types.meets(Types::FRACTION);
        if &*default == "null" && !is_null_none {
            return Ok(());
        }
        let mut reading = Reading::new(Policy::PLAIN);
        let clean =
            reading.run(self.shape, &default, |reader| reader.rewritten_as(field.node, purpose));
        let clean = match clean {
            Ok(clean) => clean,
            // A default need not keep its field's rules. Such a one can be shown, but not sent.
            Err(_) if purpose == CopyPurpose::ExactTree => default.into(),
            Err(_) => return Ok(()),
        };
        self.budget.keep(2 * copy.weight())?;
        self.budget.spend(20 + clean.len() as u64)?;
        copy.key(&field.name);
        copy.text.push_str(&clean);
        Ok(())
    }
}

/// The positions of a node, of one of its branches, and of one of that branch's fields.
type FieldIndex = (NodeId, usize, usize);

/// The computed defaults of one value. Each item of a list gets its own, as it would from serde.
#[derive(Default)]
struct ComputedDefaults {
    /// Holds the values that have not been handed out.
    fresh: Option<Shape>,
    /// The last value of each field, and how often in a row it has been the same.
    latest: BTreeMap<FieldIndex, (Option<Box<str>>, u8)>,
}

impl ComputedDefaults {
    /// A value for the field at `at` in `branch`, or `None` if it has no JSON form.
    fn next(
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
