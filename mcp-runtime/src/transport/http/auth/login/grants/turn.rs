//! Turns at asking the provider about one grant.
//!
//! A provider may end a refresh token as it is used. So it is asked by one replica at a time, under a
//! lock in the grant's record, and in a task that a client's hang-up cannot stop halfway.

use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::{
    super::{
        from_now,
        grant::{Grant, LOCK_LIFETIME},
        now,
        provider::{Denial, Endpoints},
    },
    Grants, unknown,
};
use crate::base::{Error, crypto};

/// Longer than the lock of a replica that has died, and shorter than clients wait.
pub(super) const LONGEST_WAIT: Duration = Duration::from_secs(20);
const LOOK_AGAIN: Duration = Duration::from_millis(50);

pub(super) struct ProviderTurn<'a> {
    id: &'a str,
    holder: String,
    pub(super) endpoints: Endpoints,
}

impl Grants {
    /// Waits for the grant's lock, unless another's turn has made it needless. Gives the grant too.
    pub(super) async fn take_turn<'a>(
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
    pub(super) async fn use_turn<T>(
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

    pub(super) async fn renew_provider_tokens(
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
}
