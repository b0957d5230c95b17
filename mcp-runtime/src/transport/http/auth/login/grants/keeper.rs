//! What requests need of their grant: the provider's token, and a note of why they were refused.

use std::{sync::Arc, time::Duration};

use mcp_runtime_core::name::Scope;

use super::{
    super::{
        from_now,
        grant::{Grant, Rejection},
        now,
        provider::Denial,
    },
    Grants,
    turn::LONGEST_WAIT,
    undecided, unknown, within,
};
use crate::{
    base::{BoxFuture, Error, Result, milliseconds},
    request::user_token::{TokenKeeper, UserToken},
};

/// How long a call waits for a new token while the old one is still good.
const SHORT_WAIT: Duration = Duration::from_secs(5);
/// How long calls then go on with the old one before the provider is asked again.
const RETRY_AFTER: Duration = Duration::from_secs(30);
/// If the token that has replaced a refused one is refused within this time, no other will do.
const SECOND_REJECTION: Duration = Duration::from_mins(5);
/// A refresh within this time of a 403 is the client's answer to it.
const STEP_UP: Duration = Duration::from_secs(10);

impl Grants {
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
                tracing::info!("a sign-in has ended, because the provider refuses its token");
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
