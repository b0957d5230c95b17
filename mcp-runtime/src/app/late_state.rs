//! The functions that `state_with` takes.

use std::{fmt::Display, sync::Arc};

#[cfg(feature = "clap")]
use super::cli::author::OptionSet;
use crate::base::{AnyState, BoxFuture, Error, Maker, Result};

/// An async function that gives a `Result` of a server's state, for
/// [`state_with`](crate::ServerBuilder::state_with). It takes nothing or, with the feature `clap`,
/// one `clap::Args`. The compiler infers `Shape`.
///
/// Name this trait where `main` and a test make the state in different ways:
///
/// ```
/// use mcp_runtime::{Error, MakeState, prelude::*};
///
/// struct Pool;
///
/// fn app<Shape>(pool: impl MakeState<Shape, State = Pool>) -> mcp_runtime::Result<Server> {
///     server![].state_with(pool).build()
/// }
///
/// app(|| async { Ok::<_, Error>(Pool) })?;
/// # Ok::<(), Error>(())
/// ```
#[diagnostic::on_unimplemented(
    message = "`state_with` cannot make a state with `{Self}`",
    label = "needs an async function that gives a `Result` of the state",
    note = "it takes nothing or, with the feature `clap` of mcp-runtime, one `clap::Args`",
    note = "for a value that exists already, write `.state(value)`"
)]
pub trait MakeState<Shape>: Send + Sync + 'static {
    /// The `T` of [`State<T>`](crate::State).
    type State: Send + Sync + 'static;

    #[doc(hidden)]
    fn into_recipe(self) -> Recipe;
}

/// A [`MakeState`] without its types.
pub struct Recipe {
    pub(super) make: Maker,
    #[cfg(feature = "clap")]
    pub(super) options: Option<Arc<OptionSet>>,
}

#[diagnostic::do_not_recommend]
impl<F, Made, T, E> MakeState<()> for F
where
    F: Fn() -> Made + Send + Sync + 'static,
    Made: Future<Output = Result<T, E>> + Send + 'static,
    T: Send + Sync + 'static,
    E: Display + 'static,
{
    type State = T;

    fn into_recipe(self) -> Recipe {
        Recipe {
            make: Box::new(move || erased(self())),
            #[cfg(feature = "clap")]
            options: None,
        }
    }
}

#[cfg(feature = "clap")]
#[diagnostic::do_not_recommend]
impl<F, Options, Made, T, E> MakeState<(Options,)> for F
where
    F: Fn(Options) -> Made + Send + Sync + 'static,
    Options: clap::Args,
    Made: Future<Output = Result<T, E>> + Send + 'static,
    T: Send + Sync + 'static,
    E: Display + 'static,
{
    type State = T;

    fn into_recipe(self) -> Recipe {
        let set = OptionSet::of::<Options>();
        let options = Some(Arc::clone(&set));
        let make: Maker = Box::new(move || match set.parse() {
            Ok(options) => erased(self(options)),
            Err(error) => Box::pin(std::future::ready(Err(error))),
        });
        Recipe { make, options }
    }
}

fn erased<T: Send + Sync + 'static, E: Display + 'static>(
    made: impl Future<Output = Result<T, E>> + Send + 'static,
) -> BoxFuture<'static, Result<AnyState>> {
    Box::pin(async { Ok(Arc::new(made.await.map_err(Error::from_handler)?) as AnyState) })
}
