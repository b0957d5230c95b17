//! The author's async functions that run outside any request, and may take the server's state.

use std::any::type_name;

use super::State;
use crate::base::{BoxFuture, Error, Result, States};

/// An async function of an `Input` and of a [`State`] for each type in the tuple `Taken`.
#[diagnostic::on_unimplemented(
    message = "this function has the wrong shape",
    label = "needs an async function of a `{Input}` that gives a `mcp_runtime::Result`",
    note = "it may take up to three `State<T>` after the `{Input}`"
)]
pub trait StateFn<Input, Output, Taken>: Send + Sync + 'static {
    /// Fails if a state is missing.
    fn start(
        &self,
        input: Input,
        states: StateSource<'_>,
    ) -> Result<BoxFuture<'static, Result<Output>>>;
}

#[derive(Clone, Copy)]
pub struct StateSource<'a>(pub(crate) &'a States);

impl StateSource<'_> {
    pub(super) fn get<T: Send + Sync + 'static>(self) -> Result<State<T>> {
        let missing = || Error::text(format!("the server has no state `{}`", type_name::<T>()));
        self.0.get().map(State).ok_or_else(missing)
    }
}

macro_rules! taking {
    ($($state:ident)*) => {
        #[diagnostic::do_not_recommend]
        impl<F, Input, Output, Fut, $($state),*> StateFn<Input, Output, ($($state,)*)> for F
        where
            F: Fn(Input, $(State<$state>),*) -> Fut + Send + Sync + 'static,
            Fut: Future<Output = Result<Output>> + Send + 'static,
            $($state: Send + Sync + 'static),*
        {
            #[allow(unused_variables, reason = "one function takes no state")]
            fn start(
                &self,
                input: Input,
                states: StateSource<'_>,
            ) -> Result<BoxFuture<'static, Result<Output>>> {
                Ok(Box::pin(self(input, $(states.get::<$state>()?),*)))
            }
        }
    };
}

taking!();
taking!(A);
taking!(A B);
taking!(A B C);
