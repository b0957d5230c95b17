//! Keeps a call that is run again from acting twice, or on other values.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Conversation, Questions};
use crate::{
    base::{Error, Limits, Result},
    catalog::KeptDefaults,
    request::Exchange,
    store::{Stored, Table, WhenFull},
};

/// The step that holds a call's computed defaults. They are sealed, since one may be a credential.
const DEFAULTS: &str = "mcp-runtime/defaults";

impl Questions {
    /// Puts the call's computed defaults where a later run will find them.
    pub(super) fn keep_defaults(&self, exchange: &Exchange) -> Result<()> {
        let Some(kept) = exchange.used_slot::<KeptDefaults>() else { return Ok(()) };
        let sealed = self.keys.seal(DEFAULTS, &*kept.lock())?;
        exchange.slot::<Conversation>().lock().transcript.steps.insert(DEFAULTS.to_owned(), sealed);
        Ok(())
    }

    /// Gives the call the defaults of its earlier run, if it had one.
    pub(super) fn restore_defaults(&self, exchange: &Exchange) {
        let Some(conversation) = exchange.used_slot::<Conversation>() else { return };
        let sealed = conversation.lock().transcript.steps.get(DEFAULTS).cloned();
        if let Some(kept) = sealed.and_then(|sealed| self.keys.open(DEFAULTS, &sealed)) {
            *exchange.slot::<KeptDefaults>().lock() = kept;
        }
    }

    /// Lets the answers that came before a body start it only once, however often they are sent.
    pub(super) async fn claim_body(&self, exchange: &Exchange) -> Result<()> {
        let ids = {
            let slot = exchange.slot::<Conversation>();
            let conversation = slot.lock();
            [conversation.earlier_id.clone(), conversation.id.clone()]
        };
        for id in ids.iter().flatten() {
            if !claim(self, id).await? {
                return Err(Error::fault(
                    "this call has been started already with these answers, and may have been done: \
                     check that before you call again",
                ));
            }
        }
        Ok(())
    }
}

/// A mark in the store that only one request can set, whichever replicas the others reach.
#[derive(Default, Serialize, Deserialize)]
struct RoundClaim {}

impl Stored for RoundClaim {
    const TABLE: Table = Table { name: "rounds", noun: "rounds", when_full: WhenFull::Evict };

    fn ttl(&self, limits: &Limits) -> Duration {
        limits.state_ttl
    }
}

/// Whether this is the first claim on `id`.
pub(super) async fn claim(questions: &Questions, id: &str) -> Result<bool> {
    questions.store.claim::<RoundClaim>(id).await
}

#[cfg(test)]
mod tests {
    use super::{KeptDefaults, RoundClaim};
    use crate::{
        protocol::json,
        store::{envelope, open_envelope},
    };

    #[test]
    fn the_defaults_that_format_1_seals_are_read_and_written_alike() {
        let sample = r#"{"day":"\"2026-01-02\""}"#;
        assert_eq!(json::text(&json::parse::<KeptDefaults>(sample).unwrap()), sample);
    }

    #[test]
    fn a_claim_of_format_1_is_read_and_written_alike() {
        let sample = r#"{"format":1,"record":{}}"#;
        assert_eq!(envelope(&open_envelope::<RoundClaim>(sample).unwrap()), sample);
    }
}
