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
        if let Some(terms) = WebhookTerms::open(&self.keys, id, &record.sealed) {
            let body = json!({ "type": "terminated", "error": error::to_json(reason) }).to_string();
            tokio::spawn(Arc::clone(self).tell(id.to_owned(), record.owner, terms, body));
        }
        Ok(())
    }

    async fn tell(
        self: Arc<Self>,
        subscription: String,
        owner: String,
        terms: WebhookTerms,
        body: String,
    ) {
        let Ok(url) = parse_url(&terms.url) else { return };
        let id = format!("msg_terminated_{}", crypto::random_id());
        let is_final = |status: StatusCode| {
            status.is_success()
                || [StatusCode::GONE, StatusCode::PAYLOAD_TOO_LARGE].contains(&status)
        };
        for wait in ATTEMPTS {
            pause(wait).await;
            let opening = self.sender.opening(&owner, &url).await;
            let secrets = &terms.secrets();
            let post = Post { subscription: &subscription, id: &id, secrets, body: body.clone() };
            if opening.post(post).await.is_ok_and(|receipt| is_final(receipt.status)) {
                return;
            }
        }
    }
}
