//! All that is left of an operation once the document has been read.

use mcp_runtime_core::openapi::{BodyFormat, Place, Style};

pub struct Operation {
    pub name: &'static str,
    pub description: &'static str,
    pub toolset: Option<&'static str>,
    pub method: &'static str,
    /// By its method, or by the author's word.
    pub is_read_only: bool,
    /// With a `{key}` for each argument of the path.
    pub path: &'static str,
    /// What the document's path has after a `?`.
    pub query: &'static str,
    pub accept: &'static str,
    pub arguments: &'static [Argument],
    pub body: Option<Body>,
    /// The names of the document's API keys, which no member of an object may set.
    pub secret_keys: &'static [&'static str],
    /// The required parameters that are no arguments, because `Upstream` sets them.
    pub presets: &'static [(Place, &'static str)],
    /// Empty unless it has `servers` of its own.
    pub servers: &'static [Server],
    /// The headers that its responses declare.
    pub answer_headers: &'static [&'static str],
    /// The statuses of the redirects that are its result.
    pub redirects: &'static [u16],
}

/// One of the servers that the `Upstream` may be. No part ends in a slash.
pub struct Server {
    /// Empty if the document gives only a path.
    pub origin: &'static str,
    /// The base path of the set's other operations.
    pub common: &'static str,
    /// That of this operation. `None` if it is not at this origin.
    pub own: Option<&'static str>,
}

#[expect(clippy::struct_excessive_bools, reason = "each is a field of the document")]
pub struct Argument {
    pub name: &'static str,
    pub aliases: &'static [&'static str],
    /// The name in the request.
    pub key: &'static str,
    /// A JSON Schema that has no reference.
    pub schema: &'static str,
    pub is_required: bool,
    pub place: Place,
    pub style: Style,
    pub explodes: bool,
    pub allows_reserved: bool,
    /// `allowEmptyValue`: the API takes an empty value for none.
    pub ignores_empty: bool,
    /// Whether it has the name of an API key that the operation does not use.
    pub shadows_key: bool,
    /// The types, or ranges of types, that its part or its bytes may have.
    pub media_types: &'static [&'static str],
}

pub struct Body {
    pub format: BodyFormat,
    pub media_type: &'static str,
    /// The type of JSON in which a multipart body goes if it has no file.
    pub json_type: Option<&'static str>,
    /// Whether it is sent even if no field is given.
    pub is_required: bool,
    /// The arguments that an optional body must have if it has any.
    pub needs: &'static [&'static str],
}
