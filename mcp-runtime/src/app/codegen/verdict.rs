//! Checks that run while a constant is evaluated, and so are compile errors.
//!
//! The compiler leaves `#[track_caller]` functions out of a constant's backtrace. The error then
//! points at the call alone, which the macros put on the author's tokens.

use mcp_runtime_core::name::{Name, fingerprint};

use super::text::Text;
use crate::catalog::{Claim, Entry, EventClaim, Space, ToolLink};

/// Stops the compilation unless `holds`.
#[track_caller]
pub const fn require(holds: bool, message: &str) {
    assert!(holds, "{}", message);
}

pub const fn first_flaw(mut flaws: &[Option<&'static str>]) -> Option<&'static str> {
    while let [None, rest @ ..] = flaws {
        flaws = rest;
    }
    if let [first, ..] = flaws { *first } else { None }
}

/// Whether `a <= b`, where either may be an `f32` that widening has moved: 0.1 to 0.10000000149.
/// What this lets through by mistake, the check at start-up finds.
#[expect(clippy::cast_possible_truncation, reason = "rounding is the point")]
pub const fn is_at_most(a: f64, b: f64) -> bool {
    a as f32 <= b as f32
}

/// Stops the compilation with the parts joined, which `panic!` cannot do in a constant.
#[track_caller]
const fn fail(parts: &[&str]) {
    require(false, Text::<4096>::EMPTY.with(parts).as_str());
}

/// What the lists around an item put before its name, such as `docs_wiki_`.
type Prefix = Text<{ Name::LONGEST }>;

/// A claim in a list: an item's, or that of one of its aliases.
#[derive(Clone, Copy)]
struct Claimant {
    claim: &'static Claim,
    is_alias: bool,
}

#[derive(Clone, Copy)]
enum Fault {
    Unmarked,
    Clash { first: Claimant, second: Claimant, prefix: Prefix },
    TooLong { claim: &'static Claim, prefix: Prefix },
    UnlistedView { tool: &'static Claim, view: &'static Claim },
    UnlistedTool(&'static ToolLink),
    UnlistedEvent { item: &'static Claim, event: Option<EventClaim> },
}

/// What is wrong with each of the `MEMBERS` names in a list.
pub struct Verdict<const MEMBERS: usize> {
    faults: [Option<Fault>; MEMBERS],
    /// The whole list. It is broken if a member is at fault.
    pub entry: Entry,
}

impl<const MEMBERS: usize> Verdict<MEMBERS> {
    /// `SLOTS` is the [`table_size`] of the members. Only a whole server must list every view,
    /// every tool that is linked to, and every event that is emitted.
    pub const fn of<const SLOTS: usize>(members: &'static [Entry], is_server: bool) -> Self {
        let mut table = ClaimTable { slots: [None; SLOTS], is_whole: true };
        let mut verdict = Self { faults: [None; MEMBERS], entry: Entry::Set(members) };
        let mut index = 0;
        while index < MEMBERS {
            verdict.record(index, table.insert(members[index], &Prefix::EMPTY));
            index += 1;
        }
        while is_server && table.is_whole && index > 0 {
            index -= 1;
            verdict.record(index, table.unlisted(members[index], None));
        }
        verdict
    }

    const fn record(&mut self, index: usize, fault: Option<Fault>) {
        if fault.is_some() {
            self.faults[index] = fault;
            self.entry = Entry::Broken;
        }
    }

    pub const fn is_sound(&self) -> bool {
        !matches!(self.entry, Entry::Broken)
    }

    /// Whether the prefix of the member at `index` leaves its tools' names as portable as they were.
    pub const fn stays_portable(&self, index: usize) -> bool {
        match self.entry {
            Entry::Set(members) if let Entry::Prefixed(prefix, member) = members[index] => {
                !outgrows(*member, 0, prefix.len() + 1)
            }
            _ => true,
        }
    }

    /// Stops the compilation if the member at `index` is at fault.
    #[track_caller]
    pub const fn report(&self, index: usize, name: &str) {
        match &self.faults[index] {
            None => {}
            Some(Fault::Unmarked) => fail(&[
                "`",
                name,
                if is_a_type(name) {
                    "` is not a set: put `#[handlers]` on its `impl` block, or list the name that \
                     `#[handlers(Name)]` gave the block"
                } else {
                    "` has no `#[tool]`, `#[resource]` or `#[prompt]`: add one, or take it off the list"
                },
            ]),
            Some(Fault::Clash { first, second, prefix }) => clash(*first, *second, prefix.as_str()),
            Some(Fault::TooLong { claim, prefix }) => fail(&[
                "a name may have 128 characters, and the prefix makes `",
                prefix.as_str(),
                claim.name,
                "` of ",
                claim.place,
                "; shorten one",
            ]),
            Some(Fault::UnlistedView { tool, view }) => {
                fail(&[tool.place, " has the view ", view.place, ", which is not listed: add it"]);
            }
            Some(Fault::UnlistedEvent { item, event: Some(event) }) => {
                fail(&[item.place, " emits ", event.place, ", which is not listed: add it"]);
            }
            Some(Fault::UnlistedEvent { item, event: None }) => fail(&[
                item.place,
                " takes an `Emitter` of a type that is no event's payload: write an `#[event]` \
                 whose first parameter borrows that type, and list it",
            ]),
            Some(Fault::UnlistedTool(ToolLink { place, name, is_in_skill: false, .. })) => fail(&[
                place,
                " links to the tool `",
                name,
                "`, but no `#[tool]` in `server![…]` has that name: add one, or mend the link",
            ]),
            Some(Fault::UnlistedTool(ToolLink { place, name, .. })) => fail(&[
                place,
                ": the skill links to the tool `",
                name,
                "`, which the server does not list: add it, or link to its listed name, with any prefix",
            ]),
        }
    }
}

/// Whether the last part of `path` begins with a capital.
const fn is_a_type(path: &str) -> bool {
    let bytes = path.as_bytes();
    let mut start = path.len();
    while start > 0 && bytes[start - 1] != b':' {
        start -= 1;
    }
    start < bytes.len() && bytes[start].is_ascii_uppercase()
}

/// `prefix` is that of `second`.
#[track_caller]
const fn clash(first: Claimant, second: Claimant, prefix: &str) {
    let (Claim { space, name, place, .. }, earlier) = (second.claim, first.claim);
    let (prefix, note) = match (prefix.is_empty(), space.takes_a_prefix()) {
        (false, false) if matches!(space, Space::Event) => {
            ("", " (a prefix does not change an event's name)")
        }
        (false, false) => ("", " (a prefix does not change a URI)"),
        _ => (prefix, ""),
    };
    if earlier.place.eq_ignore_ascii_case(place) && earlier.key == second.claim.key {
        fail(&[place, " is listed twice: remove one", note]);
    }
    let subject = match space {
        Space::Tool => "two tools are named `",
        Space::Prompt => "two prompts are named `",
        Space::Event => "two events are named `",
        Space::Uri => "two resources have the URI `",
        Space::Template => "two templates match the URIs of `",
    };
    let alias = match (first.is_alias, second.is_alias) {
        (false, false) => "",
        (true, true) => ", both by an alias",
        _ => ", one by an alias",
    };
    let has_prefix = !prefix.is_empty() || earlier.key != second.claim.key;
    let cause = if has_prefix { ", after a prefix" } else { "" };
    fail(&[
        subject,
        prefix,
        name,
        "`",
        alias,
        cause,
        ": ",
        earlier.place,
        " and ",
        place,
        "; change one",
        note,
    ]);
}

/// Whether `added` more characters take a tool's name past what model APIs accept. Lists inside
/// this one have put `inner` characters before it already.
const fn outgrows(entry: Entry, inner: usize, added: usize) -> bool {
    match entry {
        Entry::Item(Claim { space: Space::Tool, name, .. }) => {
            let length = inner + name.len();
            length <= Name::LONGEST_PORTABLE && length + added > Name::LONGEST_PORTABLE
        }
        Entry::Prefixed(prefix, member) => outgrows(*member, inner + prefix.len() + 1, added),
        Entry::Set(mut members) => {
            while let [first, rest @ ..] = members {
                if outgrows(*first, inner, added) {
                    return true;
                }
                members = rest;
            }
            false
        }
        _ => false,
    }
}

/// Warns if it is `false`. Using a deprecated function is the only way to warn on stable Rust.
pub struct Portable<const IS_PORTABLE: bool>;

impl Portable<true> {
    pub const fn prefix() {}
}

impl Portable<false> {
    #[deprecated(
        note = "model APIs refuse a tool name over 64 characters, and this prefix makes one: \
                shorten it (to keep it as it is, add `#[allow(deprecated)]`)"
    )]
    pub const fn prefix() {}
}

/// The size of a table that `members` never fill more than halfway.
pub const fn table_size(members: &[Entry]) -> usize {
    const fn count(mut members: &[Entry]) -> usize {
        let mut sum = 0;
        while let [first, rest @ ..] = members {
            sum += match first {
                Entry::Set(inner) => count(inner),
                Entry::Prefixed(_, inner) => count(&[**inner]),
                Entry::Item(claim) => 1 + claim.aliases.len(),
                Entry::Link(_) | Entry::Broken | Entry::Unmarked => 1,
            };
            members = rest;
        }
        sum
    }
    count(members) * 2 + 1
}

/// A set that is listed with `as`, and the next such set around it.
struct PrefixedSet<'a> {
    prefix: &'static str,
    outer: Option<&'a Self>,
}

/// A hash table, because comparing every pair is too slow for a constant.
struct ClaimTable<const SLOTS: usize> {
    /// Each claimant, by the key of its final name.
    slots: [Option<(u128, Claimant)>; SLOTS],
    /// Whether no entry was broken, so that what the table lacks is really missing.
    is_whole: bool,
}

impl<const SLOTS: usize> ClaimTable<SLOTS> {
    /// The slot that holds `key`, or the free one where it belongs.
    const fn position(&self, key: u128) -> usize {
        let mut at = (key % SLOTS as u128) as usize;
        while let Some((taken, _)) = self.slots[at]
            && taken != key
        {
            at = (at + 1) % SLOTS;
        }
        at
    }

    const fn claim(&mut self, second: Claimant, prefix: &Prefix) -> Option<Fault> {
        let claim = second.claim;
        let mut key = second.claim.key;
        if prefix.len() > 0 && claim.space.takes_a_prefix() {
            if prefix.is_cut() || prefix.len() + claim.name.len() > Name::LONGEST {
                return Some(Fault::TooLong { claim, prefix: *prefix });
            }
            key = fingerprint(prefix.as_str(), key);
        }
        match &mut self.slots[self.position(key)] {
            Some((_, first)) => Some(Fault::Clash { first: *first, second, prefix: *prefix }),
            free => {
                *free = Some((key, second));
                None
            }
        }
    }

    /// Adds every item in `entry`, and gives the first fault.
    const fn insert(&mut self, entry: Entry, prefix: &Prefix) -> Option<Fault> {
        let mut fault = None;
        match entry {
            Entry::Item(claim) => {
                fault = self.claim(Claimant { claim, is_alias: false }, prefix);
                let mut aliases = claim.aliases;
                while let ([claim, rest @ ..], None) = (aliases, &fault) {
                    (fault, aliases) =
                        (self.claim(Claimant { claim, is_alias: true }, prefix), rest);
                }
            }
            Entry::Set(mut members) => {
                while let [first, rest @ ..] = members {
                    let inner = self.insert(*first, prefix);
                    fault = if fault.is_some() { fault } else { inner };
                    members = rest;
                }
            }
            Entry::Prefixed(more, member) => {
                fault = self.insert(*member, &prefix.with(&[more, "_"]));
            }
            Entry::Link(_) => {}
            Entry::Broken => self.is_whole = false,
            Entry::Unmarked => fault = Some(Fault::Unmarked),
        }
        fault
    }

    const fn unlisted_event(&self, item: &'static Claim) -> Option<Fault> {
        let mut emitters = item.emitters;
        while let [(is_emitter, event), rest @ ..] = emitters {
            // Another event may have the same name.
            let is_listed = matches!(event, Some(event)
                if matches!(self.slots[self.position(event.key)], Some((_, listed))
                    if listed.claim.place.eq_ignore_ascii_case(event.place)));
            if *is_emitter && !is_listed {
                return Some(Fault::UnlistedEvent { item, event: *event });
            }
            emitters = rest;
        }
        None
    }

    /// Whether a tool has `key` within `set`, or within one of the sets around that.
    const fn has_tool(&self, key: u128, set: Option<&PrefixedSet<'_>>) -> bool {
        let mut listed = key;
        let mut around = set;
        while let Some(PrefixedSet { prefix, outer }) = around {
            listed = fingerprint(prefix, fingerprint("_", listed));
            around = *outer;
        }
        matches!(self.slots[self.position(listed)], Some((_, Claimant { is_alias: false, .. })))
            || matches!(set, Some(set) if self.has_tool(key, set.outer))
    }

    const fn unlisted(&self, entry: Entry, set: Option<&PrefixedSet<'_>>) -> Option<Fault> {
        match entry {
            Entry::Item(tool @ Claim { view: Some(view), .. })
                if let Some(view) = view.claim()
                    && self.slots[self.position(view.key)].is_none() =>
            {
                Some(Fault::UnlistedView { tool, view })
            }
            Entry::Item(item) => self.unlisted_event(item),
            Entry::Link(link)
                if !self.has_tool(link.key, if link.is_in_skill { None } else { set }) =>
            {
                Some(Fault::UnlistedTool(link))
            }
            Entry::Prefixed(prefix, member) => {
                self.unlisted(*member, Some(&PrefixedSet { prefix, outer: set }))
            }
            Entry::Set(mut members) => {
                while let [first, rest @ ..] = members {
                    if let Some(fault) = self.unlisted(*first, set) {
                        return Some(fault);
                    }
                    members = rest;
                }
                None
            }
            _ => None,
        }
    }
}
