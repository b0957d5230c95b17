//! Reads the next token, and holds it against a node.

use std::borrow::Cow;

use serde_json::Value;

use super::{
    Result, ValueReader,
    number::{Amount, Numeral},
    wording::{self, BrokenRule, Measure},
};
use crate::{
    protocol::scanner::{Quoted, Scanner},
    schema::{
        Mismatch, Types,
        shape::{Branch, Node, NodeId},
    },
};

/// A value that fits its node, or the start of one. Each has the branch that took it.
pub(super) enum JsonToken<'a> {
    Null,
    Bool(bool),
    Number(Numeral<'a>, &'a Branch),
    Text(Cow<'a, str>, &'a Branch),
    /// A list of bytes that came as base64.
    Bytes(Vec<u8>),
    /// The bracket has not been passed yet.
    Array(&'a Branch),
    Object(&'a Branch),
}

/// The branch that takes a value, or else the first rule that it breaks in a branch of its type.
type Fit<'a> = std::result::Result<&'a Branch, Option<BrokenRule<'a>>>;

impl<'a> ValueReader<'a> {
    pub(super) fn open(&mut self, id: NodeId) -> Result<JsonToken<'a>> {
        let first = self.scanner.peek();
        let node = self.node(id);
        let start = self.scanner;
        match first {
            b'"' => {
                let quoted = self.scanner.string();
                self.pay_in_trial(quoted.written.len())?;
                match &node.shortcuts.texts {
                    Some((at, lengths))
                        if !quoted.has_escapes && lengths.contains(&quoted.written.len()) =>
                    {
                        Ok(JsonToken::Text(Cow::Borrowed(quoted.written), &node.branches[*at]))
                    }
                    _ => self.open_string(id, quoted, start),
                }
            }
            b'[' | b'{' => self.open_container(id),
            _ => {
                let word = self.scanner.word();
                self.pay_in_trial(word.len())?;
                let token = match first {
                    b'n' => node.types.meets(Types::NULL).then_some(JsonToken::Null),
                    b't' | b'f' => boolean(node, first == b't'),
                    _ => return self.open_number(node, Numeral::new(word)),
                };
                token.ok_or_else(|| self.unexpected(node, start))
            }
        }
    }

    #[inline(never)]
    fn open_string(
        &mut self,
        id: NodeId,
        quoted: Quoted<'a>,
        start: Scanner<'a>,
    ) -> Result<JsonToken<'a>> {
        let node = self.node(id);
        let mut flaw = None;
        if node.types.meets(Types::STRING) {
            let text = quoted.text().ok_or_else(wording::half_character)?;
            match self.fit_text(node, &text)? {
                Ok(branch) => return Ok(text_token(text, branch)),
                Err(broken) => flaw = broken,
            }
        }
        match (self.unpack(id, quoted)?, flaw) {
            (Some(token), _) => Ok(token),
            (None, Some(flaw)) => Err(self.refuse(|| flaw.explain(&wording::shown(start)))),
            (None, None) => Err(self.unexpected(node, start)),
        }
    }

    #[inline]
    fn fit_text(&mut self, node: &'a Node, text: &str) -> Result<Fit<'a>> {
        let mut first_flaw = None;
        for branch in node.taking(Types::STRING) {
            if branch.choices.as_ref().is_none_or(|choices| choices.spelled(text).is_some()) {
                let Some(flaw) = self.text_flaw(branch, text)? else { return Ok(Ok(branch)) };
                first_flaw.get_or_insert(flaw);
            }
            self.budget.spend(1 + text.len() as u64 / 16)?;
        }
        Ok(Err(first_flaw))
    }

    #[inline]
    fn text_flaw(&mut self, branch: &'a Branch, text: &str) -> Result<Option<BrokenRule<'a>>> {
        // A character has one to four bytes, which usually settles it without counting.
        let allowed = branch.characters;
        if (text.len() > allowed.most || text.len().div_ceil(4) < allowed.fewest)
            && let Some(flaw) =
                BrokenRule::of_length(Measure::Characters, allowed, text.chars().count())
        {
            return Ok(Some(flaw));
        }
        for pattern in &branch.patterns {
            self.budget.spend(pattern.steps_per_byte.saturating_mul(text.len() as u64 + 2))?;
            if !pattern.pattern.is_match(text) {
                return Ok(Some(BrokenRule::Pattern(pattern.pattern.as_str())));
            }
        }
        if !branch.is_decimal {
            return Ok(None);
        }
        self.pay_for_digits(branch, text)?;
        Ok(match Numeral::from_text(text) {
            Some(numeral) => numeral.broken_rule(branch).map(BrokenRule::Number),
            None => Some(BrokenRule::NotDecimal),
        })
    }

    #[inline]
    pub(super) fn open_number(
        &mut self,
        node: &'a Node,
        numeral: Numeral<'a>,
    ) -> Result<JsonToken<'a>> {
        let shortcuts = &node.shortcuts;
        let taken = match (numeral.amount, &shortcuts.integers, &shortcuts.floats) {
            (Amount::Unsigned(it), Some((at, all)), _) if all.contains(&it.into()) => at,
            (Amount::Negative(it), Some((at, all)), _) if all.contains(&it.into()) => at,
            (Amount::Float(it), _, Some((at, all))) if all.contains(&it) => at,
            _ => return self.judge_number(node, numeral),
        };
        Ok(JsonToken::Number(numeral, &node.branches[*taken]))
    }

    #[inline(never)]
    fn judge_number(&mut self, node: &'a Node, numeral: Numeral<'a>) -> Result<JsonToken<'a>> {
        match self.fit_number(node, numeral)? {
            Ok(branch) => Ok(JsonToken::Number(numeral, branch)),
            Err(flaw) => self.repair_number(node, numeral, flaw),
        }
    }

    #[inline]
    fn fit_number(&mut self, node: &'a Node, numeral: Numeral<'a>) -> Result<Fit<'a>> {
        let mut first_flaw = None;
        for branch in node.taking(numeral.types()) {
            let is_cheap = match numeral.amount {
                Amount::Unsigned(_) | Amount::Negative(_) => true,
                Amount::Float(_) => !branch.is_decimal,
                Amount::Wide => false,
            };
            if !is_cheap || branch.choices.is_some() || !branch.multiples.is_empty() {
                self.pay_for_digits(branch, numeral.text)?;
            }
            let is_it = |choice: &Value| choice.as_number().is_some_and(|it| numeral.equals(it));
            if branch.choices.as_ref().is_none_or(|choices| choices.listed.iter().any(is_it)) {
                let Some(rule) = numeral.broken_rule(branch) else { return Ok(Ok(branch)) };
                first_flaw.get_or_insert(BrokenRule::Number(rule));
            }
            self.budget.spend(1)?;
        }
        Ok(Err(first_flaw))
    }

    /// Pays for comparing a number digit by digit with each number that `branch` names.
    fn pay_for_digits(&mut self, branch: &Branch, text: &str) -> Result<()> {
        let choices = branch.choices.as_ref().map_or(0, |choices| choices.listed.len());
        let comparisons = 1 + branch.bounds.len() + branch.multiples.len() + choices;
        self.budget.spend(comparisons as u64 * (12 + text.len() as u64 / 3))
    }

    /// Takes `5.0` for the integer 5, and 2024 for the string `"2024"`.
    fn repair_number(
        &mut self,
        node: &'a Node,
        numeral: Numeral<'a>,
        mut flaw: Option<BrokenRule<'a>>,
    ) -> Result<JsonToken<'a>> {
        self.budget.spend(12)?;
        if let Amount::Float(float) = numeral.amount {
            // From here on, an exponent is how JavaScript writes an integer.
            let is_integer_as_written = float.abs() >= 1e21 && !node.types.meets(Types::FRACTION);
            if let Some(whole) = numeral.whole().filter(|_| self.repairs() || is_integer_as_written)
            {
                match self.fit_number(node, whole)? {
                    Ok(branch) => return Ok(JsonToken::Number(whole, branch)),
                    Err(broken) => flaw = flaw.or(broken),
                }
            }
        } else if self.repairs() && !node.types.meets(Types::INTEGER) {
            match self.fit_text(node, numeral.text)? {
                Ok(branch) => return Ok(text_token(Cow::Borrowed(numeral.text), branch)),
                Err(broken) => flaw = broken,
            }
        }
        Err(match flaw {
            Some(flaw) => self.refuse(|| flaw.explain(&crate::base::excerpt(numeral.text))),
            None => self.unexpected(node, Scanner::new(numeral.text)),
        })
    }

    pub(super) fn open_container(&mut self, id: NodeId) -> Result<JsonToken<'a>> {
        let node = self.node(id);
        let is_object = self.scanner.peek() == b'{';
        let types = if is_object { Types::OBJECT } else { Types::ARRAY };
        let mut branches = node.taking(types);
        self.is_chosen_by_first_key = false;
        let branch = match (branches.next(), branches.next()) {
            (Some(only), None) => only,
            (Some(_), Some(_)) if let Some(tagged) = self.tagged(node)? => tagged,
            (Some(_), Some(_)) => self.choose(id, types)?,
            _ if self.take_empty_array_for_object(node)? => return self.open_container(id),
            _ => return Err(self.unexpected(node, self.scanner)),
        };
        self.check_listed_container(node, branch)?;
        Ok(if is_object { JsonToken::Object(branch) } else { JsonToken::Array(branch) })
    }

    /// Checks an array or an object against an `enum` or a `const`.
    #[inline]
    pub(super) fn check_listed_container(&mut self, node: &Node, branch: &Branch) -> Result<()> {
        /// Far more than a value in a schema has, however it is spaced.
        const LONGEST: usize = 1 << 16;
        let Some(choices) = &branch.choices else { return Ok(()) };
        let json = self.scanner.clone().skip();
        self.budget.spend(json.len() as u64 * 4)?;
        let value =
            (json.len() <= LONGEST).then(|| serde_json::from_str::<Value>(json).ok()).flatten();
        if value.is_some_and(|value| choices.listed.contains(&value)) {
            return Ok(());
        }
        Err(self.unexpected(node, self.scanner))
    }

    /// The error for a value, at `start`, that is nothing like what `node` takes.
    fn unexpected(&self, node: &Node, start: Scanner<'_>) -> Mismatch {
        self.refuse(|| {
            if wording::has_forms(node) {
                wording::no_variant(self.shape, node, start)
            } else {
                wording::unexpected(node, &wording::expectation(node), start)
            }
        })
    }
}

pub(super) fn boolean<'a>(node: &Node, value: bool) -> Option<JsonToken<'a>> {
    let takes = |branch: &Branch| {
        branch.choices.as_ref().is_none_or(|choices| choices.listed.contains(&Value::Bool(value)))
    };
    node.taking(Types::BOOLEAN).any(takes).then_some(JsonToken::Bool(value))
}

/// The alias of a variant becomes its listed name here.
#[inline]
fn text_token<'a>(text: Cow<'a, str>, branch: &'a Branch) -> JsonToken<'a> {
    let choices = branch.choices.as_ref().filter(|choices| choices.has_aliases());
    JsonToken::Text(
        choices.and_then(|choices| choices.spelled(&text)).map_or(text, Cow::Borrowed),
        branch,
    )
}

/// How models write "nothing".
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Blank {
    Null,
    Text(&'static str),
}

impl Blank {
    /// The blank that comes next, if one does.
    #[inline]
    pub(super) fn peek(scanner: &mut Scanner<'_>) -> Option<Self> {
        scanner.peek();
        match scanner.rest() {
            [b'n', ..] => Some(Self::Null),
            [b'"', b'"', ..] => Some(Self::Text("")),
            [b'"', b'n', b'u', b'l', b'l', b'"', ..] => Some(Self::Text("null")),
            _ => None,
        }
    }

    /// Whether `node` takes this as a value.
    pub(super) fn is_value_of(self, node: &Node) -> bool {
        match self {
            Self::Null => node.types.meets(Types::NULL),
            Self::Text(text) => node.takes_text(text),
        }
    }
}
