//! How much of an error a client is told.

use super::{Cause, Error, crypto, stderr};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Masking {
    /// Every message, and its causes.
    Off,
    /// What the framework or the author wrote for the client.
    Foreign,
    /// Only the framework's words, and an [`Error`] whose code the author chose.
    Strict,
}

impl Masking {
    /// The error as the client may see it. What is left out is logged, under an id that it gets.
    pub(crate) fn apply(self, error: Error) -> Error {
        let hides_message = match (self, error.cause()) {
            (Self::Off, _) => return error,
            (_, Cause::Internal) | (Self::Strict, Cause::Text) => true,
            _ => false,
        };
        if !hides_message && !error.has_causes() {
            return error;
        }
        let id = format!("{:08x}", u32::from_be_bytes(crypto::random()));
        self.log(&id, &error);
        if hides_message {
            return Error::fault(format!("internal error: see {id} in the server's log"));
        }
        error.reworded(format!("{} (see {id} in the server's log)", error.message()))
    }

    fn log(self, id: &str, error: &Error) {
        let advice = match self {
            Self::Strict => {
                "`.mask_errors()` hides this; to show it, use `Error::invalid_params` or its like"
            }
            Self::Foreign | Self::Off => {
                "to show this to the client, return it as text, or call `.show_errors()`"
            }
        };
        let error = &*error.report();
        if tracing::enabled!(tracing::Level::ERROR) {
            tracing::error!(id, error, "a handler failed; {advice}");
        } else {
            // The client is told to see the log, so there must be one.
            stderr::write_now(format_args!("a handler failed; {advice}: id={id} error={error:?}"));
        }
    }
}
