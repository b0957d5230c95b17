//! What MCP means, without any IO: the protocol's revisions, its wire types, and each validity
//! rule once, as a checked type.
//!
//! The macros and the runtime both call these rules, so a literal in an attribute and a value
//! built at run time get the same verdict in the same words.
//!
//! This crate is a part of `mcp-runtime`. Only what that crate re-exports is a stable API.

pub mod annotation;
pub mod apps;
pub mod duration;
pub mod invalid;
pub mod mime_type;
pub mod name;
pub mod openapi;
pub mod pattern;
pub mod question;
pub mod revision;
pub mod rules;
pub mod template;
pub mod tool_link;
pub mod uri;
#[cfg(feature = "wire")]
pub mod wire;

pub use invalid::Invalid;

/// Gives a checked string type its read access and, for the wire, a `Deserialize` that checks.
macro_rules! checked_string {
    ($name:ident) => {
        impl $name {
            /// The value as it was written.
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(&self.0)
            }
        }

        impl std::str::FromStr for $name {
            type Err = $crate::Invalid;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                Self::new(text)
            }
        }

        #[cfg(feature = "wire")]
        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                to.serialize_str(&self.0)
            }
        }

        #[cfg(feature = "wire")]
        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                Self::new(&String::deserialize(from)?).map_err(serde::de::Error::custom)
            }
        }
    };
}
use checked_string;
