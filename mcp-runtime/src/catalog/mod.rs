//! A server's items: their definitions, their typed descriptors, the registry that holds them, and
//! the view that one request has of them.

#[doc(hidden)]
mod arguments;
#[doc(hidden)]
pub(crate) mod callback;
#[doc(hidden)]
pub(crate) mod definition;
mod descriptor;
mod dynamic;
#[doc(hidden)]
mod entry;
#[doc(hidden)]
pub(crate) mod failure;
mod handle;
mod index;
mod info;
mod input_schema;
mod item;
mod offers;
#[doc(hidden)]
pub(crate) mod parameter;
mod registry;
#[doc(hidden)]
pub(crate) mod returns;
mod signature;
mod source;
mod variables;
mod view;

pub use arguments::Arguments;
pub(crate) use arguments::resolved::KeptDefaults;
pub use definition::{Definition, Hint, TaskMode, Work};
pub(crate) use descriptor::Descriptor;
#[cfg(feature = "mount")]
pub(crate) use dynamic::describe;
pub use dynamic::{DynamicPrompt, DynamicResource, DynamicTool};
pub use entry::{Absent, Claim, Entry, EventClaim, Listable, Space, ToolLink, Unmarked};
pub use handle::Catalog;
pub use info::{ItemInfo, NewItem};
pub(crate) use item::{Item, ItemDetails, ResourceDetails, list_and_key};
pub(crate) use offers::{Offer, Offers};
pub use registry::Fallback;
pub(crate) use registry::{CatalogOptions, ItemHook, Registry};
pub(crate) use returns::Output;
pub(crate) use signature::{Argument, Signature};
pub(crate) use source::BoxedSource;
pub use source::{ItemSource, SourcedItem};
pub(crate) use view::{Access, ListEntry, ListPart, SubscriptionTarget, View, not_found};
