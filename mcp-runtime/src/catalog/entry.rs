//! A server's items as a constant, so that what is wrong with their list fails `cargo check`.

use std::marker::PhantomData;

use super::Definition;

/// The companion of an annotated function, or a set of them.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a set",
    label = "cannot be listed",
    note = "put `#[handlers]` on its `impl` block, or list the name that `#[handlers(Name)]` gave the block"
)]
pub trait Listable {
    const ENTRY: Entry;
    /// The entry, if a tool's `ui` may name it. Asking [`Self::ENTRY`] would be a cycle for a tool
    /// that names itself.
    const VIEW: Option<Entry> = None;
}

/// What a listed name stands for if it has no companion.
pub struct Unmarked;

/// What a listed name stands for if `#[cfg]` leaves it out.
pub struct Absent<T = ()>(PhantomData<T>);

impl<T> Listable for Absent<T> {
    const ENTRY: Entry = Entry::Set(&[]);
}

#[derive(Clone, Copy)]
pub enum Entry {
    Item(&'static Claim),
    Set(&'static [Entry]),
    /// `Set as "wiki"`.
    Prefixed(&'static str, &'static Entry),
    /// No item, but a tool that the server must list.
    Link(&'static ToolLink),
    /// An item or a set that has reported errors. It must not cause more.
    Broken,
    /// Anything that is not [`Listable`].
    Unmarked,
}

/// Two claims can clash only if they are in the same space.
#[derive(Clone, Copy)]
pub enum Space {
    Tool,
    Prompt,
    Event,
    Uri,
    Template,
}

impl Space {
    pub(crate) const fn takes_a_prefix(self) -> bool {
        matches!(self, Self::Tool | Self::Prompt)
    }
}

/// The name or URI that an item takes for itself.
pub struct Claim {
    /// The fingerprint of the space and the name, without a prefix.
    pub key: u128,
    pub space: Space,
    /// The name or the URI, as it was written.
    pub name: &'static str,
    /// The function, its file and its line.
    pub place: &'static str,
    /// The resource that a tool's `ui` names.
    pub view: Option<Entry>,
    /// For some of its parameters: whether that is an `Emitter`, and the event of its payload.
    pub emitters: &'static [(bool, Option<EventClaim>)],
    /// A claim for each name that the item has besides.
    pub aliases: &'static [Claim],
    pub define: fn() -> Definition,
}

/// An event, as the check of a server's list knows it.
#[derive(Clone, Copy)]
pub struct EventClaim {
    /// The key of the event's [`Claim`].
    pub key: u128,
    pub place: &'static str,
}

/// A link to a tool, from a text that the server serves.
pub struct ToolLink {
    /// That of the [`Claim`] of a tool with this name.
    pub key: u128,
    pub name: &'static str,
    /// The file and the line.
    pub place: &'static str,
    /// A skill is served as it is written, so its links must have each prefix already.
    pub is_in_skill: bool,
}

impl Entry {
    /// That of an item, which may stand in a set with its links.
    pub(crate) const fn claim(self) -> Option<&'static Claim> {
        match self {
            Self::Item(claim) | Self::Set(&[Self::Item(claim), ..]) => Some(claim),
            _ => None,
        }
    }

    fn has_tool(self, name: &str) -> bool {
        match self {
            Self::Item(claim) => matches!(claim.space, Space::Tool) && claim.name == name,
            Self::Set(members) => members.iter().any(|member| member.has_tool(name)),
            Self::Prefixed(prefix, member) => {
                let rest = name.strip_prefix(prefix).and_then(|rest| rest.strip_prefix('_'));
                rest.is_some_and(|rest| member.has_tool(rest))
            }
            Self::Link(_) | Self::Broken | Self::Unmarked => false,
        }
    }

    /// Describes the items one at a time, in the order of their list.
    pub(crate) fn try_for_each<E>(
        self,
        visit: &mut dyn FnMut(Definition) -> Result<(), E>,
    ) -> Result<(), E> {
        match self {
            Self::Item(claim) => visit((claim.define)()),
            Self::Set(members) => members.iter().try_for_each(|member| member.try_for_each(visit)),
            Self::Prefixed(prefix, member) => member.try_for_each(&mut |mut definition| {
                definition.replace_links(|name| {
                    if member.has_tool(name) {
                        format!("[](tool:{prefix}_{name})")
                    } else {
                        format!("[](tool:{name})")
                    }
                });
                visit(definition.prefixed(prefix))
            }),
            Self::Link(_) | Self::Broken | Self::Unmarked => Ok(()),
        }
    }
}
