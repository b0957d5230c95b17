//! The check of a bearer token, and the scopes that stand for others.

use std::sync::Arc;

use crate::{
    base::{BoxFuture, Error, Result, States, workers::unless_panicking},
    request::{Caller, StateFn, StateSource},
};

/// Tells who holds a bearer token: by API key, by introspection, or in any other way.
///
/// With a verifier, every HTTP request needs `Authorization: Bearer …`, but for those to `anonymous`
/// items. A function may take [`State`](crate::State) after the token.
///
/// ```
/// use mcp_runtime::{Caller, prelude::*};
/// # async fn look_up(_: &str) -> mcp_runtime::Result<Option<String>> { Ok(None) }
///
/// async fn by_api_key(token: String) -> mcp_runtime::Result<Option<Caller>> {
///     let user = look_up(&token).await?;
///     Ok(user.map(|name| Caller::new(name).with_scopes(["notes:read"])))
/// }
///
/// let server = server![].verifier(by_api_key).build()?;
/// # Ok::<(), mcp_runtime::Error>(())
/// ```
pub trait Verifier: Send + Sync + 'static {
    /// Gives the caller, or `None` for a token that is not valid (401). An `Err` means that there
    /// is no telling: the request is refused with 503, and the error is logged.
    fn verify(&self, token: &str) -> impl Future<Output = Result<Option<Caller>>> + Send;
}

impl<F, Fut> Verifier for F
where
    F: Fn(String) -> Fut + Send + Sync + 'static,
    Fut: Future<Output = Result<Option<Caller>>> + Send,
{
    fn verify(&self, token: &str) -> impl Future<Output = Result<Option<Caller>>> + Send {
        self(token.to_owned())
    }
}

/// A [`Verifier`], or an async function of a token and up to three [`State`](crate::State)s.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot verify a token",
    label = "needs a `Verifier`, or an async function like the one below",
    note = "write `async fn f(token: String) -> mcp_runtime::Result<Option<Caller>>`; it may take \
            `State<T>` after the token"
)]
pub trait IntoVerifier<Taken> {
    fn into_verifier(self) -> BoxedVerifier;
}

#[diagnostic::do_not_recommend]
impl<V: Verifier> IntoVerifier<()> for V {
    fn into_verifier(self) -> BoxedVerifier {
        BoxedVerifier::new(self)
    }
}

macro_rules! taking {
    ($($state:ident)*) => {
        #[diagnostic::do_not_recommend]
        impl<F, $($state),*> IntoVerifier<($($state,)*)> for F
        where
            F: StateFn<String, Option<Caller>, ($($state,)*)>,
        {
            fn into_verifier(self) -> BoxedVerifier {
                BoxedVerifier(Box::new(move |token, states| self.start(token, states)))
            }
        }
    };
}

taking!(A);
taking!(A B);
taking!(A B C);

type Verification = BoxFuture<'static, Result<Option<Caller>>>;
type Start = dyn Fn(String, StateSource<'_>) -> Result<Verification> + Send + Sync;

/// Any verifier. Its panic is an error.
pub struct BoxedVerifier(Box<Start>);

impl BoxedVerifier {
    pub(crate) fn new(verifier: impl Verifier) -> Self {
        let verifier = Arc::new(verifier);
        Self(Box::new(move |token, _| {
            let verifier = Arc::clone(&verifier);
            Ok(Box::pin(async move { verifier.verify(&token).await }))
        }))
    }

    pub(crate) async fn check(&self, token: &str, states: &States) -> Result<Option<Caller>> {
        // Within a future, so that a panic before the first await is caught too.
        let verification = async { self.0(token.to_owned(), StateSource(states))?.await };
        let verdict = unless_panicking(verification).await;
        verdict.unwrap_or_else(|| Err(Error::fault("the verifier panicked")))
    }
}

/// Pairs of a scope and one that it implies.
#[derive(Clone, Default)]
pub(crate) struct Hierarchy(pub(crate) Vec<(String, String)>);

impl Hierarchy {
    /// Grants what the caller's scopes imply, through any number of steps.
    pub(crate) fn widen(&self, mut caller: Caller) -> Caller {
        while let Some((_, narrow)) = self
            .0
            .iter()
            .find(|(broad, narrow)| caller.has_scope(broad) && !caller.has_scope(narrow))
        {
            caller = caller.with_scopes([narrow]);
        }
        caller
    }
}
