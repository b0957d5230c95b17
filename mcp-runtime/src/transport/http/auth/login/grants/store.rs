//! Grants in the store, where they are sealed, and the callers of the tokens that were seen of late.

use std::{
    collections::HashMap,
    sync::{Arc, Once},
    time::{Duration, SystemTime},
};

use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::super::{
    LoginServices,
    grant::{Grant, head_of},
    now,
};
use crate::{
    base::{Holder, Lifecycle, Limits, Lock, Result, crypto},
    protocol::StateKeys,
    request::{Caller, Hub},
    store::{Records, Stored, Table, WhenFull},
};

/// How long a token is taken without a look at the store. The end of a grant is announced to every
/// replica, so this is the delay only if that message is lost.
const TRUST: Duration = Duration::from_secs(5);
const MOST_TRUSTED: usize = 10_000;
/// Where the replicas hear of grants that have ended.
const ENDED: &str = "ended grants";

#[derive(Serialize, Deserialize)]
struct SealedGrant {
    /// The fingerprint of the user.
    owner: String,
    expires: u64,
    sealed: String,
}

impl Stored for SealedGrant {
    const TABLE: Table = Table { name: "grants", noun: "sign-ins", when_full: WhenFull::RefuseNew };

    fn ttl(&self, _: &Limits) -> Duration {
        Duration::from_millis(self.expires.saturating_sub(now()).max(1))
    }

    fn holder(&self, _: &str) -> Holder {
        Holder::new(&self.owner)
    }
}

struct Trusted {
    grant: String,
    caller: Caller,
    until: Instant,
}

pub(crate) struct GrantStore {
    store: Arc<Records>,
    keys: StateKeys,
    /// The server's URL and the provider's. A grant opens only for those that it was made with.
    audience: String,
    hub: Arc<Hub>,
    pub(super) lifecycle: Arc<Lifecycle>,
    /// By the token's digest.
    trusted: Arc<Lock<HashMap<String, Trusted>>>,
    listening: Once,
}

impl GrantStore {
    pub(crate) fn new(services: &LoginServices<'_>, keys: StateKeys, audience: String) -> Self {
        Self {
            store: Arc::clone(services.store),
            keys,
            audience,
            hub: Arc::clone(services.hub),
            lifecycle: Arc::clone(services.lifecycle),
            trusted: Arc::default(),
            listening: Once::new(),
        }
    }

    fn seal(&self, id: &str, owner: String, grant: &Grant) -> Result<SealedGrant> {
        let sealed = self.keys.seal(&binding(&self.audience, id), grant)?;
        Ok(SealedGrant { owner, expires: grant.expires, sealed })
    }

    fn open(&self, id: &str, record: &SealedGrant) -> Option<Grant> {
        let grant: Grant = self.keys.open(&binding(&self.audience, id), &record.sealed)?;
        (now() < grant.expires).then_some(grant)
    }

    pub(super) async fn load(&self, id: &str) -> Result<Option<Grant>> {
        Ok(self.store.load(id).await?.and_then(|record| self.open(id, &record)))
    }

    pub(super) async fn create(&self, id: &str, grant: &Grant) -> Result<()> {
        let create = |_| self.seal(id, grant.caller().digest(None), grant).map(Some);
        self.store.update(id, create).await.map(drop)
    }

    /// Applies `change`, which says whether it has made one. Gives the grant as it then is.
    pub(super) async fn change(
        &self,
        id: &str,
        change: impl Fn(&mut Grant) -> bool,
    ) -> Result<Option<Grant>> {
        let latest = Lock::new(None);
        let update = |record: Option<SealedGrant>| {
            let mut latest = latest.lock();
            *latest = record.as_ref().and_then(|record| self.open(id, record));
            let Some((record, grant)) = record.zip(latest.as_mut()) else { return Ok(None) };
            change(grant).then(|| self.seal(id, record.owner, grant)).transpose()
        };
        self.store.update(id, update).await?;
        Ok(latest.lock().take())
    }

    pub(super) async fn end(&self, id: &str) -> Result<()> {
        if let Some(record) = self.store.load::<SealedGrant>(id).await? {
            self.store.remove::<SealedGrant>(id, &record.holder(id)).await?;
        }
        self.trusted.lock().retain(|_, trusted| trusted.grant != id);
        self.hub.send_soon(ENDED, &id);
        Ok(())
    }

    /// Who holds an access token.
    pub(super) async fn caller_of(&self, token: &str) -> Result<Option<Caller>> {
        let Some(id) = head_of(token) else { return Ok(None) };
        let digest = crypto::sha256(token);
        if let Some(trusted) =
            self.trusted.lock().get(&digest).filter(|it| Instant::now() < it.until)
        {
            return Ok(Some(trusted.caller.clone()));
        }
        Box::pin(self.look_up(id, digest)).await
    }

    async fn look_up(&self, id: &str, digest: String) -> Result<Option<Caller>> {
        self.listening.call_once(|| self.forget_ended_grants());
        let Some(grant) = self.load(id).await? else { return Ok(None) };
        let Some(expires) = grant.access_expiry(&digest) else { return Ok(None) };
        let expiry = SystemTime::UNIX_EPOCH + Duration::from_millis(expires);
        let caller = grant.caller().with_expiry(expiry).with_grant(id, grant.serial);
        let until =
            Instant::now() + TRUST.min(Duration::from_millis(expires.saturating_sub(now())));
        let mut trusted = self.trusted.lock();
        if trusted.len() >= MOST_TRUSTED {
            trusted.clear();
        }
        trusted.insert(digest, Trusted { grant: id.to_owned(), caller: caller.clone(), until });
        Ok(Some(caller))
    }

    fn forget_ended_grants(&self) {
        let mut ended = self.hub.open_mailslot(ENDED.to_owned());
        let trusted = Arc::clone(&self.trusted);
        let lifecycle = Arc::clone(&self.lifecycle);
        tokio::spawn(async move {
            loop {
                let id: String = tokio::select! {
                    id = ended.next() => id,
                    () = lifecycle.stopping() => return,
                };
                trusted.lock().retain(|_, trusted| trusted.grant != id);
            }
        });
    }
}

fn binding(audience: &str, id: &str) -> String {
    crypto::digest(&["grant", audience, id])
}

#[cfg(test)]
mod tests {
    use super::{super::super::grant::id_of, *};
    use crate::store::open_envelope;

    #[test]
    fn a_grant_of_format_1_opens_with_both_keys_and_with_neither_alone() {
        let record: SealedGrant = open_envelope(include_str!("../samples/grant-1.json")).unwrap();
        let audience = "https://mcp.example.com/mcp https://github.com/";
        let binding = binding(audience, &id_of("the-family"));
        let state_keys = StateKeys::parse(&"5e".repeat(32)).unwrap();
        let open = |keys: &StateKeys| keys.open::<Grant>(&binding, &record.sealed);

        let grant = open(&state_keys.with_secret("the-secret")).unwrap();
        assert_eq!(grant.caller(), Caller::new("1815").with_tenant("acme").with_scopes(["read"]));
        assert_eq!(grant.provider.access, "gho_access");
        assert_eq!(grant.provider.refresh.as_deref(), Some("ghr_refresh"));
        assert!(grant.is_current("the-family.REFRESH"));
        assert!(open(&state_keys).is_none());
        assert!(open(&StateKeys::of_secret("the-secret")).is_none());
    }
}
