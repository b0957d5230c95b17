//! Random ids and digests, as text that is safe in a header, a key or a URL.

// The two have one API. TLS brings the first, and the program then links only that.
#[cfg(feature = "aws-lc")]
pub(crate) use aws_lc_rs as library;
#[cfg(not(feature = "aws-lc"))]
pub(crate) use ring as library;

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use library::{
    digest::{Context, SHA256},
    rand::{SecureRandom, SystemRandom},
};

pub(crate) fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    SystemRandom::new().fill(&mut bytes).expect("the operating system has a random source");
    bytes
}

/// 128 random bits.
pub(crate) fn random_id() -> String {
    URL_SAFE_NO_PAD.encode(random::<16>())
}

/// SHA-256, as PKCE writes it.
#[cfg(feature = "login")]
pub(crate) fn sha256(text: &str) -> String {
    URL_SAFE_NO_PAD.encode(library::digest::digest(&SHA256, text.as_bytes()))
}

/// A digest that differs for different lists of parts, however they are split.
pub(crate) fn digest(parts: &[&str]) -> String {
    let mut context = Context::new(&SHA256);
    for part in parts {
        context.update(&(part.len() as u64).to_be_bytes());
        context.update(part.as_bytes());
    }
    URL_SAFE_NO_PAD.encode(context.finish())
}
