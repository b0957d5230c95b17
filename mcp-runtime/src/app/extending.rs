//! The builder's methods for extensions and sources.

use std::sync::Arc;

use super::ServerBuilder;
use crate::{catalog::ItemSource, engine::ProtocolExtension};

/// # Extending
impl<Items, States> ServerBuilder<Items, States> {
    /// Adds methods and a capability to the protocol.
    pub fn extension(self, extension: impl ProtocolExtension) -> Self {
        self.set(|settings| settings.extensions.push(Arc::new(extension)))
    }

    /// Adds items that are listed and found anew for each request.
    pub fn source(self, source: impl ItemSource) -> Self {
        self.set(|settings| settings.sources.push(Box::new(source)))
    }
}
