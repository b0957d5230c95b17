//! Takes a value out of the string that a model put it in: a number, a boolean, an array or an object.
//!
//! Only what the schema refuses is touched, and nothing is lost: `"5.5"` never becomes 5.

use std::{cell::OnceCell, collections::BTreeMap};

use serde::de::IgnoredAny;

use super::{
    Pass, Recipient, Result, ValueReader,
    number::Numeral,
    token::{self, JsonToken},
    wording::{self, BrokenRule, Measure},
};
use crate::{
    base::file,
    protocol::{
        json,
        scanner::{Quoted, Scanner},
    },
    schema::{
        Mismatch, Types,
        mismatch::Objector,
        shape::{Branch, Node, NodeId},
    },
};

/// A list of strings that only grows, so that each can be borrowed for as long as the request's text.
#[derive(Default)]
pub(super) struct KeptText(OnceCell<Box<(String, KeptText)>>);

impl Drop for KeptText {
    /// In a loop, because a long list would overflow the stack.
    fn drop(&mut self) {
        let mut next = self.0.take();
        while let Some(mut link) = next {
            next = link.1.0.take();
        }
    }
}

/// The strings with escapes whose contents have been read as JSON.
pub(super) struct Unpacked<'a> {
    last: &'a KeptText,
    by_address: BTreeMap<usize, &'a str>,
    /// Strings within strings could otherwise hold many copies of the message.
    bytes_left: usize,
}

impl<'a> Unpacked<'a> {
    pub(super) fn new(kept: &'a KeptText, length: usize) -> Self {
        Self { last: kept, by_address: BTreeMap::new(), bytes_left: length * 2 + (1 << 16) }
    }
}

impl<'a> ValueReader<'a> {
    /// The value that a string holds, if the node takes values of its type.
    pub(super) fn unpack(
        &mut self,
        id: NodeId,
        quoted: Quoted<'a>,
    ) -> Result<Option<JsonToken<'a>>> {
        let node = self.node(id);
        let bytes = bytes_branch(node).filter(|_| self.pass != Pass::ExactTrial);
        let is_text_only = node.types.is_within(Types::STRING) && quoted.written != "null";
        if is_text_only || !self.repairs() && bytes.is_none() {
            return Ok(None);
        }
        let text = self.contents(quoted)?.trim();
        if let Some(branch) = bytes
            && !(may_hold_json(node, text) && self.is_json(text)?)
        {
            return self.decode(branch, text).map(Some);
        }
        if !self.repairs() {
            return Ok(None);
        }
        let takes = |types| node.types.meets(types);
        Ok(match text {
            "true" | "True" | "TRUE" => token::boolean(node, true),
            "false" | "False" | "FALSE" => token::boolean(node, false),
            "null" => (self.guesses_absence() && takes(Types::NULL) && !node.takes_text(text))
                .then_some(JsonToken::Null),
            _ if text.starts_with('{') && takes(Types::OBJECT)
                || text.starts_with('[') && takes(Types::ARRAY) =>
            {
                if !self.is_json(text)? {
                    return Ok(None);
                }
                self.resume = Some(std::mem::replace(&mut self.scanner, Scanner::new(text)));
                Some(self.open_container(id)?)
            }
            _ => match Numeral::from_text(text).filter(|_| takes(Types::NUMBER)) {
                Some(numeral) if self.may_be_octal(node, text) => {
                    return Err(self.refuse(|| wording::leading_zero(numeral.text)));
                }
                Some(numeral) => Some(self.open_number(node, numeral)?),
                None => None,
            },
        })
    }

    /// Whether a model has sent an integer such as `"0644"`, which may be meant in another base, or
    /// as a code whose zeros matter.
    fn may_be_octal(&self, node: &Node, number: &str) -> bool {
        matches!(self.policy.recipient, Recipient::Tool | Recipient::ReadOnlyTool)
            && !node.types.meets(Types::FRACTION)
            && matches!(number.trim_start_matches(['+', '-']).as_bytes(), [b'0', b'0'..=b'9', ..])
    }

    /// PHP and Lua write an empty map as `[]`. If that comes next, this puts `{}` in its place.
    pub(super) fn take_empty_array_for_object(&mut self, node: &Node) -> Result<bool> {
        let mut after = self.scanner;
        if !(self.repairs()
            && node.types.meets(Types::OBJECT)
            && after.eat(b'[')
            && after.eat(b']'))
        {
            return Ok(false);
        }
        if !self.guesses_absence() && node.taking(Types::OBJECT).any(|branch| branch.lists_keys) {
            return Err(self.refuse(wording::empty_array));
        }
        self.resume.get_or_insert(after);
        self.scanner = Scanner::new("{}");
        Ok(true)
    }

    fn is_json(&mut self, text: &str) -> Result<bool> {
        self.budget.spend(10 + text.len() as u64 / 2)?;
        Ok(json::parse::<IgnoredAny>(text).is_ok())
    }

    fn decode(&self, branch: &Branch, text: &str) -> Result<JsonToken<'a>> {
        let bytes = file::decode(text).map_err(|cause| {
            self.refuse(|| {
                let expected = "padded base64, a data URI, or an array of numbers from 0 to 255";
                let found = wording::shown_text(text);
                Mismatch::new(format!("expected {expected}, found {found}: {cause}"))
            })
        })?;
        match BrokenRule::of_length(Measure::Bytes, branch.items, bytes.len()) {
            Some(flaw) => Err(self.refuse(|| flaw.explain(""))),
            None => Ok(JsonToken::Bytes(bytes)),
        }
    }

    /// The text of a string, for as long as the request's own.
    fn contents(&mut self, quoted: Quoted<'a>) -> Result<&'a str> {
        if !quoted.has_escapes {
            return Ok(quoted.written);
        }
        let address = quoted.written.as_ptr().addr();
        if let Some(known) = self.unpacked.by_address.get(&address) {
            return Ok(known);
        }
        self.budget.keep(1)?;
        self.budget.spend(30 + quoted.written.len() as u64 / 2)?;
        let unpacked = &mut self.unpacked;
        unpacked.bytes_left = unpacked.bytes_left.checked_sub(quoted.written.len()).ok_or_else(|| {
            let problem = "over the limit on JSON in strings within strings, which is twice the size \
                           of the argument; send it as JSON, not in a string";
            Mismatch::by(Objector::Limit, problem)
        })?;
        let text = quoted.text().ok_or_else(wording::half_character)?.into_owned();
        let (text, last) = &**unpacked.last.0.get_or_init(|| Box::new((text, KeptText::default())));
        unpacked.last = last;
        unpacked.by_address.insert(address, text);
        Ok(text)
    }
}

/// The branch that takes base64, unless a string means something else to the node.
pub(super) fn bytes_branch(node: &Node) -> Option<&Branch> {
    let is_bytes = |branch: &&Branch| branch.is_bytes && branch.contains.is_empty();
    node.taking(Types::ARRAY).find(is_bytes).filter(|_| !node.types.meets(Types::STRING))
}

/// Whether `text`, if it is JSON, is of a type that the node takes. `1234` and `true` are base64 too.
fn may_hold_json(node: &Node, text: &str) -> bool {
    match text {
        "null" => node.types.meets(Types::NULL),
        "true" => node.types.meets(Types::BOOLEAN),
        _ => text.starts_with(['[', '{']) || node.types.meets(Types::NUMBER),
    }
}
