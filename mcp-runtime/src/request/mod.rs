//! What a handler can reach: its context, its caller, its session, its outbox, and a slot for the
//! state of each feature.

mod caller;
mod choice;
mod client_wait;
mod context;
mod event;
mod exchange;
mod extract;
mod feed;
mod hub;
mod origin;
mod outbox;
mod report;
mod session;
#[allow(unreachable_pub, reason = "only the HTTP transport has public bounds that name it")]
mod stateful;
mod stored;
#[cfg(feature = "login")]
pub(crate) mod user_token;

pub use caller::Caller;
pub(crate) use caller::{Identity, Principal};
pub(crate) use choice::Choice;
pub use context::RequestContext;
pub(crate) use event::{Event, ExtensionTopic, Topic};
pub(crate) use exchange::{Exchange, Interrupt, Keep, Parked, Remainder, Services, out_of_memory};
pub use extract::{Extension, FromContext, Meta, State};
pub(crate) use extract::{PassedValues, Requirement};
pub(crate) use feed::{Changed, Feed};
pub(crate) use hub::{Hub, Mailslot, Tracked};
pub(crate) use origin::{Carrier, MirroredArgument, Origin};
pub(crate) use outbox::{Outbox, OutboxReader, ProgressReport};
pub(crate) use session::{Session, SessionRecord, Storage, Terms, party};
pub(crate) use stateful::{StateFn, StateSource};
pub(crate) use stored::StoredRequest;
#[cfg(feature = "login")]
pub(crate) use user_token::Token;
