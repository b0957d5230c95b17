//! `[text](tool:name)` in a description.

use std::ops::Range;

/// A link to a tool.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ToolLink<'a> {
    /// The tool's name, as it is written.
    pub name: &'a str,
    place: Range<usize>,
}

/// The links in `text`, but for those in backticks.
pub fn find(text: &str) -> impl Iterator<Item = ToolLink<'_>> {
    const MIDDLE: &str = "](tool:";
    let candidates = text.contains(MIDDLE).then(|| text.match_indices(MIDDLE));
    candidates.into_iter().flatten().filter_map(|(middle, _)| {
        let start = text[..middle].rfind(['[', ']']).filter(|at| text[*at..].starts_with('['))?;
        let (name, _) = text[middle + MIDDLE.len()..].split_once(')')?;
        let is_code = text[..start].matches('`').count() % 2 == 1;
        let place = start..middle + MIDDLE.len() + name.len() + 1;
        (!is_code && !name.contains(['[', ']'])).then_some(ToolLink { name, place })
    })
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
