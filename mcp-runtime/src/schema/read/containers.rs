//! The members of an object, and the items of an array.

use std::borrow::Cow;

use mcp_runtime_core::invalid::nearest;

use super::{
    Level, Pass, Policy, Result, UnknownKeys, ValueReader,
    token::Blank,
    wording::{self, BrokenRule, Measure},
};
use crate::{
    protocol::scanner::Scanner,
    schema::{
        Mismatch, Types,
        notes::NullMeaning,
        shape::{ANY, Branch, Node, NodeId, Property},
    },
};

pub(super) struct ObjectReader<'a> {
    node: &'a Node,
    pub(super) branch: &'a Branch,
    start: Scanner<'a>,
    level: Level<'a>,
    /// The fields whose keys have come, and those of a flattened `Option` that came with a value.
    named: FieldSet,
    filled: FieldSet,
    /// The position of the field that is likeliest to come next.
    expected: usize,
    required_count: usize,
    count: usize,
    /// The first different keys, sorted, while there are fewer than the schema asks for.
    distinct: Vec<Cow<'a, str>>,
    /// Whether a key that the branch does not know is let through.
    pub(super) is_lenient: bool,
    /// The keys that serde says the type takes, which include aliases that no schema shows.
    pub(super) serde_fields: &'static [&'static str],
}

/// A key, and what its value must fit.
pub(super) struct Member<'a> {
    /// The listed name, if an alias was sent.
    pub(super) key: Cow<'a, str>,
    pub(super) node: NodeId,
    pub(super) null: NullMeaning,
    pub(super) is_integer_key: bool,
    /// `None` for a key that the schema does not list.
    pub(super) field: Option<&'a Property>,
}

impl<'a> ObjectReader<'a> {
    /// Enters the object that comes next.
    #[inline]
    pub(super) fn open(
        reader: &mut ValueReader<'a>,
        id: NodeId,
        branch: &'a Branch,
    ) -> Result<Self> {
        Ok(Self {
            node: reader.node(id),
            branch,
            start: reader.scanner,
            level: reader.enter(b'{')?,
            named: FieldSet::default(),
            filled: FieldSet::default(),
            expected: branch.first_field,
            required_count: 0,
            count: 0,
            distinct: Vec::new(),
            is_lenient: reader.policy.unknown_keys != UnknownKeys::Refused,
            serde_fields: &[],
        })
    }

    /// The next member that is not left out. The caller must then read its value.
    #[inline]
    pub(super) fn next(&mut self, reader: &mut ValueReader<'a>) -> Result<Option<Member<'a>>> {
        while !self.level.is_over {
            if !reader.has_member(&mut self.level, b'}')? {
                return self.finish(reader).map(|()| None);
            }
            // Keys mostly come in the order of the schema, which saves looking them up.
            let member = match self.branch.properties.get(self.expected) {
                Some(field) if reader.scanner.eat_text(&field.written_key) => {
                    self.field(reader, self.expected)?
                }
                _ => self.look_up(reader)?,
            };
            if let Some(member) = member {
                self.count_in(reader, &member)?;
                return Ok(Some(member));
            }
            reader.scanner.skip();
        }
        Ok(None)
    }

    /// About how many entries are left of a map of scalars, so that a `HashMap` need not hash its keys
    /// again as it grows.
    pub(super) fn estimate(&self, reader: &ValueReader<'a>) -> Option<usize> {
        /// So that colons in strings claim no more memory than real entries could.
        const SHORTEST_ENTRY: usize = 8;
        self.branch.others.filter(|id| !reader.node(*id).types.meets(Types::CONTAINER))?;
        let rest = reader.scanner.rest();
        let entries = &rest[..memchr::memchr(b'}', rest)?];
        Some(memchr::memchr_iter(b':', entries).count().min(entries.len() / SHORTEST_ENTRY))
    }

    /// Whether the closing brace has been passed.
    pub(super) fn is_over(&self) -> bool {
        self.level.is_over
    }

    #[inline(never)]
    fn look_up(&mut self, reader: &mut ValueReader<'a>) -> Result<Option<Member<'a>>> {
        let key = reader.key().ok_or_else(wording::half_character)?;
        reader.pay_in_trial(key.len())?;
        match self.branch.property(&key) {
            Some(at) => self.field(reader, at),
            None => self.unlisted(reader, key),
        }
    }

    #[inline]
    fn field(&mut self, reader: &mut ValueReader<'a>, at: usize) -> Result<Option<Member<'a>>> {
        let field = &self.branch.properties[at];
        self.expected = field.next_field;
        if !self.named.insert(at) {
            return Err(reader.refuse(|| Mismatch::given_twice(&field.name, &field.aliases)));
        }
        if field.is_required {
            self.required_count += 1;
        } else if reader.leaves_out(field)? {
            return Ok(None);
        }
        if field.needs.is_some() && Blank::peek(&mut reader.scanner) != Some(Blank::Null) {
            self.filled.insert(at);
        }
        Ok(Some(Member {
            key: Cow::Borrowed(field.name.as_str()),
            node: field.node,
            null: field.null,
            is_integer_key: false,
            field: Some(field),
        }))
    }

    fn unlisted(
        &self,
        reader: &mut ValueReader<'a>,
        key: Cow<'a, str>,
    ) -> Result<Option<Member<'a>>> {
        let branch = self.branch;
        let member = |key, node, is_integer_key| {
            Some(Member { key, node, null: NullMeaning::Absent, is_integer_key, field: None })
        };
        reader.pay_for_key(branch, &key)?;
        if let Some(node) = branch.unlisted(&key) {
            return Ok(member(key, node, branch.has_integer_keys));
        }
        self.node.branches.iter().try_for_each(|other| reader.pay_for_key(other, &key))?;
        let is_of_other_variant = self.node.lists(&key);
        // A client that must send every field fills in those of the other variants with nothing.
        if is_of_other_variant && reader.pass != Pass::ExactTrial && reader.is_at_blank() {
            return Ok(None);
        }
        let names = branch.properties.iter().map(|field| field.name.as_str());
        if is_of_other_variant && branch.is_fallback && reader.pass == Pass::Final {
            return Err(wording::no_variant(reader.shape, self.node, self.start));
        }
        if branch.is_closed || !self.is_lenient {
            return Err(reader.refuse(|| wording::stray(reader.shape, self.node, branch, &key)));
        }
        // Serde would take its value unchecked, and ignoring it could turn a dry run into a real one.
        if reader.policy.unknown_keys == UnknownKeys::Ignored && self.serde_fields.contains(&&*key)
        {
            return Err(Mismatch::hidden_name(&key, names));
        }
        Ok(member(key, ANY, false))
    }

    #[inline]
    fn count_in(&mut self, reader: &ValueReader<'a>, member: &Member<'a>) -> Result<()> {
        let allowed = self.branch.entries;
        if self.count == allowed.most {
            let count = || self.start.members().count();
            return Err(reader
                .refuse(|| BrokenRule::Length(Measure::Entries, allowed, count()).explain("")));
        }
        self.count += 1;
        if self.distinct.len() < allowed.fewest
            && let Err(at) = self.distinct.binary_search(&member.key)
        {
            self.distinct.insert(at, member.key.clone());
        }
        Ok(())
    }

    fn finish(&self, reader: &ValueReader<'a>) -> Result<()> {
        let branch = self.branch;
        if self.required_count < branch.required.len()
            || branch.has_groups && !self.missing().is_empty()
        {
            return Err(reader.refuse(|| self.explain_missing(reader)));
        }
        if self.distinct.len() < branch.entries.fewest {
            let flaw = BrokenRule::Length(Measure::Entries, branch.entries, self.distinct.len());
            return Err(reader.refuse(|| flaw.explain("")));
        }
        Ok(())
    }

    /// The fields that are required, or that another field needs, and have not come.
    fn missing(&self) -> Vec<&'a Property> {
        let fields = &self.branch.properties;
        let required = self.branch.required.iter().filter(|at| !self.named.contains(**at));
        let filled = fields.iter().enumerate().filter(|(at, _)| self.filled.contains(*at));
        let needed = filled.flat_map(|(_, field)| field.needs.iter().flatten());
        let mut listed = FieldSet::default();
        let all = required.chain(needed.filter(|at| !self.filled.contains(**at)));
        all.filter(|at| listed.insert(**at)).map(|at| &fields[*at]).collect()
    }

    fn explain_missing(&self, reader: &ValueReader<'a>) -> Mismatch {
        /// An object may have millions.
        const MOST_KEYS_COMPARED: usize = 100;
        let shape = reader.shape;
        let missing = self.missing();
        let names = missing.iter().map(|field| field.name.as_str());
        // A misspelt key that was ignored explains the missing one.
        let keys =
            self.start.members().take(MOST_KEYS_COMPARED).map(|(key, _)| key.text_or_written());
        let mut strays =
            keys.filter(|key| self.branch.member(key).is_none() && !self.node.lists(key));
        if let Some(slip) = strays.find(|key| nearest(key, names.clone()).is_some()) {
            return wording::stray(shape, self.node, self.branch, &slip);
        }
        let expected = |field: &&'a Property| {
            let expected = match shape.nodes[field.node].tag() {
                Some(_) => {
                    wording::field_expectation(shape, self.node.branches.iter(), &field.name)
                }
                None => wording::expectation(&shape.nodes[field.node]),
            };
            (field.name.as_str(), expected)
        };
        Mismatch::missing(missing.iter().map(expected)).unwrap_or_else(wording::half_read)
    }
}

impl<'a> ValueReader<'a> {
    /// Passes a key and its colon. `None` if it has half a character.
    #[inline]
    pub(super) fn key(&mut self) -> Option<Cow<'a, str>> {
        self.scanner.key().ok()?.text()
    }

    /// Whether what comes next is a way to leave out this optional field.
    #[inline]
    fn leaves_out(&mut self, field: &Property) -> Result<bool> {
        let Some(blank) = Blank::peek(&mut self.scanner) else { return Ok(false) };
        let Policy { null_clears, null_gives_default, .. } = self.policy;
        let node = self.node(field.node);
        let takes_null = node.types.meets(Types::NULL);
        Ok(match blank {
            Blank::Null if field.null == NullMeaning::Clears => !null_clears,
            _ if self.pass == Pass::ExactTrial => false,
            Blank::Null if field.null == NullMeaning::Custom && null_clears && takes_null => false,
            // A client that must send every field has no other way to leave one out.
            Blank::Null if null_gives_default => field.has_default() || !takes_null,
            Blank::Null => self.policy.repairs && !takes_null,
            Blank::Text(text) => {
                let verdict = self.policy.text_leaves_out(text, node);
                verdict.map_err(|mismatch| self.refuse(|| mismatch.under(&field.name)))?
            }
        })
    }

    /// Whether "nothing" comes next, in a spelling that the policy takes.
    pub(super) fn is_at_blank(&mut self) -> bool {
        let blank = Blank::peek(&mut self.scanner);
        blank.is_some_and(|blank| blank == Blank::Null || self.policy.guesses_absence())
    }

    /// Pays for looking in vain for `key` among the fields of `branch`, and for its patterns.
    pub(super) fn pay_for_key(&mut self, branch: &Branch, key: &str) -> Result<()> {
        let patterns = branch.keyed.iter().map(|(keys, _)| keys.steps_per_byte);
        let matching = patterns.fold(0, u64::saturating_add).saturating_mul(key.len() as u64 + 2);
        self.budget.spend(matching.saturating_add(1 + branch.properties.len() as u64 / 4))
    }
}

/// Positions of fields. It allocates only for a type that has more than 64.
#[derive(Default)]
struct FieldSet {
    first: u64,
    /// Sorted.
    rest: Vec<usize>,
}

impl FieldSet {
    /// Returns whether `at` is new.
    #[inline]
    fn insert(&mut self, at: usize) -> bool {
        if at >= 64 {
            let Err(place) = self.rest.binary_search(&at) else { return false };
            self.rest.insert(place, at);
            return true;
        }
        let is_new = !self.contains(at);
        self.first |= 1 << at;
        is_new
    }

    #[inline]
    fn contains(&self, at: usize) -> bool {
        if at < 64 { self.first & (1 << at) != 0 } else { self.rest.binary_search(&at).is_ok() }
    }
}

pub(super) struct ArrayReader<'a> {
    branch: &'a Branch,
    level: Level<'a>,
    count: usize,
    /// Whether this is the outermost array that was checked whole.
    is_outermost_checked: bool,
}

impl<'a> ArrayReader<'a> {
    /// Enters the array that comes next. A rule about all of its items, as a set has, is checked
    /// first, because a type may drop a repeated item without a word.
    pub(super) fn open(reader: &mut ValueReader<'a>, branch: &'a Branch) -> Result<Self> {
        let is_outermost_checked =
            (branch.is_unique || !branch.contains.is_empty()) && !reader.is_checked;
        if is_outermost_checked {
            let start = (reader.scanner, reader.resume);
            reader.check_array(branch, false)?;
            (reader.scanner, reader.resume) = start;
            reader.is_checked = true;
        }
        Ok(Self { is_outermost_checked, ..Self::open_unchecked(reader, branch)? })
    }

    /// Enters the array that comes next, for a caller that sees to `uniqueItems` and `contains`.
    pub(super) fn open_unchecked(reader: &mut ValueReader<'a>, branch: &'a Branch) -> Result<Self> {
        Ok(Self { branch, level: reader.enter(b'[')?, count: 0, is_outermost_checked: false })
    }

    /// The node for the next item, which the caller must then read.
    #[inline]
    pub(super) fn next(&mut self, reader: &mut ValueReader<'a>) -> Result<Option<NodeId>> {
        let allowed = self.branch.items;
        let flaw = |count| BrokenRule::Length(Measure::Items, allowed, count).explain("");
        if self.level.is_over {
            return Ok(None);
        }
        if !reader.has_member(&mut self.level, b']')? {
            reader.is_checked &= !self.is_outermost_checked;
            return if self.count < allowed.fewest {
                Err(reader.refuse(|| flaw(self.count)))
            } else {
                Ok(None)
            };
        }
        if self.count == allowed.most {
            return Err(reader.refuse(|| flaw(self.count + count_items(reader.scanner))));
        }
        self.count += 1;
        Ok(Some(self.branch.item(self.count - 1)))
    }

    /// Like [`next`](Self::next), if an item comes that is like the one before.
    #[inline]
    pub(super) fn quick_next(&mut self, reader: &mut ValueReader<'a>) -> Option<NodeId> {
        let branch = self.branch;
        let is_like = self.count > branch.prefix.len() && self.count < branch.items.most;
        let is_inside = reader.depth == self.level.depth && !self.level.is_over;
        if !(is_like && is_inside && reader.scanner.eat(b',')) {
            return None;
        }
        self.count += 1;
        Some(branch.rest)
    }

    /// Puts an error in the item that was read last.
    pub(super) fn locate(&self, mismatch: Mismatch) -> Mismatch {
        mismatch.at(self.count.saturating_sub(1))
    }
}

/// How many items of an array are left, if one comes next.
fn count_items(mut scanner: Scanner<'_>) -> usize {
    let mut count = 1;
    scanner.skip();
    while scanner.eat(b',') {
        scanner.skip();
        count += 1;
    }
    count
}
