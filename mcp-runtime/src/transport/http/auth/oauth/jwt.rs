//! The verifier of JWTs: it finds the key, and then applies the rules.

use std::sync::Arc;

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use jsonwebtoken::{Algorithm, AlgorithmFamily, DecodingKey, crypto::aws_lc::DEFAULT_PROVIDER};
use mcp_runtime_core::wire::Object;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use super::{
    claims::{Rules, may_be_for_access},
    flaw::{Flaw, FlawLog},
    keys::{KeyCache, KeySet},
};
use crate::{base::Result, request::Caller, transport::http::auth::Verifier};

pub(super) struct Jwt {
    pub(super) keys: Arc<KeyCache>,
    rules: Rules,
    log: FlawLog,
}

impl Jwt {
    pub(super) fn new(keys: Arc<KeyCache>, rules: Rules) -> Self {
        Self { keys, rules, log: FlawLog::default() }
    }

    pub(super) async fn judge(&self, token: &str) -> Result<Result<Caller, Flaw>> {
        let token = match SignedToken::parse(token) {
            Ok(token) => token,
            Err(flaw) => return Ok(Err(flaw)),
        };
        let tried = self.keys.current().await?;
        Ok(match self.judge_by(&token, &tried) {
            Err(Flaw::NoKeyFits) => {
                let newer = self.keys.newer_than(Some(&tried)).await?;
                if Arc::ptr_eq(&tried, &newer) {
                    return Ok(Err(Flaw::NoKeyFits));
                }
                self.judge_by(&token, &newer)
            }
            verdict => verdict,
        })
    }

    fn judge_by(&self, token: &SignedToken<'_>, keys: &KeySet) -> Result<Caller, Flaw> {
        for key in keys.candidates(token) {
            let Some(claims) = token.open(&key.public)? else { continue };
            if self.rules.is_for_access && !may_be_for_access(token.media_type.as_deref(), &claims)
            {
                return Err(Flaw::NotForAccess);
            }
            match self.rules.admit(claims, &keys.metadata.issuer, key.issuer.as_deref()) {
                Err(Flaw::NoKeyFits) => {}
                verdict => return verdict,
            }
        }
        Err(Flaw::NoKeyFits)
    }
}

impl Verifier for Jwt {
    async fn verify(&self, token: &str) -> Result<Option<Caller>> {
        Ok(self.judge(token).await?.inspect_err(|flaw| self.log.report(flaw)).ok())
    }
}

/// RFC 9864's name for `EdDSA` on the one curve that the library has.
pub(super) const ED25519: &str = "Ed25519";

#[derive(Deserialize)]
struct Header {
    alg: String,
    kid: Option<String>,
    typ: Option<String>,
    crit: Option<Value>,
}

/// A JWT as it arrives, whose claims can be had only by checking its signature.
///
/// `jsonwebtoken::decode` cannot read a header whose `alg` is `Ed25519`, and has one leeway for both
/// `exp` and `nbf`. So that library checks the signature, and `claims` has the rules for the rest.
pub(super) struct SignedToken<'a> {
    pub(super) algorithm: Algorithm,
    pub(super) key_id: Option<String>,
    media_type: Option<String>,
    signed: &'a str,
    payload: &'a str,
    signature: &'a str,
}

impl<'a> SignedToken<'a> {
    fn parse(text: &'a str) -> Result<Self, Flaw> {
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
    fn open(&self, key: &DecodingKey) -> Result<Option<Object>, Flaw> {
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
