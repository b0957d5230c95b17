//! Who is calling over HTTP: verifiers of bearer tokens, OAuth, and sign-in through a provider.

#[cfg(feature = "login")]
pub(crate) mod login;
#[cfg(feature = "oauth")]
pub(crate) mod oauth;
mod verifier;

pub use verifier::Verifier;
pub(crate) use verifier::{BoxedVerifier, Hierarchy, IntoVerifier};
