//! The fields of a form or a multipart body: how each is written, and which are files.

use mcp_runtime_core::openapi::{BodyFormat, Place, Style};

use super::{
    audit::Object,
    document::Node,
    media::{essence, in_utf8, is_concrete, is_json},
    names, parameters,
    plan::{Argument, unservable},
    schema::{Reader, Schema, Stop, Types},
};

/// The arguments for a `field`, under its entry in the form's `encoding`. `is_json_too` says that the
/// body's schema describes JSON as well.
pub(super) fn encode<'a>(
    mut field: Argument,
    encoding: Node<'a>,
    format: BodyFormat,
    is_json_too: bool,
    reader: &mut Reader<'a, '_>,
) -> Result<Vec<Argument>, Stop> {
    reader.audit.check(Object::Encoding, encoding.json)?;
    let declared = encoding.json.get("contentType").as_str().or(field.schema.media_type());
    let declared = declared.into_iter().flat_map(|list| list.split(',')).map(str::trim);
    let is_sendable = |it: &&str| it.ends_with("/*") || is_concrete(it);
    let declared: Vec<_> = declared.filter(is_sendable).map(String::from).collect();
    let first = declared.first().map(|it| essence(it));
    if encoding.json.find("style").or(encoding.json.find("explode")).is_some() {
        (field.style, field.explodes) = parameters::style(encoding.json, &field.key, Place::Field)?;
    } else if first.as_deref().is_some_and(is_json)
        && !field.schema.is(Types::STRING)
        && !field.schema.has_file()
    {
        field.style = Style::Json;
    }
    if format != BodyFormat::Multipart {
        return Ok(vec![field]);
    }
    check_headers(&field.key, encoding, reader)?;
    field.media_types = declared;
    let takes_bytes = first.as_deref().map(|it| !is_json(it) && it != "text/plain");
    // From 3.1, that is how a file is written.
    if takes_bytes.unwrap_or(reader.resolver.is_json_schema() && !is_json_too) {
        field.schema.take_untyped_for_file();
    }
    if first.as_deref().is_some_and(|it| !is_json(it) && !super::media::is_textual(it)) {
        field.schema.take_text_for_file();
    }
    if !field.schema.has_file() {
        let types = field.media_types.iter().map(|it| in_utf8(it, reader.audit));
        field.media_types = types.collect();
    }
    let is_of_other_type =
        first.is_some_and(|it| !is_json(&it) && it != "text/plain" && it != "text/*");
    if field.schema.is_text_file() && takes_bytes == Some(true) {
        field.style = Style::TextFile;
        let names = file_names(&field);
        return Ok(vec![field, names]);
    }
    if is_of_other_type && field.schema.is(Types::OBJECT) && field.style == Style::Plain {
        let (key, media_type) = (&field.key, &field.media_types[0]);
        return unservable(format!("`{key}` is `{media_type}`, which cannot be written from JSON"));
    }
    let may_be_cleared = is_json_too && field.schema.is_nullable();
    let mut arguments = with_files(field);
    if may_be_cleared {
        arguments[0].schema.admit_null();
    }
    Ok(arguments)
}

/// `field`, and an argument for the names of any files that it has. Base64 cannot be told from a
/// text, so a field that takes either is two arguments.
pub(super) fn with_files(mut field: Argument) -> Vec<Argument> {
    let Some((files, rest)) = field.schema.split_files() else { return vec![field] };
    let mut file = Argument { schema: files, style: Style::File, ..field.clone() };
    let names = file_names(&file);
    let Some(rest) = rest else { return vec![file, names] };
    file.name = names::of_argument(&format!("{}__file", field.name));
    field.schema = rest;
    field.schema.note(&format!("Give this or `{}`.", file.name));
    field.media_types.clear();
    for either in [&mut field, &mut file] {
        either.is_required = false;
        either.is_needed = false;
    }
    vec![field, file, names]
}

fn file_names(file: &Argument) -> Argument {
    let name = Schema::of(Types::STRING);
    let (mut schema, words) = match (file.schema.may_be_list(), file.schema.is(Types::ARRAY)) {
        (false, _) => (name, "The file's name, with its extension."),
        (true, true) => (Schema::list_of(name), "The files' names, in their order."),
        (true, false) => {
            (Schema::union(vec![name.clone(), Schema::list_of(name)]), "The name of each file.")
        }
    };
    words.clone_into(&mut schema.description);
    let name = names::of_argument(&format!("{}__filename", file.name));
    Argument { name, ..Argument::new(&file.key, Place::FileName, schema, false) }
}

/// A part is sent with no header but `Content-Disposition` and `Content-Type`.
fn check_headers<'a>(
    key: &str,
    encoding: Node<'a>,
    reader: &mut Reader<'a, '_>,
) -> Result<(), Stop> {
    for (name, header) in encoding.get("headers").members() {
        if ["content-disposition", "content-type"].contains(&&*name.to_ascii_lowercase()) {
            continue;
        }
        if reader.resolver.follow(header)?.json.get("required").is_true() {
            return unservable(format!("its part `{key}` requires the header `{name}`"));
        }
        reader.audit.remark(format!("its part `{key}` is sent without the header `{name}`"));
    }
    Ok(())
}
