//! `[text](tool:name)` in a description.

use std::ops::Range;

const SCHEME: &str = "tool:";

/// A link to a tool.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ToolLink<'a> {
    /// The tool's name, as it is written.
    pub name: &'a str,
    place: Range<usize>,
}

/// The links in `text`, but for those in backticks.
pub fn find(text: &str) -> impl Iterator<Item = ToolLink<'_>> {
    let candidates = text.contains(SCHEME).then(|| text.match_indices("]("));
    let mut free = 0;
    candidates.into_iter().flatten().filter_map(move |(middle, _)| {
        let (target, after) = text[middle + 2..].split_once(')')?;
        let address = target.split_whitespace().next()?.trim_matches(['<', '>']);
        let name = address.strip_prefix(SCHEME)?;
        let start = free + opening_bracket(text.get(free..middle)?)?;
        let is_code = text[..start].matches('`').count() % 2 == 1 && after.contains('`');
        if is_code || name.contains(['[', ']']) {
            return None;
        }
        free = text.len() - after.len();
        Some(ToolLink { name, place: start..free })
    })
}

/// Where the `[` stands that is still open at the end of `text`.
fn opening_bracket(text: &str) -> Option<usize> {
    let mut depth = 1;
    let found = text.rmatch_indices(['[', ']']).find(|(_, bracket)| {
        depth += if *bracket == "]" { 1 } else { -1 };
        depth == 0
    });
    found.map(|(at, _)| at)
}

/// `text` with what `replacement` makes of each link's name, unless it has no link.
pub fn replace(text: &str, mut replacement: impl FnMut(&str) -> String) -> Option<String> {
    let mut replaced = String::new();
    let mut copied = 0;
    for ToolLink { name, place } in find(text) {
        replaced.extend([&text[copied..place.start], &replacement(name)]);
        copied = place.end;
    }
    (copied > 0).then(|| replaced + &text[copied..])
}

#[cfg(test)]
mod tests {
    use super::replace;

    #[test]
    fn a_link_is_found_in_each_inline_form_of_markdown() {
        for (written, expected) in [
            ("[tags[]](tool:a), [`Vec<[u8]>`](tool:b)", Some("A, B")),
            ("[x](<tool:a>) [x](tool:b \"title\")", Some("A B")),
            ("a 5` pipe; see [x](tool:a)", Some("a 5` pipe; see A")),
            ("[[x](tool:a)](tool:b)", Some("[A](tool:b)")),
            ("`[x](tool:a)` [x](https://example.com/tool:a)", None),
        ] {
            assert_eq!(replace(written, str::to_uppercase).as_deref(), expected, "{written}");
        }
    }
}
