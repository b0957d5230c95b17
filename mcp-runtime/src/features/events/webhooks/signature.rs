//! Signatures, as Standard Webhooks defines them.

use base64::{
    Engine,
    engine::general_purpose::{STANDARD, STANDARD_NO_PAD},
};
use serde::{Deserialize, Serialize};

use crate::base::{Error, Result, crypto::library::hmac};

/// A signing key. It has no `Debug`, and is stored only sealed.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Secret(Vec<u8>);

impl Secret {
    pub(super) fn parse(text: &str) -> Result<Self> {
        let decode = |base64: &str| STANDARD_NO_PAD.decode(base64.trim_end_matches('=')).ok();
        let key = text.strip_prefix("whsec_").and_then(decode);
        key.filter(|key| (24..=64).contains(&key.len())).map(Self).ok_or_else(|| {
            let rule = "`delivery.secret` must be `whsec_` and the base64 of 24 to 64 random bytes";
            Error::invalid_params(rule)
        })
    }

    pub(super) fn sign(&self, id: &str, timestamp: &str, body: &str) -> String {
        let mut context = hmac::Context::with_key(&hmac::Key::new(hmac::HMAC_SHA256, &self.0));
        for part in [id, ".", timestamp, ".", body] {
            context.update(part.as_bytes());
        }
        format!("v1,{}", STANDARD.encode(context.sign()))
    }
}
