//! The life of a grant: its code, its refreshes, and its end.

mod keeper;
mod store;
mod turn;

use std::{sync::Arc, time::Duration};

use mcp_runtime_core::wire::Object;
pub(super) use store::GrantStore;
use tokio::time::timeout;
use turn::{LONGEST_WAIT, ProviderTurn};

use super::{
    admission::Admission,
    from_now,
    grant::{CODE_LIFETIME, Grant, Issued, head_of, id_of},
    now,
    provider::{Denial, Proofs, ProviderClient},
};
use crate::{
    base::{Error, Result, crypto},
    request::{Caller, StoredCaller},
    transport::http::auth::Verifier,
};

/// For a user's profile and their admission.
const LONGEST_CHECK: Duration = Duration::from_secs(15);

pub(crate) struct Grants {
    pub(super) store: GrantStore,
    pub(super) provider: ProviderClient,
    pub(super) admission: Admission,
}

/// What a user has agreed to, which the provider's code completes.
pub(super) struct Approval<'a> {
    pub(super) client: &'a str,
    pub(super) scopes: &'a [String],
    pub(super) proofs: &'a Proofs,
}

fn unknown() -> Denial {
    Denial::Refused("The sign-in is not known, or has ended. Sign in again.".to_owned())
}

impl Grants {
    /// Makes the grant of a user who has come back from the provider with `code`. Gives its family.
    pub(super) async fn begin(&self, consent: Approval<'_>, code: &str) -> Result<String, Denial> {
        let endpoints = self.provider.endpoints().await?;
        let redeemed = self.provider.redeem(&endpoints, code, consent.proofs);
        let tokens = within(LONGEST_CHECK, redeemed).await?;
        let mut claims = Object::new();
        let check = async {
            let nonce = Some(consent.proofs.nonce.as_str());
            let profile = self.provider.profile(&endpoints, &tokens, &mut claims, nonce).await?;
            let profile = profile.ok_or_else(|| self.provider.ended())?;
            Ok((profile.id.clone(), self.admission.admit(profile, consent.scopes).await?))
        };
        let (user, caller) = within(LONGEST_CHECK, check).await?;
        let grant = Grant {
            client: consent.client.to_owned(),
            asked: consent.scopes.to_vec(),
            step_up_until: 0,
            caller: StoredCaller::of(&caller),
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
