//! What a handshake client has agreed with the server, and the little state that it has set.

use std::{
    collections::BTreeSet,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use mcp_runtime_core::{
    revision::{LATEST_HANDSHAKE, Revision},
    wire::{ClientCapabilities, Implementation, LogLevel, Object},
};
use serde::{Deserialize, Serialize};

use super::Exchange;
use crate::{
    base::{Error, Holder, Limits, Lock, Result, Signal},
    store::{Records, Stored, Table, WhenFull},
};

/// Where a session's [`SessionRecord`] is kept.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Storage {
    /// With the connection, which is the session.
    Connection,
    Store,
    /// An HTTP request came without a session id.
    None,
}

pub(crate) struct Session {
    key: String,
    pub(crate) storage: Storage,
    terms: Lock<Terms>,
    record: Lock<SessionRecord>,
    /// The client can send nothing more, so no question will be answered.
    pub(crate) hung_up: Signal,
    /// The connection's other requests are done, so its subscriptions are to end.
    pub(crate) closed: Signal,
}

#[derive(Clone)]
pub(crate) struct Terms {
    pub(crate) revision: Revision,
    pub(crate) capabilities: ClientCapabilities,
    pub(crate) client: Option<Implementation>,
}

impl Terms {
    /// The terms of a client that has declared nothing.
    pub(crate) fn of(revision: Revision) -> Self {
        Self { revision, capabilities: ClientCapabilities::default(), client: None }
    }
}

/// What the client has set. Most sessions set nothing, and have no record.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct SessionRecord {
    pub(crate) log_level: Option<LogLevel>,
    pub(crate) subscriptions: BTreeSet<String>,
    /// The client's capabilities as it declared them, where something may ask for them.
    #[serde(skip_serializing_if = "Object::is_empty")]
    pub(crate) declared: Object,
}

impl Stored for SessionRecord {
    const TABLE: Table =
        Table { name: "sessions", noun: "sessions with state", when_full: WhenFull::Refuse };

    /// The key of a stored session ends in its caller's fingerprint.
    fn holder(&self, key: &str) -> Holder {
        Holder::new(key.split_once('.').unwrap_or_default().1)
    }

    fn ttl(&self, limits: &Limits) -> Duration {
        limits.session_ttl
    }
}

impl Session {
    pub(crate) fn new(key: String, storage: Storage, terms: Terms, record: SessionRecord) -> Self {
        let (terms, record) = (Lock::new(terms), Lock::new(record));
        Self { key, storage, terms, record, hung_up: Signal::default(), closed: Signal::default() }
    }

    pub(crate) fn of_connection() -> Self {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let key = format!("connection {}", COUNT.fetch_add(1, Relaxed));
        Self::new(key, Storage::Connection, Terms::of(LATEST_HANDSHAKE), SessionRecord::default())
    }

    /// What events and the store know the session by.
    pub(crate) fn key(&self) -> &str {
        &self.key
    }

    pub(crate) fn terms(&self) -> (Revision, ClientCapabilities) {
        let terms = self.terms.lock();
        (terms.revision, terms.capabilities)
    }

    pub(crate) fn client(&self) -> Option<Implementation> {
        self.terms.lock().client.clone()
    }

    pub(super) fn client_is(&self, name: &str) -> bool {
        self.terms.lock().client.as_ref().is_some_and(|client| client.name == name)
    }

    pub(crate) fn log_level(&self) -> LogLevel {
        self.record.lock().log_level.unwrap_or(LogLevel::Info)
    }

    pub(super) fn declared(&self) -> Object {
        self.record.lock().declared.clone()
    }

    pub(crate) fn agree(&self, terms: Terms) {
        *self.terms.lock() = terms;
    }

    pub(crate) async fn change(
        &self,
        store: &Records,
        change: impl Fn(&mut SessionRecord) -> Result<()>,
    ) -> Result<()> {
        match self.storage {
            Storage::Connection => change(&mut self.record.lock()),
            Storage::Store => {
                let apply = |record: Option<SessionRecord>| {
                    let mut record = record.unwrap_or_default();
                    change(&mut record).map(|()| Some(record))
                };
                store.update(&self.key, apply).await.map(drop)
            }
            Storage::None => Err(no_session()),
        }
    }
}

/// Names one caller in one session, or in none. What is private to a party reaches no other.
pub(crate) fn party(holder: &Holder, session: Option<&str>) -> String {
    [holder.name(), session].map(Option::unwrap_or_default).join(" ")
}

fn no_session() -> Error {
    Error::invalid_params("this needs a session: send the `Mcp-Session-Id` that `initialize` gave")
}

impl Exchange {
    pub(crate) fn require_session(&self) -> Result<&Arc<Session>> {
        self.session().ok_or_else(no_session)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_of_format_1_still_opens() {
        let sample = include_str!("samples/session-1.json");
        let record: SessionRecord = crate::store::open_envelope(sample).unwrap();
        assert_eq!(record.log_level, Some(LogLevel::Debug));
        assert_eq!(record.subscriptions, ["wiki://pages/news".to_owned()].into());
    }

    #[test]
    fn a_record_of_format_1_with_capabilities_still_opens() {
        let sample = r#"{"format":1,"record":{"declared":{"com.example/ink":{}}}}"#;
        let record: SessionRecord = crate::store::open_envelope(sample).unwrap();
        assert!(record.declared.contains_key("com.example/ink"));
    }
}
