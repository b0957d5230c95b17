//! A schema compiled for reading.
//!
//! References, `allOf` and nested unions are multiplied out, so that each [`Node`] is a plain choice
//! between [`Branch`]es, and a branch holds every keyword that applies to a value.

mod compile;
mod pattern;
mod shortcuts;
mod types;

use std::{collections::BTreeSet, sync::LazyLock};

pub(super) use pattern::WeighedPattern;
use serde_json::{Number, Value};
use shortcuts::Shortcuts;
pub(crate) use types::Types;

use super::{
    Describe,
    notes::{DefaultKind, NullMeaning},
};
use crate::protocol::json;

/// The position of a [`Node`] in its [`Shape`].
pub(super) type NodeId = usize;

/// The node that takes any value. Every shape has it.
pub(super) const ANY: NodeId = 0;

#[derive(Debug)]
pub(crate) struct Shape {
    pub(super) nodes: Vec<Node>,
    pub(super) root: NodeId,
    pub(super) null: NullMeaning,
    /// Whether some field may belong to a flattened `Option`.
    pub(super) may_drop_fields: bool,
    /// Whether serde tries the variants of an untagged enum for some part of a value.
    pub(super) has_trials: bool,
    /// Describes the type anew, if some field has a computed default.
    pub(super) describe: Option<Describe>,
    /// The most work that a byte of text can cause, or `None` if that grows with the text.
    pub(super) steps_per_byte: Option<u64>,
}

#[derive(Debug)]
pub(super) struct Node {
    /// The types that some branch takes.
    pub(super) types: Types,
    pub(super) branches: Vec<Branch>,
    /// How many variants serde may try. Only an untagged enum has more than one.
    pub(super) trials: u64,
    /// Whether the schema says nothing of the value, as for a `serde_json::Value`.
    pub(super) is_untyped: bool,
    pub(super) shortcuts: Shortcuts,
}

/// One way to fit a schema.
#[derive(Debug)]
#[expect(clippy::struct_excessive_bools, reason = "they are independent facts about a schema")]
pub(super) struct Branch {
    pub(super) types: Types,
    pub(super) choices: Option<Choices>,
    /// Branches that serde tells apart by a tag share this number.
    pub(super) trial: usize,

    pub(super) bounds: Vec<NumberBound>,
    pub(super) multiples: Vec<Number>,
    /// Whether a string holds a number too, as for a `Decimal`.
    pub(super) is_decimal: bool,

    pub(super) characters: Length,
    pub(super) patterns: Vec<WeighedPattern>,
    pub(super) format: Option<String>,

    pub(super) items: Length,
    pub(super) prefix: Vec<NodeId>,
    pub(super) rest: NodeId,
    pub(super) is_unique: bool,
    pub(super) contains: Vec<NodeId>,
    /// Whether the list is of bytes, and so may come as base64.
    pub(super) is_bytes: bool,

    pub(super) entries: Length,
    /// Sorted by name.
    pub(super) properties: Vec<Property>,
    /// Positions in `properties`, in the order of the type's fields.
    pub(super) required: Vec<usize>,
    /// The position of the field that is declared first, and so likeliest to come first.
    pub(super) first_field: usize,
    pub(super) keyed: Vec<(WeighedPattern, NodeId)>,
    pub(super) others: Option<NodeId>,
    /// Whether the schema lists an object's keys, so that any other is a mistake.
    pub(super) lists_keys: bool,
    /// Whether the type itself refuses any other key, so that no policy can let one pass.
    pub(super) is_closed: bool,
    /// Whether the keys are integers, written as strings.
    pub(super) has_integer_keys: bool,
    /// Whether this stands for the `None` of a flattened enum.
    pub(super) is_fallback: bool,
    /// Whether some property belongs to a flattened `Option`.
    pub(super) has_groups: bool,
}

#[derive(Debug)]
pub(super) struct Property {
    pub(super) name: String,
    /// The name in JSON, with its colon.
    pub(super) written_key: String,
    /// The position of the field that is declared next.
    pub(super) next_field: usize,
    pub(super) aliases: Vec<String>,
    pub(super) node: NodeId,
    pub(super) is_required: bool,
    /// The JSON of the default, as it was when the type was described.
    pub(super) default: Option<Box<str>>,
    pub(super) default_kind: DefaultKind,
    /// Whether `#[data]` has described the field.
    pub(super) is_noted: bool,
    /// Whether the field may belong to a flattened `Option`.
    pub(super) may_be_dropped: bool,
    pub(super) null: NullMeaning,
    /// For a field of a flattened `Option`, the positions of the fields that must come with it.
    pub(super) needs: Option<Vec<usize>>,
}

/// The only values that a branch takes.
#[derive(Debug, Default)]
pub(super) struct Choices {
    pub(super) listed: Vec<Value>,
    /// Each string that is taken, sorted, with the position in `listed` of what it stands for.
    spellings: Vec<(String, usize)>,
    has_aliases: bool,
}

#[derive(Debug)]
pub(super) struct NumberBound {
    pub(super) number: Number,
    /// The same number, ready for the two common comparisons.
    pub(super) integer: Option<i128>,
    pub(super) float: f64,
    pub(super) is_upper: bool,
    pub(super) is_exclusive: bool,
}

/// The fewest and the most characters, items or entries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Length {
    pub(super) fewest: usize,
    pub(super) most: usize,
}

impl Shape {
    /// The shape that takes any value, for a type that has no schema.
    pub(crate) fn any() -> &'static Self {
        static SHAPE: LazyLock<Shape> = LazyLock::new(|| {
            Shape::compile(&Value::Bool(true), &serde_json::Map::new()).expect("it has no keywords")
        });
        &SHAPE
    }

    pub(super) fn root(&self) -> &Node {
        &self.nodes[self.root]
    }

    pub(crate) fn types(&self) -> Types {
        self.root().types
    }

    /// Whether some field, at any depth, has a default that is computed for each call.
    pub(crate) fn has_computed_defaults(&self) -> bool {
        self.describe.is_some()
    }

    /// Whether an object that leaves out `field` may have a value there all the same.
    pub(crate) fn has_default_for(&self, field: &str) -> bool {
        let fields = self.root().branches.iter().flat_map(|branch| &branch.properties);
        fields.filter(|it| it.name == field && it.needs.is_none()).any(|field| {
            let is_plain = self.nodes[field.node].types.meets(Types::NULL) || field.is_required;
            field.has_default() || !is_plain
        })
    }

    /// Whether serde tries variants in turn for some part of a value of the node `id`.
    pub(super) fn has_trials_within(&self, id: NodeId) -> bool {
        let mut seen = BTreeSet::new();
        let mut pending = vec![id];
        while let Some(id) = pending.pop() {
            let node = &self.nodes[id];
            if node.trials > 1 {
                return true;
            }
            let inner = node.branches.iter().flat_map(Branch::inner_nodes);
            pending.extend(inner.filter(|id| seen.insert(*id)));
        }
        false
    }

    /// Whether every value is a number, if only in a string.
    pub(crate) fn is_numeric(&self) -> bool {
        let is_numeric =
            |branch: &Branch| branch.is_decimal || branch.types.is_within(Types::NUMBER);
        self.root().branches.iter().all(is_numeric)
    }

    /// Whether an object may have keys besides those that are listed.
    pub(crate) fn takes_other_keys(&self) -> bool {
        let mut branches = self.root().branches.iter();
        branches.clone().any(|branch| branch.others.is_some() || !branch.keyed.is_empty())
            || !branches.any(|branch| branch.lists_keys)
    }

    /// Whether the value is a list and nothing else. With `field`, the value of that field.
    pub(crate) fn wants_list(&self, field: Option<&str>) -> bool {
        let nodes = self.nodes_of(field);
        !nodes.is_empty() && nodes.iter().all(|node| node.types.is_within(Types::ARRAY))
    }

    fn nodes_of(&self, field: Option<&str>) -> Vec<&Node> {
        let Some(field) = field else { return vec![self.root()] };
        let members = self.root().taking(Types::OBJECT).filter_map(|branch| branch.member(field));
        members.map(|id| &self.nodes[id]).collect()
    }

    /// Each other name of an object's field, with the name that is listed.
    pub(crate) fn aliases(&self) -> impl Iterator<Item = (&str, &str)> {
        let properties = self.root().branches.iter().flat_map(|branch| &branch.properties);
        properties.flat_map(|field| field.aliases.iter().map(|alias| (&**alias, &*field.name)))
    }

    /// The values of an enum or a boolean, as a person types them. With `field`, those of that field.
    pub(crate) fn suggestions(&self, field: Option<&str>) -> Vec<String> {
        let mut all = Vec::new();
        for node in self.nodes_of(field) {
            let is_boolean = node.types.is_within(Types::BOOLEAN);
            let booleans = is_boolean.then_some(vec![&Value::Bool(true), &Value::Bool(false)]);
            for choice in node.choices().or(booleans).unwrap_or_default() {
                let text = json::plain(choice);
                if !all.contains(&text) {
                    all.push(text);
                }
            }
        }
        all
    }
}

impl Node {
    /// The branches that take some value of `types`.
    pub(super) fn taking(&self, types: Types) -> impl Iterator<Item = &Branch> + Clone {
        self.branches.iter().filter(move |branch| branch.types.meets(types))
    }

    /// Every value but `null`, if there are only a few.
    pub(super) fn choices(&self) -> Option<Vec<&Value>> {
        let mut all = Vec::new();
        for branch in self.branches.iter().filter(|branch| branch.types != Types::NULL) {
            all.extend(branch.choices.as_ref()?.listed.iter().filter(|choice| !choice.is_null()));
        }
        Some(all)
    }

    /// The one string that the node takes, as a variant's tag does.
    pub(super) fn tag(&self) -> Option<&Choices> {
        let [only] = &self.branches[..] else { return None };
        only.choices.as_ref().filter(|choices| matches!(choices.listed[..], [Value::String(_)]))
    }

    /// Whether `text` is a value, as opposed to a way of leaving one out.
    pub(super) fn takes_text(&self, text: &str) -> bool {
        self.taking(Types::STRING).any(|branch| match &branch.choices {
            Some(choices) => choices.spelled(text).is_some(),
            None => {
                !branch.is_decimal
                    && branch.format.as_deref().and_then(super::format::find).is_none()
            }
        })
    }

    /// Whether some branch has a field called `key`.
    pub(super) fn lists(&self, key: &str) -> bool {
        self.branches.iter().any(|branch| branch.property(key).is_some())
    }
}

impl Branch {
    /// The position in `properties` of the field that has this name or alias.
    #[inline]
    pub(super) fn property(&self, key: &str) -> Option<usize> {
        /// Up to here, comparing lengths in turn beats a binary search.
        const FEW: usize = 16;
        let named = if self.properties.len() <= FEW {
            self.properties.iter().position(|field| field.name == key)
        } else {
            self.properties.binary_search_by(|field| field.name.as_str().cmp(key)).ok()
        };
        let has_alias = |field: &Property| field.aliases.iter().any(|alias| alias == key);
        named.or_else(|| self.properties.iter().position(has_alias))
    }

    /// The node for the value at a `key` that is no field's name.
    #[inline]
    pub(super) fn unlisted(&self, key: &str) -> Option<NodeId> {
        let keyed = self.keyed.iter().find(|(keys, _)| keys.pattern.is_match(key));
        keyed.map(|(_, id)| *id).or(self.others).or((!self.lists_keys).then_some(ANY))
    }

    /// The node for the value at `key`, if the branch has a place for it.
    pub(super) fn member(&self, key: &str) -> Option<NodeId> {
        self.property(key).map(|at| self.properties[at].node).or_else(|| self.unlisted(key))
    }

    pub(super) fn item(&self, index: usize) -> NodeId {
        self.prefix.get(index).copied().unwrap_or(self.rest)
    }

    fn inner_nodes(&self) -> impl Iterator<Item = NodeId> {
        let fields = self.properties.iter().map(|field| field.node);
        let entries = self.keyed.iter().map(|(_, id)| *id).chain(self.others);
        fields.chain(entries).chain(self.prefix.iter().copied()).chain([self.rest])
    }
}

impl Property {
    /// Whether leaving it out may give something other than `null` does.
    pub(super) fn has_default(&self) -> bool {
        self.default_kind == DefaultKind::Computed
            || self.default.as_deref().is_some_and(|json| json != "null")
    }

    pub(super) fn has_computed_default(&self) -> bool {
        matches!(self.default_kind, DefaultKind::Computed | DefaultKind::Unknown)
            && self.has_default()
    }

    /// Without `#[data]` on the struct that flattens it, an `Option` shows only as optional fields.
    pub(super) fn may_be_in_unnoted_group(&self) -> bool {
        !self.is_required && self.needs.is_none() && !self.is_noted
    }
}

impl Choices {
    fn new(listed: Vec<Value>, aliases: &[(String, String)]) -> Self {
        let strings = listed.iter().enumerate();
        let has_aliases = !aliases.is_empty();
        let strings = strings.filter_map(|(at, choice)| Some((choice.as_str()?.to_owned(), at)));
        let aliases = aliases.iter().filter_map(|(alias, name)| {
            Some((alias.clone(), listed.iter().position(|choice| choice == name)?))
        });
        let mut spellings: Vec<_> = strings.chain(aliases).collect();
        spellings.sort_by(|(a, _), (b, _)| by_length(a, b));
        spellings.dedup_by(|(a, _), (b, _)| a == b);
        Self { listed, spellings, has_aliases }
    }

    pub(super) fn has_aliases(&self) -> bool {
        self.has_aliases
    }

    /// The listed string that `text` is, or is an alias of.
    pub(super) fn spelled(&self, text: &str) -> Option<&str> {
        let at = self.spellings.binary_search_by(|(spelling, _)| by_length(spelling, text)).ok()?;
        self.listed[self.spellings[at].1].as_str()
    }
}

/// An order in which most comparisons need not read the text.
fn by_length(a: &str, b: &str) -> std::cmp::Ordering {
    a.len().cmp(&b.len()).then_with(|| a.cmp(b))
}
