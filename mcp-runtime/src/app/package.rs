//! What `server![…]` learns of the calling package from Cargo.

/// The fields of `[package]`. Cargo gives one that is not set as empty, and other build tools
/// may give nothing.
#[doc(hidden)]
#[derive(Clone, Default)]
pub struct Package {
    pub name: &'static str,
    pub version: &'static str,
    pub description: Option<&'static str>,
    /// With colons between them.
    pub authors: Option<&'static str>,
    pub license: Option<&'static str>,
    pub repository: Option<&'static str>,
    pub homepage: Option<&'static str>,
}
