//! What can be told of a node ahead of time, so that most values are taken without a walk over its
//! branches and their rules. A value that no shortcut takes is judged in the usual way.

use std::ops::RangeInclusive;

use super::{ANY, Branch, Length, Node, Types};

/// For each type, the position of the first branch that takes it, and the values that surely fit there.
#[derive(Debug, Default)]
pub(in crate::schema) struct Shortcuts {
    /// By their length in bytes.
    pub(in crate::schema) texts: Option<(usize, RangeInclusive<usize>)>,
    pub(in crate::schema) integers: Option<(usize, RangeInclusive<i128>)>,
    pub(in crate::schema) floats: Option<(usize, RangeInclusive<f64>)>,
    pub(in crate::schema) tag: Option<Tag>,
    /// Whether every value fits.
    pub(in crate::schema) takes_all: bool,
}

/// The field whose value alone tells the variants of an object apart.
#[derive(Debug)]
pub(in crate::schema) struct Tag {
    /// In JSON, with its colon.
    pub(in crate::schema) written_key: String,
    /// Each value, and the position of its branch.
    pub(in crate::schema) values: Vec<(String, usize)>,
}

impl Shortcuts {
    pub(super) fn of(node: &Node, nodes: &[Node]) -> Self {
        let first = |types| {
            let at = node.branches.iter().position(|branch| branch.types.meets(types))?;
            Some((at, &node.branches[at])).filter(|(_, branch)| has_only_bounds(branch))
        };
        Self {
            texts: first(Types::STRING).map(|(at, branch)| {
                (
                    at,
                    branch.characters.fewest.saturating_mul(4).saturating_sub(3)
                        ..=branch.characters.most,
                )
            }),
            integers: first(Types::INTEGER).and_then(|(at, branch)| Some((at, integers(branch)?))),
            floats: first(Types::FRACTION).and_then(|(at, branch)| Some((at, floats(branch)?))),
            tag: tag(node, nodes),
            takes_all: node.is_untyped && node.branches.iter().all(has_no_rules),
        }
    }
}

fn has_only_bounds(branch: &Branch) -> bool {
    branch.choices.is_none()
        && branch.multiples.is_empty()
        && branch.patterns.is_empty()
        && !branch.is_decimal
}

fn has_no_rules(branch: &Branch) -> bool {
    const ANY_LENGTH: Length = Length { fewest: 0, most: usize::MAX };
    has_only_bounds(branch)
        && branch.bounds.is_empty()
        && [branch.characters, branch.items, branch.entries] == [ANY_LENGTH; 3]
        && branch.inner_nodes().all(|id| id == ANY)
        && branch.properties.is_empty()
        && branch.contains.is_empty()
        && !(branch.is_unique || branch.lists_keys || branch.has_integer_keys)
}

fn integers(branch: &Branch) -> Option<RangeInclusive<i128>> {
    let (mut least, mut most) = (i128::MIN, i128::MAX);
    for bound in &branch.bounds {
        let step = i128::from(bound.is_exclusive);
        if bound.is_upper {
            most = most.min(bound.integer?.checked_sub(step)?);
        } else {
            least = least.max(bound.integer?.checked_add(step)?);
        }
    }
    Some(least..=most)
}

fn floats(branch: &Branch) -> Option<RangeInclusive<f64>> {
    let (mut least, mut most) = (f64::MIN, f64::MAX);
    for bound in &branch.bounds {
        match bound.is_upper {
            _ if bound.is_exclusive || bound.float.is_nan() => return None,
            true => most = most.min(bound.float),
            false => least = least.max(bound.float),
        }
    }
    Some(least..=most)
}

fn tag(node: &Node, nodes: &[Node]) -> Option<Tag> {
    /// The values are looked through in turn.
    const MOST_VARIANTS: usize = 64;
    let objects = node.branches.iter().enumerate().filter(|(_, it)| it.types.meets(Types::OBJECT));
    let (_, first) = objects.clone().next().filter(|_| node.branches.len() <= MOST_VARIANTS)?;
    let key = first.properties.iter().find(|field| nodes[field.node].tag().is_some())?;
    let mut values: Vec<(String, usize)> = Vec::new();
    for (at, branch) in objects {
        let tag = nodes[branch.properties[branch.property(&key.name)?].node].tag()?;
        for (value, _) in &tag.spellings {
            // These two can also be how a model writes "nothing".
            if matches!(&**value, "" | "null") || values.iter().any(|(known, _)| known == value) {
                return None;
            }
            values.push((value.clone(), at));
        }
    }
    Some(Tag { written_key: key.written_key.clone(), values })
}
