//! The life of a grant: its code, its refreshes, the provider's token for its requests, and its end.

mod store;

use std::{sync::Arc, time::Duration};

use mcp_runtime_core::{name::Scope, wire::Object};
use tokio::time::{sleep, timeout};

use super::{
    admission::Admission,
    from_now,
    grant::{CODE_LIFETIME, Grant, Issued, LOCK_LIFETIME, Rejection, head_of, id_of},
    now,
    provider::{Denial, Endpoints, Proofs, ProviderClient},
};
use crate::{
    base::{BoxFuture, Error, Result, crypto, milliseconds},
    request::{
        Caller, Identity,
        user_token::{TokenKeeper, UserToken},
    },
    transport::http::auth::Verifier,
};

pub(super) use store::GrantStore;

/// For a user's profile and their admission.
const LONGEST_CHECK: Duration = Duration::from_secs(15);

/// Longer than the lock of a replica that has died, and shorter than clients wait.
const LONGEST_WAIT: Duration = Duration::from_secs(20);
const LOOK_AGAIN: Duration = Duration::from_millis(50);

/// How long a call waits for a new token while the old one is still good.
const SHORT_WAIT: Duration = Duration::from_secs(5);
/// How long calls then go on with the old one before the provider is asked again.
const RETRY_AFTER: Duration = Duration::from_secs(30);
/// If the token that has replaced a refused one is refused within this time, no other will do.
const SECOND_REJECTION: Duration = Duration::from_mins(5);
/// A refresh within this time of a 403 is the client's answer to it.
const STEP_UP: Duration = Duration::from_secs(10);

pub(crate) struct Grants {
    pub(super) store: GrantStore,
    pub(super) provider: ProviderClient,
    pub(super) admission: Admission,
}

fn unknown() -> Denial {
    Denial::Refused("The sign-in is not known, or has ended. Sign in again.".to_owned())
}

impl Grants {
    /// Makes the grant of a user who has come back from the provider with `code`. Gives its family.
    pub(super) async fn begin(
        &self,
        client: &str,
        scopes: &[String],
        proofs: &Proofs,
        code: &str,
    ) -> Result<String, Denial> {
        let endpoints = self.provider.endpoints().await?;
        let redeemed = self.provider.redeem(&endpoints, code, proofs);
        let tokens = within(LONGEST_CHECK, redeemed).await?;
        let mut claims = Object::new();
        let check = async {
            let nonce = Some(proofs.nonce.as_str());
            let profile = self.provider.profile(&endpoints, &tokens, &mut claims, nonce).await?;
            let profile = profile.ok_or_else(|| self.provider.ended())?;
            Ok((profile.id.clone(), self.admission.admit(profile, scopes).await?))
        };
        let (user, caller) = within(LONGEST_CHECK, check).await?;
        let grant = Grant {
            client: client.to_owned(),
            asked: scopes.to_vec(),
            step_up_until: 0,
            caller: Identity::of(&caller),
            user,
            claims,
            provider: tokens,
            provider_scopes: endpoints.scopes,
            serial: 0,
            rejection: None,
            rotations: Vec::new(),
            lock: None,
            expires: from_now(CODE_LIFETIME),
        };
        let family = crypto::random_id();
        self.store.create(&id_of(&family), &grant).await?;
        tracing::info!(caller = caller.subject(), "a user has signed in");
        Ok(family)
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

    /// Whether the client of a refresh token has just been told to ask for more scopes. It is true
    /// once.
    pub(super) async fn take_step_up(&self, token: &str) -> Result<bool> {
        let Some(id) = head_of(token).map(id_of) else { return Ok(false) };
        let is_due = self.store.load(&id).await?.is_some_and(|grant| now() < grant.step_up_until);
        if is_due {
            self.store.change(&id, |grant| std::mem::take(&mut grant.step_up_until) > 0).await?;
        }
        Ok(is_due)
    }

    /// New tokens for a refresh token, if its user may still sign in.
    pub(super) async fn refresh(
        self: Arc<Self>,
        token: String,
        client: String,
    ) -> Result<Issued, Denial> {
        let deadline = from_now(LONGEST_WAIT);
        let refreshed = self.detached(|this| async move {
            let family = head_of(&token).ok_or_else(unknown)?;
            let id = id_of(family);
            let grant = this.store.load(&id).await?.filter(|grant| grant.client == client);
            let mut grant = grant.ok_or_else(unknown)?;
            if grant.is_current(&token) {
                grant = this.rotate(&id, family, &token, deadline).await?;
            }
            this.issue(&id, grant.issued_for(family, &token)).await
        });
        within(LONGEST_WAIT, refreshed).await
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

    /// After `deadline` the client has been told to try again, so its token must stay good.
    async fn rotate(
        &self,
        id: &str,
        family: &str,
        token: &str,
        deadline: u64,
    ) -> Result<Grant, Denial> {
        let (turn, grant) = self.take_turn(id, |grant| grant.is_current(token)).await?;
        let Some(turn) = turn else { return Ok(grant) };
        let check = async {
            let checked = self.check_user(&turn, grant).await?;
            if now() < deadline { Ok(checked) } else { Err(late()) }
        };
        let salt = crypto::random_id();
        self.use_turn(&turn, check, |grant, (caller, claims)| {
            if grant.is_current(token) {
                grant.caller = Identity::of(caller);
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
        if !turn.endpoints.scopes.iter().all(|scope| grant.provider_scopes.contains(scope)) {
            let why = "The server needs more permissions than before. Sign in again.";
            return Err(Denial::Refused(why.to_owned()));
        }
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
            match within(LONGEST_CHECK, check).await? {
                Some(caller) => return Ok((caller, grant.claims)),
                None => renews = true,
            }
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

fn late() -> Denial {
    Error::fault("the provider, or `Login::caller`, took too long").into()
}

async fn within<T>(
    time: Duration,
    work: impl Future<Output = Result<T, Denial>>,
) -> Result<T, Denial> {
    timeout(time, work).await.map_err(|_| late())?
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

/// A turn at asking the provider about one grant.
///
/// A provider may end a refresh token as it is used. So it is asked by one replica at a time, under a
/// lock in the grant's record, and in a task that a client's hang-up cannot stop halfway.
struct ProviderTurn<'a> {
    id: &'a str,
    holder: String,
    endpoints: Endpoints,
}

impl Grants {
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

    /// Keeps the lock while `work` runs, and then applies what it has brought. A refusal ends the grant.
    async fn use_turn<T>(
        &self,
        turn: &ProviderTurn<'_>,
        work: impl Future<Output = Result<T, Denial>>,
        apply: impl Fn(&mut Grant, &T),
    ) -> Result<Grant, Denial> {
        let outcome = tokio::select! {
            outcome = work => outcome,
            never = self.keep_lock(turn) => match never {},
        };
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

    async fn keep_lock(&self, turn: &ProviderTurn<'_>) -> std::convert::Infallible {
        let renew =
            |grant: &mut Grant| grant.is_locked_by(&turn.holder) && grant.try_lock(&turn.holder);
        loop {
            sleep(LOCK_LIFETIME / 4).await;
            if let Err(error) = self.store.change(turn.id, renew).await {
                tracing::warn!(%error, "the lock of a sign-in could not be renewed");
            }
        }
    }

    async fn renew_provider_tokens(
        &self,
        turn: &ProviderTurn<'_>,
        grant: &mut Grant,
    ) -> Result<(), Denial> {
        let replaced = grant.serial;
        let tokens = match self.provider.refresh(&turn.endpoints, &grant.provider).await {
            // One whose lock ran out while the store was away may have used the refresh token.
            Err(Denial::Refused(_))
                if self.store.load(turn.id).await?.is_some_and(|it| it.serial != replaced) =>
            {
                return Err(Error::fault("another replica has refreshed meanwhile").into());
            }
            tokens => tokens?,
        };
        let keep = |stored: &mut Grant| {
            let is_news = stored.serial == replaced;
            if is_news {
                stored.provider = tokens.clone();
                stored.serial += 1;
            }
            is_news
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

    async fn with_fresh_token(self: Arc<Self>, id: String) -> Result<Grant, Denial> {
        let grant = self.store.load(&id).await?.ok_or_else(unknown)?;
        if !grant.is_provider_token_due() {
            return Ok(grant);
        }
        let old = grant.serial;
        let is_needed = move |grant: &Grant| grant.serial == old && grant.is_provider_token_due();
        let renewed = Arc::clone(&self).detached(|this| {
            let id = id.clone();
            async move {
                let (turn, mut grant) = this.take_turn(&id, is_needed).await?;
                let Some(turn) = turn else { return Ok(grant) };
                this.use_turn(&turn, this.renew_provider_tokens(&turn, &mut grant), |_, ()| {})
                    .await
            }
        });
        let wait = if grant.is_provider_token_dead() { LONGEST_WAIT } else { SHORT_WAIT };
        match within(wait, renewed).await {
            Err(Denial::Undecided(error)) if !grant.is_provider_token_dead() => {
                tracing::warn!(%error, "the provider did not refresh a token that is about to expire");
                let postpone = |grant: &mut Grant| {
                    let is_due = is_needed(grant);
                    if is_due {
                        grant.provider.refresh_at = Some(from_now(RETRY_AFTER));
                    }
                    is_due
                };
                Ok(self.store.change(&id, postpone).await.ok().flatten().unwrap_or(grant))
            }
            renewed => renewed,
        }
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

    fn reject<'a>(&'a self, id: &'a str, serial: u32) -> BoxFuture<'a, Result<()>> {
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
            let grant = self.store.change(id, note).await?;
            if grant.is_some_and(|grant| grant.serial == serial && is_hopeless(&grant)) {
                tracing::warn!("a sign-in has ended, because the provider refuses its token");
                self.store.end(id).await?;
            }
            Ok(())
        })
    }

    fn step_up<'a>(&'a self, id: &'a str, scopes: &'a [Scope]) -> BoxFuture<'a, Result<()>> {
        let note = move |grant: &mut Grant| {
            let was_asked = |scope: &Scope| grant.asked.iter().any(|it| it == scope.as_str());
            let would_help = !scopes.iter().all(was_asked);
            if would_help {
                grant.step_up_until = from_now(STEP_UP);
            }
            would_help
        };
        Box::pin(async move { self.store.change(id, note).await.map(drop) })
    }
}
