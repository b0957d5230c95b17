//! How a set of keys is declared: as an enum, so that no `match` can forget one.

use std::fmt;

use proc_macro2::Ident;

/// An attribute that takes keys.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Place {
    Tool,
    Resource,
    Prompt,
    Event,
    Arg,
    Data,
    Handlers,
    Icon,
    Csp,
    #[cfg(feature = "openapi")]
    OpenApi,
    #[cfg(feature = "skills")]
    Skills,
}

impl Place {
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Tool => "#[tool]",
            Self::Resource => "#[resource]",
            Self::Prompt => "#[prompt]",
            Self::Event => "#[event]",
            Self::Arg => "#[arg]",
            Self::Data => "#[data]",
            Self::Icon => "icon",
            Self::Csp => "csp",
            #[cfg(feature = "openapi")]
            Self::OpenApi => "openapi!",
            #[cfg(feature = "skills")]
            Self::Skills => "skills!",
            Self::Handlers => "#[handlers]",
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// A key's name, where it belongs, and how it is written.
#[derive(Clone, Copy)]
pub(crate) struct Spec {
    pub(crate) name: &'static str,
    pub(crate) places: &'static [Place],
    pub(crate) example: &'static str,
}

/// An enum of the keys that some attributes take. [`family!`] declares one.
pub(crate) trait Family: Copy + Eq + 'static {
    const ALL: &[Self];

    fn spec(self) -> Spec;

    /// The error for `name` on `place`, which has no such key, if another attribute has one.
    fn misplaced(_name: &str, _place: Place) -> Option<String> {
        None
    }

    fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|key| key.spec().name == name)
    }
}

/// Declares a [`Family`] from one line for each key: `Variant(name, places, example)`.
macro_rules! family {
    (
        $(#[$doc:meta])*
        $visibility:vis enum $family:ident $(, misplaced: $misplaced:ident)? {
            $($key:ident($name:literal, $places:expr, $example:literal),)*
        }
    ) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq)]
        $visibility enum $family {
            $($key,)*
        }

        impl $crate::keys::Family for $family {
            const ALL: &[Self] = &[$(Self::$key),*];

            fn spec(self) -> $crate::keys::Spec {
                match self {
                    $(Self::$key => $crate::keys::Spec { name: $name, places: $places, example: $example },)*
                }
            }

            $(fn misplaced(name: &str, place: $crate::keys::Place) -> Option<String> {
                $misplaced(name, place)
            })?
        }
    };
}
pub(crate) use family;

/// The keys that are in force on an attribute, each with the token to point an error at. A flag
/// that is `false` is not in force.
pub(crate) struct Given<K>(Vec<(K, Ident)>);

impl<K: Family> Given<K> {
    pub(crate) fn new() -> Self {
        Self(Vec::new())
    }

    pub(crate) fn insert(&mut self, key: K, at: &Ident) {
        self.0.push((key, at.clone()));
    }

    pub(crate) fn remove(&mut self, key: K) {
        self.0.retain(|(given, _)| *given != key);
    }

    pub(crate) fn get(&self, key: K) -> Option<&Ident> {
        self.iter().find_map(|(given, at)| (given == key).then_some(at))
    }

    pub(crate) fn has(&self, key: K) -> bool {
        self.get(key).is_some()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (K, &Ident)> {
        self.0.iter().map(|(key, at)| (*key, at))
    }
}
