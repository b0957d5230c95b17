//! An endpoint's consent, without which a subscriber could flood anyone with the server's requests.

use std::{collections::HashMap, time::Duration};

use reqwest::Url;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::time::{Instant, timeout};

use super::{
    Failure, Webhooks,
    sender::{Post, Receipt, TIMEOUT},
    signature::Secret,
};
use crate::{
    base::{Holder, Limits, Result, Usage, crypto, milliseconds},
    features::events::error,
    store::{Stored, Table, WhenFull},
};

/// How many challenges one host may leave unanswered in a [`PERIOD`].
const MOST_UNANSWERED: usize = 64;
const PERIOD: Duration = Duration::from_mins(1);

/// That a URL has agreed to one caller's webhooks. Its key is a digest of the two.
#[derive(Serialize, Deserialize)]
struct Consent {}

impl Stored for Consent {
    const TABLE: Table =
        Table { name: "callbacks", noun: "verified callbacks", when_full: WhenFull::Evict };

    fn capacity(limits: &Limits) -> usize {
        limits.webhooks.max(1)
    }

    fn ttl(&self, limits: &Limits) -> Duration {
        limits.webhook_ttl
    }
}

/// The challenges of this period that have had no echo, by host.
#[derive(Default)]
pub(super) struct Challenges {
    period_ends: Option<Instant>,
    unanswered: HashMap<String, Usage>,
}

impl Challenges {
    /// Counts one more, and gives the end of its period.
    fn begin(&mut self, host: &str, holder: &Holder) -> Result<Instant> {
        let now = Instant::now();
        if self.period_ends.take_if(|end| *end <= now).is_some() {
            self.unanswered.clear();
        }
        let end = *self.period_ends.get_or_insert(now + PERIOD);
        let usage = self.unanswered.entry(host.to_owned()).or_default();
        if !usage.admits(1, holder, MOST_UNANSWERED) {
            let message = "this host has left too many challenges unanswered: try in a minute";
            let error = error::exhausted("verification", MOST_UNANSWERED, message);
            let mut data = error.data().cloned().unwrap_or_default();
            data["retryAfterMs"] = milliseconds(end - now).into();
            return Err(error.with_data(data));
        }
        usage.change(holder, 0, 1);
        Ok(end)
    }

    fn answered(&mut self, host: &str, holder: &Holder, period_ends: Instant) {
        if self.period_ends == Some(period_ends)
            && let Some(usage) = self.unanswered.get_mut(host)
        {
            usage.change(holder, 1, 0);
        }
    }
}

impl Webhooks {
    /// Challenges `url`, unless it has agreed to this caller's webhooks lately.
    pub(super) async fn verify(
        &self,
        holder: &Holder,
        subscription: &str,
        url: &Url,
        secret: &Secret,
    ) -> Result<()> {
        let owner = holder.name().unwrap_or_default();
        let key = crypto::digest(&[owner, url.as_str()]);
        if self.store.load::<Consent>(&key).await?.is_some() {
            return Ok(());
        }
        let host = url.host_str().unwrap_or_default().trim_end_matches('.');
        let period_ends = self.challenges.lock().begin(host, holder)?;
        let challenge = crypto::random_id();
        let id = format!("msg_verification_{}", crypto::random_id());
        let body = json!({ "type": "verification", "challenge": challenge }).to_string();
        let post = Post { subscription, id: &id, secrets: &[secret], body };
        let ask = async {
            let opening = timeout(TIMEOUT, self.sender.opening(owner, url)).await;
            check_echo(&opening.map_err(|_| Failure::Timeout)?.post(post).await?, &challenge)
        };
        ask.await.map_err(error::callback_failed)?;
        self.challenges.lock().answered(host, holder, period_ends);
        self.store.update(&key, |_| Ok(Some(Consent {}))).await.map(drop)
    }
}

fn check_echo(answer: &Receipt, challenge: &str) -> Result<(), Failure> {
    #[derive(Deserialize)]
    struct Echo {
        challenge: String,
    }

    if !answer.status.is_success() {
        return Err(Failure::of_status(answer.status));
    }
    // The time that comparing digests takes says nothing of the challenge.
    match serde_json::from_slice::<Echo>(&answer.body) {
        Ok(echo) if crypto::digest(&[&echo.challenge]) == crypto::digest(&[challenge]) => Ok(()),
        _ => Err(Failure::ChallengeFailed),
    }
}
