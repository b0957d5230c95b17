//! Ending a subscription from the server's side.

use std::sync::Arc;

use reqwest::StatusCode;
use serde_json::json;

use super::{
    Webhooks,
    record::{WebhookRecord, WebhookTerms},
    sender::{Post, parse_url},
    worker::{ATTEMPTS, pause},
};
use crate::{
    base::{Error, Holder, Result, crypto},
    features::events::error,
};

impl Webhooks {
    /// Removes the subscription, if there is one, and then tells its endpoint why.
    pub(super) async fn terminate(self: &Arc<Self>, id: &str, reason: &Error) -> Result<()> {
        let Some(record) = self.store.load::<WebhookRecord>(id).await? else { return Ok(()) };
        self.store.remove::<WebhookRecord>(id, &Holder::new(&record.owner)).await?;
        let Some(terms) = WebhookTerms::open(&self.keys, id, &record.sealed) else { return Ok(()) };
        let Ok(url) = parse_url(&terms.url) else { return Ok(()) };
        let body = json!({ "type": "terminated", "error": error::to_json(reason) }).to_string();
        let subscription = id.to_owned();
        let id = format!("msg_terminated_{}", crypto::random_id());
        let is_final = |status: StatusCode| {
            status.is_success()
                || [StatusCode::GONE, StatusCode::PAYLOAD_TOO_LARGE].contains(&status)
        };
        let this = Arc::clone(self);
        tokio::spawn(async move {
            for wait in ATTEMPTS {
                pause(wait).await;
                let opening = this.sender.opening(&record.owner, &url).await;
                let secrets = &terms.secrets();
                let post =
                    Post { subscription: &subscription, id: &id, secrets, body: body.clone() };
                if opening.post(post).await.is_ok_and(|receipt| is_final(receipt.status)) {
                    return;
                }
            }
        });
        Ok(())
    }
}
