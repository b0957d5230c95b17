//! What a store must do.

use std::{collections::BTreeMap, time::Duration};

use super::{
    Inbox,
    log::{Log, LogPage, LogRange},
};
use crate::base::{BoxFuture, Result};

/// Where a server keeps what outlives a request, and how its replicas reach each other.
///
/// Implement it for a database of your own, hold it to [`check_store`](super::check_store), and give
/// it to [`ServerBuilder::store`](crate::ServerBuilder::store). It keeps four kinds of thing, and
/// understands none of them:
///
/// | Kind | Is | Holds |
/// |---|---|---|
/// | Records | Texts that expire, by table and key, with attachments | Tasks, sessions, webhooks |
/// | Leases | Ids that lapse unless they are renewed, by set | Who works on a task or a webhook |
/// | Logs | Texts in order, of which the oldest are dropped | The occurrences of events |
/// | Messages | Texts for the other replicas, which are not kept | Notifications, cancellations |
///
/// Each call is atomic, and all times are by one clock, which should be the database's. While the
/// database is away, a call fails within a few seconds with
/// [`Error::unavailable`](crate::Error::unavailable), and the server tries again or answers 503. A
/// call that failed may still have taken effect. Two servers of different names must not see each
/// other's data.
///
/// Most methods are one statement. With a pool of Postgres connections, `take` would be:
///
/// ```
/// use mcp_runtime::{Error, Result};
/// # struct Pool;
/// # impl Pool {
/// #     async fn text(&self, _: &str, _: [&str; 2]) -> std::io::Result<Option<String>> { Ok(None) }
/// # }
///
/// struct Postgres(Pool);
///
/// # trait Store { async fn take(&self, a: &str, b: &str, c: Option<&str>) -> Result<Option<String>>; }
/// impl Store for Postgres {
///     async fn take(&self, table: &str, key: &str, _: Option<&str>) -> Result<Option<String>> {
///         let sql = "DELETE FROM records WHERE kind = $1 AND key = $2 AND expires > now() \
///                    RETURNING value";
///         let taken = self.0.text(sql, [table, key]).await;
///         taken.map_err(|error| Error::unavailable("the store is away").with_source(error))
///     }
///
///     // …
/// }
/// ```
pub trait Store: Send + Sync + 'static {
    /// The record at `key` in each of `tables`. One that has expired is absent, here and below.
    fn get(
        &self,
        tables: &[&str],
        key: &str,
    ) -> impl Future<Output = Result<Vec<Option<String>>>> + Send;

    /// Sets a record, if the one that is there is still the expected one.
    fn swap(&self, swap: Swap<'_>) -> impl Future<Output = Result<Swapped>> + Send;

    /// Removes a record with its attachments, and gives it. Of several callers, only one gets it.
    /// `owner` is the record's, for a store that needs it to update an index.
    fn take(
        &self,
        table: &str,
        key: &str,
        owner: Option<&str>,
    ) -> impl Future<Output = Result<Option<String>>> + Send;

    /// How many records of `table` have this [`owner`](Swap::owner). It is asked only when the
    /// table is full.
    fn count(&self, table: &str, owner: &str) -> impl Future<Output = Result<usize>> + Send;

    /// Sets an attachment, if its record is still the expected one. Returns whether it was.
    fn attach(&self, attach: Attach<'_>) -> impl Future<Output = Result<bool>> + Send;

    /// A record's attachments, by name.
    fn attachments(
        &self,
        table: &str,
        key: &str,
    ) -> impl Future<Output = Result<BTreeMap<String, String>>> + Send;

    /// Makes each of the leases `ids` lapse `length` from now. Gives those that it had to add.
    fn renew(
        &self,
        set: &str,
        ids: &[String],
        length: Duration,
    ) -> impl Future<Output = Result<Vec<String>>> + Send;

    /// Removes a lease. Nothing else does: one that has lapsed stays.
    fn release(&self, set: &str, id: &str) -> impl Future<Output = Result<()>> + Send;

    /// Renews some of the leases that have lapsed, and gives their ids. Only one caller gets each.
    fn take_lapsed(
        &self,
        set: &str,
        length: Duration,
    ) -> impl Future<Output = Result<Vec<String>>> + Send;

    /// Adds an entry to a log, which is made if it is not there, and drops what is past its bounds.
    fn append(&self, log: Log<'_>, text: &str) -> impl Future<Output = Result<()>> + Send;

    /// The first entries whose numbers are above `range.after`, of those that are still kept, with
    /// none missing between them. A log that is not there is made, empty.
    fn read(&self, log: Log<'_>, range: LogRange) -> impl Future<Output = Result<LogPage>> + Send;

    /// Begins to put the messages of the other replicas into `inbox`. It is called once, within the
    /// tokio runtime, when the server begins to serve.
    fn start(&self, inbox: Inbox);

    /// Sends messages to every other replica, and not to this one.
    fn publish(&self, messages: &[String]) -> impl Future<Output = Result<()>> + Send;

    /// Prepares for the end of the process, when a transport stops serving. Calls may still follow.
    fn flush(&self) -> impl Future<Output = Result<()>> + Send {
        async { Ok(()) }
    }

    /// Whether what it keeps can be used when this process is gone. If not, it has no replicas.
    fn outlives_process(&self) -> bool {
        true
    }

    /// A key of 64 hex digits that all replicas get, for a server that is given no
    /// [`state_key`](crate::ServerBuilder::state_key).
    fn state_key(&self) -> Option<&str> {
        None
    }
}

/// The arguments of [`Store::swap`].
#[derive(Clone, Copy, Debug)]
pub struct Swap<'a> {
    /// The record's table.
    pub table: &'a str,
    /// Its key in that table.
    pub key: &'a str,
    /// The value that it must have now, or `None` if it must be absent.
    pub expected: Option<&'a str>,
    /// Its new value, which is never empty.
    pub value: &'a str,
    /// How long from now it expires.
    pub ttl: Duration,
    /// Whom [`Store::count`] counts it for. A record's owner never changes.
    pub owner: Option<&'a str>,
    /// How many records the table may have. It stops only a record that is new.
    pub capacity: usize,
    /// Whether a full table makes room, by dropping the records that expire first.
    pub evicts: bool,
    /// Whether the record's attachments stay and expire with it, or are removed now.
    pub keeps_attachments: bool,
    /// Whether a record that was accepted may grow past `Limits::stored_bytes`.
    pub(super) may_always_grow: bool,
}

/// What came of a [`Swap`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Swapped {
    /// The record is set.
    Done,
    /// The record was not the expected one.
    Conflict,
    /// The record is new, and its table is at its capacity.
    Full,
}

/// The arguments of [`Store::attach`]. An attachment is not read or written with its record, so it
/// can be large, and there can be many.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Attach<'a> {
    /// The record's table.
    pub table: &'a str,
    /// Its key in that table.
    pub key: &'a str,
    /// The value that the record must have.
    pub expected: &'a str,
    /// The attachment's name. It replaces one of the same name.
    pub name: &'a str,
    /// The attachment.
    pub value: &'a str,
}

macro_rules! backend {
    ($(fn $name:ident($($argument:ident: $type:ty),*) -> $output:ty;)*) => {
        /// Any [`Store`], as a trait object.
        #[allow(clippy::needless_lifetimes, clippy::elidable_lifetime_names, reason = "one pattern")]
        pub(crate) trait Backend: Send + Sync {
            $(fn $name<'a>(&'a self, $($argument: $type),*) -> BoxFuture<'a, Result<$output>>;)*
            fn start(&self, inbox: Inbox);
            fn outlives_process(&self) -> bool;
            fn state_key(&self) -> Option<&str>;
        }

        #[allow(clippy::needless_lifetimes, clippy::elidable_lifetime_names, reason = "one pattern")]
        impl<S: Store> Backend for S {
            $(fn $name<'a>(&'a self, $($argument: $type),*) -> BoxFuture<'a, Result<$output>> {
                Box::pin(Store::$name(self, $($argument),*))
            })*

            fn start(&self, inbox: Inbox) {
                Store::start(self, inbox);
            }

            fn outlives_process(&self) -> bool {
                Store::outlives_process(self)
            }

            fn state_key(&self) -> Option<&str> {
                Store::state_key(self)
            }
        }
    };
}

backend! {
    fn get(tables: &'a [&'a str], key: &'a str) -> Vec<Option<String>>;
    fn swap(swap: Swap<'a>) -> Swapped;
    fn take(table: &'a str, key: &'a str, owner: Option<&'a str>) -> Option<String>;
    fn count(table: &'a str, owner: &'a str) -> usize;
    fn attach(attach: Attach<'a>) -> bool;
    fn attachments(table: &'a str, key: &'a str) -> BTreeMap<String, String>;
    fn renew(set: &'a str, ids: &'a [String], length: Duration) -> Vec<String>;
    fn release(set: &'a str, id: &'a str) -> ();
    fn take_lapsed(set: &'a str, length: Duration) -> Vec<String>;
    fn append(log: Log<'a>, text: &'a str) -> ();
    fn read(log: Log<'a>, range: LogRange) -> LogPage;
    fn publish(messages: &'a [String]) -> ();
    fn flush() -> ();
}
