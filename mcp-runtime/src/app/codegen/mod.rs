//! The names that generated code uses, as `mcp_runtime::__private`.

mod kind;
#[cfg(feature = "events")]
mod loss;
mod needs;
#[cfg(feature = "openapi")]
pub mod openapi;
mod text;
mod verdict;

pub use kind::{Inspect, Kind, Known};
#[cfg(feature = "events")]
pub use loss::{Depth, Fields, FullDepth, Loss, Nested, loss_of};
pub use mcp_runtime_core::annotation::is_priority;
#[cfg(feature = "login")]
pub use needs::LoginWith;
pub use needs::{Members, Needs, TakenBy, Wants, WantsSelf, receiver};
pub use verdict::{Portable, Verdict, first_flaw, is_at_most, require, table_size};

pub use super::{builder::builder, package::Package};
#[cfg(feature = "events")]
pub use crate::features::events::definition::{Authorization, Decision, PayloadOfOnlyOneEvent};
#[cfg(feature = "skills")]
pub use crate::features::skills::{Frontmatter, SkillFile};
pub use crate::{
    base::workers::block_on,
    catalog::{
        Absent, Arguments, Claim, Definition, Entry, EventClaim, Hint, Listable as Listed, Space,
        TaskMode, ToolLink, Unmarked, Work,
        callback::{Callback, Completer, Lister, Timestamper},
        failure::ErrorType,
        parameter::{Advertise, Declared, FromDefault, slot},
        returns::{
            Probe, PromptKind as Prompt, ResourceKind as Resource, Returned, ToolKind as Tool,
        },
    },
    features::questions::form::{Choice, Field, Sealed},
    schema::{
        Tagged, Underived,
        notes::{DefaultKind, FieldType, note_choice, note_default, note_flattened, note_variant},
        read_tagged,
    },
};

pub const HAS_RAW_SCHEMA: bool = cfg!(feature = "raw-schema");

/// Traits that must be in scope, under no name that could hide one of the author's.
pub mod methods {
    pub use super::kind::Otherwise as _;
    #[cfg(feature = "events")]
    pub use super::loss::Opaque as _;
    pub use crate::catalog::{
        failure::tiers::{
            AnyOther as _, AnyOtherError as _, Convertible as _, ConvertibleError as _,
            Standard as _, StandardError as _, WholeResult as _,
        },
        parameter::{Shown as _, Unshown as _},
        returns::tiers::{
            AnyData as _, DataResult as _, NestedResult as _, OptionalResult as _, Plain as _,
            PlainResult as _,
        },
    };
    #[cfg(feature = "events")]
    pub use crate::features::events::arguments::ReadAgain as _;
}
