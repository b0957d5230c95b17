//! How the text of a flag, a variable or a header is read.

use super::{Error, Result, excerpt};

/// The entries of a list, which has commas or white space between them.
pub(crate) fn list(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| letter == ',' || letter.is_whitespace()).filter(|it| !it.is_empty())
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
