//! The life of a grant: its code, its refreshes, the provider's tokens behind it, and its end.
//!
//! A provider may end a refresh token as it is used. So it is asked by one replica at a time, under a
//! lock in the grant's record, and in a task that a client's hang-up cannot stop halfway.

mod store;

use std::{sync::Arc, time::Duration};

use mcp_runtime_core::wire::Object;
pub(super) use store::GrantStore;
use tokio::time::{sleep, timeout};

use super::{
    admission::Admission,
    from_now,
    grant::{CODE_LIFETIME, Grant, Issued, Rejection, head_of, id_of},
    now,
    provider::{Denial, Endpoints, Proofs, ProviderClient},
};
use crate::{
    base::{BoxFuture, Error, Result, crypto, milliseconds},
    request::{
        Caller, StoredCaller,
        user_token::{TokenKeeper, UserToken},
    },
    transport::http::auth::Verifier,
};

/// Longer than the lock of a replica that has died, and shorter than clients wait.
const LONGEST_WAIT: Duration = Duration::from_secs(20);
const LONGEST_CHECK: Duration = Duration::from_secs(9);
const LOOK_AGAIN: Duration = Duration::from_millis(50);
/// If the token that has replaced a refused one is refused within this time, no other will do.
const SECOND_REJECTION: Duration = Duration::from_mins(5);

pub(crate) struct Grants {
    pub(super) store: GrantStore,
    pub(super) provider: ProviderClient,
    pub(super) admission: Admission,
}

/// What a user has agreed to, which the provider's code completes.
pub(super) struct Approval<'a> {
    pub(super) family: &'a str,
    pub(super) client: &'a str,
    pub(super) scopes: &'a [String],
    pub(super) proofs: &'a Proofs,
}

/// One turn at asking the provider.
struct ProviderTurn<'a> {
    id: &'a str,
    holder: String,
    endpoints: Endpoints,
}

fn unknown() -> Denial {
    Denial::Refused("The sign-in is not known, or has ended. Sign in again.".to_owned())
}

impl Grants {
    /// Makes the grant of a user who has come back from the provider with `code`.
    pub(super) async fn begin(&self, consent: Approval<'_>, code: &str) -> Result<(), Denial> {
        let id = id_of(consent.family);
        let used = || Denial::Refused("This sign-in has been finished already.".to_owned());
        if self.store.load(&id).await?.is_some() {
            return Err(used());
        }
        let endpoints = self.provider.endpoints().await?;
        let tokens = self.provider.redeem(&endpoints, code, consent.proofs).await?;
        let mut claims = Object::new();
        let nonce = Some(consent.proofs.nonce.as_str());
        let profile = self.provider.profile(&endpoints, &tokens, &mut claims, nonce).await?;
        let profile = profile.ok_or_else(|| self.provider.ended())?;
        let user = profile.id.clone();
        let caller = in_time(self.admission.admit(profile, consent.scopes)).await?;
        let grant = Grant {
            client: consent.client.to_owned(),
            asked: consent.scopes.to_vec(),
            caller: StoredCaller::of(&caller),
            user,
            claims,
            provider: tokens,
            serial: 0,
            rejection: None,
            rotations: Vec::new(),
            lock: None,
            expires: from_now(CODE_LIFETIME),
        };
        if !self.store.create(&id, &grant).await? {
            return Err(used());
        }
        tracing::info!(caller = caller.subject(), "a user has signed in");
        Ok(())
    }

    /// The first tokens, for a `code` that has passed every check. Its second use ends the grant.
    pub(super) async fn redeem(&self, family: &str, code: &str) -> Result<Issued, Denial> {
        let id = id_of(family);
        let salt = crypto::random_id();
        let first_use = |grant: &mut Grant| {
            let is_first = grant.rotations.is_empty();
            if is_first {
                grant.rotate(family, code, &salt);
            }
            is_first
        };
        let grant = self.store.change(&id, first_use).await?.ok_or_else(unknown)?;
        let is_ours = grant.rotations.iter().any(|rotation| rotation.salt == salt);
        self.issue(&id, grant.issued_for(family, code).filter(|_| is_ours)).await
    }

    /// New tokens for a refresh token, if its user may still sign in.
    pub(super) async fn refresh(
        self: Arc<Self>,
        token: String,
        client: String,
    ) -> Result<Issued, Denial> {
        self.detached(|this| async move {
            let family = head_of(&token).ok_or_else(unknown)?;
            let id = id_of(family);
            let grant = this.store.load(&id).await?.filter(|grant| grant.client == client);
            let mut grant = grant.ok_or_else(unknown)?;
            if grant.is_current(&token) {
                grant = this.rotate(&id, family, &token).await?;
            }
            this.issue(&id, grant.issued_for(family, &token)).await
        })
        .await
    }

    /// Without tokens to give, a code or a refresh token has been used before, perhaps by a thief.
    async fn issue(&self, id: &str, tokens: Option<Issued>) -> Result<Issued, Denial> {
        let Some(tokens) = tokens else {
            tracing::warn!("a code or a refresh token was used again, so its sign-in is ended");
            self.store.end(id).await?;
            return Err(Denial::Refused("This has been used before. Sign in again.".to_owned()));
        };
        Ok(tokens)
    }

    async fn rotate(&self, id: &str, family: &str, token: &str) -> Result<Grant, Denial> {
        let (turn, grant) = self.take_turn(id, |grant| grant.is_current(token)).await?;
        let Some(turn) = turn else { return Ok(grant) };
        let checked = self.check_user(&turn, grant).await;
        let salt = crypto::random_id();
        self.end_turn(&turn, checked, |grant, (caller, claims)| {
            if grant.is_current(token) {
                grant.caller = StoredCaller::of(caller);
                grant.claims.clone_from(claims);
                grant.rotate(family, token, &salt);
            }
        })
        .await
    }

    /// Asks the provider who the user is now. Gives their caller, and the claims to keep.
    async fn check_user(
        &self,
        turn: &ProviderTurn<'_>,
        mut grant: Grant,
    ) -> Result<(Caller, Object), Denial> {
        let mut renews = grant.is_provider_token_due()
            || self.provider.checks_by_refresh() && grant.provider.refresh.is_some();
        loop {
            if renews {
                self.renew_provider_tokens(turn, &mut grant).await?;
            }
            let check = async {
                let Grant { provider: tokens, claims, user, asked, .. } = &mut grant;
                match self.provider.profile(&turn.endpoints, tokens, claims, None).await? {
                    Some(profile) if profile.id == *user => {
                        self.admission.admit(profile, asked).await.map(Some)
                    }
                    None if !renews => Ok(None),
                    _ => Err(self.provider.ended()),
                }
            };
            match in_time(check).await? {
                Some(caller) => return Ok((caller, grant.claims)),
                None => renews = true,
            }
        }
    }

    async fn renew_provider_tokens(
        &self,
        turn: &ProviderTurn<'_>,
        grant: &mut Grant,
    ) -> Result<(), Denial> {
        let tokens = self.provider.refresh(&turn.endpoints, &grant.provider).await?;
        let replaced = grant.serial;
        let keep = |stored: &mut Grant| {
            if stored.serial == replaced {
                stored.provider = tokens.clone();
                stored.serial += 1;
            }
            stored.try_lock(&turn.holder);
            true
        };
        // The old ones may be dead by now, so these are worth waiting out a failover of the store.
        let keep_at_last = async {
            while self.store.change(turn.id, keep).await.is_err() {
                sleep(LOOK_AGAIN).await;
            }
        };
        let lost = |_| Error::fault("the provider's new tokens could not be stored");
        timeout(LONGEST_WAIT, keep_at_last).await.map_err(lost)?;
        grant.provider = tokens;
        grant.serial += 1;
        Ok(())
    }

    /// Waits for the grant's lock, unless another's turn has made it needless. Gives the grant too.
    async fn take_turn<'a>(
        &self,
        id: &'a str,
        is_needed: impl Fn(&Grant) -> bool,
    ) -> Result<(Option<ProviderTurn<'a>>, Grant), Denial> {
        let endpoints = self.provider.endpoints().await?;
        let holder = crypto::random_id();
        let lock = |grant: &mut Grant| is_needed(grant) && grant.try_lock(&holder);
        let deadline = from_now(LONGEST_WAIT);
        while now() < deadline {
            let grant = self.store.change(id, lock).await?.ok_or_else(unknown)?;
            if grant.is_locked_by(&holder) {
                return Ok((Some(ProviderTurn { id, holder, endpoints }), grant));
            }
            if !is_needed(&grant) {
                return Ok((None, grant));
            }
            sleep(LOOK_AGAIN).await;
        }
        Err(Error::fault("others have waited for it for too long").into())
    }

    /// Gives the lock back, and applies what the turn has brought. A refusal ends the grant.
    async fn end_turn<T>(
        &self,
        turn: &ProviderTurn<'_>,
        outcome: Result<T, Denial>,
        apply: impl Fn(&mut Grant, &T),
    ) -> Result<Grant, Denial> {
        if let Err(Denial::Refused(why)) = outcome {
            tracing::info!(why, "a sign-in has ended");
            self.store.end(turn.id).await?;
            return Err(Denial::Refused(why));
        }
        let unlock = |grant: &mut Grant| {
            if let Ok(brought) = &outcome {
                apply(grant, brought);
            }
            grant.unlock(&turn.holder);
            true
        };
        let grant = self.store.change(turn.id, unlock).await?;
        outcome.and(grant.ok_or_else(unknown))
    }

    async fn with_fresh_token(self: Arc<Self>, id: String) -> Result<Grant, Denial> {
        let grant = self.store.load(&id).await?.ok_or_else(unknown)?;
        if !grant.is_provider_token_due() {
            return Ok(grant);
        }
        let old = grant.serial;
        let renewed = self.detached(|this| async move {
            let (turn, mut grant) = this.take_turn(&id, |grant| grant.serial == old).await?;
            let Some(turn) = turn else { return Ok(grant) };
            let renewed = this.renew_provider_tokens(&turn, &mut grant).await;
            this.end_turn(&turn, renewed, |_, ()| {}).await
        });
        match renewed.await {
            Err(Denial::Undecided(error)) if !grant.is_provider_token_dead() => {
                tracing::warn!(%error, "the provider did not refresh a token that is about to expire");
                Ok(grant)
            }
            renewed => renewed,
        }
    }

    /// Ends the grant of an access token or a refresh token of `client`.
    pub(super) async fn revoke(&self, token: &str, client: &str) -> Result<()> {
        let Some(head) = head_of(token) else { return Ok(()) };
        let is_access = self.store.caller_of(token).await?.is_some();
        let id = if is_access { head.to_owned() } else { id_of(head) };
        if self.store.load(&id).await?.is_some_and(|grant| grant.client == client) {
            self.store.end(&id).await?;
        }
        Ok(())
    }

    /// Runs `work` to its end, even if the client hangs up or the server is told to stop.
    pub(super) async fn detached<T, F>(
        self: Arc<Self>,
        work: impl FnOnce(Arc<Self>) -> F,
    ) -> Result<T, Denial>
    where
        T: Send + 'static,
        F: Future<Output = Result<T, Denial>> + Send + 'static,
    {
        let busy = self.store.lifecycle.busy();
        let work = work(self);
        let task = tokio::spawn(async move {
            let _busy = busy;
            work.await
        });
        task.await.map_err(Error::internal)?
    }
}

async fn in_time<T>(check: impl Future<Output = Result<T, Denial>>) -> Result<T, Denial> {
    timeout(LONGEST_CHECK, check)
        .await
        .map_err(|_| Error::fault("the user's check took too long"))?
}

/// Logs why there is no telling, and gives what a client or a user may be told.
pub(super) fn undecided(error: &Error) -> String {
    tracing::error!(error = &*error.report(), "a sign-in could not be checked with the provider");
    "The sign-in cannot be checked just now. Try again in a moment.".to_owned()
}

impl Verifier for Arc<Grants> {
    fn verify(&self, token: &str) -> impl Future<Output = Result<Option<Caller>>> + Send {
        self.store.caller_of(token)
    }
}

impl TokenKeeper for Grants {
    fn fresh(self: Arc<Self>, id: String) -> BoxFuture<'static, Result<UserToken>> {
        let provider = self.provider.kind;
        Box::pin(async move {
            match self.with_fresh_token(id).await {
                Ok(grant) => Ok(UserToken {
                    provider,
                    secret: grant.provider.access.into(),
                    serial: grant.serial,
                }),
                Err(Denial::Refused(why)) => Err(Error::unauthorized(why)),
                Err(Denial::Undecided(error)) => Err(Error::unavailable(undecided(&error))),
            }
        })
    }

    fn reject(self: Arc<Self>, id: String, serial: u32) -> BoxFuture<'static, Result<()>> {
        Box::pin(async move {
            let is_hopeless = |grant: &Grant| {
                let is_second = |first: Rejection| {
                    first.serial < serial && now() < first.at + milliseconds(SECOND_REJECTION)
                };
                grant.provider.refresh.is_none() || grant.rejection.is_some_and(is_second)
            };
            // A token that has been replaced meanwhile says nothing of the new one.
            let note = |grant: &mut Grant| {
                let is_news = grant.serial == serial && !is_hopeless(grant);
                if is_news {
                    grant.rejection = Some(Rejection { serial, at: now() });
                }
                is_news
            };
            let grant = self.store.change(&id, note).await?;
            if grant.is_some_and(|grant| grant.serial == serial && is_hopeless(&grant)) {
                tracing::info!("a sign-in has ended, because the provider refuses its token");
                self.store.end(&id).await?;
            }
            Ok(())
        })
    }
}
