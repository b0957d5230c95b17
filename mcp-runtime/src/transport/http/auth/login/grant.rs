//! One user's sign-in with one client, and the tokens that stand for it.
//!
//! A refresh token is `family.secret`, and an access token `id.secret`. The family is random and is
//! stored nowhere, and the grant's id is its digest. So whoever knows the family has held a refresh
//! token, and an old one is recognised without a list of them. Only digests of tokens are kept.
//!
//! Each new pair is derived from the token that it replaces and a stored salt. That is how a repeated
//! refresh gets the same pair, which the store alone cannot give.

use std::time::Duration;

use mcp_runtime_core::wire::Object;
use serde::{Deserialize, Serialize};

use super::{from_now, now, provider::ProviderTokens};
use crate::{
    base::{crypto, milliseconds},
    request::{Caller, Identity},
};

const ACCESS_LIFETIME: Duration = Duration::from_hours(1);
const REFRESH_LIFETIME: Duration = Duration::from_hours(30 * 24);
pub(super) const CODE_LIFETIME: Duration = Duration::from_mins(5);
/// How long a refresh can be repeated.
const GRACE: Duration = Duration::from_mins(1);
/// How many access tokens are good at once.
const MOST_ROTATIONS: usize = 32;
/// How long a replica that has died keeps the others from asking the provider.
pub(super) const LOCK_LIFETIME: Duration = Duration::from_secs(10);

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Grant {
    /// The digest of the client's id.
    pub(super) client: String,
    pub(super) asked: Vec<String>,
    /// Until then, a refresh is the client's answer to a 403 for a scope that it has not asked for.
    pub(super) step_up_until: u64,
    pub(super) caller: Identity,
    /// The user's id at the provider.
    pub(super) user: String,
    /// Those of the provider's last ID token.
    pub(super) claims: Object,
    pub(super) provider: ProviderTokens,
    /// Those that the provider was asked for.
    pub(super) provider_scopes: Vec<String>,
    /// How often the provider's tokens have been replaced.
    pub(super) serial: u32,
    pub(super) rejection: Option<Rejection>,
    /// The newest is the last. There is none until the code is redeemed.
    pub(super) rotations: Vec<Rotation>,
    pub(super) lock: Option<ProviderLock>,
    pub(super) expires: u64,
}

/// A handler has said that the provider refuses the token with this serial number.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Rejection {
    pub(super) serial: u32,
    pub(super) at: u64,
}

/// One exchange of a code or a refresh token for a new pair. It has the digests of all three.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Rotation {
    used: String,
    access: String,
    refresh: String,
    pub(super) salt: String,
    at: u64,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct ProviderLock {
    holder: String,
    until: u64,
}

/// What the token endpoint answers.
#[derive(Serialize)]
pub(super) struct Issued {
    access_token: String,
    token_type: &'static str,
    expires_in: u64,
    refresh_token: String,
    scope: String,
}

pub(super) fn id_of(family: &str) -> String {
    crypto::digest(&["grant", family])
}

/// The part of a token before its secret, if it has the form of ours.
pub(super) fn head_of(token: &str) -> Option<&str> {
    const DIGEST_LENGTH: usize = 43;
    let (head, secret) = token.split_once('.')?;
    (head.len() <= DIGEST_LENGTH && secret.len() == DIGEST_LENGTH).then_some(head)
}

/// The access token and the refresh token that replace `used`.
fn successors(family: &str, used: &str, salt: &str) -> (String, String) {
    let access = format!("{}.{}", id_of(family), crypto::digest(&["access", used, salt]));
    (access, format!("{family}.{}", crypto::digest(&["refresh", used, salt])))
}

impl Rotation {
    fn access_expires(&self) -> u64 {
        self.at + milliseconds(ACCESS_LIFETIME)
    }
}

impl Grant {
    pub(super) fn caller(&self) -> Caller {
        self.caller.clone().restore()
    }

    /// When the access token with this digest expires, if it is good now.
    pub(super) fn access_expiry(&self, digest: &str) -> Option<u64> {
        let rotation = self.rotations.iter().find(|rotation| rotation.access == digest)?;
        Some(rotation.access_expires()).filter(|expires| now() < *expires)
    }

    pub(super) fn is_current(&self, refresh_token: &str) -> bool {
        self.rotations.last().is_some_and(|last| last.refresh == crypto::sha256(refresh_token))
    }

    pub(super) fn rotate(&mut self, family: &str, used: &str, salt: &str) {
        let (access, refresh) = successors(family, used, salt);
        let at = now();
        self.rotations.retain(|rotation| at < rotation.access_expires());
        self.rotations.drain(..self.rotations.len().saturating_sub(MOST_ROTATIONS - 1));
        self.rotations.push(Rotation {
            used: crypto::sha256(used),
            access: crypto::sha256(&access),
            refresh: crypto::sha256(&refresh),
            salt: salt.to_owned(),
            at,
        });
        self.expires = from_now(REFRESH_LIFETIME);
    }

    /// The pair that has replaced `used`, if that was just now.
    pub(super) fn issued_for(&self, family: &str, used: &str) -> Option<Issued> {
        let digest = crypto::sha256(used);
        let is_recent = |rotation: &&Rotation| now() <= rotation.at + milliseconds(GRACE);
        let rotation = self.rotations.iter().find(|it| it.used == digest).filter(is_recent)?;
        let (access_token, refresh_token) = successors(family, used, &rotation.salt);
        Some(Issued {
            access_token,
            token_type: "Bearer",
            expires_in: rotation.access_expires().saturating_sub(now()).div_ceil(1000),
            refresh_token,
            scope: self.caller().scopes().collect::<Vec<_>>().join(" "),
        })
    }

    /// Whether the provider's access token has expired, or has been refused.
    pub(super) fn is_provider_token_dead(&self) -> bool {
        self.provider.expires.is_some_and(|expires| expires <= now())
            || self.rejection.is_some_and(|rejection| rejection.serial == self.serial)
    }

    pub(super) fn is_provider_token_due(&self) -> bool {
        let is_old = self.provider.refresh_at.is_some_and(|at| at <= now());
        self.is_provider_token_dead() || is_old && self.provider.refresh.is_some()
    }

    /// Takes or renews the lock, unless another has it.
    pub(super) fn try_lock(&mut self, holder: &str) -> bool {
        let is_free = self.lock.as_ref().is_none_or(|it| it.holder == holder || it.until <= now());
        if is_free {
            self.lock =
                Some(ProviderLock { holder: holder.to_owned(), until: from_now(LOCK_LIFETIME) });
        }
        is_free
    }

    pub(super) fn is_locked_by(&self, holder: &str) -> bool {
        self.lock.as_ref().is_some_and(|lock| lock.holder == holder)
    }

    pub(super) fn unlock(&mut self, holder: &str) {
        self.lock.take_if(|lock| lock.holder == holder);
    }
}
