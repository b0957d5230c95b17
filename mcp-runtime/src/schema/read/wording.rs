//! The words that tell a model where its value is wrong, and what to send.

use mcp_runtime_core::invalid::{quoted_list, suggestion};
use serde_json::Value;

use super::{number::NumberRule, repair};
use crate::{
    base::excerpt,
    protocol::scanner::{Quoted, Scanner},
    schema::{
        Mismatch, Shape, Types, format,
        shape::{Branch, Length, Node, Property},
    },
};

/// A rule that a value of the right type breaks.
pub(super) enum BrokenRule<'a> {
    /// What is counted, what is allowed, and what was found.
    Length(Measure, Length, usize),
    Pattern(&'a str),
    Number(NumberRule<'a>),
    NotDecimal,
}

#[derive(Clone, Copy)]
pub(super) enum Measure {
    Characters,
    Bytes,
    Items,
    Entries,
}

impl BrokenRule<'_> {
    pub(super) fn of_length(measure: Measure, allowed: Length, found: usize) -> Option<Self> {
        let is_allowed = (allowed.fewest..=allowed.most).contains(&found);
        (!is_allowed).then_some(Self::Length(measure, allowed, found))
    }

    /// `found` is the value, where the words show it.
    pub(super) fn explain(&self, found: &str) -> Mismatch {
        Mismatch::new(match self {
            Self::Length(measure, Length { fewest, most }, found) => {
                let (side, limit) = if found < fewest { ("least", fewest) } else { ("most", most) };
                let [one, many] = match measure {
                    Measure::Characters => ["character", "characters"],
                    Measure::Bytes => ["byte", "bytes"],
                    Measure::Items => ["item", "items"],
                    Measure::Entries => ["entry", "entries"],
                };
                let unit = if *limit == 1 { one } else { many };
                format!("must have at {side} {limit} {unit}, found {found}")
            }
            Self::Pattern(pattern) => format!("must match `{pattern}`, found {found}"),
            Self::Number(rule) => format!("{rule}, found {found}"),
            Self::NotDecimal => {
                format!("expected a decimal number, such as \"12.50\", found {found}")
            }
        })
    }
}

/// What a value must be, such as "an integer".
pub(super) fn expectation(node: &Node) -> String {
    let mut formats = node.branches.iter().filter(|branch| branch.types != Types::NULL);
    match (node.choices(), formats.next(), formats.next()) {
        (Some(choices), ..) if !choices.is_empty() => one_of(&choices),
        (_, Some(Branch { format: Some(name), .. }), None)
            if node.types.is_within(Types::STRING) =>
        {
            format::phrase(name)
        }
        _ => node.types.phrase(),
    }
}

/// What the value of `field` must be in any of `branches`.
pub(super) fn field_expectation<'a>(
    shape: &Shape,
    branches: impl Iterator<Item = &'a Branch>,
    field: &str,
) -> String {
    let ids = branches.filter_map(|branch| Some(branch.properties[branch.property(field)?].node));
    let nodes: Vec<_> = ids.map(|id| &shape.nodes[id]).collect();
    let choices: Option<Vec<_>> = nodes.iter().map(|node| node.choices()).collect();
    match (choices.map(|lists| lists.concat()), nodes.first()) {
        (Some(choices), _) if !choices.is_empty() => one_of(&choices),
        (_, Some(first)) => expectation(first),
        _ => "a value".to_owned(),
    }
}

fn one_of(choices: &[&Value]) -> String {
    format!("one of {}", distinct(choices.iter().map(ToString::to_string)).join(", "))
}

fn distinct(all: impl Iterator<Item = String>) -> Vec<String> {
    let mut seen = std::collections::BTreeSet::new();
    all.filter(|words| seen.insert(words.clone())).collect()
}

/// The error for the value at `start`, which is not what was `expected`.
pub(super) fn unexpected(node: &Node, expected: &str, start: Scanner<'_>) -> Mismatch {
    let choices = node.branches.iter().filter_map(|branch| branch.choices.as_ref());
    let names = choices.flat_map(|choices| &choices.listed).filter_map(Value::as_str);
    let hint = start.peek_string().map(|text| suggestion(&text.text_or_written(), names));
    Mismatch::new(format!(
        "expected {expected}, found {}{}",
        shown(start),
        hint.unwrap_or_default()
    ))
}

/// The error for `""` or `"null"` in place of an optional value that is not text.
pub(super) fn blank(node: &Node, text: &str) -> Mismatch {
    let expected = match repair::bytes_branch(node) {
        Some(_) => "bytes, such as [] for none".to_owned(),
        None => expectation(node),
    };
    Mismatch::new(format!("expected {expected}, found \"{text}\"; to give no value, leave it out"))
}

/// The error for `[]` in place of a struct.
pub(super) fn empty_array() -> Mismatch {
    Mismatch::new("expected an object, found []; to give no value, leave it out")
}

pub(super) fn leading_zero(text: &str) -> Mismatch {
    let found = shown_text(text);
    Mismatch::new(format!(
        "expected an integer, found {found}; send it in base 10, with no leading zero"
    ))
}

/// Whether `node` is an enum whose variants say more than a list of JSON types would.
pub(super) fn has_forms(node: &Node) -> bool {
    let mut variants = node.branches.iter().filter(|branch| branch.types != Types::NULL);
    node.choices().is_none()
        && variants.clone().count() > 1
        && variants.any(|branch| branch.choices.is_some() || !branch.required.is_empty())
}

/// The error for the value at `start`, which is like no variant of `node`.
pub(super) fn no_variant(shape: &Shape, node: &Node, start: Scanner<'_>) -> Mismatch {
    const MOST_FORMS: usize = 100;
    let variants = node.branches.iter().filter(|branch| branch.types != Types::NULL);
    // The branch for a flattened enum that is left out is no form to suggest.
    let variants = variants.filter(|branch| !branch.is_fallback).take(MOST_FORMS);
    let forms = distinct(variants.map(|branch| hallmark(shape, branch)));
    unexpected(node, &forms.join(" or "), start)
}

/// What tells a variant from the others.
fn hallmark(shape: &Shape, branch: &Branch) -> String {
    let member = |at: &usize| {
        let Property { name, node, .. } = &branch.properties[*at];
        match shape.nodes[*node].tag() {
            Some(tag) => format!("\"{name}\": {}", tag.listed[0]),
            None => format!("\"{name}\": …"),
        }
    };
    match (&branch.required[..], &branch.choices) {
        ([], Some(choices)) => one_of(&choices.listed.iter().collect::<Vec<_>>()),
        ([], None) => branch.types.phrase(),
        (required, _) => {
            format!("{{{}}}", required.iter().map(member).collect::<Vec<_>>().join(", "))
        }
    }
}

/// The error for a `key` that `branch` has no place for.
pub(super) fn stray(shape: &Shape, node: &Node, branch: &Branch, key: &str) -> Mismatch {
    let names = branch.properties.iter().map(|field| field.name.as_str());
    if node.lists(key) {
        let variant = match branch.required[..] {
            [] => "the first that fits".to_owned(),
            _ => hallmark(shape, branch),
        };
        let names = quoted_list(names);
        let problem = format!("belongs to another variant than {variant} (valid names: {names})");
        return Mismatch::new(problem).under(key);
    }
    if branch.keyed.is_empty() {
        return Mismatch::unknown_key(key, names);
    }
    let patterns = quoted_list(branch.keyed.iter().map(|(keys, _)| keys.pattern.as_str()));
    Mismatch::new(format!("a key here must match {patterns}")).under(key)
}

/// Adds to an error of the type's own the form that the value at `start` should have.
pub(super) fn explain(
    mismatch: Mismatch,
    node: &Node,
    start: Scanner<'_>,
    buffered_formats: &[&str],
) -> Mismatch {
    let format = node.taking(Types::STRING).find_map(|branch| branch.format.as_deref());
    match format.filter(|_| start.peek_string().is_some()) {
        Some(format) => mismatch.reworded(|problem| {
            format!("expected {}, found {} ({problem})", format::phrase(format), shown(start))
        }),
        None if mismatch.path().is_empty() && matches!(start.clone().peek(), b'{' | b'[') => {
            explain_buffered(mismatch, buffered_formats)
        }
        None => mismatch.reworded(str::to_owned),
    }
}

/// Serde does not say which of the values that it buffered is wrong, so this shows each form.
fn explain_buffered(mismatch: Mismatch, formats: &[&str]) -> Mismatch {
    let forms: Vec<_> = formats.iter().map(|format| format::phrase(format)).collect();
    mismatch.reworded(|problem| match &forms[..] {
        [] => problem.to_owned(),
        _ => format!("{problem}; check what must be {}", forms.join(", or ")),
    })
}

pub(super) fn too_wide(number: &str) -> Mismatch {
    Mismatch::new(format!(
        "{} is an integer beyond 64 bits, which cannot be read exactly here: only an `i128` or a \
         `u128` in a value that serde does not buffer can hold it",
        excerpt(number)
    ))
}

/// The error for a number that no Rust number of its kind can hold.
pub(super) fn too_large(number: &str) -> Mismatch {
    BrokenRule::Number(NumberRule::Size).explain(&excerpt(number))
}

#[cold]
pub(super) fn half_character() -> Mismatch {
    Mismatch::new(
        "the text has half a character: an escape from \\ud800 to \\udfff without its other half, as \
         when an emoji is cut in two",
    )
}

/// The error for a `Deserialize` that stops within a value and goes on as if it had read it.
#[cold]
pub(super) fn half_read() -> Mismatch {
    Mismatch::new("its type read only a part of it")
}

/// The value at `start` in a few words, however large it is.
pub(super) fn shown(mut start: Scanner<'_>) -> String {
    const MOST_MEMBERS: usize = 8;
    let member = |(key, value): (Quoted<'_>, &str)| {
        let value = if value.starts_with(['[', '{']) {
            "…".to_owned()
        } else {
            shown(Scanner::new(value))
        };
        format!("{}: {value}", shown_text(&key.text_or_written()))
    };
    match start.peek() {
        b'"' => shown_text(&start.string().text_or_written()),
        b'[' => "an array".to_owned(),
        b'{' => {
            let mut members = start.members();
            let mut first: Vec<_> = members.by_ref().take(MOST_MEMBERS).map(member).collect();
            first.extend(members.next().map(|_| "…".to_owned()));
            format!("{{{}}}", first.join(", "))
        }
        _ => excerpt(start.word()),
    }
}

pub(super) fn shown_text(text: &str) -> String {
    Value::from(excerpt(text)).to_string()
}
