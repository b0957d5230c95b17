//! A webhook subscription as the store keeps it. Its key is the subscription's id.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Failure, signature::Secret};
use crate::{
    base::{Error, Holder, Limits, Result, clock, crypto},
    features::events::{cursor::Cursor, error},
    protocol::{RpcRequest, StateKeys, json},
    request::{Caller, Identity, StoredRequest},
    store::{Stored, Table, WhenFull},
};

/// Times are in milliseconds since 1970.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct WebhookRecord {
    /// The caller's fingerprint.
    pub(super) owner: String,
    /// Random. With an entry's cursor it makes the id of a message, which so survives a takeover.
    pub(super) salt: String,
    /// Random, and new for each worker. One that finds another here has been replaced.
    pub(super) worker: String,
    pub(super) expires: u64,
    pub(super) refreshes: u64,
    /// The [`WebhookTerms`] of the latest refresh.
    pub(super) sealed: String,
    pub(super) progress: DeliveryState,
}

/// The part that the worker writes.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct DeliveryState {
    /// The endpoint has taken each occurrence up to here, or has been told of a gap.
    pub(super) watermark: Cursor,
    pub(super) last_delivery: Option<u64>,
    /// The latest failure, and since when there has been no success.
    pub(super) failing: Option<(Failure, u64)>,
    /// Delivery is paused, unless the record's number of refreshes has passed this.
    pub(super) suspended_at: Option<u64>,
}

impl Stored for WebhookRecord {
    const TABLE: Table =
        Table { name: "webhooks", noun: "webhook subscriptions", when_full: WhenFull::RefuseNew };

    fn capacity(limits: &Limits) -> usize {
        limits.webhooks
    }

    fn refusal(capacity: usize) -> Error {
        error::exhausted("subscriptions", capacity, Self::TABLE.full(capacity))
    }

    fn ttl(&self, _: &Limits) -> Duration {
        Duration::from_millis(self.expires.saturating_sub(clock::now()))
    }

    fn holder(&self, _: &str) -> Holder {
        Holder::new(&self.owner)
    }
}

/// What the subscriber said, and who they are. All of it is sealed: a URL, an argument and a claim
/// can be as secret as a key.
#[derive(Serialize, Deserialize)]
pub(super) struct WebhookTerms {
    pub(super) url: String,
    pub(super) secret: Secret,
    /// The secret before a rotation, and until when it signs too.
    pub(super) retiring: Option<(Secret, u64)>,
    /// The request, with only its name, its arguments and its `_meta`.
    request: StoredRequest,
    caller: Identity,
}

impl WebhookTerms {
    pub(super) fn new(
        request: &RpcRequest,
        caller: &Caller,
        url: &str,
        secret: Secret,
    ) -> Result<Self> {
        let name = json::text(&request.string_param("name")?);
        let arguments = json::object(request.arguments());
        let meta = json::object(request.meta());
        let params = json::object([("name", &*name), ("arguments", &arguments), ("_meta", &meta)]);
        let request =
            format!(r#"{{"jsonrpc":"2.0","id":0,"method":"events/subscribe","params":{params}}}"#);
        Ok(Self {
            url: url.to_owned(),
            secret,
            retiring: None,
            request: StoredRequest(request),
            caller: Identity::of(caller),
        })
    }

    pub(super) fn seal(&self, keys: &StateKeys, id: &str) -> Result<String> {
        keys.seal(&binding(id), self)
    }

    pub(super) fn open(keys: &StateKeys, id: &str, sealed: &str) -> Option<Self> {
        keys.open(&binding(id), sealed)
    }

    pub(super) fn request(&self) -> Result<RpcRequest> {
        self.request.clone().restore()
    }

    pub(super) fn caller(&self) -> Caller {
        self.caller.clone().restore()
    }

    /// The secrets that sign now.
    pub(super) fn secrets(&self) -> Vec<&Secret> {
        let retiring = self.retiring.iter().filter(|(_, until)| clock::now() < *until);
        [&self.secret].into_iter().chain(retiring.map(|(secret, _)| secret)).collect()
    }
}

/// Keeps sealed terms from being moved to another subscription's record.
fn binding(id: &str) -> String {
    crypto::digest(&["webhook", id])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::open_envelope;

    #[test]
    fn a_webhook_of_format_1_opens_only_with_its_key_and_its_id() {
        let record: WebhookRecord =
            open_envelope(include_str!("../samples/webhook-1.json")).unwrap();
        assert_eq!(record.progress.watermark.0.number, 42);
        assert_eq!(record.progress.failing, Some((Failure::Http5xx, 1_798_231_109_636)));
        let open = |digit: &str, id| {
            WebhookTerms::open(&StateKeys::parse(&digit.repeat(64)).unwrap(), id, &record.sealed)
        };
        let terms = open("a", "sub_sample").unwrap();
        assert_eq!(terms.url, "https://hooks.example/a");
        assert!(terms.secrets() == [&Secret::parse(&format!("whsec_{}", "A".repeat(32))).unwrap()]);
        let caller = Caller::new("ada").with_scopes(["read"]).with_secret("upstream", "sample");
        assert_eq!(terms.caller(), caller);
        assert_eq!(
            terms.request().unwrap().arguments().collect::<Vec<_>>(),
            [("label", r#""bug""#)]
        );
        assert!(open("b", "sub_sample").is_none() && open("a", "sub_other").is_none());
    }
}
