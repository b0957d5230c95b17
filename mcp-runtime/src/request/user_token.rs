//! The user's own token at the provider that they have signed in with.

use std::{fmt, marker::PhantomData, sync::Arc};

use mcp_runtime_core::name::Scope;

use super::{Caller, FromContext, RequestContext, Requirement};
use crate::base::{BoxFuture, Cause, Error, Result};

/// Where users sign in: [`GitHub`], [`Google`], [`Entra`] or [`Oidc`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a provider that users can sign in with",
    label = "needs `GitHub`, `Google`, `Entra` or `Oidc`, from `mcp_runtime::login`"
)]
pub trait Provider: Send + Sync + 'static {
    #[doc(hidden)]
    const KIND: ProviderKind;
}

macro_rules! providers {
    ($(#[doc = $doc:literal] $name:ident $word:literal $title:literal)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum ProviderKind {
            $($name),*
        }

        impl ProviderKind {
            pub(crate) const ALL: &[Self] = &[$(Self::$name),*];

            /// As `MCP_LOGIN_PROVIDER` names it.
            pub(crate) fn word(self) -> &'static str {
                match self { $(Self::$name => $word),* }
            }
        }

        impl fmt::Display for ProviderKind {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(match self { $(Self::$name => $title),* })
            }
        }

        $(
            #[doc = $doc]
            #[derive(Clone, Copy, Debug, Default)]
            pub struct $name;

            impl Provider for $name {
                const KIND: ProviderKind = ProviderKind::$name;
            }
        )*
    };
}

providers! {
    /// GitHub, or with a [`provider_url`](crate::login::Login::provider_url) an Enterprise Server.
    GitHub "github" "GitHub"
    /// Google.
    Google "google" "Google"
    /// Microsoft Entra ID.
    Entra "entra" "Microsoft"
    /// Any OIDC provider, whose issuer is the [`provider_url`](crate::login::Login::provider_url).
    Oidc "oidc" "your identity provider"
}

/// The user's access token at the provider `P`. If it was about to expire, it has been refreshed.
///
/// A server whose items take one does not compile without a [`Login`](crate::login::Login) for `P`.
/// Take an `Option` of it in an item that also serves stdio or guests.
///
/// ```
/// use mcp_runtime::{
///     login::{GitHub, Token},
///     prelude::*,
/// };
///
/// /// Say what kind of token the user has.
/// #[tool(read_only)]
/// fn token_kind(token: Token<GitHub>) -> String {
///     token.secret().chars().take(3).collect()
/// }
///
/// assert_eq!(token_kind(Token::new("gho_example")), "gho");
/// ```
pub struct Token<P> {
    secret: Arc<str>,
    provider: PhantomData<fn() -> P>,
}

impl<P> Token<P> {
    /// Wraps a token, for calling a handler directly.
    pub fn new(secret: impl Into<Arc<str>>) -> Self {
        Self { secret: secret.into(), provider: PhantomData }
    }

    /// The token, to send to the provider's API. It must not reach the client.
    pub fn secret(&self) -> &str {
        &self.secret
    }
}

impl<P> Clone for Token<P> {
    fn clone(&self) -> Self {
        Self::new(Arc::clone(&self.secret))
    }
}

impl<P> fmt::Debug for Token<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Token").finish_non_exhaustive()
    }
}

impl<P: Provider> FromContext for Token<P> {
    fn from_context(ctx: &RequestContext) -> Result<Self> {
        let fetched = ctx.fetched_token().filter(|token| token.provider == P::KIND);
        // A test's caller has no sign-in.
        let given = || Some(ctx.caller()?.secret(P::KIND.word())?.into());
        let missing = || format!("this needs a user who has signed in with {}", P::KIND);
        let secret = fetched.map(|token| token.secret).or_else(given);
        secret.map(Self::new).ok_or_else(|| Error::invalid_params(missing()))
    }

    fn requirement() -> Requirement {
        Requirement::UserToken
    }
}

#[derive(Clone)]
pub(crate) struct UserToken {
    pub(crate) provider: ProviderKind,
    pub(crate) secret: Arc<str>,
    /// How often the sign-in's token had been replaced before it.
    pub(crate) serial: u32,
}

/// Keeps the tokens of sign-ins, which it knows by the ids of their grants.
pub(crate) trait TokenKeeper: Send + Sync {
    fn fresh(self: Arc<Self>, grant: String) -> BoxFuture<'static, Result<UserToken>>;

    /// Notes that the provider has refused a token.
    fn reject<'a>(&'a self, grant: &'a str, serial: u32) -> BoxFuture<'a, Result<()>>;

    /// Notes that the client is told to ask for `scopes`.
    fn step_up<'a>(&'a self, grant: &'a str, scopes: &'a [Scope]) -> BoxFuture<'a, Result<()>>;
}

/// The server's service.
pub(crate) struct UserTokens(pub(crate) Arc<dyn TokenKeeper>);

/// The caller's secret that has the id of its grant, and the token's serial number at the time. A
/// caller is stored with its tasks, so it never holds the token itself.
const GRANT: &str = "mcp-runtime/grant";

impl Caller {
    pub(crate) fn with_grant(self, id: &str, serial: u32) -> Self {
        self.with_secret(GRANT, format!("{id}.{serial}"))
    }

    fn grant(&self) -> Option<(&str, u32)> {
        let (id, serial) = self.secret(GRANT)?.split_once('.')?;
        Some((id, serial.parse().ok()?))
    }
}

/// The token that a request was last given. It is this module's slot.
#[derive(Default)]
struct Fetched(Option<UserToken>);

impl RequestContext {
    /// The user's token at the provider `P` as it is now. A [`Token`] parameter is as fresh as the
    /// start of its call, so use this in work that may outlast it, or in an item made at run time.
    pub async fn token<P: Provider>(&self) -> Result<Token<P>> {
        let has_login = self.exchange().services.features.get::<UserTokens>().is_some();
        if has_login && self.caller().is_none() && !self.exchange().origin.is_local {
            return Err(Error::unauthorized(format!("this needs a sign-in with {}", P::KIND)));
        }
        self.fetch_token().await?;
        Token::from_context(self)
    }

    fn fetched_token(&self) -> Option<UserToken> {
        self.exchange().used_slot::<Fetched>()?.lock().0.clone()
    }

    fn sign_in(&self) -> Option<(Arc<dyn TokenKeeper>, &str, u32)> {
        let (id, serial) = self.caller()?.grant()?;
        let keeper = self.exchange().services.features.get::<UserTokens>()?;
        Some((Arc::clone(&keeper.0), id, serial))
    }

    /// Gets the token that the request's extractors will take, if its caller has signed in. Returns
    /// whether it replaces another.
    pub(crate) async fn fetch_token(&self) -> Result<bool> {
        let Some((keeper, id, _)) = self.sign_in() else { return Ok(false) };
        let token = keeper.fresh(id.to_owned()).await?;
        let serial = token.serial;
        let old = self.exchange().slot::<Fetched>().lock().0.replace(token);
        Ok(old.is_some_and(|old| old.serial != serial))
    }

    /// Awaits the request's `handler`. If that gives a 401 or a 403, the client is about to refresh
    /// its token, and the grant must know why.
    pub(crate) async fn watch_for_challenge<T>(
        self,
        handler: BoxFuture<'_, Result<T>>,
    ) -> Result<T> {
        let error = match handler.await {
            Err(error) if error.is_challenge() => error,
            outcome => return outcome,
        };
        if let Some((keeper, id, serial)) = self.sign_in() {
            if let Cause::InsufficientScope(scopes) = error.cause() {
                keeper.step_up(id, scopes).await?;
            } else {
                keeper.reject(id, self.fetched_token().map_or(serial, |it| it.serial)).await?;
            }
        }
        Err(error)
    }

    pub(crate) fn has_signed_in(&self) -> bool {
        self.caller().is_some_and(|caller| caller.secret(GRANT).is_some())
    }
}
