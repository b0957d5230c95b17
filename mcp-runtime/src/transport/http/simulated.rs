//! The headers and extensions of a test client, which sends no HTTP.

use std::sync::Arc;

use http::{Extensions, HeaderMap, Request, request::Parts};

use super::choice;
use crate::{
    base::Result,
    catalog::Registry,
    request::{Carrier, Choice, Exchange, MirroredArgument},
};

pub(super) struct Simulated(pub(super) Parts);

/// `None` if there is nothing to carry.
pub(crate) fn carrier(
    registry: &Registry,
    headers: &HeaderMap,
    extensions: &Extensions,
) -> Result<Option<Arc<dyn Carrier>>> {
    if headers.is_empty() && extensions.is_empty() {
        return Ok(None);
    }
    let (mut parts, ()) = Request::new(()).into_parts();
    parts.headers = headers.clone();
    parts.extensions = extensions.clone();
    super::bearer::conceal(&mut parts.headers);
    choice::read(registry, &mut parts)?;
    Ok(Some(Arc::new(Simulated(parts))))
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
