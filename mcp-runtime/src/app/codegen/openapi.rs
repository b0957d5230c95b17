//! What the code from `openapi!` names.

use std::marker::PhantomData;

pub use mcp_runtime_core::openapi::{BodyFormat, Place, Style};

use super::needs::{Has, Needs};
use crate::features::openapi::Upstream;
pub use crate::features::openapi::{
    define,
    operation::{Argument, Body, Operation, Server},
};

/// The set `Set` sends its requests to an `Upstream<Set>`.
pub struct WantsUpstream<Set>(PhantomData<Set>);

impl<Set, S: HasUpstream<Set, I, Next>, I, Next> Needs<S, I, Next> for WantsUpstream<Set> {}

#[diagnostic::on_unimplemented(
    message = "`{Set}` calls an API, but the server was never given an `Upstream<{Set}>`",
    label = "needs `.state(…)` with an `Upstream<{Set}>` before this",
    note = "write `server![…].state(mcp_runtime::Upstream::<{Set}>::new(url)?)`"
)]
pub trait HasUpstream<Set, I, Next> {}

#[diagnostic::do_not_recommend]
impl<Set, S: Has<Set, Upstream<Set>, I, Next>, I, Next> HasUpstream<Set, I, Next> for S {}
