//! The framework's error type.

use std::{any::Any, borrow::Cow, error::Error as StdError, fmt, sync::Arc, time::Duration};

use mcp_runtime_core::{
    Invalid, duration,
    invalid::quoted_list,
    name::Scope,
    revision::{Feature, Revision},
    wire::{Capability, internal},
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// A result whose error is the framework's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a server could not start, or a request could not be served.
///
/// A handler may return any error that implements `Display`. Return this one from a resource, a
/// prompt or middleware to choose the JSON-RPC code. From a tool, every error becomes a result
/// with `isError`, which the model can read and act on; only
/// [`unauthorized`](Self::unauthorized) and [`insufficient_scope`](Self::insufficient_scope) do not.
/// It means the same inside an `anyhow::Error` or a `Box<dyn Error>`.
///
/// `?` converts the errors of `std::io`, `serde_json` and anyhow. For any other, see
/// [`OrError`](crate::OrError).
///
/// ```
/// use mcp_runtime::{Error, prelude::*};
///
/// /// One day's report.
/// #[resource(uri = "reports://day/{day}")]
/// fn report(day: u8) -> mcp_runtime::Result<String> {
///     if day > 31 {
///         return Err(Error::invalid_params("no month has more than 31 days"));
///     }
///     Ok(format!("All quiet on day {day}."))
/// }
/// ```
#[derive(Clone)]
pub struct Error(Box<ErrorParts>);

#[derive(Clone, Serialize, Deserialize)]
struct ErrorParts {
    cause: Cause,
    message: String,
    data: Option<Value>,
    #[serde(skip)]
    source: Option<Arc<dyn StdError + Send + Sync>>,
    /// What anyhow's `context` has put before the message.
    #[serde(skip)]
    context: Option<String>,
}

/// What went wrong, in enough detail to choose a JSON-RPC code and an HTTP status.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Cause {
    Syntax,
    InvalidRequest,
    UnknownMethod,
    InvalidParams,
    /// The protocol's own fields in `_meta` are missing or wrong.
    InvalidEnvelope,
    NotFound,
    /// From [`Error::fault`]: the framework wrote the message, so it is safe to send.
    Fault,
    /// From [`Error::text`]: it was written for the client, and only `mask_errors` hides it.
    Text,
    /// From [`Error::internal`]: only the user who started the process is shown the message.
    Internal,
    HeaderMismatch,
    MissingCapability,
    UnsupportedRevision,
    /// The caller must sign in, or get a new token.
    Unauthorized,
    /// The caller must hold all of these scopes.
    InsufficientScope(Box<[Scope]>),
    /// The caller may try again after this long, if that is known.
    RateLimited(Option<Duration>),
    /// A limit is reached, or the store cannot be reached. Trying again later may work.
    Unavailable,
    /// A code that a protocol extension defines. The caller could get further with `scopes`.
    Extension {
        code: i32,
        scopes: Box<[Scope]>,
    },
    Custom(i32),
}

impl Cause {
    /// The specification keeps the codes from -32768 to -32000 for itself, so the framework's own
    /// lie outside, and borrow the numbers of HTTP.
    pub(crate) fn code(&self, revision: Revision) -> i32 {
        match self {
            Self::Syntax => -32700,
            Self::InvalidRequest => -32600,
            Self::UnknownMethod => -32601,
            Self::NotFound if Feature::NotFoundCode.is_in(revision) => -32002,
            Self::InvalidParams | Self::InvalidEnvelope | Self::NotFound => -32602,
            Self::Fault | Self::Text | Self::Internal => -32603,
            Self::HeaderMismatch => -32020,
            Self::MissingCapability => -32021,
            Self::UnsupportedRevision => -32022,
            Self::Unauthorized => 401,
            Self::InsufficientScope(_) => 403,
            Self::RateLimited(_) => 429,
            Self::Unavailable => 503,
            Self::Custom(code) if Feature::ReservedCodes.is_in(revision) => match code {
                -32002 => -32602,
                -32099..=-32023 => -32603,
                code => *code,
            },
            Self::Extension { code, .. } | Self::Custom(code) => *code,
        }
    }
}

impl Error {
    pub(crate) fn new(cause: Cause, message: impl Into<String>) -> Self {
        let message = message.into();
        Self(Box::new(ErrorParts { cause, message, data: None, source: None, context: None }))
    }

    /// The request's arguments are wrong: -32602.
    pub fn invalid_params(message: impl Into<String>) -> Self {
        Self::new(Cause::InvalidParams, message)
    }

    /// The resource does not exist: -32602, or -32002 before revision 2026-07-28.
    pub fn not_found(message: impl Into<String>) -> Self {
        Self::new(Cause::NotFound, message)
    }

    /// Something failed on the server: -32603. A remote client gets only an id, under which the
    /// log has the message.
    pub fn internal(message: impl fmt::Display) -> Self {
        Self::new(Cause::Internal, format!("{message:#}"))
    }

    /// Any other error, as an [`internal`](Self::internal) one whose message has each of its causes.
    ///
    /// ```
    /// use mcp_runtime::Error;
    ///
    /// fn port(text: &str) -> mcp_runtime::Result<u16> {
    ///     text.parse().map_err(Error::other)
    /// }
    /// assert_eq!(port("http").unwrap_err().message(), "invalid digit found in string");
    /// ```
    pub fn other(error: impl Into<Box<dyn StdError>>) -> Self {
        let error = error.into();
        Self::internal(with_causes(format!("{error:#}"), error.source()))
    }

    /// Something that the server depends on is down, and trying again later may work: 503.
    pub fn unavailable(message: impl Into<String>) -> Self {
        Self::new(Cause::Unavailable, message)
    }

    /// The caller may try again after `wait`: 429, with `retryAfterMs` in its data.
    pub fn rate_limited(wait: Duration) -> Self {
        // Rounded up, so that a client that waits this long is served.
        let milliseconds = u64::try_from(wait.as_nanos().div_ceil(1_000_000)).unwrap_or(u64::MAX);
        let seconds = duration::display(Duration::from_secs(milliseconds.div_ceil(1000)));
        let message = format!("too many requests: try again in {seconds}");
        Self::new(Cause::RateLimited(Some(wait)), message)
            .with_data(json!({ "retryAfterMs": milliseconds }))
    }

    /// The caller's credentials are no longer good, as when the provider has refused the user's
    /// token: 401, even from a tool. A client then refreshes its token, or has its user sign in.
    ///
    /// Under a `Login` the provider's token is refreshed too. If that cannot be done, or the new one
    /// is refused as well, the sign-in ends.
    pub fn unauthorized(message: impl Into<String>) -> Self {
        Self::new(Cause::Unauthorized, message)
    }

    /// The caller needs all of `scopes` for this request: 403, even from a tool. Over HTTP it has
    /// the challenge with which a client asks its user for them, unless the response has already
    /// become a stream. What is not a scope gives an [`internal`](Self::internal) error instead.
    pub fn insufficient_scope(scopes: impl IntoIterator<Item: AsRef<str>>) -> Self {
        let scopes = scopes.into_iter().map(|scope| Scope::new(scope.as_ref()));
        match scopes.collect::<Result<Vec<_>, _>>() {
            Ok(scopes) if scopes.is_empty() => {
                Self::internal("`insufficient_scope` names no scope")
            }
            Ok(scopes) => Self::missing_scopes(&scopes),
            Err(invalid) => invalid.into(),
        }
    }

    /// An error with a code of your own. Choose one outside -32768 to -32000, which are reserved.
    /// A client whose revision forbids the code gets -32603, or -32602 for -32002.
    pub fn custom(code: i32, message: impl Into<String>) -> Self {
        Self::new(Cause::Custom(code), message)
    }

    /// Adds details: the `data` of a JSON-RPC error, or from a tool a second block of its result.
    #[must_use]
    pub fn with_data(mut self, data: Value) -> Self {
        self.0.data = Some(data);
        self
    }

    /// Says what caused this. A client on stdio gets the chain of causes after the message. For a
    /// remote one it goes to the log.
    #[must_use]
    pub fn with_source(mut self, source: impl Into<Box<dyn StdError + Send + Sync>>) -> Self {
        self.0.source = Some(source.into().into());
        self
    }

    /// The JSON-RPC code.
    pub fn code(&self) -> i32 {
        match &self.0.cause {
            Cause::Custom(code) => *code,
            cause => cause.code(mcp_runtime_core::revision::LATEST),
        }
    }

    /// The message, without what [`with_source`](Self::with_source) added. `{:#}` shows both.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The details for programs to read.
    pub fn data(&self) -> Option<&Value> {
        self.0.data.as_ref()
    }

    pub(crate) fn cause(&self) -> &Cause {
        &self.0.cause
    }

    /// A failure that the framework describes, in words that are safe to send: -32603.
    pub(crate) fn fault(message: impl Into<String>) -> Self {
        Self::new(Cause::Fault, message)
    }

    /// A failure in words that are meant for the client, though not by way of a code: -32603.
    pub(crate) fn text(message: impl Into<String>) -> Self {
        Self::new(Cause::Text, message)
    }

    /// The same code and data in other words, and without the causes.
    pub(crate) fn reworded(&self, message: String) -> Self {
        Self(Box::new(ErrorParts { message, source: None, context: None, ..*self.0.clone() }))
    }

    pub(crate) fn is_unavailable(&self) -> bool {
        self.0.cause == Cause::Unavailable
    }

    /// Whether it says nothing of the request, which may well succeed later.
    pub(crate) fn is_transient(&self) -> bool {
        matches!(self.0.cause, Cause::Unavailable | Cause::RateLimited(_))
    }

    /// Whether it asks for another token, which a client can get and no model can.
    pub(crate) fn is_challenge(&self) -> bool {
        matches!(self.0.cause, Cause::Unauthorized | Cause::InsufficientScope(_))
    }

    pub(crate) fn missing_capability(capability: Capability) -> Self {
        let (purpose, name) = (capability.purpose(), capability.name());
        let message = format!("this needs to {purpose}, but the client has not declared `{name}`");
        Self::new(Cause::MissingCapability, message)
            .with_data(json!({ "requiredCapabilities": internal::required(capability) }))
    }

    pub(crate) fn missing_scopes(scopes: &[Scope]) -> Self {
        let names = quoted_list(scopes.iter().map(Scope::as_str));
        let message = format!("insufficient scope: this needs {names}");
        Self::new(Cause::InsufficientScope(scopes.into()), message)
            .with_data(json!({ "scopes": scopes }))
    }

    /// The message with its context and its causes.
    pub(crate) fn report(&self) -> Cow<'_, str> {
        let ErrorParts { message, context, .. } = &*self.0;
        match (context, self.source()) {
            (None, None) => Cow::Borrowed(message),
            (None, source) => Cow::Owned(with_causes(message.clone(), source)),
            (Some(context), source) => with_causes(format!("{context}: {message}"), source).into(),
        }
    }

    /// Whether [`Self::report`] says more than the message.
    pub(super) fn has_causes(&self) -> bool {
        self.0.source.is_some() || self.0.context.is_some()
    }

    /// An error of another type, as an internal one. One of ours stays as it is.
    pub(crate) fn from_standard(error: &(dyn StdError + 'static)) -> Self {
        let chain = || Self::internal(with_causes(format!("{error:#}"), error.source()));
        error.downcast_ref().cloned().unwrap_or_else(chain)
    }

    /// Like [`Self::from_standard`], where only `Display` is known of the type.
    pub(crate) fn from_handler<E: fmt::Display + 'static>(error: E) -> Self {
        Self::from_known_type(&error).unwrap_or_else(|| Self::internal(&error))
    }

    fn from_known_type(error: &dyn Any) -> Option<Self> {
        if let Some(text) = error.downcast_ref::<&str>() {
            Some(Self::text(*text))
        } else if let Some(text) = error.downcast_ref::<String>() {
            Some(Self::text(text))
        } else if let Some(text) = error.downcast_ref::<Cow<'_, str>>() {
            Some(Self::text(&**text))
        } else if let Some(error) = error.downcast_ref::<anyhow::Error>() {
            Some(Self::from_anyhow(error))
        } else if let Some(boxed) = error.downcast_ref::<Box<dyn StdError + Send + Sync>>() {
            Some(Self::from_boxed(&**boxed))
        } else if let Some(boxed) = error.downcast_ref::<Box<dyn StdError>>() {
            Some(Self::from_boxed(&**boxed))
        } else {
            error.downcast_ref().cloned()
        }
    }

    fn from_anyhow(error: &anyhow::Error) -> Self {
        if let Some(ours) = error.chain().find_map(|link| link.downcast_ref::<Self>()) {
            let outer = error.chain().take_while(|link| !link.is::<Self>());
            let context: Vec<_> = outer.map(ToString::to_string).collect();
            let mut ours = ours.clone();
            ours.0.context = (!context.is_empty()).then(|| context.join(": "));
            return ours;
        }
        if error.source().is_none() && (error.is::<&str>() || error.is::<String>()) {
            return Self::text(error.to_string());
        }
        Self::internal(error)
    }

    /// `"no such user".into()` boxes a type that std does not name. It is told by its `Debug` form,
    /// which is that of its text.
    fn from_boxed(error: &(dyn StdError + 'static)) -> Self {
        let message = error.to_string();
        if error.source().is_none() && format!("{error:?}") == format!("{message:?}") {
            return Self::text(message);
        }
        Self::from_standard(error)
    }
}

/// Appends each cause that `message` does not quote already, as many errors do.
fn with_causes(mut message: String, first: Option<&(dyn StdError + 'static)>) -> String {
    // An error can name itself as its source.
    const MOST_CAUSES: usize = 32;
    for cause in std::iter::successors(first, |cause| (*cause).source()).take(MOST_CAUSES) {
        let text = cause.to_string();
        if !message.contains(&text) {
            message.extend([": ", &text]);
        }
    }
    message
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if f.alternate() { f.write_str(&self.report()) } else { f.write_str(&self.0.message) }
    }
}

/// Shows only the message and its causes, because `main` prints this when it returns the error.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.report())
    }
}

impl StdError for Error {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        Some(&**self.0.source.as_ref()?)
    }
}

impl From<Invalid> for Error {
    fn from(error: Invalid) -> Self {
        Self::internal(error)
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::from_standard(&error)
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::internal(error)
    }
}

impl From<anyhow::Error> for Error {
    fn from(error: anyhow::Error) -> Self {
        Self::from_anyhow(&error)
    }
}

/// An error on its way to another replica, which is to answer with it.
#[derive(Serialize, Deserialize)]
pub(crate) struct SentError(Box<ErrorParts>);

impl From<&Error> for SentError {
    fn from(error: &Error) -> Self {
        Self(error.reworded(error.report().into()).0)
    }
}

impl From<SentError> for Error {
    fn from(SentError(parts): SentError) -> Self {
        Self(parts)
    }
}

/// The start of a client's text, for a message that must stay short.
pub(crate) fn excerpt(text: &str) -> String {
    const LONGEST: usize = 200;
    match text.char_indices().nth(LONGEST) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
