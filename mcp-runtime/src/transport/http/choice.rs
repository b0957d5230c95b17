//! The headers by which a request narrows what it sees, which a test client can set too.

use std::sync::Arc;

use http::{HeaderName, Request, request::Parts};

use crate::{
    base::Result,
    catalog::Registry,
    request::{Carrier, Choice, Exchange, MirroredArgument},
};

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

/// The headers and extensions of a test client, which sends no HTTP.
pub(super) struct Simulated(pub(super) Parts);

pub(crate) fn simulated_carrier(
    registry: &Registry,
    request: Request<()>,
) -> Result<Arc<dyn Carrier>> {
    let (mut parts, ()) = request.into_parts();
    super::bearer::conceal(&mut parts.headers);
    read(registry, &mut parts)?;
    Ok(Arc::new(Simulated(parts)))
}

impl Carrier for Simulated {
    fn protocol(&self) -> &'static str {
        self.0.protocol()
    }

    fn choice(&self) -> Option<&Choice> {
        self.0.choice()
    }

    /// The test client repeats no arguments in headers.
    fn check_mirrored(&self, _: &Exchange, _: &[MirroredArgument]) -> Result<()> {
        Ok(())
    }
}
