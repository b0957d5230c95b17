//! Delivers one subscription, for as long as its record names this worker.
//!
//! The record is read before each attempt. So an unsubscribe, a new secret, an expiry and a takeover
//! all take effect at once, on whichever replica they happen.

use std::{convert::Infallible, sync::Arc, time::Duration};

use reqwest::{StatusCode, Url};
use serde_json::json;
use tokio::{
    task::JoinSet,
    time::{Instant, sleep, sleep_until},
};

use super::{
    Failure, Webhooks,
    record::{DeliveryState, WebhookRecord, WebhookTerms},
    sender::{Post, Receipt, parse_url},
    window::{Ticket, Window},
};
use crate::{
    base::{Cause, Error, Lock, Result, clock, crypto},
    features::events::{
        cursor::Cursor,
        error,
        occurrence::Entry,
        steps::{Step, Steps},
        subscriber::{AFTER_NO_VERDICT, BETWEEN_CHECKS, Subscriber},
        tail::Follower,
    },
    protocol::json,
    store::Lease,
};

const BETWEEN_SAVES: Duration = Duration::from_secs(3);
/// How often a worker with nothing to save looks whether its subscription is still there.
const BETWEEN_LOOKS: Duration = Duration::from_secs(15);
const LOOK_AGAIN: Duration = Duration::from_secs(1);
/// How many messages may be on their way, or waiting for another attempt.
const WINDOW: usize = 8;
/// The seconds before each attempt at one message.
pub(super) const ATTEMPTS: [u64; 5] = [0, 1, 5, 30, 120];
/// How long an endpoint that takes nothing is left alone, unless the subscription is refreshed.
const SUSPENSION: Duration = Duration::from_mins(1);
const LONGEST_RETRY_AFTER: Duration = Duration::from_hours(1);

pub(super) struct Worker {
    webhooks: Arc<Webhooks>,
    id: String,
    owner: String,
    salt: String,
    token: String,
    grant: Lock<Option<Arc<Grant>>>,
    window: Lock<Window>,
    /// Its watermark is that of the window.
    progress: Lock<DeliveryState>,
    /// What the endpoint has asked for with `Retry-After`.
    not_before: Lock<Instant>,
}

/// The terms of one refresh, opened.
struct Grant {
    refreshes: u64,
    terms: WebhookTerms,
    url: Url,
    /// An `Err` if this replica has no such event for them.
    subscriber: Result<Subscriber>,
}

enum Stop {
    /// The record is gone or is another worker's, or the server is.
    Over,
    /// The endpoint takes nothing just now, not even the news of a gap.
    Suspended,
    Terminated(Error),
}

/// What came of posting a message.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Fate {
    /// The endpoint took it, or said that it does not want it.
    Taken,
    TooLarge,
    /// The endpoint is busy, which says nothing against the message.
    PutOff,
    Failed,
}

impl Grant {
    fn subscriber(&self) -> Result<&Subscriber, Stop> {
        self.subscriber.as_ref().map_err(|reason| Stop::Terminated(reason.clone()))
    }
}

impl Worker {
    pub(super) fn new(webhooks: &Arc<Webhooks>, id: String, record: &WebhookRecord) -> Arc<Self> {
        Arc::new(Self {
            webhooks: Arc::clone(webhooks),
            id,
            owner: record.owner.clone(),
            salt: record.salt.clone(),
            token: record.worker.clone(),
            grant: Lock::default(),
            window: Lock::new(Window::new(record.progress.watermark)),
            progress: Lock::new(record.progress),
            not_before: Lock::new(Instant::now()),
        })
    }

    /// `is_authorized` if the request that made the record has just been.
    pub(super) async fn run(self: Arc<Self>, lease: Arc<Lease>, is_authorized: bool) {
        let lifecycle = &self.webhooks.events.lifecycle;
        let busy = lifecycle.busy_until_stopped();
        let Err(stop) = tokio::select! {
            () = lifecycle.stopping() => {
                self.save(self.progress_now()).await;
                if let Err(error) = self.webhooks.leases.hand_over(&lease.id).await {
                    tracing::debug!(%error, id = self.id, "a webhook was not handed over");
                }
                return;
            }
            stop = self.keep_saving(&lease) => stop,
            stop = self.deliver(is_authorized) => stop,
        };
        drop(busy);
        // The lease is left to lapse, because it may be a successor's by now.
        if let Stop::Terminated(reason) = stop
            && let Err(error) = self.webhooks.terminate(&self.id, &reason).await
        {
            // The record stays, so whoever takes it over comes here again.
            tracing::debug!(%error, id = self.id, "a webhook was not ended");
        }
    }

    /// The subscription as it is now. This waits for a store that is away.
    async fn current(&self) -> Result<Arc<Grant>, Stop> {
        let record = loop {
            self.webhooks.engine().map_err(|_| Stop::Over)?;
            let trip = self.webhooks.trips.acquire().await;
            let loaded = self.webhooks.store.load::<WebhookRecord>(&self.id).await;
            drop(trip);
            match loaded {
                Ok(record) => break record,
                Err(_) => sleep(LOOK_AGAIN).await,
            }
        };
        let is_ours = |it: &WebhookRecord| it.worker == self.token && clock::now() < it.expires;
        let WebhookRecord { refreshes, sealed, .. } = record.filter(is_ours).ok_or(Stop::Over)?;
        if let Some(known) = self.grant.lock().clone().filter(|it| it.refreshes >= refreshes) {
            return Ok(known);
        }
        let terms = WebhookTerms::open(&self.webhooks.keys, &self.id, &sealed);
        let Some((url, terms)) = terms.and_then(|it| Some((parse_url(&it.url).ok()?, it))) else {
            tracing::error!(id = self.id, "this replica lacks the state key that seals a webhook");
            return Err(Stop::Over);
        };
        let subscriber = self.webhooks.subscriber(&terms);
        let grant = Arc::new(Grant { refreshes, terms, url, subscriber });
        Ok(Arc::clone(self.grant.lock().insert(grant)))
    }

    async fn keep_saving(&self, lease: &Lease) -> Result<Infallible, Stop> {
        let mut saved = self.progress_now();
        let mut looked = Instant::now();
        loop {
            sleep(BETWEEN_SAVES).await;
            if lease.take_doubt() || looked.elapsed() >= BETWEEN_LOOKS {
                self.current().await?;
                looked = Instant::now();
            }
            let progress = self.progress_now();
            if progress != saved && self.save(progress).await {
                saved = progress;
            }
        }
    }

    fn progress_now(&self) -> DeliveryState {
        let watermark = self.window.lock().watermark();
        DeliveryState { watermark, ..*self.progress.lock() }
    }

    /// Returns whether the store answered.
    async fn save(&self, progress: DeliveryState) -> bool {
        let write = |record: Option<WebhookRecord>| {
            let record = record.filter(|it| it.worker == self.token && it.progress != progress);
            Ok(record.map(|record| WebhookRecord { progress, ..record }))
        };
        let _trip = self.webhooks.trips.acquire().await;
        let written = self.webhooks.store.update(&self.id, write).await;
        if let Err(error) = &written {
            tracing::debug!(%error, id = self.id, "the progress of a webhook was not stored");
        }
        written.is_ok()
    }

    async fn deliver(self: &Arc<Self>, mut is_authorized: bool) -> Result<Infallible, Stop> {
        loop {
            let grant = self.wait_out_suspension().await?;
            if !std::mem::take(&mut is_authorized) {
                while !self.check_access().await? {
                    sleep(AFTER_NO_VERDICT).await;
                }
            }
            let until_no_verdict = async {
                loop {
                    sleep(BETWEEN_CHECKS).await;
                    if !self.check_access().await? {
                        return Ok(());
                    }
                }
            };
            let interrupted = tokio::select! {
                checked = until_no_verdict => checked,
                Err(stop) = self.follow(&grant) => Err(stop),
            };
            match interrupted {
                Ok(()) => sleep(AFTER_NO_VERDICT).await,
                Err(Stop::Suspended) => {
                    tracing::warn!(id = self.id, "a webhook's endpoint takes nothing just now");
                    let refreshes = self.current().await?.refreshes;
                    self.progress.lock().suspended_at = Some(refreshes);
                }
                Err(stop) => return Err(stop),
            }
        }
    }

    async fn wait_out_suspension(&self) -> Result<Arc<Grant>, Stop> {
        let began = Instant::now();
        loop {
            let grant = self.current().await?;
            self.progress.lock().suspended_at.take_if(|_| began.elapsed() >= SUSPENSION);
            if self.progress.lock().suspended_at != Some(grant.refreshes) {
                return Ok(grant);
            }
            sleep(BETWEEN_SAVES).await;
        }
    }

    /// Returns whether there was a verdict. Without one nothing is sent, and nothing is ended.
    async fn check_access(&self) -> Result<bool, Stop> {
        let grant = self.current().await?;
        let Err(reason) = grant.subscriber()?.check_again().await else { return Ok(true) };
        match reason.cause() {
            _ if reason.is_transient() => Ok(false),
            Cause::InvalidParams => Err(Stop::Terminated(error::arguments_changed(&reason))),
            _ => Err(Stop::Terminated(reason)),
        }
    }

    /// Sends what follows the watermark.
    async fn follow(self: &Arc<Self>, grant: &Arc<Grant>) -> Result<Infallible, Stop> {
        let start = self.window.lock().restart();
        let mut follower = Follower::new(grant.subscriber()?, start);
        let mut sending = JoinSet::new();
        loop {
            let batch = tokio::select! {
                batch = follower.next() => batch,
                Some(sent) = sending.join_next() => {
                    sent.unwrap_or(Err(Stop::Suspended))?;
                    continue;
                }
            };
            let grant = self.current().await?;
            let subscriber = grant.subscriber()?;
            subscriber.check_view().map_err(Stop::Terminated)?;
            let mut steps = Steps::new(subscriber, &batch);
            while let Some(step) = steps.next().await {
                match step {
                    Step::Occurrence(entry, _) => {
                        self.begin(&mut sending, entry.cursor, Some(Arc::clone(entry))).await?;
                    }
                    Step::Gap(cursor) => self.begin(&mut sending, cursor, None).await?,
                    Step::Nothing(cursor) => self.window.lock().read = cursor,
                }
            }
        }
    }

    /// Starts to send an occurrence or, without one, a gap, once the window has room.
    async fn begin(
        self: &Arc<Self>,
        sending: &mut JoinSet<Result<(), Stop>>,
        cursor: Cursor,
        entry: Option<Arc<Entry>>,
    ) -> Result<(), Stop> {
        if sending.len() >= WINDOW
            && let Some(sent) = sending.join_next().await
        {
            sent.unwrap_or(Err(Stop::Suspended))?;
        }
        let this = Arc::clone(self);
        let ticket = self.window.lock().open(cursor);
        sending.spawn(async move { this.send(ticket, entry.as_deref()).await });
        Ok(())
    }

    /// An occurrence that is given up becomes a gap, so the watermark passes nothing untold.
    ///
    /// That gap is tried once, right after the last attempt. If the endpoint takes it, the fault is
    /// with the occurrence. If not, the endpoint is down, and the occurrence is sent again later.
    async fn send(&self, ticket: Ticket, entry: Option<&Entry>) -> Result<(), Stop> {
        let watermark = || self.window.lock().watermark_with(ticket);
        let gap_id = || format!("msg_gap_{}", crypto::random_id());
        let gap = |_: &str| json!({ "type": "gap", "cursor": watermark() }).to_string();
        let mut fate;
        if let Some(occurrence) = entry.and_then(|entry| entry.occurrence.as_ref()) {
            let id = format!("msg_{}", crypto::digest(&[&self.salt, &ticket.cursor.to_string()]));
            let body = |name: &str| json::text(&occurrence.sent(name).at(watermark(), None));
            fate = self.keep_posting(&id, body).await?;
            if matches!(fate, Fate::Failed | Fate::TooLarge) {
                fate = self.post(&gap_id(), gap).await?;
            }
        } else {
            fate = self.keep_posting(&gap_id(), gap).await?;
        }
        if fate != Fate::Taken {
            return Err(Stop::Suspended);
        }
        self.window.lock().acknowledge(ticket);
        Ok(())
    }

    async fn keep_posting(&self, id: &str, body: impl Fn(&str) -> String) -> Result<Fate, Stop> {
        let mut fate = Fate::Failed;
        for wait in ATTEMPTS {
            pause(wait).await;
            fate = self.post(id, &body).await?;
            if matches!(fate, Fate::Taken | Fate::TooLarge) {
                break;
            }
        }
        Ok(fate)
    }

    async fn post(&self, id: &str, body: impl Fn(&str) -> String) -> Result<Fate, Stop> {
        let not_before = || Some(*self.not_before.lock()).filter(|time| *time > Instant::now());
        while let Some(time) = not_before() {
            sleep_until(time).await;
        }
        // The URL is a part of the subscription's id, so every grant has the same.
        let earlier = self.grant.lock().clone().ok_or(Stop::Over)?;
        let opening = self.webhooks.sender.opening(&self.owner, &earlier.url).await;
        let grant = self.current().await?;
        let body = body(grant.subscriber()?.name());
        let post = Post { subscription: &self.id, id, secrets: &grant.terms.secrets(), body };
        Ok(self.note(&opening.post(post).await))
    }

    fn note(&self, posted: &Result<Receipt, Failure>) -> Fate {
        let mut progress = self.progress.lock();
        let (failure, fate) = match *posted {
            Ok(Receipt { status: StatusCode::GONE, .. }) => return Fate::Taken,
            Ok(Receipt { status, .. }) if status.is_success() => {
                progress.last_delivery = Some(clock::now());
                progress.failing = None;
                return Fate::Taken;
            }
            Ok(Receipt { status, retry_after, .. }) => {
                if let Some(wait) = retry_after {
                    let mut not_before = self.not_before.lock();
                    *not_before = (Instant::now() + wait.min(LONGEST_RETRY_AFTER)).max(*not_before);
                }
                let fate = match status {
                    StatusCode::PAYLOAD_TOO_LARGE => Fate::TooLarge,
                    _ if status == StatusCode::TOO_MANY_REQUESTS || retry_after.is_some() => {
                        Fate::PutOff
                    }
                    _ => Fate::Failed,
                };
                (Failure::of_status(status), fate)
            }
            Err(failure) => (failure, Fate::Failed),
        };
        let since = progress.failing.map_or_else(clock::now, |(_, since)| since);
        progress.failing = Some((failure, since));
        tracing::debug!(id = self.id, ?failure, "a webhook was not delivered");
        fate
    }
}

/// Sleeps for up to a quarter more than `seconds`, so that what failed together is not tried again
/// together. Even a sleep of no length would wait for the timer's next tick.
pub(super) async fn pause(seconds: u64) {
    if seconds > 0 {
        let [jitter] = crypto::random();
        sleep(Duration::from_millis(seconds * (1000 + u64::from(jitter)))).await;
    }
}
