//! The verifier of JWTs: it finds the key, and then applies the rules.

use std::sync::Arc;

use super::{
    claims::Rules,
    flaw::{Flaw, FlawLog},
    keys::{KeyCache, KeySet},
    purpose,
    token::SignedToken,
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
            if self.rules.is_for_access
                && !purpose::may_be_for_access(token.media_type.as_deref(), &claims)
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
