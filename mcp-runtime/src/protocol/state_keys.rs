//! Seals what a client or a store must keep and may not read: `requestState`, and callers' secrets.
//!
//! The bytes, in unpadded URL-safe base64, are the format (1), a salt of 24 bytes, and the
//! ChaCha20-Poly1305 sealing of the value's JSON. HKDF-SHA-256 derives a key from the
//! server's key and the salt. Each such key seals once, so the nonce is zero.

use std::sync::{Arc, OnceLock};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use serde::{Serialize, de::DeserializeOwned};

use super::json;
use crate::base::{
    Error, Result,
    crypto::{
        self,
        library::{
            aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey},
            error::Unspecified,
            hkdf,
        },
    },
    setting,
};

const FORMAT: u8 = 1;
const SALT_LENGTH: usize = 24;

type StateKey = [u8; 32];

/// The first key seals, and any may open.
#[derive(Clone, Default)]
pub(crate) struct StateKeys(Arc<OnceLock<Vec<StateKey>>>);

impl StateKeys {
    /// Reads keys of 64 hex digits, with commas between them.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let key = |hex: &str| {
            let mut key = StateKey::default();
            hex::decode_to_slice(hex, &mut key).ok().map(|()| key)
        };
        let keys: Vec<_> = setting::list(text).map(key).collect::<Option<_>>()?;
        // As from `$NEW,$OLD` with one of them not set.
        let lacks_one = text.split(',').any(|entry| entry.trim().is_empty());
        (!lacks_one).then(|| Self(Arc::new(keys.into())))
    }

    /// Keys that need `secret` as well as these.
    #[cfg(feature = "login")]
    pub(crate) fn with_secret(&self, secret: &str) -> Self {
        use crypto::library::hmac;

        let mix = |key: &StateKey| {
            let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), secret.as_bytes());
            tag.as_ref().try_into().expect("a key is as long as a tag")
        };
        Self(Arc::new(self.all().iter().map(mix).collect::<Vec<_>>().into()))
    }

    /// A key that needs `secret` alone.
    #[cfg(feature = "login")]
    pub(crate) fn of_secret(secret: &str) -> Self {
        Self(Arc::new(vec![StateKey::default()].into())).with_secret(secret)
    }

    fn all(&self) -> &[StateKey] {
        self.0.get_or_init(|| vec![crypto::random()])
    }

    /// Encrypts `value`, so that it opens only with the same `binding`.
    pub(crate) fn seal(&self, binding: &str, value: &impl Serialize) -> Result<String> {
        let salt = crypto::random::<SALT_LENGTH>();
        let mut text = serde_json::to_vec(value)?;
        derive(&self.all()[0], &salt)
            .and_then(|key| key.seal_in_place_append_tag(nonce(), Aad::from(binding), &mut text))
            .map_err(|_| Error::fault("a value could not be sealed"))?;
        Ok(URL_SAFE_NO_PAD.encode([&[FORMAT][..], &salt, &text].concat()))
    }

    pub(crate) fn open<T: DeserializeOwned>(&self, binding: &str, sealed: &str) -> Option<T> {
        let bytes = URL_SAFE_NO_PAD.decode(sealed).ok()?;
        let (salt, sealed) = bytes.strip_prefix(&[FORMAT])?.split_at_checked(SALT_LENGTH)?;
        self.all().iter().find_map(|key| {
            let key = derive(key, salt).ok()?;
            let mut text = sealed.to_vec();
            let text = key.open_in_place(nonce(), Aad::from(binding), &mut text).ok()?;
            json::parse(str::from_utf8(text).ok()?).ok()
        })
    }
}

fn derive(key: &StateKey, salt: &[u8]) -> Result<LessSafeKey, Unspecified> {
    let secret = hkdf::Salt::new(hkdf::HKDF_SHA256, salt).extract(key);
    let derived = secret.expand(&[b"mcp-runtime request state"], &CHACHA20_POLY1305)?;
    Ok(LessSafeKey::new(UnboundKey::from(derived)))
}

fn nonce() -> Nonce {
    Nonce::assume_unique_for_key([0; NONCE_LEN])
}
