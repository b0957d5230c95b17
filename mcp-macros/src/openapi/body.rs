//! The body of an operation's request, as arguments.

use mcp_runtime_core::{
    invalid::quoted_list,
    openapi::{BodyFormat, Place, Style},
};

use super::{
    audit::Object,
    document::{Flaw, Node, Resolver},
    form,
    media::{self, essence, is_concrete, is_json, is_textual},
    operation::Operation,
    parameters::{self, Declared},
    plan::{Argument, unservable},
    schema::{Others, Reader, Schema, Stop, Types, shortened},
    swagger,
};

/// From the one that says most of a value's structure.
const PREFERRED: [BodyFormat; 5] = [
    BodyFormat::Json,
    BodyFormat::Form,
    BodyFormat::Multipart,
    BodyFormat::Text,
    BodyFormat::Bytes,
];

pub(super) struct Body {
    pub(super) format: BodyFormat,
    pub(super) media_type: String,
    /// The type of JSON in which a multipart body goes if it has no file.
    pub(super) json_type: Option<String>,
    pub(super) is_required: bool,
    /// What is said of a body as a whole, where its fields are the arguments.
    pub(super) description: String,
}

/// A media type as it is written, and what has its schema.
pub(super) type Offered<'a> = (&'a str, Node<'a>);

/// How a value of `schema` is sent as this media type, if it can be.
fn format(essence: &str, schema: &Schema) -> Option<BodyFormat> {
    let is_object = schema.is(Types::OBJECT) || schema.is_any();
    let is_opaque = schema.is(Types::STRING) || schema.is_any();
    Some(match essence {
        _ if is_json(essence) => BodyFormat::Json,
        "application/x-www-form-urlencoded" if is_object => BodyFormat::Form,
        "multipart/form-data" if is_object => BodyFormat::Multipart,
        "*/*" | "application/*" if !schema.has_file() => BodyFormat::Json,
        "text/plain" if schema.is_scalar() => BodyFormat::Text,
        _ if !is_opaque || essence.starts_with("multipart/") => return None,
        _ if is_textual(essence) || !(schema.has_file() || schema.is_any()) => BodyFormat::Text,
        _ => BodyFormat::Bytes,
    })
}

/// Adds the body's arguments to `arguments`.
pub(super) fn read<'a>(
    operation: &Operation<'a>,
    parameters: &[Declared<'a>],
    reader: &mut Reader<'a, '_>,
    arguments: &mut Vec<Argument>,
) -> Result<Option<Body>, Stop> {
    let resolver = reader.resolver;
    if parameters.iter().any(|parameter| parameter.place == "formData") {
        return form_data(operation, parameters, reader, arguments).map(Some);
    }
    let (written, offered) = if let Some(body) = swagger::body(operation, resolver, parameters)? {
        body
    } else {
        let written = resolver.follow(operation.node.get("requestBody"))?;
        reader.audit.check(Object::RequestBody, written.json)?;
        (written, written.get("content").members().collect())
    };
    if offered.is_empty() {
        return Ok(None);
    }
    let Offer { format, mut media_type, media, mut schema } = choose(offered.clone(), reader)?;
    let fixed = parameters::fixed_type(parameters, "Content-Type", resolver);
    if let Some(fixed) = fixed.filter(|it| format == BodyFormat::Json && is_json(&essence(it))) {
        fixed.clone_into(&mut media_type);
    }
    if format != BodyFormat::Bytes {
        media_type = media::in_utf8(&media_type, reader.audit);
    }
    let required = written.json.get("required").flag();
    let words =
        shortened(&written.json.get("description").text().unwrap_or_default(), reader.detail.text);
    let example = media::example(media, resolver);
    // Only a field can be a file, or have an encoding.
    let has_encodings = !media.json.get("encoding").members().is_empty();
    if format == BodyFormat::Multipart || format == BodyFormat::Form && has_encodings {
        schema.join_variants();
    }
    let has_fields = matches!(format, BodyFormat::Json | BodyFormat::Form | BodyFormat::Multipart)
        && schema.is(Types::OBJECT)
        && !schema.is_union()
        && (!schema.fields.is_empty() || schema.others == Others::Refused);
    if !has_fields {
        let mut body = whole(schema, format, required == Some(true));
        if !words.is_empty() {
            body.schema.description = words;
        }
        if format == BodyFormat::Bytes {
            let sendable = offered.iter().filter(|(it, _)| it.ends_with("/*") || is_concrete(it));
            let others = sendable.map(|(it, _)| (*it).to_owned());
            body.media_types = [media_type.clone()].into_iter().chain(others).collect();
        } else {
            body.schema.set_example(example);
        }
        arguments.push(body);
        let description = String::new();
        return Ok(Some(Body {
            format,
            media_type,
            json_type: None,
            is_required: false,
            description,
        }));
    }
    let json_type =
        json_twin(&offered, media, resolver).filter(|_| format == BodyFormat::Multipart);
    let json_type = json_type.map(|written| media::in_utf8(written, reader.audit));
    let fields = schema.writable_fields();
    // Authors who require a field seldom remember to require the body too.
    let is_usual = !matches!(&*operation.method, "GET" | "HEAD" | "TRACE") && !schema.is_nullable();
    let is_required =
        required.unwrap_or(is_usual && fields.iter().any(|(.., is_needed)| *is_needed));
    for (key, schema, is_needed) in fields {
        let mut field = Argument::new(key, Place::Field, schema.clone(), is_required && is_needed);
        field.schema.set_example(example.and_then(|example| example.find(key)));
        if is_needed && !is_required {
            field.is_needed = true;
            field.schema.note("Required if any other field of the body is given.");
        }
        if format == BodyFormat::Json {
            arguments.push(field);
        } else {
            let encoding = media.get("encoding").get(key);
            arguments.extend(form::encode(field, encoding, format, json_type.is_some(), reader)?);
        }
    }
    let description = [words, schema.notes()].join("\n").trim().to_owned();
    if let Others::Taken(other) = schema.others {
        arguments.push(map("", Place::OtherFields, Schema::map_of(*other), format, false));
    }
    Ok(Some(Body { format, media_type, json_type, is_required, description }))
}

/// The type of JSON that has the same schema as `media`. Parts cannot say `null` or `[]`, and few
/// servers read an object in one, so they are used only for a file.
fn json_twin<'a>(
    offered: &[Offered<'a>],
    media: Node<'a>,
    resolver: &Resolver<'a>,
) -> Option<&'a str> {
    let is_twin = |(written, other): &&Offered<'a>| {
        let is_same = |other: Node<'a>| other.json.get("schema") == media.json.get("schema");
        is_concrete(written)
            && is_json(&essence(written))
            && resolver.follow(*other).is_ok_and(is_same)
    };
    let twins = offered.iter().filter(is_twin).map(|(written, _)| *written);
    twins.min_by_key(|written| essence(written) != "application/json")
}

/// The one argument that is all of a body.
fn whole(mut schema: Schema, format: BodyFormat, is_required: bool) -> Argument {
    match format {
        BodyFormat::Bytes => schema = schema.as_base64(),
        BodyFormat::Text if schema.is_any() => schema = Schema::of(Types::STRING),
        BodyFormat::Form | BodyFormat::Multipart if schema.is_any() => {
            schema = Schema::of(Types::OBJECT);
        }
        _ => {}
    }
    if format != BodyFormat::Json {
        schema.refuse_null();
    }
    map("body", Place::Body, schema, format, is_required)
}

/// An argument whose members, if it has any, are fields that the document does not list.
fn map(
    key: &str,
    place: Place,
    mut schema: Schema,
    format: BodyFormat,
    is_required: bool,
) -> Argument {
    let mut style = Style::Plain;
    if let Others::Taken(other) = &mut schema.others
        && format == BodyFormat::Multipart
        && let Some((files, None)) = other.split_files()
    {
        **other = files;
        style = Style::File;
    }
    Argument { style, ..Argument::new(key, place, schema, is_required) }
}

/// The form that Swagger 2 gives as parameters.
fn form_data<'a>(
    operation: &Operation<'a>,
    parameters: &[Declared<'a>],
    reader: &mut Reader<'a, '_>,
    arguments: &mut Vec<Argument>,
) -> Result<Body, Stop> {
    if parameters.iter().any(|parameter| parameter.place == "body") {
        return unservable("it has both a `body` parameter and `formData`");
    }
    let mut has_file = false;
    let mut is_required = false;
    for parameter in parameters.iter().filter(|parameter| parameter.place == "formData") {
        let field = parameters::argument(parameter, Place::Field, reader)?;
        has_file |= field.schema.has_file();
        is_required |= field.is_required;
        arguments.extend(form::with_files(field));
    }
    let (format, media_type) = swagger::form_type(operation, reader.resolver, has_file);
    let media_type = media_type.to_owned();
    Ok(Body { format, media_type, json_type: None, is_required, description: String::new() })
}

/// One of the forms that a body may have.
struct Offer<'a> {
    format: BodyFormat,
    media_type: String,
    media: Node<'a>,
    schema: Schema,
}

impl<'a> Offer<'a> {
    /// `None` if it cannot be written from JSON.
    fn read(
        (written, media): Offered<'a>,
        reader: &mut Reader<'a, '_>,
    ) -> Result<Option<Self>, Stop> {
        let media = reader.resolver.follow(media)?;
        if !reader.resolver.is_swagger() {
            reader.audit.check(Object::MediaType, media.json)?;
        }
        let schema = reader.value(media.get("schema"), reader.detail.depth + 1)?;
        let Some(format) = format(&essence(written), &schema) else { return Ok(None) };
        let media_type = match format {
            _ if is_concrete(written) => written,
            BodyFormat::Json => "application/json",
            BodyFormat::Text => "text/plain",
            _ => "application/octet-stream",
        };
        Ok(Some(Self { format, media_type: media_type.to_owned(), media, schema }))
    }

    /// Generators offer one schema in every format, but only multipart can carry a file.
    fn loses_files(&self) -> bool {
        self.schema.has_file_field() && self.format != BodyFormat::Multipart
    }
}

fn choose<'a>(
    mut offered: Vec<Offered<'a>>,
    reader: &mut Reader<'a, '_>,
) -> Result<Offer<'a>, Stop> {
    offered.sort_by_key(|(written, _)| {
        (essence(written) != "application/json", !is_concrete(written))
    });
    // What is wrong with one form matters only if no other will do.
    let mut first_flaw: Option<Flaw> = None;
    let mut offers = Vec::new();
    for each in &offered {
        match Offer::read(*each, reader) {
            Ok(Some(offer)) if offer.format == PREFERRED[0] && !offer.loses_files() => {
                return Ok(offer);
            }
            Ok(offer) => offers.extend(offer),
            Err(Stop::Flaw(flaw)) => first_flaw = first_flaw.or(Some(flaw)),
            Err(Stop::TooLarge) => return Err(Stop::TooLarge),
        }
    }
    let rank = |offer: &Offer<'_>| {
        (offer.loses_files(), PREFERRED.iter().position(|format| *format == offer.format))
    };
    match (offers.into_iter().min_by_key(rank), first_flaw) {
        (Some(best), _) => Ok(best),
        (None, Some(flaw)) => Err(flaw.into()),
        (None, None) => {
            let offered = quoted_list(offered.iter().map(|(written, _)| *written));
            unservable(format!("its body can only be {offered}, which cannot be written from JSON"))
        }
    }
}
