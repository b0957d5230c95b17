//! What Swagger 2 says in other ways than OpenAPI 3. It is read where it stands, so that references
//! between files hold, and no converter's strict model refuses a document.

use mcp_runtime_core::openapi::{BodyFormat, Style};

use super::{
    body::Offered,
    document::{Node, Resolver},
    json::Json,
    media::essence,
    operation::Operation,
    parameters::Declared,
    plan::unservable,
    schema::Stop,
};

const FORM: &str = "application/x-www-form-urlencoded";
const MULTIPART: &str = "multipart/form-data";

/// The operation's `consumes` or `produces`, or else the document's.
pub(super) fn media_types<'a>(
    operation: &Operation<'a>,
    resolver: &Resolver<'a>,
    key: &str,
) -> Vec<&'a str> {
    let list = operation.node.json.find(key).or(resolver.root().json.find(key));
    let list = list.filter(|_| resolver.is_swagger()).map_or(&[][..], Json::items);
    list.iter().filter_map(Json::as_str).collect()
}

/// The parameter that is `in: body`, which has the fields of both a request body and a media type.
pub(super) fn body<'a>(
    operation: &Operation<'a>,
    resolver: &Resolver<'a>,
    parameters: &[Declared<'a>],
) -> Result<Option<(Node<'a>, Vec<Offered<'a>>)>, Stop> {
    let mut bodies = parameters.iter().filter(|parameter| parameter.place == "body");
    let Some(Declared { key, node: body, .. }) = bodies.next() else { return Ok(None) };
    if let Some(other) = bodies.next() {
        return unservable(format!("both `{key}` and `{}` are `in: body`", other.key));
    }
    let mut types = media_types(operation, resolver, "consumes");
    if types.is_empty() {
        types.push("application/json");
    }
    Ok(Some((*body, types.into_iter().map(|written| (written, *body)).collect())))
}

/// How the parameters that are `in: formData` are sent.
pub(super) fn form_type<'a>(
    operation: &Operation<'a>,
    resolver: &Resolver<'a>,
    has_file: bool,
) -> (BodyFormat, &'static str) {
    let types: Vec<_> =
        media_types(operation, resolver, "consumes").into_iter().map(essence).collect();
    let takes = |media_type| types.iter().any(|taken| taken == media_type);
    if has_file || takes(MULTIPART) && !takes(FORM) {
        (BodyFormat::Multipart, MULTIPART)
    } else {
        (BodyFormat::Form, FORM)
    }
}

/// The style that a parameter's `collectionFormat` stands for, and whether it explodes.
pub(super) fn style(parameter: &Json, key: &str, is_inline: bool) -> Result<(Style, bool), Stop> {
    let is_list = parameter.get("type").as_str() == Some("array");
    if parameter.get("items").get("type").as_str() == Some("array") {
        return unservable(format!("`{key}` is a list of lists"));
    }
    Ok(match parameter.get("collectionFormat").as_str().filter(|_| is_list) {
        None | Some("csv") if is_inline => (Style::Simple, false),
        None | Some("csv") => (Style::Form, !is_list),
        Some("multi") if !is_inline => (Style::Form, true),
        Some("ssv") if !is_inline => (Style::SpaceDelimited, false),
        Some("tsv") if !is_inline => (Style::TabDelimited, false),
        Some("pipes") if !is_inline => (Style::PipeDelimited, false),
        Some(other) => {
            return unservable(format!("`{key}` cannot have `collectionFormat: {other}`"));
        }
    })
}
