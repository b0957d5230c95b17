//! From a library's error, or from `None`, to the framework's.

use std::error::Error as StdError;

use super::{Error, Result};

/// Gives a library's error, or `None`, the words that the client is to read. The library's error
/// becomes the [cause](Error::with_source), which a remote client is not shown.
///
/// ```
/// use mcp_runtime::{Result, prelude::*};
///
/// /// Look up a port's service.
/// #[tool(read_only)]
/// fn service(port: &str) -> Result<String> {
///     let port: u16 = port.parse().or_invalid_params("`port` is no number up to 65535")?;
///     let all = std::fs::read_to_string("/etc/services").or_fail("the list cannot be read")?;
///     let line = all.lines().find(|line| line.contains(&format!("\t{port}/")));
///     Ok(line.or_not_found("no service has that port")?.to_owned())
/// }
///
/// assert_eq!(service("http").unwrap_err().message(), "`port` is no number up to 65535");
/// ```
pub trait OrError<T>: Sized {
    /// Fails with any [`Error`], such as [`Error::unavailable`].
    fn or_error(self, error: impl FnOnce() -> Error) -> Result<T>;

    /// Something failed on the server: -32603.
    fn or_fail(self, message: impl Into<String>) -> Result<T> {
        self.or_error(|| Error::text(message))
    }

    /// See [`Error::invalid_params`].
    fn or_invalid_params(self, message: impl Into<String>) -> Result<T> {
        self.or_error(|| Error::invalid_params(message))
    }

    /// See [`Error::not_found`].
    fn or_not_found(self, message: impl Into<String>) -> Result<T> {
        self.or_error(|| Error::not_found(message))
    }
}

impl<T, E: Into<Box<dyn StdError + Send + Sync>>> OrError<T> for Result<T, E> {
    fn or_error(self, error: impl FnOnce() -> Error) -> Result<T> {
        self.map_err(|cause| error().with_source(cause))
    }
}

impl<T> OrError<T> for Option<T> {
    fn or_error(self, error: impl FnOnce() -> Error) -> Result<T> {
        self.ok_or_else(error)
    }
}
