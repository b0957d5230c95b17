//! A mark in the store that only one request can set, whichever replicas the others reach.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Questions;
use crate::{
    base::{Limits, Result},
    store::{Stored, Table, WhenFull},
};

#[derive(Serialize, Deserialize)]
struct Claim {}

impl Stored for Claim {
    const TABLE: Table = Table { name: "rounds", noun: "rounds", when_full: WhenFull::Evict };

    fn capacity(limits: &Limits) -> usize {
        limits.sessions
    }

    fn ttl(&self, limits: &Limits) -> Duration {
        limits.state_ttl
    }
}

/// Whether this is the first claim on `id`.
pub(super) async fn claim(questions: &Questions, id: &str) -> Result<bool> {
    let first = |taken: Option<Claim>| Ok(taken.is_none().then_some(Claim {}));
    Ok(questions.store.update(id, first).await?.is_some())
}

#[cfg(test)]
mod tests {
    use super::Claim;
    use crate::store::{envelope, open_envelope};

    #[test]
    fn a_claim_of_format_1_is_read_and_written_alike() {
        let sample = r#"{"format":1,"record":{}}"#;
        assert_eq!(envelope(&open_envelope::<Claim>(sample).unwrap()), sample);
    }
}
