//! How an argument of an OpenAPI operation travels. The macro decides, and the runtime does it.

/// Whether HTTP promises that a request of this method changes nothing.
pub fn only_reads(method: &str) -> bool {
    matches!(method, "GET" | "HEAD" | "OPTIONS" | "QUERY" | "TRACE")
}

/// The part of the request that an argument goes in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// A variable of the path.
    Path,
    /// A query parameter.
    Query,
    /// A header.
    Header,
    /// A cookie.
    Cookie,
    /// One field of an object body.
    Field,
    /// The name of the file, or those of the files, in a field of a multipart body.
    FileName,
    /// The fields that an object body takes besides those that it lists.
    OtherFields,
    /// The whole body.
    Body,
}

/// How a value is written. The first seven are OpenAPI's `style`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// `a,b`
    Simple,
    /// `.a.b`
    Label,
    /// `;id=a,b`
    Matrix,
    /// `id=a,b`
    Form,
    /// `id=a%20b`
    SpaceDelimited,
    /// `id=a%7Cb`
    PipeDelimited,
    /// `id[key]=a`
    DeepObject,
    /// `id=a%09b`, which only Swagger 2 has.
    TabDelimited,
    /// A field that has no `style`: an object is JSON, and a list is repeated.
    Plain,
    /// One JSON text.
    Json,
    /// Bytes, which the client sends in base64.
    File,
    /// A file of text, which the client sends as it is.
    TextFile,
}

/// How a request's body is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BodyFormat {
    /// JSON.
    Json,
    /// `application/x-www-form-urlencoded`.
    Form,
    /// `multipart/form-data`.
    Multipart,
    /// A string, as it is.
    Text,
    /// Bytes, which the client sends in base64.
    Bytes,
}
