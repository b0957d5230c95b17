//! The path, query, header and cookie parameters of an operation, as arguments.

use mcp_runtime_core::{
    name::HeaderName,
    openapi::{Place, Style},
};

use super::{
    audit::{Audit, Object},
    document::{Flaw, Node, Resolver},
    json::Json,
    media,
    operation::Operation,
    path::Path,
    plan::{Argument, Context, unservable},
    schema::{Reader, Schema, Stop, Types, shortened},
    security::Role,
    swagger,
};

/// What the HTTP client or `Upstream` sets. OpenAPI itself ignores `Accept`, `Authorization` and
/// `Content-Type`.
const OWN_HEADERS: [&str; 13] = [
    "accept",
    "accept-encoding",
    "authorization",
    "connection",
    "content-length",
    "content-type",
    "cookie",
    "host",
    "keep-alive",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

/// A parameter as the document has it.
pub(super) struct Declared<'a> {
    pub(super) key: String,
    /// Its `in`.
    pub(super) place: &'a str,
    pub(super) node: Node<'a>,
    /// Beside a `$ref`, it replaces the target's.
    description: &'a Json,
}

impl Declared<'_> {
    pub(super) fn is_named(&self, key: &str) -> bool {
        self.key == key || self.place == "header" && self.key.eq_ignore_ascii_case(key)
    }

    pub(super) fn is_required(&self) -> bool {
        self.place == "path" || self.node.json.get("required").is_true()
    }
}

/// Those of the operation's path, and its own, which replace them.
pub(super) fn declared<'a>(
    operation: &Operation<'a>,
    resolver: &Resolver<'a>,
    audit: &mut Audit,
) -> Result<Vec<Declared<'a>>, Flaw> {
    let mut all = Vec::<Declared<'a>>::new();
    let lists = [operation.shared_parameters, operation.node.get("parameters")];
    // Not OpenAPI, but common where a document is split into files.
    let [shared, own] = lists.map(|list| resolver.follow(list));
    for written in shared?.items().chain(own?.items()) {
        let node = resolver.follow(written)?;
        audit.check(Object::Parameter, node.json)?;
        let unnamed = || Flaw::Unservable("one of its parameters has no `name`".to_owned());
        let parameter = Declared {
            key: node.json.get("name").text().ok_or_else(unnamed)?.into_owned(),
            place: node.json.get("in").as_str().unwrap_or_default(),
            node,
            description: written.json.find("description").unwrap_or(node.json.get("description")),
        };
        match all.iter_mut().find(|it| it.place == parameter.place && it.is_named(&parameter.key)) {
            Some(shared) => *shared = parameter,
            None => all.push(parameter),
        }
    }
    Ok(all)
}

pub(super) struct Parameters {
    pub(super) arguments: Vec<Argument>,
    /// The required ones that `Upstream` sets.
    pub(super) presets: Vec<(Place, String)>,
}

pub(super) fn read<'a>(
    operation: &Operation<'a>,
    declared: &[Declared<'a>],
    path: &Path,
    context: &Context<'a, '_>,
    reader: &mut Reader<'a, '_>,
) -> Result<Parameters, Stop> {
    let mut arguments = Vec::new();
    let mut presets = Vec::new();
    for parameter in declared {
        let key = &parameter.key;
        let variable = path.variables.iter().find(|variable| variable.name == *key);
        let place = match parameter.place {
            "path" if variable.is_none() => {
                reader.audit.remark(format!(
                    "its parameter `{key}` is ignored, as its path has no `{{{key}}}`"
                ));
                continue;
            }
            "path" => Place::Path,
            "query" | "querystring" => Place::Query,
            "header" => Place::Header,
            "cookie" => Place::Cookie,
            "body" | "formData" if reader.resolver.is_swagger() => continue,
            other => return unservable(format!("its parameter `{key}` has `in: {other}`")),
        };
        let role = context.security.role(operation, place, key);
        if role == Role::Credential || place == Place::Header && is_own_header(key) {
            continue;
        }
        if place == Place::Header {
            HeaderName::new(key).map(drop).or_else(|why| unservable(why.to_string()))?;
        }
        if place != Place::Path && context.presets.iter().any(|it| parameter.is_named(it)) {
            presets.extend(parameter.is_required().then(|| (place, key.clone())));
            continue;
        }
        let mut argument = argument(parameter, place, reader)?;
        argument.shadows_key = role == Role::Namesake;
        argument.allows_reserved |=
            place == Place::Path && variable.is_some_and(|it| it.is_wildcard);
        arguments.push(argument);
    }
    for variable in &path.variables {
        if !arguments.iter().any(|it| it.place == Place::Path && it.key == variable.name) {
            arguments.push(Argument {
                style: Style::Simple,
                explodes: false,
                allows_reserved: variable.is_wildcard,
                ..Argument::new(&variable.name, Place::Path, Schema::of(Types::STRING), true)
            });
        }
    }
    arguments.sort_by_key(|argument| argument.place != Place::Path);
    Ok(Parameters { arguments, presets })
}

/// The media type that the parameter for this `header` has as its only value, or as its default.
/// Documents choose an API's version that way, though OpenAPI 3 has no place for it.
pub(super) fn fixed_type<'a>(
    declared: &[Declared<'a>],
    header: &str,
    resolver: &Resolver<'a>,
) -> Option<&'a str> {
    let node = declared.iter().find(|it| it.place == "header" && it.is_named(header))?.node;
    let schema = node.json.find("schema").map_or(node, |schema| node.at(schema));
    let schema = resolver.follow(schema).ok()?.json;
    let only = if let [only] = schema.get("enum").items() { Some(only) } else { None };
    let fixed = schema.find("const").or(only).or(schema.find("default"))?;
    fixed.as_str().filter(|written| media::is_concrete(written))
}

fn is_own_header(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    OWN_HEADERS.contains(&&*name) || name.starts_with("proxy-")
}

pub(super) fn argument<'a>(
    parameter: &Declared<'a>,
    place: Place,
    reader: &mut Reader<'a, '_>,
) -> Result<Argument, Stop> {
    let Declared { key, node, .. } = parameter;
    let resolver = reader.resolver;
    let content = node.get("content").members().next();
    let media_type = content.map(|(written, _)| media::essence(written));
    let described = content.map_or(Ok(*node), |(_, media)| resolver.follow(media))?;
    if content.is_some() {
        reader.audit.check(Object::MediaType, described.json)?;
    }
    // In Swagger 2, and by mistake in 3, a parameter is its own schema.
    let has_schema = described.json.find("schema").is_some() || content.is_some();
    let mut schema = reader
        .value(if has_schema { described.get("schema") } else { *node }, reader.detail.depth)?;
    schema.refuse_null();
    let (mut style, explodes) = if resolver.is_swagger() {
        swagger::style(node.json, key, matches!(place, Place::Path | Place::Header))?
    } else {
        style(node.json, key, place)?
    };
    let is_plain_form = media_type.as_deref() == Some("application/x-www-form-urlencoded")
        && schema.is(Types::OBJECT)
        && described.json.find("encoding").is_none();
    match &media_type {
        _ if parameter.place == "querystring" && is_plain_form => {}
        _ if parameter.place == "querystring" => {
            return unservable(format!("its whole query, `{key}`, is no plain form"));
        }
        Some(media_type) if media::is_json(media_type) => style = Style::Json,
        Some(media_type) if !schema.is_scalar() && !schema.is_any() => {
            return unservable(format!(
                "`{key}` is `{media_type}`, which cannot be written from JSON"
            ));
        }
        _ => {}
    }
    if style != Style::Json {
        schema.refuse_null_within();
    }
    if let Some(words) = parameter.description.text().filter(|words| !words.trim().is_empty()) {
        schema.description = shortened(&words, reader.detail.text);
    }
    if node.json.get("deprecated").is_true() {
        schema.note("Deprecated.");
    }
    schema.set_example(
        media::example(*node, resolver).or_else(|| media::example(described, resolver)),
    );
    // The second is how GitHub says it.
    let allows_reserved =
        ["allowReserved", "x-multi-segment"].iter().any(|it| node.json.get(it).is_true());
    Ok(Argument {
        style,
        explodes,
        allows_reserved,
        ignores_empty: node.json.get("allowEmptyValue").is_true() && !resolver.is_swagger(),
        ..Argument::new(key, place, schema, parameter.is_required())
    })
}

/// The `style` and `explode` of a parameter, or of a field's encoding.
pub(super) fn style(json: &Json, key: &str, place: Place) -> Result<(Style, bool), Stop> {
    let is_inline = matches!(place, Place::Path | Place::Header);
    let style = match json.get("style").as_str() {
        None | Some("simple" | "form") if is_inline => Style::Simple,
        None | Some("form") => Style::Form,
        Some("cookie") if place == Place::Cookie => Style::Form,
        // Not allowed in a query, but it can only mean commas.
        Some("simple") => return Ok((Style::Form, false)),
        Some("label") if place == Place::Path => Style::Label,
        Some("matrix") if place == Place::Path => Style::Matrix,
        Some("spaceDelimited") if !is_inline => Style::SpaceDelimited,
        Some("pipeDelimited") if !is_inline => Style::PipeDelimited,
        Some("deepObject") if !is_inline => Style::DeepObject,
        Some(other) => return unservable(format!("`{key}` cannot have `style: {other}`")),
    };
    Ok((style, json.get("explode").flag().unwrap_or(style == Style::Form)))
}
