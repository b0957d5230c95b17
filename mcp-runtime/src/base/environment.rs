//! Environment variables.

use super::{Error, Result, excerpt};

/// The value of a variable. An empty one counts as not set.
pub(crate) fn variable(name: &str) -> Option<String> {
    let value = std::env::var_os(name)?;
    Some(value.to_string_lossy().trim().to_owned()).filter(|value| !value.is_empty())
}

/// Reads the value of the variable or header `source` as a yes or a no.
pub(crate) fn switch(source: &str, value: &str) -> Result<bool> {
    match value.to_ascii_lowercase().as_str() {
        "true" | "1" | "yes" | "on" => Ok(true),
        "false" | "0" | "no" | "off" => Ok(false),
        _ => Err(Error::invalid_params(format!(
            "`{source}` must be `true` or `false`, not `{}`",
            excerpt(value)
        ))),
    }
}
