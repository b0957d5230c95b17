//! What becomes of a `confirm` tool where the client cannot ask.

/// What a tool with `confirm = "…"` does for a client that cannot ask its user.
///
/// Give it to [`when_cannot_confirm`](crate::ServerBuilder::when_cannot_confirm). A client that can
/// ask is always asked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fallback {
    /// The tool is listed, and a call fails with a message that says why.
    #[default]
    Refuse,
    /// The tool is neither listed nor callable.
    Hide,
    /// The tool runs unconfirmed. Choose this only if the client has its user approve each call.
    Proceed,
}
