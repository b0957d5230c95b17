//! A JWT as it arrives, whose claims can be had only by checking its signature.
//!
//! `jsonwebtoken::decode` cannot read a header whose `alg` is `Ed25519`, and has one leeway for both
//! `exp` and `nbf`. So that library checks the signature, and `claims` has the rules for the rest.

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use jsonwebtoken::{Algorithm, AlgorithmFamily, DecodingKey, crypto::aws_lc::DEFAULT_PROVIDER};
use mcp_runtime_core::wire::Object;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use super::flaw::Flaw;

/// RFC 9864's name for `EdDSA` on the one curve that the library has.
pub(super) const ED25519: &str = "Ed25519";

#[derive(Deserialize)]
struct Header {
    alg: String,
    kid: Option<String>,
    typ: Option<String>,
    crit: Option<Value>,
}

pub(super) struct SignedToken<'a> {
    pub(super) algorithm: Algorithm,
    pub(super) key_id: Option<String>,
    pub(super) media_type: Option<String>,
    signed: &'a str,
    payload: &'a str,
    signature: &'a str,
}

impl<'a> SignedToken<'a> {
    pub(super) fn parse(text: &'a str) -> Result<Self, Flaw> {
        let (signed, signature) = text.rsplit_once('.').ok_or(Flaw::NotJwt)?;
        let parts = signed.split_once('.').filter(|(_, payload)| !payload.contains('.'));
        let (header, payload) = parts.ok_or(Flaw::NotJwt)?;
        let Header { alg, kid, typ, crit } = decode(header)?;
        // RFC 7515 has a token refused for a critical extension that is not understood, as none is.
        if crit.is_some() {
            return Err(Flaw::Malformed);
        }
        let algorithm = if alg == ED25519 { Some(Algorithm::EdDSA) } else { alg.parse().ok() };
        let algorithm = algorithm
            .filter(|algorithm| algorithm.family() != AlgorithmFamily::Hmac)
            .ok_or(Flaw::Algorithm)?;
        Ok(Self { algorithm, key_id: kid, media_type: typ, signed, payload, signature })
    }

    /// The claims, or `None` if `key` did not sign them.
    pub(super) fn open(&self, key: &DecodingKey) -> Result<Option<Object>, Flaw> {
        // Named here, because the default provider of the process is the author's to choose.
        let verifier = (DEFAULT_PROVIDER.verifier_factory)(&self.algorithm, key).ok();
        let is_signed = verifier.zip(URL_SAFE_NO_PAD.decode(self.signature).ok()).is_some_and(
            |(verifier, signature)| verifier.verify(self.signed.as_bytes(), &signature).is_ok(),
        );
        is_signed.then(|| decode(self.payload)).transpose()
    }
}

fn decode<T: DeserializeOwned>(part: &str) -> Result<T, Flaw> {
    let json = URL_SAFE_NO_PAD.decode(part).map_err(|_| Flaw::NotJwt)?;
    serde_json::from_slice(&json).map_err(|_| Flaw::NotJwt)
}
