//! The values that travel between a server and its clients.
//!
//! None of them is read through `untagged`, `tag` or `flatten`: serde buffers such input, which
//! loses numbers once another crate turns on `serde_json/arbitrary_precision`.

mod annotations;
mod client;
mod content;
mod icon;
mod log_level;
mod resource;
mod sampling;
mod sampling_tools;

pub use annotations::Annotations;
pub use client::{Capability, ClientCapabilities, Implementation, Root};
pub use content::{Content, Message};
pub use icon::{Icon, IconTheme};
pub use log_level::LogLevel;
pub use resource::{Body, Resource, ResourceContents};
pub use sampling::{IncludedContext, Sampled, Sampling};
pub use sampling_tools::{ToolChoice, ToolUse};

/// What the runtime needs of the wire types, and authors do not.
pub mod internal {
    pub use super::{
        client::{bits, declared, from_bits, required, supports, with},
        content::{bare_text, degrade, embed_text, into_contents, link_as_text, text_mut},
        resource::{contents, inherit_meta},
        sampling::{leave_out_context, messages_mut, uses_tools},
        sampling_tools::ToolOutcome,
    };
}

/// A JSON object.
pub type Object = serde_json::Map<String, serde_json::Value>;

/// Bytes that travel as base64.
mod base64_bytes {
    use base64::{Engine, display::Base64Display, engine::general_purpose::STANDARD};
    use bytes::Bytes;
    use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

    pub(super) struct Base64(pub(super) Bytes);

    impl Serialize for Base64 {
        fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
            // The library has its vector engine for these processors only.
            #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
            let engine = base64::engine::Simd::standard(base64::engine::general_purpose::PAD);
            #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
            let engine = STANDARD;
            to.collect_str(&Base64Display::new(&self.0, &engine))
        }
    }

    impl<'de> Deserialize<'de> for Base64 {
        fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
            let bytes = STANDARD.decode(String::deserialize(from)?).map_err(D::Error::custom)?;
            Ok(Self(bytes.into()))
        }
    }
}
