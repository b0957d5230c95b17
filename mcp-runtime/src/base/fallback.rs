//! What becomes of a `confirm` tool where the client cannot ask.

use mcp_runtime_core::invalid::quoted_list;

use super::{Error, Result, environment::variable, excerpt};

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

impl Fallback {
    pub(crate) const VARIABLE: &str = "MCP_CONFIRM_FALLBACK";

    const NAMES: [(&str, Self); 3] =
        [("refuse", Self::Refuse), ("hide", Self::Hide), ("proceed", Self::Proceed)];

    pub(crate) fn strictest(chosen: impl Iterator<Item = Self>) -> Self {
        let strictness = |fallback: &Self| match fallback {
            Self::Proceed => 0,
            Self::Refuse => 1,
            Self::Hide => 2,
        };
        chosen.max_by_key(strictness).unwrap_or_default()
    }

    pub(crate) fn from_environment() -> Result<Option<Self>> {
        let Some(value) = variable(Self::VARIABLE) else { return Ok(None) };
        match Self::NAMES.iter().find(|(name, _)| name.eq_ignore_ascii_case(&value)) {
            Some((_, fallback)) => Ok(Some(*fallback)),
            None => Err(Error::fault(format!(
                "`{}` must be one of {}, not `{}`",
                Self::VARIABLE,
                quoted_list(Self::NAMES.map(|(name, _)| name)),
                excerpt(&value)
            ))),
        }
    }
}
