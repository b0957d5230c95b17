//! Matches a URI against a template, without backtracking: in time linear in the URI's length.
//!
//! A variable ends at the first occurrence of the text that follows it, and the text at the end
//! of a template is anchored there. The one variable that may span segments gets what is left when
//! the steps before it are matched from the front and the steps after it from the back.

use std::{borrow::Cow, ops::Range};

use super::{Place, Reach, Slot, Step, UriTemplate};
use crate::uri;

/// A URI that a client asked for, prepared for matching.
pub struct Target<'a> {
    pub(super) text: Cow<'a, str>,
    authority_end: usize,
}

/// The decoded value of a variable.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Captured {
    /// One value.
    One(String),
    /// The items of a list, or the values of a query key that was repeated.
    Many(Vec<String>),
}

impl Captured {
    fn decode(text: &str, separator: Option<char>) -> Option<Self> {
        Some(match separator {
            Some(by) => Self::Many(text.split(by).map(uri::decode).collect::<Option<_>>()?),
            None => Self::One(uri::decode(text)?),
        })
    }

    fn into_list(self) -> Vec<String> {
        match self {
            Self::One(value) => vec![value],
            Self::Many(values) => values,
        }
    }
}

/// What a URI holds for a template.
#[derive(Clone, Debug, Default)]
pub struct Captures {
    /// A value for each of [`UriTemplate::variables`] that the URI has.
    pub values: Vec<Option<Captured>>,
    /// The first query key that is not a variable of the template.
    pub stray: Option<String>,
    /// The URI, as it was matched.
    pub uri: String,
}

impl<'a> Target<'a> {
    /// Normalizes the escapes of `uri`, and takes out its `.` segments.
    pub fn new(uri: &'a str) -> Self {
        let mut text = uri::normalize_escapes(uri);
        if let Some(shorter) = uri::without_dot_segments(&text) {
            text = shorter.into();
        }
        Self { authority_end: uri::authority_end(&text), text }
    }

    /// The URI, with its escapes normalized.
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// The URI without the slash that some clients add to an empty path, if it has that slash.
    pub fn without_root_slash(&self) -> Option<Target<'static>> {
        let (authority, rest) = self.text.split_at(self.authority_end);
        let text = uri::is_root_path(rest).then(|| [authority, &rest[1..]].concat())?;
        Some(Target { text: text.into(), authority_end: self.authority_end })
    }

    fn has_at(&self, at: usize, literal: &str) -> bool {
        #[cfg(test)]
        tests::COMPARISONS.set(tests::COMPARISONS.get() + 1);
        let Some(found) = self.text.as_bytes().get(at..at + literal.len()) else { return false };
        let folded = self.authority_end.saturating_sub(at).min(literal.len());
        let literal = literal.as_bytes();
        let inside_escape = self.text.as_bytes()[at.saturating_sub(2)..at].contains(&b'%');
        found[..folded].eq_ignore_ascii_case(&literal[..folded])
            && found[folded..] == literal[folded..]
            && !inside_escape
    }
}

impl UriTemplate {
    /// The variables' values in `target`, or `None` if it is not an expansion of this template.
    pub fn matches(&self, target: &Target<'_>) -> Option<Captures> {
        self.capture(target, false)
    }

    /// Like [`matches`](Self::matches), with every variable read as a list. Without `*`, RFC 6570
    /// writes one with commas between the items, and escapes a comma within an item.
    pub fn matches_as_lists(&self, target: &Target<'_>) -> Option<Captures> {
        self.capture(target, true)
    }

    fn capture(&self, target: &Target<'_>, has_lists: bool) -> Option<Captures> {
        let comma = has_lists.then_some(',');
        let mut text: &str = &target.text;
        let mut outer =
            Captures { values: vec![None; self.variables.len()], ..Captures::default() };
        if let Some(variable) = self.fragment
            && let Some((before, fragment)) = text.split_once('#')
        {
            outer.values[variable] = Some(Captured::decode(fragment, comma)?);
            text = before;
        }
        if let Some(opening) = self.query {
            let fixed = self.text[..self.text.find("{&").unwrap_or(0)].matches('&').count();
            let skipped = if opening == '&' { fixed } else { 0 };
            if let Some((at, _)) = text.match_indices(opening).nth(skipped) {
                self.capture_query(&text[at + 1..], comma, &mut outer)?;
                text = &text[..at];
            }
        }
        let spans = self.forms.iter().find_map(|steps| locate(steps, target, text.len()))?;
        for (slot, span) in spans {
            let value = &text[span];
            let value = if slot.reach == Reach::Assigned { value.get(1..) } else { Some(value) };
            let value = value.unwrap_or_default();
            outer.values[slot.variable] = Some(Captured::decode(value, slot.separator.or(comma))?);
        }
        outer.uri = target.text.to_string();
        Some(outer)
    }

    /// The matched URI with `/` for each `%2F` in a `{+variable}`, if it has any there.
    pub fn with_slashes_unescaped(&self, captures: &Captures) -> Option<String> {
        let text = &captures.uri;
        if !text.contains("%2F") {
            return None;
        }
        let has_suffix = self.query.is_some() || self.fragment.is_some();
        let end = text.find(['?', '#']).filter(|_| has_suffix).unwrap_or(text.len());
        let target = Target { text: text.into(), authority_end: uri::authority_end(text) };
        let spans = self.forms.iter().find_map(|steps| locate(steps, &target, end))?;
        let is_reserved = |slot: &Slot| slot.reach == Reach::Segments && slot.separator.is_none();
        let (_, span) = spans.into_iter().find(|(slot, _)| is_reserved(slot))?;
        let value = &text[span.clone()];
        value
            .contains("%2F")
            .then(|| [&text[..span.start], &value.replace("%2F", "/"), &text[span.end..]].concat())
    }

    fn capture_query(&self, query: &str, comma: Option<char>, into: &mut Captures) -> Option<()> {
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
            let named = |v: &super::Variable| v.place == Place::NamedQuery && v.name == key;
            let Some(variable) = self.variables.iter().position(named) else {
                into.stray.get_or_insert_with(|| key.to_owned());
                continue;
            };
            let is_exploded = self.variables[variable].is_list;
            let value = Captured::decode(value, comma.filter(|_| !is_exploded))?;
            into.values[variable] = Some(match into.values[variable].take() {
                None if is_exploded => Captured::Many(value.into_list()),
                None => value,
                Some(earlier) => {
                    let mut values = earlier.into_list();
                    values.extend(value.into_list());
                    Captured::Many(values)
                }
            });
        }
        Some(())
    }
}

/// Where each slot's value lies in the first `end` bytes of `target`.
fn locate(steps: &[Step], target: &Target<'_>, end: usize) -> Option<Vec<(Slot, Range<usize>)>> {
    let (mut steps, mut rest, mut spans) = (steps, 0..end, Vec::new());
    if let [Step::Literal(first), others @ ..] = steps {
        (first.len() <= end && target.has_at(0, first)).then_some(())?;
        (steps, rest.start) = (others, first.len());
    }
    if let [others @ .., Step::Literal(last)] = steps {
        let at = end.checked_sub(last.len()).filter(|at| *at >= rest.start)?;
        target.has_at(at, last).then_some(())?;
        (steps, rest.end) = (others, at);
    }
    loop {
        let starts = |literal: &str| rest.start..(rest.end + 1).saturating_sub(literal.len());
        let shortest = |slot: &Slot| usize::from(slot.reach != Reach::Assigned);
        match steps {
            [] if rest.is_empty() => break,
            [Step::Slot(slot)] => {
                spans.push((*slot, rest));
                break;
            }
            [Step::Slot(slot), Step::Literal(text), others @ ..]
                if slot.reach != Reach::Segments =>
            {
                let at = starts(text).skip(shortest(slot)).find(|at| target.has_at(*at, text))?;
                spans.push((*slot, rest.start..at));
                (steps, rest.start) = (others, at + text.len());
            }
            [others @ .., Step::Literal(text), Step::Slot(slot)] => {
                let mut from_back = starts(text).rev().skip(shortest(slot));
                let at = from_back.find(|at| target.has_at(*at, text))?;
                spans.push((*slot, at + text.len()..rest.end));
                (steps, rest.end) = (others, at);
            }
            _ => return None,
        }
    }
    let fits = |(slot, span): &(Slot, Range<usize>)| {
        let value = &target.text[span.clone()];
        match slot.reach {
            Reach::Segment => !value.is_empty() && !value.contains(['/', '?', '#']),
            Reach::Assigned => {
                value.is_empty() || value.starts_with('=') && !value.contains(['/', '?', '#', ';'])
            }
            Reach::Segments => !value.is_empty(),
        }
    };
    spans.iter().all(fits).then_some(spans)
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::{Target, UriTemplate};

    thread_local! {
        /// How often a literal was tried. All else that matching does is a plain scan.
        pub(super) static COMPARISONS: Cell<usize> = const { Cell::new(0) };
    }

    /// Each URI offers its template a split at nearly every byte, and fails only at the end: a
    /// matcher that backtracks would try them all against each other.
    #[test]
    fn each_form_of_a_template_tries_each_position_at_most_once() {
        for (text, unit, end) in [
            ("x://h/{a}-{b}-{c}-{d}/{e}", "-", ""),
            ("x://h/{a}-{b}-{c}-{d}", "a-", "/"),
            ("x://h/{a}aaab{b}aaab{c}", "a", ""),
            ("x://h/{a}-{+b}={c}-{d}", "-", ""),
            ("x://h/{+a}.{b}.{c}", "a.", "/"),
            ("x://h/a{.a,b,c}{;d,e}", ".a", "/"),
        ] {
            let template = UriTemplate::new(text).unwrap();
            for repeats in [100, 1_000, 100_000] {
                let uri = format!("x://h/a{}{end}", unit.repeat(repeats));
                COMPARISONS.set(0);
                assert!(template.matches(&Target::new(&uri)).is_none(), "{text}");
                let most = template.forms.len() * uri.len();
                assert!((1..=most).contains(&COMPARISONS.get()), "{text}: {}", COMPARISONS.get());
            }
        }
    }
}
