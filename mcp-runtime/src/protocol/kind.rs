//! The kinds of item, and the lists that they are in.

use std::{fmt, sync::Arc};

/// The things that a server offers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ItemKind {
    /// A tool.
    Tool,
    /// A resource, or a template of resources.
    Resource,
    /// A prompt.
    Prompt,
    /// An event.
    Event,
}

impl fmt::Display for ItemKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Tool => "tool",
            Self::Resource => "resource",
            Self::Prompt => "prompt",
            Self::Event => "event",
        })
    }
}

/// A list of items.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum List {
    Tools,
    Resources,
    Templates,
    Prompts,
    Events,
}

impl List {
    pub(crate) const ALL: [Self; 5] =
        [Self::Tools, Self::Resources, Self::Templates, Self::Prompts, Self::Events];
    /// Those that need no protocol extension.
    pub(crate) const CORE: [Self; 4] =
        [Self::Tools, Self::Resources, Self::Templates, Self::Prompts];

    /// The method that gives the list.
    pub(crate) fn method(self) -> &'static str {
        match self {
            Self::Tools => "tools/list",
            Self::Resources => "resources/list",
            Self::Templates => "resources/templates/list",
            Self::Prompts => "prompts/list",
            Self::Events => "events/list",
        }
    }

    /// The member of the result that holds the list.
    pub(crate) fn member(self) -> &'static str {
        match self {
            Self::Tools => "tools",
            Self::Resources => "resources",
            Self::Templates => "resourceTemplates",
            Self::Prompts => "prompts",
            Self::Events => "events",
        }
    }

    /// The whole result of [`Self::method`], from the JSON of its entries.
    pub(crate) fn result<'a>(self, entries: impl Iterator<Item = &'a str>) -> Arc<str> {
        super::pager::list_result(self.member(), entries, None)
    }

    pub(crate) fn kind(self) -> ItemKind {
        match self {
            Self::Tools => ItemKind::Tool,
            Self::Resources | Self::Templates => ItemKind::Resource,
            Self::Prompts => ItemKind::Prompt,
            Self::Events => ItemKind::Event,
        }
    }
}

impl ItemKind {
    /// The list in which such an item is found by its name, or by its fixed URI.
    pub(crate) fn list(self) -> List {
        match self {
            Self::Tool => List::Tools,
            Self::Resource => List::Resources,
            Self::Prompt => List::Prompts,
            Self::Event => List::Events,
        }
    }
}
