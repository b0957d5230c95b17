//! One occurrence: as the log keeps it, and as a client gets it.

use std::{
    sync::{Arc, OnceLock},
    time::{Duration, SystemTime},
};

use mcp_runtime_core::annotation::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{
    cursor::Cursor,
    definition::{AnyPayload, EventDetails, ParsePayload, RewritePayload},
};
use crate::{
    base::{Holder, Permit, Quota, Result, crypto},
    catalog::Item,
    protocol::json,
    store::{log::LogEntry, open_envelope},
};

/// An event's payload, as this release has it.
pub(super) struct PayloadType {
    pub(super) parse: ParsePayload,
    rewrite: RewritePayload,
    /// A short digest of its schema.
    pub(super) schema: String,
}

impl PayloadType {
    pub(super) fn of(item: &Item, event: &EventDetails) -> Self {
        let schema = item.descriptor.enforced_schemas().and_then(|(_, payload)| payload);
        let schema = crypto::digest(&[&json::text(&schema)])[..8].to_owned();
        Self { parse: event.parse, rewrite: event.rewrite, schema }
    }
}

/// An entry of the log, inside the store's envelope.
#[derive(Serialize, Deserialize)]
pub(super) struct OccurrenceRecord {
    pub(super) id: String,
    /// In milliseconds since 1970.
    pub(super) time: u64,
    /// That of the [`PayloadType`] which wrote `data`.
    pub(super) schema: String,
    pub(super) data: Box<RawValue>,
}

/// An entry that has been read, once for all the subscribers that are at the same place.
pub(super) struct Entry {
    pub(super) previous: Cursor,
    pub(super) cursor: Cursor,
    pub(super) bytes: usize,
    /// `None` if this program cannot read it, as when another release had another payload.
    pub(super) occurrence: Option<Occurrence>,
    permit: OnceLock<Permit>,
}

pub(super) struct Occurrence {
    id: String,
    timestamp: Timestamp,
    data: Box<RawValue>,
    pub(super) payload: AnyPayload,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct SentOccurrence<'a> {
    event_id: &'a str,
    name: &'a str,
    timestamp: &'a str,
    data: &'a RawValue,
    #[serde(skip_serializing_if = "Option::is_none")]
    cursor: Option<Cursor>,
    #[serde(rename = "_meta", skip_serializing_if = "Option::is_none")]
    meta: Option<&'a RawValue>,
}

impl Entry {
    pub(super) fn read(entry: &LogEntry, payload: &PayloadType) -> Self {
        Self {
            previous: Cursor(entry.previous),
            cursor: Cursor(entry.position),
            bytes: entry.text.len(),
            // The parser's words could quote the payload, so they go nowhere.
            occurrence: Occurrence::read(&entry.text, payload).ok(),
            permit: OnceLock::new(),
        }
    }

    /// Counts its text and its payload against the budget, until the last subscriber drops it.
    pub(super) fn count(&self, memory: &Arc<Quota>, holder: &Holder) {
        self.permit.get_or_init(|| memory.charge(2 * self.bytes, holder));
    }
}

impl Occurrence {
    fn read(text: &str, of: &PayloadType) -> Result<Self> {
        let OccurrenceRecord { id, time, schema, mut data } = open_envelope(text)?;
        let payload = (of.parse)(data.get())?;
        // What is sent must fit the schema that is listed now, and not the one of another release.
        if schema != of.schema {
            data = RawValue::from_string((of.rewrite)(data.get())?)?;
        }
        Ok(Self { id, timestamp: timestamp(time), data, payload })
    }

    pub(super) fn sent<'a>(&'a self, name: &'a str) -> SentOccurrence<'a> {
        let (event_id, timestamp) = (self.id.as_str(), self.timestamp.as_str());
        SentOccurrence { event_id, name, timestamp, data: &self.data, cursor: None, meta: None }
    }
}

impl<'a> SentOccurrence<'a> {
    /// As a stream or a webhook carries it.
    pub(super) fn at(self, cursor: Cursor, meta: Option<&'a RawValue>) -> Self {
        Self { cursor: Some(cursor), meta, ..self }
    }
}

pub(super) fn timestamp(milliseconds: u64) -> Timestamp {
    (SystemTime::UNIX_EPOCH + Duration::from_millis(milliseconds)).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_occurrence_and_a_cursor_of_format_1_still_open() {
        let sample = include_str!("samples/occurrence-1.json");
        let of = PayloadType {
            parse: |_| Ok(Arc::new(())),
            rewrite: |_| unreachable!("it has this schema"),
            schema: "q1Zx_8Ab".to_owned(),
        };
        let occurrence = Occurrence::read(sample, &of).unwrap();
        let cursor = Cursor::parse("1.42.00c0ffee00c0ffee");
        assert_eq!(
            json::text(&SentOccurrence { cursor, ..occurrence.sent("issue.opened") }),
            r#"{"eventId":"evt_1","name":"issue.opened","timestamp":"2026-12-25T20:38:29.636Z","data":{"number":7},"cursor":"1.42.00c0ffee00c0ffee"}"#
        );
    }
}
