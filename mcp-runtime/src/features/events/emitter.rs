//! How an author tells that something has happened.

use std::{
    any::{TypeId, type_name},
    fmt,
    marker::PhantomData,
    sync::Arc,
    time::SystemTime,
};

use serde::Serialize;
use serde_json::value::RawValue;
use tokio::runtime::Handle;

use super::{Events, channel::Channel, occurrence::OccurrenceRecord};
use crate::{
    base::{Error, Result, crypto, milliseconds},
    protocol::{json, writer},
    request::{FromContext, RequestContext, Requirement},
};

/// With its id and its name, a payload then fits the 256 KiB that a webhook's receiver must take.
const LARGEST_PAYLOAD: usize = 254 * 1024;
const LONGEST_ID: usize = 256;
const YEAR_10000_MS: u64 = 253_402_300_800_000;

/// Emits the [`event`](crate::event) whose payload is `T`.
///
/// Take it as a parameter, or get it from [`Server::emitter`](crate::Server::emitter) for
/// background work. It is cheap to clone. A server whose items take an emitter must list its event,
/// or it does not compile.
pub struct Emitter<T> {
    channel: Arc<Channel>,
    /// `None` stands for the time of each `emit`.
    occurred: Option<SystemTime>,
    /// For a thread of the author's own.
    runtime: Option<Handle>,
    payload: PhantomData<fn(T)>,
}

impl<T: 'static> Emitter<T> {
    pub(crate) fn new(events: &Events) -> Result<Self> {
        let channel = events.channel(TypeId::of::<T>(), type_name::<T>())?;
        Ok(Self {
            channel,
            occurred: None,
            runtime: Handle::try_current().ok(),
            payload: PhantomData,
        })
    }

    /// An emitter whose occurrences have `time` as their `timestamp`, for what the server learns of
    /// late. It changes neither their order nor how long they are kept.
    #[must_use]
    pub fn occurred_at(&self, time: impl Into<SystemTime>) -> Self {
        Self { occurred: Some(time.into()), ..self.clone() }
    }
}

impl<T: Serialize> Emitter<T> {
    /// Returns once the occurrence is in the store's log. It waits for no subscriber.
    ///
    /// Fails if the store is away, or the payload's JSON is over 254 KiB or cannot be read back.
    pub async fn emit(&self, payload: T) -> Result<()> {
        self.emit_with_id(crypto::random_id(), payload).await
    }

    /// Like [`emit`](Self::emit), under the upstream's own id, of 1 to 256 bytes. A client drops an
    /// occurrence whose id it has seen, so one that is emitted again does no harm.
    pub async fn emit_with_id(&self, id: impl Into<String>, payload: T) -> Result<()> {
        let record = self.record(id.into(), &payload)?;
        self.channel.append(&record).await
    }

    /// [`emit`](Self::emit), for a plain `fn` or a thread.
    ///
    /// # Panics
    ///
    /// In async code, as tokio's `blocking_send` does.
    pub fn blocking_emit(&self, payload: T) -> Result<()> {
        self.blocking_emit_with_id(crypto::random_id(), payload)
    }

    /// [`emit_with_id`](Self::emit_with_id), for a plain `fn` or a thread.
    ///
    /// # Panics
    ///
    /// In async code.
    pub fn blocking_emit_with_id(&self, id: impl Into<String>, payload: T) -> Result<()> {
        let runtime = Handle::try_current().ok().or_else(|| self.runtime.clone());
        let missing = || Error::fault("take this `Emitter` inside the server's tokio runtime");
        runtime.ok_or_else(missing)?.block_on(self.emit_with_id(id, payload))
    }

    fn record(&self, id: String, payload: &T) -> Result<OccurrenceRecord> {
        let name = &self.channel.name;
        let refuse = |why: String| Error::text(format!("cannot emit `{name}`: {why}"));
        if !(1..=LONGEST_ID).contains(&id.len()) {
            return Err(refuse(format!(
                "its id must have 1 to {LONGEST_ID} bytes, not {}",
                id.len()
            )));
        }
        let data = writer::to_json_of("its payload", payload)
            .map_err(|error| refuse(error.message().to_owned()))?;
        if data.len() > LARGEST_PAYLOAD {
            return Err(refuse(format!(
                "its payload has {} bytes, over the limit of {LARGEST_PAYLOAD}: send an id, and \
                 let a tool give the rest",
                data.len()
            )));
        }
        if let Err(error) = (self.channel.payload.parse)(&data) {
            let reason = json::reason(&error);
            return Err(refuse(format!("its payload cannot be read from its own JSON: {reason}")));
        }
        let occurred = self.occurred.unwrap_or_else(SystemTime::now);
        let time = occurred.duration_since(SystemTime::UNIX_EPOCH).ok().map(milliseconds);
        let time = time.filter(|time| *time < YEAR_10000_MS);
        let time = time.ok_or_else(|| refuse("its time must be from 1970 to 9999".to_owned()))?;
        let schema = self.channel.payload.schema.clone();
        Ok(OccurrenceRecord { id, time, schema, data: RawValue::from_string(data)? })
    }
}

impl<T: 'static> FromContext for Emitter<T> {
    fn from_context(ctx: &RequestContext) -> Result<Self> {
        Self::new(&*ctx.exchange().service()?)
    }

    fn requirement() -> Requirement {
        Requirement::Service(TypeId::of::<T>(), type_name::<T>())
    }
}

impl<T> Clone for Emitter<T> {
    fn clone(&self) -> Self {
        Self { channel: Arc::clone(&self.channel), runtime: self.runtime.clone(), ..*self }
    }
}

impl<T> fmt::Debug for Emitter<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Emitter").field("event", &self.channel.name).finish_non_exhaustive()
    }
}
