//! The headers by which a request narrows what it sees.

use http::{HeaderName, request::Parts};

use crate::{base::Result, catalog::Registry, request::Choice};

const READ_ONLY: HeaderName = HeaderName::from_static("x-mcp-readonly");
const TOOLSETS: HeaderName = HeaderName::from_static("x-mcp-toolsets");

/// Checks the headers, and leaves their [`Choice`] among the request's extensions. An empty header
/// counts as absent, because that is what a client makes of a setting that was left blank.
pub(super) fn read(registry: &Registry, parts: &mut Parts) -> Result<()> {
    let values = |name: HeaderName| {
        let all = parts.headers.get_all(name).into_iter();
        all.map(|value| String::from_utf8_lossy(value.as_bytes().trim_ascii()))
            .filter(|value| !value.is_empty())
    };
    let mut choice = Choice::default();
    for value in values(READ_ONLY) {
        value
            .split(',')
            .try_for_each(|each| choice.set_read_only("X-MCP-Readonly", each.trim()))?;
    }
    values(TOOLSETS).for_each(|names| choice.add_toolsets(&names));
    if !choice.is_empty() {
        registry.local_view().check_choice(&choice)?;
        parts.extensions.insert(choice);
    }
    Ok(())
}
